//! Workloads other than Deployments.

use anyhow::Result;
use serde_json::{Value, json};
use tailhold_api::ConditionType::Stalled;
use tailhold_e2e::Namespace;

use super::stage::{Stage, assert_names, inert, tier};

/// Defines a kind that takes any fields. The definition is left for the next run.
pub(super) async fn define(
    stage: &Stage,
    group: &str,
    kind: &str,
    subresources: Value,
) -> Result<()> {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = json!({"name": "v1alpha1", "served": true, "storage": true, "schema": schema, "subresources": subresources});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]},
    });
    stage.put(&[definition]).await?;
    stage
        .run(&format!(
            "wait crd/{plural}.{group} --for=condition=Established"
        ))
        .await
        .map(drop)
}

fn tier_of(api_version: &str, kind: &str, name: &str) -> Value {
    let mut tier = tier(name, 2);
    tier["scaleTargetRef"] = json!({"apiVersion": api_version, "kind": kind, "name": name});
    tier
}

#[tokio::test]
async fn any_kind_with_a_scale_subresource_is_scaled_under_our_field_manager() -> Result<()> {
    let stage = Stage(Namespace::create("kinds").await?);
    let scale =
        json!({"scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"}});
    define(&stage, "example.com", "Pool", scale).await?;
    stage
        .install_operator(&[
            "replicaCount=1",
            "rbac.scalableKinds[0].apiGroup=example.com",
            "rbac.scalableKinds[0].resource=pools",
        ])
        .await?;
    let mut db = inert("db", 1);
    db["kind"] = "StatefulSet".into();
    let pool = json!({"apiVersion": "example.com/v1alpha1", "kind": "Pool", "metadata": {"name": "pool"}, "spec": {"size": 1}, "status": {"size": 1}});
    let tiers = [
        tier_of("example.com/v1alpha1", "Pool", "pool"),
        tier_of("apps/v1", "StatefulSet", "db"),
    ];
    stage
        .put(&[
            db,
            pool,
            stage.guarantee("shop", json!({"tiers": tiers})),
            stage.guarantee(
                "daemons",
                json!({"tiers": [tier_of("apps/v1", "DaemonSet", "agent")]}),
            ),
            stage.guarantee(
                "closed",
                json!({"tiers": [tier_of("apps/v1", "ReplicaSet", "old")]}),
            ),
        ])
        .await?;

    stage
        .run("wait pool/pool --for=jsonpath={.spec.size}=2 --timeout=2m")
        .await?;
    stage
        .run("wait statefulset/db --for=jsonpath={.status.readyReplicas}=2 --timeout=2m")
        .await?;
    let manager =
        "--output=jsonpath={.metadata.managedFields[?(@.subresource==\"scale\")].manager}";
    assert_eq!(
        stage.run(&format!("get statefulset db {manager}")).await?,
        "tailhold"
    );
    let ready = |status: &tailhold_api::DelayGuaranteeStatus| {
        status.tiers.iter().map(|t| t.ready_replicas).eq([1, 2])
    };
    stage
        .status_where("shop", "each kind's Ready pods", ready)
        .await?;
    assert_names(
        &stage
            .condition("daemons", Stalled, "True TargetNotScalable")
            .await?,
        &["DaemonSet"],
    );
    assert_names(
        &stage.condition("closed", Stalled, "True Forbidden").await?,
        &["rbac.scalableKinds"],
    );
    Ok(())
}
