//! Durations, shares and quantities as they are written in resources.

use std::{borrow::Cow, fmt, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// Text that is not a value of its kind.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnitError {
    /// See [`Span`].
    #[error("{0:?} is not a duration such as 600ms or 1m30s")]
    Span(String),
    /// See [`Share`].
    #[error("{0:?} is not a share from 0% to 100%")]
    Share(String),
}

/// A duration in Go's syntax, such as `600ms` or `1m30s`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = UnitError;

    fn try_from(text: String) -> Result<Self, UnitError> {
        // The parser takes no text, or signs alone, for zero, and `+-1s` for a second.
        let unsigned = text.starts_with(|c: char| c.is_ascii_digit() || c == '.');
        match text.parse::<kube::core::Duration>() {
            Ok(parsed) if unsigned => Ok(Self(parsed.into())),
            _ => Err(UnitError::Span(text)),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Duration::ZERO => f.write_str("0s"),
            short if short.as_secs() == 0 => write!(f, "{}ms", short.as_nanos() as f64 / 1e6),
            long => write!(f, "{}s", long.as_secs_f64()),
        }
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": 32,
            "pattern": r"^([0-9]{1,6}(\.[0-9]+)?(us|ms|s|m|h))+$",
        })
    }
}

/// A share from 0 to 1, written as a percentage such as `0.5%`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Share {
    percent: f64,
}

impl Share {
    pub(crate) const ONE_PERCENT: Self = Self { percent: 1.0 };

    /// The share from 0 to 1.
    pub fn fraction(self) -> f64 {
        self.percent / 100.0
    }
}

impl TryFrom<String> for Share {
    type Error = UnitError;

    fn try_from(text: String) -> Result<Self, UnitError> {
        let number = text.strip_suffix('%').and_then(|n| n.parse().ok());
        number
            .filter(|percent| (0.0..=100.0).contains(percent))
            .map(|percent| Self { percent })
            .ok_or(UnitError::Share(text))
    }
}

impl From<Share> for String {
    fn from(share: Share) -> Self {
        format!("{}%", share.percent)
    }
}

impl JsonSchema for Share {
    fn schema_name() -> Cow<'static, str> {
        "Share".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "maxLength": 16, "pattern": r"^[0-9]+(\.[0-9]+)?%$"})
    }
}

/// A latency in seconds, rounded for people: `4.2ms`, `412ms`, `1.25s`.
pub fn latency_text(seconds: f64) -> String {
    match seconds * 1e3 {
        ms if ms < 9.95 => format!("{ms:.1}ms"),
        ms if ms < 999.5 => format!("{ms:.0}ms"),
        _ => format!("{seconds:.2}s"),
    }
}

/// The value of a Kubernetes quantity such as `250m` or `1Gi`, if it is above zero.
pub(crate) fn quantity(text: &str) -> Option<f64> {
    const SUFFIXES: [(&str, f64); 13] = [
        ("n", 1e-9),
        ("u", 1e-6),
        ("m", 1e-3),
        ("k", 1e3),
        ("M", 1e6),
        ("G", 1e9),
        ("T", 1e12),
        ("P", 1e15),
        ("Ki", (1_u64 << 10) as f64),
        ("Mi", (1_u64 << 20) as f64),
        ("Gi", (1_u64 << 30) as f64),
        ("Ti", (1_u64 << 40) as f64),
        ("Pi", (1_u64 << 50) as f64),
    ];
    let (number, scale) = SUFFIXES
        .iter()
        .find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?, *scale)))
        .unwrap_or((text, 1.0));
    let value = number.parse::<f64>().ok()? * scale;
    (value.is_finite() && value > 0.0).then_some(value)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn quantities_have_decimal_binary_and_exponent_forms() {
        assert_eq!(quantity("250m"), Some(0.25));
        assert_eq!(quantity("2"), Some(2.0));
        assert_eq!(quantity("1Mi"), Some(1_048_576.0));
        assert_eq!(quantity("12e3"), Some(12_000.0));
        assert_eq!(quantity("0"), None);
        assert_eq!(quantity("NaN"), None);
    }

    #[test]
    fn durations_are_never_empty_or_signed() {
        let span = |text: &str| Span::try_from(text.to_owned()).map(|span| span.0);
        assert_eq!(span("1m30s"), Ok(Duration::from_secs(90)));
        for bad in ["", "-1s", "+", "+-1s", "600", "1d", "99999999999999999999h"] {
            assert!(span(bad).is_err(), "{bad}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            cases: 5000,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_is_refused_or_in_range(text in "([-+.0-9eE]{0,24}(ms|s|h|µs|%|Gi|inf|NaN)?){0,3}") {
            if let Ok(share) = Share::try_from(text.clone()) {
                prop_assert!((0.0..=1.0).contains(&share.fraction()));
            }
            prop_assert!(quantity(&text).is_none_or(f64::is_normal) || text.contains('-'));
            if let Ok(span) = Span::try_from(text) {
                prop_assert!(!span.to_string().starts_with('-'));
            }
        }

        #[test]
        fn a_written_duration_reads_back(micros in 0..3_600_000_000_u64) {
            let span = Span(Duration::from_micros(micros));
            let read = Span::try_from(span.to_string()).unwrap();
            prop_assert!(read.0.abs_diff(span.0) <= Duration::from_nanos(1));
        }
    }
}
