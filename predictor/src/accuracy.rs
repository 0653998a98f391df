//! How far predictions are from measurements.

use serde::{Deserialize, Serialize};

use crate::{Metric, Sample};

/// Errors over a set of samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Accuracy {
    /// Median relative error.
    pub throughput: f64,
    /// Median relative error.
    pub response_time: f64,
    /// Mean absolute error.
    pub blocking: f64,
    /// Median relative error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p50: Option<f64>,
    /// Median relative error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p95: Option<f64>,
    /// Median relative error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p99: Option<f64>,
}

impl Accuracy {
    /// The most that the benchmarks allow for each of [`Metric::REQUIRED`].
    pub const TARGETS: [f64; 3] = [0.03, 0.10, 0.02];

    /// Whether no error is above its target.
    pub fn meets_targets(&self) -> bool {
        let errors = [self.throughput, self.response_time, self.blocking];
        (errors.iter().zip(Self::TARGETS)).all(|(error, target)| *error <= target)
    }

    /// Compares each sample with `predicted(its index, metric)`. `None` where a required metric
    /// has nothing to compare.
    pub fn of(
        samples: &[Sample],
        predicted: impl Fn(usize, Metric) -> Option<f64>,
    ) -> Option<Self> {
        let pairs = |metric| {
            let predicted = &predicted;
            (samples.iter().enumerate())
                .filter_map(move |(at, sample)| predicted(at, metric).zip(sample.get(metric)))
        };
        let relative = |metric| {
            let positive = pairs(metric).filter(|(_, measured)| *measured > 0.0);
            median(positive.map(|(predicted, measured)| (predicted / measured - 1.0).abs()))
        };
        let blocking = pairs(Metric::Blocking).map(|(predicted, measured)| predicted - measured);
        Some(Self {
            throughput: relative(Metric::Throughput)?,
            response_time: relative(Metric::ResponseTime)?,
            blocking: mean(blocking.map(f64::abs))?,
            p50: relative(Metric::P50),
            p95: relative(Metric::P95),
            p99: relative(Metric::P99),
        })
    }

    /// The error of `metric`, unless it is a percentile that was not compared.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        let required = [self.throughput, self.response_time, self.blocking].map(Some);
        [required, [self.p50, self.p95, self.p99]].as_flattened()[metric as usize]
    }
}

pub(crate) fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0_u32), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}
