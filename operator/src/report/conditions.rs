//! The conditions that a step gives.

use tailhold_api::{ConditionType, Mode, latency_text};
use tailhold_core::{Guard, Replicas, Verdict};

use super::{Fault, Finding, Outcome, Step, finding, readiness, summarize, working};

pub(super) fn findings(outcome: &Outcome) -> [(ConditionType, Finding); 6] {
    let fault = outcome
        .as_ref()
        .map_or_else(|fault| Some(fault.clone()), worst_fault);
    let of_step = |find: fn(&Step) -> Finding| match outcome {
        Ok(step) => find(step),
        Err(fault) => finding(None, fault.reason, "no step was made"),
    };
    let [ready, stalled] = readiness(fault, || {
        of_step(|step| working(step.spec.mode, step.spec.suspend, "replicas", "target"))
    });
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
    step.each_tier().find_map(|(config, tier, decided)| {
        let scraped = tier.scraped.filter(|scraped| *scraped < tier.live.ready)?;
        let message = format!(
            "Prometheus has series of {scraped} of {}'s {} Ready pods",
            config.name, tier.live.ready
        );
        (decided.guard == Some(Guard::IncompleteData))
            .then(|| finding(true, "PodsNotScraped", message))
    })
}

fn scaling_limited(step: &Step) -> Finding {
    let limits = step.each_tier().filter_map(|(config, tier, decided)| {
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
