//! The outcome of a step. Status, events, metrics and the command line all render this one value.

use serde::{Deserialize, Serialize};

use crate::{Gap, Percentile};

/// What to do next, and why.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// One entry for each tier of the configuration, in its order.
    pub tiers: Vec<TierDecision>,
    /// Whether the target holds.
    pub verdict: Verdict,
    /// The percentile over about the last minute, or longer where traffic is sparse.
    pub observed: Option<Percentile>,
    /// Offered requests a second in the latest window.
    pub load: Option<f64>,
    /// Requests a second that the plan provides for.
    pub planned_load: Option<f64>,
    /// Share of the violation budget that is left, over about a day. Negative once overspent.
    pub budget_left: f64,
}

impl Decision {
    /// The tier that best explains this step: the largest change, else one that a guard holds.
    pub fn leading_tier(&self) -> Option<(usize, &TierDecision)> {
        self.tiers.iter().enumerate().rev().max_by_key(|(_, tier)| {
            (
                tier.replicas.abs_diff(tier.previous),
                tier.guard.is_some(),
                tier.reason != Reason::Steady,
            )
        })
    }
}

/// Whether the target holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// The buckets prove that it holds.
    Met,
    /// The buckets, or refusals and failures, prove that it does not.
    Missed,
    /// It is missed, and a trial showed that replicas do not help.
    Unreachable {
        /// The lowest percentile seen during the trial, in seconds.
        best: f64,
    },
    /// The percentile and the target lie in one bucket. A bucket bound at the target would tell.
    Unresolved,
    /// No request arrived.
    Idle,
    /// There are no metrics.
    Unknown(Gap),
}

/// What to do with one tier.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TierDecision {
    /// The replicas that the workload asked for before this step.
    pub previous: u32,
    /// The replicas to ask for now.
    pub replicas: u32,
    /// What the strategy wanted, before the guards.
    pub unguarded: u32,
    /// Why the strategy wanted that.
    pub reason: Reason,
    /// The guard that had the last word, if one changed the count.
    pub guard: Option<Guard>,
    /// Learned requests a second at which one replica is full.
    pub capacity: Option<f64>,
    /// This tier's own share of the mean end-to-end delay.
    pub delay_share: Option<f64>,
}

/// Why a strategy wants a replica count.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumString,
    strum::EnumIter,
)]
pub enum Reason {
    /// See [`Reason::describe`], as for every variant.
    Steady,
    /// Load ahead needs more.
    LoadRising,
    /// Surges recur.
    Standby,
    /// Requests queue, or are refused.
    Saturated,
    /// Feedback on the percentile.
    LatencyHigh,
    /// Fewer will do.
    SpareCapacity,
    /// No traffic.
    Idle,
    /// A trial failed.
    TargetUnreachable,
    /// Nothing to go on.
    MetricsMissing,
}

impl Reason {
    /// The reason as a clause for people.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Steady => "the replicas fit the load",
            Self::LoadRising => "the expected load needs more replicas",
            Self::Standby => "replicas stand by for surges that recur faster than pods start",
            Self::Saturated => "requests arrive faster than the tier serves them",
            Self::LatencyHigh => "latency is too close to the target, or above it",
            Self::SpareCapacity => "fewer replicas hold the target",
            Self::Idle => "no requests arrive",
            Self::TargetUnreachable => "more replicas did not lower latency",
            Self::MetricsMissing => "there are no metrics to decide on",
        }
    }
}

/// A rule that overrides the strategy.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumString,
    strum::EnumIter,
)]
pub enum Guard {
    /// See [`Guard::describe`], as for every variant.
    MinReplicas,
    /// The upper bound.
    MaxReplicas,
    /// The floor without metrics.
    Fallback,
    /// The user's speed limits.
    Behavior,
    /// Too little history, or part of the data is absent.
    IncompleteData,
    /// Errors are rising.
    Failures,
    /// The target is missed.
    TargetMissed,
    /// Some pods are not Ready.
    PodsNotReady,
    /// Pods that were asked for never came.
    NoRoom,
    /// Two revisions run.
    Rollout,
    /// Scaled to zero by someone else.
    Maintenance,
}

impl Guard {
    /// The guard as a clause for people.
    pub fn describe(self) -> &'static str {
        match self {
            Self::MinReplicas => "minReplicas allows no fewer",
            Self::MaxReplicas => "maxReplicas allows no more",
            Self::Fallback => "fallbackReplicas applies while metrics are missing",
            Self::Behavior => "the tier's behavior limits the speed of change",
            Self::IncompleteData => "scale-in waits for a whole window of complete metrics",
            Self::Failures => "nothing scales in while failures rise",
            Self::TargetMissed => "nothing scales in while the target is missed",
            Self::PodsNotReady => "nothing scales in while pods are not Ready",
            Self::NoRoom => "pods already asked for are not becoming Ready; check nodes and quotas",
            Self::Rollout => "a rollout is under way",
            Self::Maintenance => "the workload is at zero replicas, which means maintenance",
        }
    }
}
