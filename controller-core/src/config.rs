//! What a user asks of the controller.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A latency target and the tiers that are scaled to hold it.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// The guaranteed percentile as a share: 0.95 for p95.
    pub quantile: f64,
    /// The end-to-end latency that the percentile must stay within.
    pub target: Duration,
    /// Share of one-minute windows that may miss the target.
    pub violation_budget: f64,
    /// How decisions are made.
    pub strategy: Strategy,
    /// Time between steps.
    pub interval: Duration,
    /// The scaled tiers. Requests enter at the first, and calls form no cycle.
    pub tiers: Vec<Tier>,
    /// Parts of the strategy to run. Only ablation studies turn any off.
    pub stages: Stages,
}

impl Config {
    /// A p95 target on default settings.
    pub fn new(target: Duration, tiers: Vec<Tier>) -> Self {
        Self {
            quantile: 0.95,
            target,
            violation_budget: 0.01,
            strategy: Strategy::Adaptive,
            interval: Duration::from_secs(15),
            tiers,
            stages: Stages::default(),
        }
    }
}

/// How decisions are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// A load forecast and learned delay curves, corrected by the neural fuzzy network.
    Adaptive,
    /// Lama and Zhou's controller, on latency alone.
    NeuralFuzzy,
}

/// The parts of a strategy, all on by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stages {
    /// Plan for the load ahead, not the last load seen.
    pub forecast: bool,
    /// Keep learning each tier's delay curve after the first window.
    pub curves: bool,
    /// Correct with the neural fuzzy network.
    pub network: bool,
    /// Scale the network's output by α.
    pub alpha: bool,
    /// Credit an error to the action taken one switching time earlier.
    pub delayed_learning: bool,
}

impl Default for Stages {
    fn default() -> Self {
        Self {
            forecast: true,
            curves: true,
            network: true,
            alpha: true,
            delayed_learning: true,
        }
    }
}

/// One scaled workload.
#[derive(Clone, Debug, PartialEq)]
pub struct Tier {
    /// Unique among the tiers. Learned state follows the name.
    pub name: String,
    /// The lower bound now in force, at least 1.
    pub min_replicas: u32,
    /// The upper bound now in force.
    pub max_replicas: u32,
    /// A floor that applies while metrics are missing.
    pub fallback_replicas: Option<u32>,
    /// Relative price of one replica, above zero.
    pub cost: f64,
    /// Whose time this tier's latency includes.
    pub calls: Vec<Callee>,
    /// How those calls are made.
    pub call_mode: CallMode,
    /// The user's limits on the speed of change.
    pub behavior: Behavior,
    /// How long after pods become Ready their figures are not learned from.
    pub warmup: Duration,
}

impl Tier {
    /// A leaf tier of unit cost.
    pub fn new(name: impl Into<String>, min_replicas: u32, max_replicas: u32) -> Self {
        Self {
            name: name.into(),
            min_replicas,
            max_replicas,
            fallback_replicas: None,
            cost: 1.0,
            calls: Vec::new(),
            call_mode: CallMode::Sequential,
            behavior: Behavior::default(),
            warmup: Duration::ZERO,
        }
    }
}

/// Something that a tier calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// An index into [`Config::tiers`].
    Tier(usize),
    /// An index into [`crate::Metrics::dependencies`]: observed, never scaled.
    Dependency(usize),
}

/// How a tier calls its callees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum CallMode {
    /// One after another: their times add up.
    #[default]
    Sequential,
    /// At once: the slowest counts.
    Parallel,
}

/// Limits on the speed of change, with the meaning that the HPA gives them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Behavior {
    /// Limits on adding replicas.
    pub scale_up: Rules,
    /// Limits on removing replicas.
    pub scale_down: Rules,
}

/// The limits in one direction. The default limits nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    /// A change must have been asked for throughout this long.
    pub stabilization: Duration,
    /// Which of the policies applies.
    pub select: Select,
    /// How much may change in a period.
    pub policies: Vec<Policy>,
}

/// Which of several policies applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Select {
    /// The one that allows most.
    #[default]
    Max,
    /// The one that allows least.
    Min,
    /// No change in this direction.
    Disabled,
}

/// The most that may change within a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    /// What `value` counts.
    pub unit: PolicyUnit,
    /// The size of the change.
    pub value: u32,
    /// The period that it is summed over.
    pub period: Duration,
}

/// What a policy counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PolicyUnit {
    /// Replicas.
    Pods,
    /// Percent of the replicas at the start of the period.
    Percent,
}
