//! What Prometheus and the cluster show at one moment.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Histogram;

/// The input of one step.
#[derive(Clone, Debug, PartialEq)]
pub struct Observation {
    /// The latest window of metrics, or why there is none.
    pub metrics: Result<Metrics, Gap>,
    /// One entry for each tier of the configuration, in its order.
    pub replicas: Vec<Replicas>,
}

/// Why a step has no metrics. None of these means "no traffic": that is a window of zero counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Gap {
    /// The store gave no usable answer.
    Unreachable,
    /// The end-to-end histogram has no live series with two samples.
    NoSeries,
    /// The newest sample is too old to act on.
    Stale,
    /// A value was NaN, infinite or negative.
    Invalid,
}

/// Requests that completed in one window.
///
/// The window should be as short as the data allows: the longer of the control interval and the
/// scrape interval. Consecutive windows may overlap or repeat; the controller counts time once.
/// Counts are rates times the window, so they need not be whole.
#[derive(Clone, Debug, PartialEq)]
pub struct Metrics {
    /// The length of the window.
    pub window: Duration,
    /// How long before the step the window ended, on average over its series.
    pub age: Duration,
    /// The store said that some data is missing from its answer.
    pub partial: bool,
    /// End-to-end latency of the requests that were neither refused nor failed.
    pub latency: Histogram,
    /// Requests turned away for lack of capacity.
    pub refused: f64,
    /// Requests that ended in an error.
    pub failed: f64,
    /// One entry for each tier of the configuration, in its order.
    pub tiers: Vec<TierMetrics>,
    /// One entry for each dependency; `None` where its series are missing.
    pub dependencies: Vec<Option<Timing>>,
}

impl Metrics {
    /// Whether every figure is a number that it can be.
    pub(crate) fn is_valid(&self) -> bool {
        let timings = self
            .tiers
            .iter()
            .map(|tier| &tier.timing)
            .chain(&self.dependencies);
        let levels = self.tiers.iter().filter_map(|tier| tier.utilization);
        let mut amounts = (timings
            .flatten()
            .flat_map(|timing| [timing.count, timing.sum]))
        .chain(levels.map(Utilization::level))
        .chain([self.refused, self.failed]);
        self.window.as_millis() > 0 && self.latency.is_valid() && amounts.all(is_amount)
    }
}

/// Whether a count or a time can be real. The upper limit keeps all arithmetic on it finite.
pub(crate) fn is_amount(value: f64) -> bool {
    (0.0..1e15).contains(&value)
}

/// What is known of one tier in a window.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TierMetrics {
    /// The tier's requests, timed with its callees included.
    pub timing: Option<Timing>,
    /// The tier has a histogram configured, but its series are absent.
    pub timing_lost: bool,
    /// The mean over the tier's running pods.
    pub utilization: Option<Utilization>,
    /// How many of the tier's own pods the timing came from. `None` if a proxy measured it.
    pub scraped: Option<u32>,
}

/// The count and sum of a histogram.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Timing {
    /// Completed requests.
    pub count: f64,
    /// Their total time in seconds.
    pub sum: f64,
}

/// How busy a tier's pods are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Utilization {
    /// Busy workers over all workers: 1 is full. Workers may be busy waiting for a callee.
    Workers(f64),
    /// CPU over its limit or request. A pod may be full at any level, above 1 too.
    Cpu(f64),
}

impl Utilization {
    pub(crate) fn level(self) -> f64 {
        let (Self::Workers(level) | Self::Cpu(level)) = self;
        level
    }
}

/// What the cluster says of one tier at the moment of the step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replicas {
    /// `spec.replicas`. Zero means maintenance, or that the workload does not exist.
    pub wanted: u32,
    /// Pods that are Ready.
    pub ready: u32,
    /// The cluster refuses to create the missing pods, as a full quota does.
    pub refused: bool,
    /// Pods of two revisions are running.
    pub rolling_out: bool,
    /// Another writer keeps undoing our changes, so nothing is learned.
    pub contested: bool,
    /// Decisions are advice only: they will not be applied.
    pub advisory: bool,
}

impl Replicas {
    /// A settled tier whose pods are all Ready.
    pub fn steady(count: u32) -> Self {
        Self {
            wanted: count,
            ready: count,
            ..Self::default()
        }
    }
}
