//! What a step did, and its rendering as status, events and metrics.

mod alarms;
mod conditions;
mod fault;
mod finding;
mod notice;
mod publisher;
mod status;
#[cfg(test)]
mod tests;

use tailhold_api::{Claim, DelayGuaranteeSpec};
use tailhold_core::{Config, Decision, Replicas, Tier, TierDecision};
use tailhold_metrics::Problem;

pub(crate) use self::{
    alarms::Alarms,
    fault::Fault,
    finding::{Finding, finding, readiness, summarize, working},
    notice::Notice,
    publisher::{Publisher, QUIET, write_status},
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

impl Step<'_> {
    fn each_tier(&self) -> impl Iterator<Item = (&Tier, &TierStep, &TierDecision)> {
        let tiers = self.config.tiers.iter().zip(&self.tiers);
        let tiers = tiers.zip(&self.decision.tiers);
        tiers.map(|((config, tier), decided)| (config, tier, decided))
    }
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
