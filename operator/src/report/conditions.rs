//! The conditions that a step gives.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use tailhold_api::{ConditionType, Mode, latency_text};
use tailhold_core::{Guard, Replicas, Verdict};

use super::{Fault, Outcome, Step, brief};

/// A condition, before it is dated.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Finding {
    pub(crate) holds: Option<bool>,
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}

impl Finding {
    /// The transition time moves only when the status differs from that of `previous`.
    pub(crate) fn dated(
        self,
        type_: &str,
        previous: Option<&Condition>,
        generation: i64,
        now: Timestamp,
    ) -> Condition {
        let status = self
            .holds
            .map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let unchanged = previous.filter(|condition| condition.status == status);
        Condition {
            type_: type_.into(),
            status: status.into(),
            reason: self.reason.into(),
            message: brief(self.message),
            observed_generation: Some(generation),
            last_transition_time: unchanged.map_or(Time(now), |c| c.last_transition_time.clone()),
        }
    }
}

pub(crate) fn finding(
    holds: impl Into<Option<bool>>,
    reason: &'static str,
    message: impl Into<String>,
) -> Finding {
    Finding {
        holds: holds.into(),
        reason,
        message: message.into(),
    }
}

pub(super) fn findings(outcome: &Outcome) -> [(ConditionType, Finding); 6] {
    let fault = outcome
        .as_ref()
        .map_or_else(|fault| Some(fault.clone()), worst_fault);
    let of_step = |find: fn(&Step) -> Finding| match outcome {
        Ok(step) => find(step),
        Err(fault) => finding(None, fault.reason, "no step was made"),
    };
    let ready = fault.as_ref().map_or_else(
        || of_step(working),
        |f| finding(false, f.reason, &f.message),
    );
    let stalled = match fault.filter(|fault| fault.stalled) {
        Some(fault) => finding(true, fault.reason, fault.message),
        None => finding(false, "NotStalled", ""),
    };
    [
        (ConditionType::Ready, ready),
        (ConditionType::TargetMet, of_step(target_met)),
        (ConditionType::MetricsAvailable, of_step(metrics_available)),
        (ConditionType::ScalingLimited, of_step(scaling_limited)),
        (ConditionType::Conflict, of_step(conflict)),
        (ConditionType::Stalled, stalled),
    ]
}

fn worst_fault(step: &Step) -> Option<Fault> {
    if step.spec.suspend {
        return None;
    }
    let outranked =
        step.spec.mode == Mode::Enforce && step.tiers.iter().any(|tier| tier.rival.is_some());
    let conflict = outranked
        .then(|| conflict(step))
        .map(|found| Fault::passing(found.reason, found.message));
    let faults = step
        .faults
        .iter()
        .cloned()
        .chain(conflict)
        .chain(step.problem.as_ref().map(Fault::from));
    faults.min_by_key(|fault| !fault.stalled)
}

fn working(step: &Step) -> Finding {
    match step.spec.mode {
        _ if step.spec.suspend => finding(
            true,
            "Suspended",
            "replicas are left alone while suspend is true",
        ),
        Mode::Recommend => finding(true, "Recommending", "replicas are advised, not set"),
        Mode::Enforce => finding(true, "Enforcing", "replicas are set to hold the target"),
    }
}

fn target_met(step: &Step) -> Finding {
    let (name, target) = (format!("p{}", step.spec.percentile), step.spec.target);
    let observed = step.decision.observed;
    let is = match observed {
        Some(p) if p.is_clipped() => format!(
            "{name} is above {}, the histogram's top bound",
            latency_text(p.lower)
        ),
        Some(p) => format!("{name} is {}", latency_text(p.value)),
        None => "no request was served".to_owned(),
    };
    match step.decision.verdict {
        Verdict::Met => finding(
            true,
            "TargetMet",
            format!("{is}, within the target of {target}"),
        ),
        Verdict::Missed if observed.is_some_and(|p| p.upper <= target.0.as_secs_f64()) => finding(
            false,
            "TargetMissed",
            format!("{is}, but too many requests are refused or fail"),
        ),
        Verdict::Missed => finding(
            false,
            "TargetMissed",
            format!("{is}; the target is {target}"),
        ),
        Verdict::Unreachable { best } => finding(
            false,
            "TargetUnreachable",
            format!(
                "more replicas did not bring {name} below {}; the target is {target}",
                latency_text(best)
            ),
        ),
        Verdict::Unresolved => finding(
            None,
            "BucketsTooCoarse",
            format!(
                "{is}, but the buckets cannot tell that from the target; add a bucket bound at {target}"
            ),
        ),
        Verdict::Idle => finding(None, "Idle", "no requests arrive"),
        Verdict::Unknown(_) => finding(None, "MetricsMissing", "there are no metrics to judge by"),
    }
}

fn metrics_available(step: &Step) -> Finding {
    match (&step.problem, step.warnings.first(), step.decision.verdict) {
        (Some(problem), ..) => finding(false, problem.cause.into(), &problem.message),
        (_, _, Verdict::Unknown(gap)) => finding(false, gap.into(), "the metrics cannot be used"),
        (_, Some(first), _) => {
            let messages: Vec<_> = step
                .warnings
                .iter()
                .map(|warning| &*warning.message)
                .collect();
            finding(true, first.cause.into(), messages.join("; "))
        }
        _ => unscraped(step).unwrap_or_else(|| finding(true, "MetricsAvailable", "")),
    }
}

/// Pods that have just started are not scraped yet either, so this only explains a tier that is held.
fn unscraped(step: &Step) -> Option<Finding> {
    let mut tiers = step
        .spec
        .tiers
        .iter()
        .zip(&step.tiers)
        .zip(&step.decision.tiers);
    tiers.find_map(|((given, tier), decided)| {
        let scraped = tier.scraped.filter(|scraped| *scraped < tier.live.ready)?;
        let message = format!(
            "Prometheus has series of {scraped} of {}'s {} Ready pods",
            given.name(),
            tier.live.ready
        );
        (decided.guard == Some(Guard::IncompleteData))
            .then(|| finding(true, "PodsNotScraped", message))
    })
}

fn scaling_limited(step: &Step) -> Finding {
    let tiers = step
        .config
        .tiers
        .iter()
        .zip(&step.tiers)
        .zip(&step.decision.tiers);
    let limits = tiers.filter_map(|((config, tier), decided)| {
        let (name, wanted) = (&config.name, decided.unguarded);
        if let Some(shortage) = &tier.shortage {
            let Replicas { ready, wanted, .. } = tier.live;
            return Some((
                Guard::NoRoom,
                format!("{name} has {ready} of {wanted} pods: {shortage}"),
            ));
        }
        let message = match decided.guard? {
            Guard::MaxReplicas => format!(
                "{name} needs {wanted} replicas, but maxReplicas is {}",
                config.max_replicas
            ),
            Guard::Maintenance if !step.faults.is_empty() => return None,
            guard @ (Guard::NoRoom | Guard::Behavior | Guard::Fallback | Guard::Maintenance) => {
                format!("{name}: {}", guard.describe())
            }
            _ => return None,
        };
        Some((decided.guard?, message))
    });
    summarize(
        limits.map(|(guard, message)| (guard.into(), message)),
        "NotLimited",
    )
}

fn conflict(step: &Step) -> Finding {
    let conflicts = step.spec.tiers.iter().zip(&step.tiers).filter_map(|(given, tier)| {
        let target = &given.scale_target_ref;
        let rival = tier.rival.as_ref().map(|rival| {
            ("RivalAutoscaler", format!("{rival} scales {target}, so this guarantee only advises on it; remove one of the two"))
        });
        rival.or(tier.reset_by.as_ref().map(|manager| {
            ("ReplicasReset", format!("field manager {manager} keeps resetting the replicas of {target}, so nothing is learned; remove replicas from its manifest"))
        }))
    });
    summarize(conflicts, "NoConflict")
}

/// True with the first reason and every message, or false if there is none.
pub(crate) fn summarize(
    cases: impl Iterator<Item = (&'static str, String)>,
    otherwise: &'static str,
) -> Finding {
    let (reasons, messages): (Vec<_>, Vec<_>) = cases.unzip();
    finding(
        !reasons.is_empty(),
        reasons.first().unwrap_or(&otherwise),
        messages.join("; "),
    )
}
