//! What a step did, and its rendering as status, events and metrics.

mod conditions;
mod fault;
mod notice;
mod publisher;
mod status;
#[cfg(test)]
mod tests;

use tailhold_api::{Claim, DelayGuaranteeSpec};
use tailhold_core::{Config, Decision, Replicas};
use tailhold_metrics::Problem;

pub(crate) use self::{
    conditions::{Finding, finding, summarize},
    fault::Fault,
    notice::Notice,
    publisher::{Publisher, QUIET, REPEAT},
    status::rounded,
};

/// A step that came to a decision, or why none was made.
pub(crate) type Outcome<'a> = Result<Step<'a>, Fault>;

pub(crate) struct Step<'a> {
    pub(crate) spec: &'a DelayGuaranteeSpec,
    pub(crate) config: Config,
    pub(crate) decision: Decision,
    pub(crate) tiers: Vec<TierStep>,
    /// Workloads that could not be read or scaled.
    pub(crate) faults: Vec<Fault>,
    /// Why there were no metrics.
    pub(crate) problem: Option<Problem>,
    /// What was wrong with the metrics that there were.
    pub(crate) warnings: Vec<Problem>,
}

/// What the cluster showed of one tier, and what became of the decision for it.
#[derive(Default)]
pub(crate) struct TierStep {
    pub(crate) live: Replicas,
    /// The pods that its timing came from.
    pub(crate) scraped: Option<u32>,
    pub(crate) rival: Option<Claim>,
    /// The field manager that keeps undoing our writes.
    pub(crate) reset_by: Option<String>,
    /// Why pods do not come, in Kubernetes' words.
    pub(crate) shortage: Option<String>,
    /// The replicas were changed.
    pub(crate) applied: bool,
}

/// `text`, cut to what the API server accepts in an event. Part of it may come from outside.
fn brief(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(1024));
    text
}
