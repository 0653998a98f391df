//! What a policy asks for.

use tailhold_predictor::{Metric, Span};

/// The objective and the bounds of one policy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Config {
    /// [`Metric::ResponseTime`] for the mean, or a percentile.
    pub statistic: Metric,
    /// The most seconds that `statistic` may be, for admitted requests.
    pub response_time: f64,
    /// The largest share of offered requests that may be refused or fail.
    pub max_blocking: Option<f64>,
    /// The fewest requests to answer in a second, where that many are offered.
    pub min_throughput: Option<f64>,
    /// The worker limits that may be set.
    pub workers: Span<u32>,
    /// The backlogs that may be set. With `None`, pods are never restarted.
    pub backlog: Option<Span<u32>>,
    /// The total limit never goes below this many requests a second. Zero where there is no limiter.
    pub min_rate: f64,
    /// The share of the time between two tokens for which the limiter holds a request, rather than refuse it.
    pub limiter_patience: f64,
}

impl Config {
    /// `None` for the mean.
    pub(crate) fn quantile(&self) -> Option<f64> {
        match self.statistic {
            Metric::P50 => Some(0.5),
            Metric::P95 => Some(0.95),
            Metric::P99 => Some(0.99),
            _ => None,
        }
    }
}
