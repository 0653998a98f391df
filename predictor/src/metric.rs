//! What is predicted, and the rules that every prediction obeys.

use serde::{Deserialize, Serialize};

/// One output of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Metric {
    /// Requests answered in a second.
    Throughput,
    /// Mean seconds to an answer.
    ResponseTime,
    /// Share of requests that are refused or time out.
    Blocking,
    /// Median seconds to an answer.
    P50,
    /// 95th percentile, in seconds.
    P95,
    /// 99th percentile, in seconds.
    P99,
}

impl Metric {
    /// The outputs that every model has.
    pub const REQUIRED: [Self; 3] = [Self::Throughput, Self::ResponseTime, Self::Blocking];
    /// The outputs that a model has if its samples had them.
    pub const PERCENTILES: [Self; 3] = [Self::P50, Self::P95, Self::P99];

    /// Every output, in order.
    pub const ALL: [Self; 6] = [
        Self::Throughput,
        Self::ResponseTime,
        Self::Blocking,
        Self::P50,
        Self::P95,
        Self::P99,
    ];

    /// Its column in a samples file.
    pub fn column(self) -> &'static str {
        match self {
            Self::Throughput => "throughput",
            Self::ResponseTime => "response_time",
            Self::Blocking => "blocking",
            Self::P50 => "p50",
            Self::P95 => "p95",
            Self::P99 => "p99",
        }
    }

    /// Maps a value to a scale on which measurement noise is about even.
    pub(crate) fn encode(self, value: f64, arrival_rate: f64) -> f64 {
        match self {
            Self::Throughput => (value / arrival_rate + COLLAPSED_SHARE).ln(),
            // The variance-stabilising transform of a binomial share.
            Self::Blocking => value.sqrt().asin(),
            _ => value.ln(),
        }
    }

    pub(crate) fn decode(self, encoded: f64, arrival_rate: f64) -> f64 {
        match self {
            Self::Throughput => (encoded.exp() - COLLAPSED_SHARE) * arrival_rate,
            Self::Blocking => (encoded.clamp(0.0, std::f64::consts::FRAC_PI_2).sin()).powi(2),
            _ => encoded.exp(),
        }
    }
}

/// Keeps the logarithm finite for a server that answers nothing.
const COLLAPSED_SHARE: f64 = 0.02;
/// Seconds. No sample is accepted, and no prediction made, outside these.
pub(crate) const SHORTEST_TIME: f64 = 1e-6;
pub(crate) const LONGEST_TIME: f64 = 3600.0;

/// How a server is expected to perform. Times are seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Prediction {
    /// Requests answered in a second, at most the arrival rate.
    pub throughput: f64,
    /// Mean time to an answer.
    pub response_time: f64,
    /// Share of requests that are refused or time out, from 0 to 1.
    pub blocking: f64,
    /// Median time to an answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p50: Option<f64>,
    /// 95th percentile, at least `p50`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p95: Option<f64>,
    /// 99th percentile, at least `p95`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p99: Option<f64>,
}

impl Prediction {
    /// The nearest physical prediction to raw `values`, one for each of the ascending `metrics`.
    pub(crate) fn physical(metrics: &[Metric], values: &[f64], arrival_rate: f64) -> Self {
        let mut prediction = Self::default();
        let mut lower_percentile = SHORTEST_TIME;
        for (metric, value) in metrics.iter().zip(values) {
            // Unlike `clamp`, this never returns NaN.
            let within = |low: f64, high: f64| value.min(high).max(low);
            let mut percentile = || {
                lower_percentile = within(lower_percentile, LONGEST_TIME);
                Some(lower_percentile)
            };
            match metric {
                Metric::Throughput => prediction.throughput = within(0.0, arrival_rate),
                Metric::Blocking => prediction.blocking = within(0.0, 1.0),
                Metric::ResponseTime => {
                    prediction.response_time = within(SHORTEST_TIME, LONGEST_TIME);
                }
                Metric::P50 => prediction.p50 = percentile(),
                Metric::P95 => prediction.p95 = percentile(),
                Metric::P99 => prediction.p99 = percentile(),
            }
        }
        prediction
    }

    /// The value of `metric`, unless it is a percentile that the model lacks.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        match metric {
            Metric::Throughput => Some(self.throughput),
            Metric::ResponseTime => Some(self.response_time),
            Metric::Blocking => Some(self.blocking),
            Metric::P50 => self.p50,
            Metric::P95 => self.p95,
            Metric::P99 => self.p99,
        }
    }
}
