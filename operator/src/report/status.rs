//! The status that a step gives.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use tailhold_api::{
    Change, ConditionType, DelayGuaranteeStatus, HISTORY_LENGTH, TierStatus, latency_text,
};
use tailhold_core::Verdict;

use super::{Outcome, Step, conditions::findings};

/// The status after `outcome`, and the changes that are new in its history.
pub(super) fn render(
    previous: &DelayGuaranteeStatus,
    generation: i64,
    now: Timestamp,
    outcome: &Outcome,
) -> (DelayGuaranteeStatus, Vec<Change>) {
    let conditions = findings(outcome).map(|(type_, finding)| {
        finding.dated(type_.into(), previous.condition(type_), generation, now)
    });
    let changes = outcome
        .as_ref()
        .map(|step| changes(previous, now, step))
        .unwrap_or_default();
    let mut status = DelayGuaranteeStatus {
        observed_generation: generation,
        conditions: conditions.into(),
        last_step_time: Some(Time(now)),
        history: changes
            .iter()
            .chain(&previous.history)
            .take(HISTORY_LENGTH)
            .cloned()
            .collect(),
        ..outcome.as_ref().map(figures).unwrap_or_default()
    };
    let ready = status.condition(ConditionType::Ready);
    if let Some(halted) =
        ready.filter(|ready| ready.status == "False" || ready.reason == "Suspended")
    {
        status.reason = Some(halted.reason.clone());
    }
    (status, changes)
}

fn figures(step: &Step) -> DelayGuaranteeStatus {
    let decision = &step.decision;
    let tiers: Vec<_> = step
        .each_tier()
        .map(|(config, tier, decided)| TierStatus {
            name: config.name.clone(),
            replicas: if tier.applied {
                decided.replicas
            } else {
                tier.live.wanted
            }
            .into(),
            ready_replicas: tier.live.ready.into(),
            desired_replicas: decided.replicas.into(),
            min_replicas: config.min_replicas.into(),
            max_replicas: config.max_replicas.into(),
            reason: name(decided.reason),
            guard: decided.guard.map(name),
            capacity: rounded(decided.capacity),
            delay_share: rounded(decided.delay_share),
        })
        .collect();
    let counts = tiers.iter().map(|tier| match tier.desired_replicas {
        advice if advice != tier.replicas => format!("{}={}->{advice}", tier.name, tier.replicas),
        _ => format!("{}={}", tier.name, tier.replicas),
    });
    let reason = decision
        .leading_tier()
        .map(|(_, tier)| match (decision.verdict, tier.guard) {
            (Verdict::Unreachable { .. }, _) => "TargetUnreachable".to_owned(),
            (_, Some(guard)) => name(guard),
            (_, None) => name(tier.reason),
        });
    DelayGuaranteeStatus {
        observed: decision.observed.map(|p| {
            format!(
                "{}{}",
                if p.is_clipped() { ">" } else { "" },
                latency_text(p.value)
            )
        }),
        observed_seconds: rounded(decision.observed.map(|p| p.value)),
        replicas: Some(counts.collect::<Vec<_>>().join(" ")),
        reason,
        load: rounded(decision.load),
        planned_load: rounded(decision.planned_load),
        budget_left: rounded(Some(decision.budget_left)),
        tiers,
        ..DelayGuaranteeStatus::default()
    }
}

/// Replicas that were set, and advice that differs from the last.
fn changes(previous: &DelayGuaranteeStatus, now: Timestamp, step: &Step) -> Vec<Change> {
    let decision = &step.decision;
    step.each_tier()
        .filter(|(config, tier, decided)| {
            let before = previous
                .tiers
                .iter()
                .find(|before| before.name == config.name);
            let repeated =
                before.is_some_and(|before| before.desired_replicas == i64::from(decided.replicas));
            tier.applied
                || (tier.live.advisory && decided.replicas != tier.live.wanted && !repeated)
        })
        .map(|(config, tier, decided)| Change {
            time: Time(now),
            tier: config.name.clone(),
            from: tier.live.wanted.into(),
            to: decided.replicas.into(),
            wanted: decided.unguarded.into(),
            applied: tier.applied,
            reason: name(decided.reason),
            guard: decided.guard.map(name),
            observed_seconds: rounded(decision.observed.map(|p| p.value)),
            load: rounded(decision.load),
            planned_load: rounded(decision.planned_load),
        })
        .collect()
}

/// Whether `next` says something that should not wait for the refresh of the figures.
pub(super) fn is_news(written: &DelayGuaranteeStatus, next: &DelayGuaranteeStatus) -> bool {
    // A steady percentile may wander in and out of the bucket that holds the target.
    fn gist(condition: &Condition) -> (&str, &str) {
        match &*condition.reason {
            "BucketsTooCoarse" => ("True", "TargetMet"),
            reason => (&condition.status, reason),
        }
    }
    let counts = |tier: &TierStatus| (tier.replicas, tier.ready_replicas, tier.desired_replicas);
    written.observed_generation != next.observed_generation
        || written.history.first() != next.history.first()
        || !written
            .conditions
            .iter()
            .map(gist)
            .eq(next.conditions.iter().map(gist))
        || !written
            .tiers
            .iter()
            .map(counts)
            .eq(next.tiers.iter().map(counts))
}

fn name(variant: impl Into<&'static str>) -> String {
    variant.into().to_owned()
}

/// To four decimals. JSON has no form for a number that is not finite.
pub(crate) fn rounded(value: Option<f64>) -> Option<f64> {
    value
        .map(|value| (value * 1e4).round() / 1e4)
        .filter(|value| value.is_finite())
}
