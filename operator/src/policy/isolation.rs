//! The NetworkPolicy that makes the limiter the only way in.

use k8s_openapi::{
    api::{
        core::v1::{Container, ContainerPort},
        networking::v1::{
            NetworkPolicy, NetworkPolicyIngressRule, NetworkPolicyPort, NetworkPolicySpec,
        },
    },
    apimachinery::pkg::util::intstr::IntOrString,
};
use kube::{
    ResourceExt,
    api::ListParams,
    core::{Selector, SelectorExt},
};
use serde_json::json;
use tailhold_api::Isolation;

use super::{Scope, owned, target::Target};
use crate::report::Fault;

pub(super) async fn apply(scope: Scope<'_>, target: &Target) -> Result<(), Fault> {
    let name = scope.policy.name_any();
    let Some(isolation) = &scope.policy.spec.network_policy else {
        return owned::remove::<NetworkPolicy>(scope, &name).await;
    };
    let tcp = |port| json!({"port": port, "protocol": "TCP"});
    let scraped = target.pod().ports().filter(|port| is_for_metrics(port));
    let scraped = Vec::from_iter(scraped.map(|port| tcp(port.container_port)));
    // A rule with no peers admits everyone, and one with no ports opens them all.
    let mut ingress = vec![json!({"from": isolation.allow_from})];
    if !isolation.metrics_from.is_empty() && !scraped.is_empty() {
        ingress.push(json!({"from": isolation.metrics_from, "ports": scraped}));
    }
    // The agent only reports numbers, to the operator and to the API server's proxy.
    ingress.extend(
        target
            .pod()
            .agent_port()
            .map(|port| json!({"ports": [tcp(port)]})),
    );
    let spec = json!({"podSelector": target.spec.selector, "policyTypes": ["Ingress"], "ingress": ingress});
    owned::write::<NetworkPolicy>(scope, &name, "spec", spec).await
}

fn is_for_metrics(port: &ContainerPort) -> bool {
    port.name
        .as_ref()
        .is_some_and(|name| name.contains("metrics"))
}

/// NetworkPolicies add up. These let others than the limiter reach httpd.
pub(super) async fn bypasses(
    scope: Scope<'_>,
    target: &Target,
) -> Result<Option<Vec<String>>, Fault> {
    let Some(isolation) = &scope.policy.spec.network_policy else {
        return Ok(None);
    };
    let all = scope
        .read(scope.api::<NetworkPolicy>().list(&ListParams::default()))
        .await?;
    let labels = target
        .spec
        .template
        .metadata
        .as_ref()
        .and_then(|meta| meta.labels.clone());
    let labels = labels.unwrap_or_default();
    let opens = |spec: &NetworkPolicySpec| {
        let selector = Selector::try_from(spec.pod_selector.clone().unwrap_or_default());
        let mut rules = spec.ingress.iter().flatten();
        selector.is_ok_and(|selector| selector.matches(&labels))
            && spec
                .policy_types
                .iter()
                .flatten()
                .any(|kind| kind == "Ingress")
            && rules.any(|rule| admits_others(rule, isolation) && reaches(rule, &target.httpd))
    };
    let others = all.iter().filter(|other| !owned::is_owned(scope, *other));
    let open = others.filter(|other| other.spec.as_ref().is_some_and(opens));
    Ok(Some(open.map(ResourceExt::name_any).collect()))
}

fn admits_others(rule: &NetworkPolicyIngressRule, isolation: &Isolation) -> bool {
    let peers = rule.from.as_deref().unwrap_or_default();
    peers.is_empty()
        || peers
            .iter()
            .any(|peer| !isolation.allow_from.contains(peer))
}

/// Any port may be httpd's if its container declares none.
fn reaches(rule: &NetworkPolicyIngressRule, httpd: &Container) -> bool {
    let serving = Vec::from_iter(
        httpd
            .ports
            .iter()
            .flatten()
            .filter(|port| !is_for_metrics(port)),
    );
    let covers = |allowed: &NetworkPolicyPort| {
        let is_open = |port: &&ContainerPort| match &allowed.port {
            None => true,
            Some(IntOrString::String(name)) => port.name.as_ref() == Some(name),
            Some(IntOrString::Int(first)) => {
                (*first..=allowed.end_port.unwrap_or(*first)).contains(&port.container_port)
            }
        };
        allowed
            .protocol
            .as_ref()
            .is_none_or(|protocol| protocol == "TCP")
            && (serving.is_empty() || serving.iter().any(is_open))
    };
    let ports = rule.ports.as_deref().unwrap_or_default();
    ports.is_empty() || ports.iter().any(covers)
}
