//! The scenarios of `examples/scenarios`, built in.

#[derive(Clone, Copy, Default, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Example {
    #[default]
    Shop,
    OneTier,
    EightTiers,
    FanOut,
    Blocking,
    IoBound,
    Median,
    P99,
    Sparse,
    Heavy,
    CoarseBuckets,
    StartSmall,
    StartLarge,
    Week,
}

macro_rules! scenario {
    ($name:literal) => {
        include_str!(concat!("../../../../examples/scenarios/", $name, ".yaml"))
    };
}

impl Example {
    pub(super) fn yaml(self) -> &'static str {
        match self {
            Self::Shop => scenario!("shop"),
            Self::OneTier => scenario!("one-tier"),
            Self::EightTiers => scenario!("eight-tiers"),
            Self::FanOut => scenario!("fan-out"),
            Self::Blocking => scenario!("blocking"),
            Self::IoBound => scenario!("io-bound"),
            Self::Median => scenario!("median"),
            Self::P99 => scenario!("p99"),
            Self::Sparse => scenario!("sparse"),
            Self::Heavy => scenario!("heavy"),
            Self::CoarseBuckets => scenario!("coarse-buckets"),
            Self::StartSmall => scenario!("start-small"),
            Self::StartLarge => scenario!("start-large"),
            Self::Week => scenario!("week"),
        }
    }
}
