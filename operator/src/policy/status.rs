//! The status that a step gives.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use tailhold_admission::{Memory, Verdict};
use tailhold_api::{
    AdmissionPolicySpec, AdmissionPolicyStatus, ApacheStatus, Mode, find_condition, latency_text,
};

use super::{Order, Step};
use crate::report::{Fault, Finding, finding, readiness, rounded, summarize, working};

/// What a new leader carries on from.
pub(super) fn memory(status: &AdmissionPolicyStatus) -> Memory {
    let count = |value: Option<i64>| value?.try_into().ok();
    Memory {
        workers: count(status.desired.max_request_workers),
        backlog: count(status.desired.listen_backlog),
        pod_limit: status.pod_rate_limit,
        proxies: count(status.proxies),
        slowdown: status.slowdown,
    }
}

pub(super) fn render(
    previous: &AdmissionPolicyStatus,
    order: &Order,
    outcome: &Result<Step, Fault>,
    memory: Memory,
) -> AdmissionPolicyStatus {
    let (now, generation) = (Timestamp::now(), order.generation());
    let spec = order.resource.as_ref().ok().map(|policy| &policy.spec);
    let made = outcome.as_ref().ok().zip(spec);
    let fault = outcome
        .as_ref()
        .err()
        .cloned()
        .or_else(|| made.and_then(worst_fault));
    let of_step = |find: fn(&Step, &AdmissionPolicySpec) -> Finding| {
        made.map_or_else(
            || finding(None, "NoStep", "no step was made"),
            |(step, spec)| find(step, spec),
        )
    };
    let [ready, stalled] = readiness(fault, || {
        of_step(|_, spec| working(spec.mode, spec.suspend, "settings", "objective"))
    });
    let objective = of_step(objective_met);
    let halted = ready.holds == Some(false) || ready.reason == "Suspended";
    let reason = if halted {
        ready.reason
    } else {
        objective.reason
    };
    let findings = [
        ("Ready", ready),
        ("ObjectiveMet", objective),
        ("MetricsAvailable", of_step(metrics_available)),
        ("Clamped", of_step(clamped)),
        ("Bypassed", of_step(bypassed)),
        ("Stalled", stalled),
    ];
    let dated = |(type_, found): (&str, Finding)| {
        found.dated(
            type_,
            find_condition(&previous.conditions, type_),
            generation,
            now,
        )
    };
    let figures = made.map(|(step, _)| figures(step)).unwrap_or_default();
    AdmissionPolicyStatus {
        observed_generation: generation,
        conditions: findings.map(dated).into(),
        last_step_time: Some(Time(now)),
        reason: Some(reason.into()),
        desired: ApacheStatus {
            max_request_workers: memory.workers.map(Into::into),
            listen_backlog: memory.backlog.map(Into::into),
            ..figures.desired
        },
        pod_rate_limit: rounded(memory.pod_limit),
        proxies: memory.proxies.map(Into::into),
        slowdown: rounded(memory.slowdown),
        ..figures
    }
}

fn figures(step: &Step) -> AdmissionPolicyStatus {
    let (decision, fleet) = (&step.decision, &step.fleet);
    let tenths = |rate: f64| (10.0 * rate).round() / 10.0;
    let confirming = fleet
        .pods
        .iter()
        .flatten()
        .filter(|pod| Some(pod.running.workers) == decision.workers);
    AdmissionPolicyStatus {
        observed: decision.observed.map(latency_text),
        observed_seconds: rounded(decision.observed),
        load: decision.offered.map(tenths),
        blocking: rounded(decision.blocking),
        desired: ApacheStatus {
            rate_limit: decision.limit.map(|limit| tenths(limit.total)),
            ..ApacheStatus::default()
        },
        applied: ApacheStatus {
            max_request_workers: fleet.confirmed().map(|settings| settings.workers.into()),
            listen_backlog: fleet.confirmed().map(|settings| settings.backlog.into()),
            rate_limit: step.applied_limit.map(tenths),
        },
        ready_pods: fleet.pods.len() as i64,
        confirmed_pods: confirming.count() as i64,
        ..AdmissionPolicyStatus::default()
    }
}

fn worst_fault((step, spec): (&Step, &AdmissionPolicySpec)) -> Option<Fault> {
    let uncounted = spec.mode == Mode::Enforce
        && spec
            .rate_limit
            .as_ref()
            .is_some_and(|limit| limit.pod_firewall.is_none())
        && step
            .decision
            .limit
            .is_some_and(|limit| limit.proxies.is_none())
        && step.applied_limit.is_none();
    let uncounted = uncounted.then(|| {
        Fault::passing("ProxiesUnknown", "the series of traffic name no pod, so the limit cannot be shared out; set rateLimit.proxies")
    });
    let faults = step.faults.iter().cloned();
    let faults = faults
        .chain(step.metrics.as_ref().err().map(Fault::from))
        .chain(uncounted);
    faults
        .filter(|_| !spec.suspend)
        .min_by_key(|fault| !fault.stalled)
}

fn objective_met(step: &Step, spec: &AdmissionPolicySpec) -> Finding {
    let (decision, objective) = (&step.decision, &spec.objective);
    let name = objective
        .percentile
        .map_or("the mean".into(), |percentile| format!("p{percentile}"));
    let is = match decision.observed {
        Some(seconds) => format!(
            "{name} is {}, and the objective {}",
            latency_text(seconds),
            objective.response_time
        ),
        None => "no request was served".into(),
    };
    let lost = 100.0 * decision.blocking.unwrap_or_default();
    let (holds, message) = match decision.verdict {
        Verdict::ObjectiveMet => (Some(true), is),
        Verdict::TooSlow => (Some(false), is),
        Verdict::Shedding | Verdict::ThroughputTooLow => (
            Some(false),
            format!("{is}; {lost:.1}% of requests are refused or fail, so more pods are needed"),
        ),
        Verdict::BucketsTooCoarse => (
            None,
            format!("{is}, but the buckets cannot tell; add a bound at the objective"),
        ),
        Verdict::Idle => (None, "no requests arrive".into()),
        Verdict::MetricsMissing => (None, "there are no metrics to judge by".into()),
    };
    finding(holds, decision.verdict.into(), message)
}

fn metrics_available(step: &Step, _: &AdmissionPolicySpec) -> Finding {
    match &step.metrics {
        Err(problem) => finding(false, problem.cause.into(), &problem.message),
        Ok(Some(warning)) => finding(true, warning.cause.into(), &warning.message),
        Ok(None) => finding(true, "MetricsAvailable", ""),
    }
}

fn clamped(step: &Step, _: &AdmissionPolicySpec) -> Finding {
    let clamps = step.decision.clamps.iter();
    summarize(
        clamps.map(|clamp| (clamp.into(), clamp.describe().into())),
        "NotClamped",
    )
}

fn bypassed(step: &Step, _: &AdmissionPolicySpec) -> Finding {
    let Some(names) = &step.bypasses else {
        return finding(
            None,
            "NotIsolated",
            "without networkPolicy, any pod can go around the limiter",
        );
    };
    let explain = |name| {
        (
            "OtherNetworkPolicy",
            format!("NetworkPolicy {name} lets others reach httpd"),
        )
    };
    summarize(names.iter().map(explain), "NotBypassed")
}
