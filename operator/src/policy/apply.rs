//! Puts a decision into force: the limit, the NetworkPolicy, then Apache's settings.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;
use tailhold_api::agent;

use super::{Scope, Step, isolation, limiter::Limiter, owned, pods::Pods, target::Target};

/// The limit goes first, as it is what protects the pods while they reload.
/// Tells whether any pod reloaded.
pub(super) async fn apply(
    scope: Scope<'_>,
    target: &Target,
    pods: &mut Pods,
    step: &mut Step,
    interrupted: impl Fn() -> bool,
) -> bool {
    let (spec, decision) = (&scope.policy.spec, step.decision.clone());
    if let Some((limiter, limit)) = Limiter::named(spec).zip(decision.limit) {
        step.applied_limit = step.attempt(limiter.set(scope, &limit).await).flatten();
    }
    step.attempt(isolation::apply(scope, target).await);

    let Some(workers) = decision.workers else {
        return false;
    };
    let by_firewall = spec
        .rate_limit
        .as_ref()
        .is_some_and(|limit| limit.pod_firewall.is_some());
    let bucket = decision
        .limit
        .filter(|_| by_firewall)
        .map(|limit| limit.share(limit.pods));
    let connections = bucket.map(|bucket| (bucket.rate.round() as u32).max(1));
    let entries = [
        (agent::WORKERS, Some(workers)),
        (agent::BACKLOG, decision.backlog),
        (agent::CONNECTIONS, connections),
        (agent::BURST, bucket.map(|bucket| bucket.burst)),
    ];
    let data = entries
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?.to_string())));
    let content = json!(BTreeMap::from_iter(data));
    let written = owned::write::<ConfigMap>(scope, &spec.apache.config_map, "data", content).await;
    if step
        .attempt(written.and_then(|()| target.ensure_wired(spec)))
        .is_none()
    {
        return false;
    }

    let before = pods.reports();
    step.attempt(pods.reload(scope, workers, connections, interrupted).await);
    step.fleet.pods = pods.reports();
    if by_firewall {
        let limits = step
            .fleet
            .pods
            .iter()
            .map(|pod| Some(f64::from((*pod)?.connection_limit?)));
        step.applied_limit = limits.sum();
    }
    if decision.restart {
        step.restarted = step.attempt(target.restart(scope).await).is_some();
    }
    before != step.fleet.pods
}
