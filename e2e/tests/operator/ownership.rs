//! A workload has one writer at a time.

use anyhow::Result;
use serde_json::json;
use tailhold_api::ConditionType::{Conflict, Ready, ScalingLimited};
use tailhold_e2e::Namespace;

use super::{
    kinds::define,
    stage::{Stage, assert_names, inert, tier},
};

#[tokio::test]
async fn other_autoscalers_and_older_guarantees_prevail() -> Result<()> {
    let stage = Stage(Namespace::create("rivals").await?);
    define(&stage, "keda.sh", "ScaledObject", json!({})).await?;
    stage.install_operator(&["replicaCount=1"]).await?;
    stage.put(&[inert("web", 1)]).await?;
    stage
        .run("autoscale deployment web --min=1 --max=6")
        .await?;
    stage
        .put(&[stage.guarantee(
            "first",
            json!({"mode": "Recommend", "tiers": [tier("web", 2)]}),
        )])
        .await?;

    stage.condition("first", Ready, "True Recommending").await?;
    assert_names(
        &stage
            .condition("first", Conflict, "True RivalAutoscaler")
            .await?,
        &["HorizontalPodAutoscaler web"],
    );
    stage
        .status_where("first", "advice", |status| {
            status.replicas.as_deref() == Some("web=1->2")
        })
        .await?;
    stage.await_event("Recommended", "web from 1 to 2").await?;

    stage.edit("first", json!({"mode": "Enforce"})).await?;
    stage
        .condition("first", Ready, "False RivalAutoscaler")
        .await?;
    stage.leaves_alone("first", "web", 1).await?;
    stage.run("delete hpa web").await?;
    stage.await_replicas("web", 2).await?;

    stage.edit("first", json!({"suspend": true})).await?;
    stage
        .put(&[stage.guarantee("another", json!({"tiers": [tier("web", 4)]}))])
        .await?;
    assert_names(
        &stage
            .condition("another", Conflict, "True RivalAutoscaler")
            .await?,
        &["DelayGuarantee first"],
    );
    stage.leaves_alone("another", "web", 2).await?;
    stage.run("delete dg first").await?;
    stage.await_replicas("web", 4).await?;

    let spec = json!({"scaleTargetRef": {"name": "web"}});
    stage.put(&[json!({"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": {"name": "later"}, "spec": spec})]).await?;
    assert_names(
        &stage
            .condition("another", Conflict, "True RivalAutoscaler")
            .await?,
        &["ScaledObject later"],
    );
    stage.run("scale deployment web --replicas=1").await?;
    stage.leaves_alone("another", "web", 1).await
}

#[tokio::test]
async fn advice_suspension_and_zero_replicas_stop_the_writes() -> Result<()> {
    let stage = Stage::set("hands-off", &[]).await?;
    stage
        .put(&[
            inert("web", 1),
            stage.guarantee(
                "shop",
                json!({"mode": "Recommend", "tiers": [tier("web", 3)]}),
            ),
        ])
        .await?;
    stage.condition("shop", Ready, "True Recommending").await?;
    stage.leaves_alone("shop", "web", 1).await?;

    stage
        .edit("shop", json!({"mode": "Enforce", "suspend": true}))
        .await?;
    stage.condition("shop", Ready, "True Suspended").await?;
    stage.run("scale deployment web --replicas=2").await?;
    stage.leaves_alone("shop", "web", 2).await?;
    stage.edit("shop", json!({"suspend": false})).await?;
    stage.await_event("Scaled", "web from 2 to 3").await?;

    stage.run("scale deployment web --replicas=0").await?;
    stage
        .condition("shop", ScalingLimited, "True Maintenance")
        .await?;
    stage.leaves_alone("shop", "web", 0).await?;
    stage.run("scale deployment web --replicas=1").await?;
    // A second event of one reason keeps its own note.
    stage.await_event("Scaled", "web from 1 to 3").await
}

#[tokio::test]
async fn a_tool_that_resets_replicas_is_named_until_it_lets_go() -> Result<()> {
    let stage = Stage::set("gitops", &[]).await?;
    let mut manifest = inert("web", 1);
    let sync = async |manifest: String| {
        let apply = [
            "apply",
            "--server-side",
            "--force-conflicts",
            "--field-manager=argocd-controller",
            "--filename=-",
            "--namespace",
            stage.name(),
        ];
        stage.cluster().run("kubectl", &apply, &manifest).await
    };
    stage
        .put(&[stage.guarantee("shop", json!({"tiers": [tier("web", 2)]}))])
        .await?;
    for _ in 0..3 {
        sync(manifest.to_string()).await?;
        stage.await_replicas("web", 2).await?;
    }
    assert_names(
        &stage
            .condition("shop", Conflict, "True ReplicasReset")
            .await?,
        &["argocd-controller"],
    );

    // Suspended, so that a dip would stay to be seen.
    stage.edit("shop", json!({"suspend": true})).await?;
    stage
        .condition("shop", Conflict, "False NoConflict")
        .await?;
    manifest["spec"]
        .as_object_mut()
        .map(|spec| spec.remove("replicas"));
    sync(manifest.to_string()).await?;
    assert_eq!(stage.replicas("web").await?, 2);
    Ok(())
}
