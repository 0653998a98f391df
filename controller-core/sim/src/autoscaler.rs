//! The autoscalers that can be compared, and the settings that each is swept over.

use tailhold_core::{Stages, Strategy};

use crate::peers::{Hpa, Knative, Metric, RuleBased};
use crate::{Error, Outcome, Scaler, Scenario, Simulation, Tailhold};

/// An autoscaler by name.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Autoscaler {
    /// Tailhold's default strategy.
    Adaptive,
    /// Tailhold's strategy on latency alone.
    NeuralFuzzy,
    /// The peer of Lama and Zhou's paper. Its setting scales the error in milliseconds.
    RuleBasedFuzzy,
    /// An HPA on utilization. Its setting is a share of what a fully busy pod shows.
    HpaCpu,
    /// An HPA on the percentile. Its setting is a share of the target.
    HpaLatency,
    /// KEDA on the request rate. Its setting is a share of what a pod can serve.
    KedaRate,
    /// Knative on concurrency. Its setting is a share of a pod's workers.
    Knative,
}

impl Autoscaler {
    /// The autoscalers that clusters run today. The tuned peer is the best of these.
    pub const STOCK: [Self; 4] = [
        Self::HpaCpu,
        Self::KedaRate,
        Self::Knative,
        Self::HpaLatency,
    ];

    /// Whether this is one of Tailhold's strategies, which have no setting.
    pub fn is_tailhold(self) -> bool {
        matches!(self, Self::Adaptive | Self::NeuralFuzzy)
    }

    /// The settings of its sweep, rising.
    pub fn sweep(self) -> Vec<f64> {
        match self {
            Self::Adaptive | Self::NeuralFuzzy => Vec::new(),
            Self::RuleBasedFuzzy => [2000.0, 1000.0, 500.0, 250.0, 125.0]
                .map(f64::recip)
                .to_vec(),
            _ => (30..=95)
                .step_by(5)
                .map(|percent| f64::from(percent) / 100.0)
                .collect(),
        }
    }

    /// A setting of its sweep as people write it.
    pub fn describe(self, setting: f64) -> String {
        match self {
            Self::Adaptive | Self::NeuralFuzzy => self.to_string(),
            Self::RuleBasedFuzzy => format!("{self} 1/{:.0}", setting.recip()),
            _ => format!("{self} {:.0}%", setting * 100.0),
        }
    }

    /// A run that has not started. Tailhold's strategies ignore `setting`.
    pub fn start(
        self,
        scenario: &Scenario,
        setting: f64,
        seed: u64,
    ) -> Result<Simulation<'_>, Error> {
        scenario.validate()?;
        let tailhold = |strategy| Tailhold::new(scenario, strategy, Stages::default());
        let scaler: Box<dyn Scaler> = match self {
            Self::Adaptive => Box::new(tailhold(Strategy::Adaptive)),
            Self::NeuralFuzzy => Box::new(tailhold(Strategy::NeuralFuzzy)),
            Self::RuleBasedFuzzy => Box::new(RuleBased::new(scenario, setting)),
            Self::HpaCpu => Box::new(Hpa::new(scenario, Metric::Utilization, setting)),
            Self::HpaLatency => Box::new(Hpa::new(scenario, Metric::Latency, setting)),
            Self::KedaRate => Box::new(Hpa::new(scenario, Metric::Rate, setting)),
            Self::Knative => Box::new(Knative::new(scenario, setting)),
        };
        Simulation::new(scenario, scaler, seed)
    }

    /// Plays the whole scenario.
    pub fn run(self, scenario: &Scenario, setting: f64, seed: u64) -> Result<Outcome, Error> {
        Ok(self.start(scenario, setting, seed)?.finish())
    }
}
