use std::time::Duration;

use jiff::Timestamp;
use tailhold_api::{ConditionType, DelayGuarantee, DelayGuaranteeStatus, HISTORY_LENGTH};
use tailhold_core::{Controller, Gap, Guard, Observation, Percentile, Reason, Replicas, Verdict};

use super::{Alarms, Fault, Notice, Step, TierStep, status};

fn guarantee() -> DelayGuarantee {
    serde_saphyr::from_str(include_str!("../../../examples/minimal.yaml")).unwrap()
}

fn between(lower: f64, upper: f64) -> Option<Percentile> {
    Some(Percentile {
        value: lower,
        lower,
        upper,
        samples: 1000.0,
    })
}

/// The status a minute after `previous`, from a step that holds 4 replicas unless `edit` changes it.
fn after(previous: &DelayGuaranteeStatus, edit: impl FnOnce(&mut Step)) -> DelayGuaranteeStatus {
    let spec = guarantee().spec;
    let config = spec.config(Timestamp::UNIX_EPOCH, &[]).unwrap();
    let live = Replicas::steady(4);
    let blind = Observation {
        metrics: Err(Gap::NoSeries),
        replicas: vec![live],
    };
    let mut decision = Controller::new(config.clone()).step(Duration::ZERO, &blind);
    (decision.verdict, decision.observed) = (Verdict::Met, between(0.1, 0.25));
    (decision.tiers[0].reason, decision.tiers[0].guard) = (Reason::Steady, None);
    let tiers = vec![TierStep {
        live,
        ..TierStep::default()
    }];
    let mut step = Step {
        spec: &spec,
        config,
        decision,
        tiers,
        faults: vec![],
        problem: None,
        warnings: vec![],
    };
    edit(&mut step);
    let last = previous
        .last_step_time
        .as_ref()
        .map_or(Timestamp::UNIX_EPOCH, |time| time.0);
    status::render(previous, 1, last + Duration::from_secs(60), &Ok(step)).0
}

fn steady() -> DelayGuaranteeStatus {
    after(&DelayGuaranteeStatus::default(), |_| {})
}

fn decide(step: &mut Step, replicas: u32, applied: bool) {
    let tier = &mut step.decision.tiers[0];
    (tier.replicas, tier.unguarded, tier.reason) = (replicas, replicas, Reason::Saturated);
    (step.tiers[0].applied, step.tiers[0].live.advisory) = (applied, !applied);
}

fn says(status: &DelayGuaranteeStatus, type_: ConditionType) -> String {
    let condition = status.condition(type_).unwrap();
    format!(
        "{} {}: {}",
        condition.status, condition.reason, condition.message
    )
}

#[test]
fn a_missed_target_leaves_the_resource_ready() {
    let before = steady();
    let missed = after(&before, |step| {
        (step.decision.verdict, step.decision.observed) =
            (Verdict::Missed, between(10.0, f64::INFINITY));
    });
    assert_eq!(
        missed.condition(ConditionType::Ready),
        before.condition(ConditionType::Ready)
    );
    assert_eq!(
        says(&missed, ConditionType::TargetMet),
        "False TargetMissed: p95 is above 10.00s, the histogram's top bound; the target is 250ms"
    );
    assert_eq!(missed.observed.as_deref(), Some(">10.00s"));
    assert_eq!(
        missed
            .condition(ConditionType::TargetMet)
            .map(|c| &c.last_transition_time),
        missed.last_step_time.as_ref()
    );
    assert!(status::is_news(&before, &missed));
}

#[test]
fn figures_that_wander_are_no_news() {
    let before = steady();
    let coarse = after(&before, |step| {
        (step.decision.verdict, step.decision.observed) = (Verdict::Unresolved, between(0.2, 0.5));
        step.decision.load = Some(123.0);
        step.decision.tiers[0].capacity = Some(f64::NAN);
    });
    assert!(says(&coarse, ConditionType::TargetMet).ends_with("add a bucket bound at 250ms"));
    assert_eq!(coarse.tiers[0].capacity, None);
    assert!(!status::is_news(&before, &coarse));
    assert_eq!(
        Alarms::default().raise(&before.conditions, &coarse.conditions),
        []
    );
}

#[test]
fn a_capped_tier_is_named_with_its_limit() {
    let capped = after(&steady(), |step| {
        decide(step, 20, true);
        (
            step.decision.tiers[0].unguarded,
            step.decision.tiers[0].guard,
        ) = (26, Some(Guard::MaxReplicas));
    });
    assert_eq!(
        says(&capped, ConditionType::ScalingLimited),
        "True MaxReplicas: web needs 26 replicas, but maxReplicas is 20"
    );
    assert_eq!(
        Notice::of_change(&capped.history[0]).note,
        format!(
            "Scaled web from 4 to 20: {}, and {}",
            Reason::Saturated.describe(),
            Guard::MaxReplicas.describe()
        )
    );
}

#[test]
fn advice_enters_the_history_only_when_it_changes() {
    let mut status = steady();
    for replicas in [6, 6, 6, 7] {
        status = after(&status, |step| decide(step, replicas, false));
    }
    assert_eq!(
        status
            .history
            .iter()
            .map(|change| (change.to, change.applied))
            .collect::<Vec<_>>(),
        [(7, false), (6, false)]
    );
    assert_eq!(status.replicas.as_deref(), Some("web=4->7"));
}

#[test]
fn the_history_keeps_the_newest_changes() {
    let status = (5..20).fold(steady(), |status, replicas| {
        after(&status, |step| decide(step, replicas, true))
    });
    assert_eq!(
        (status.history.len(), status.history[0].to),
        (HISTORY_LENGTH, 19)
    );
}

#[test]
fn an_invalid_spec_stalls_and_shows_no_stale_figures() {
    let before = after(&steady(), |step| decide(step, 6, true));
    let fault = Fault::invalid_spec("é".repeat(1000));
    let (status, _) = status::render(&before, 2, Timestamp::UNIX_EPOCH, &Err(fault));
    assert!(says(&status, ConditionType::Stalled).starts_with("True InvalidSpec"));
    assert_eq!(
        (&status.observed, &status.history),
        (&None, &before.history)
    );
    let notices = Alarms::default().raise(&before.conditions, &status.conditions);
    assert!(matches!(&*notices, [only] if only.reason == "InvalidSpec" && only.note.len() == 1024));
}

#[test]
fn an_outage_that_flaps_is_announced_once_and_so_is_its_end() {
    let up = steady().conditions;
    let down = after(&steady(), |step| step.faults.push(Fault::internal())).conditions;
    let mut alarms = Alarms::default();
    let notices = [(&up, &down), (&down, &up), (&up, &down), (&down, &up)]
        .into_iter()
        .flat_map(|(previous, next)| alarms.raise(previous, next));
    let reasons = Vec::from_iter(notices.map(|notice| notice.reason));
    assert_eq!(reasons, ["InternalError", "Enforcing"]);
}
