//! A fault gives a condition that says what to fix, scales nothing, and holds up no other guarantee.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tailhold_api::ConditionType::{MetricsAvailable, Ready, ScalingLimited, Stalled};
use tailhold_e2e::{Load, Namespace, Shop, Tier, wait_for};

use super::stage::{PATIENCE, Stage, assert_names, inert, tier};

#[tokio::test]
async fn without_metrics_replicas_hold_or_rise_to_the_fallback() -> Result<()> {
    let endpoints = [
        "prometheus.endpoints[1].name=down",
        "prometheus.endpoints[1].url=http://127.0.0.1:1",
        "prometheus.endpoints[2].name=hung",
        "prometheus.endpoints[2].url=http://web:8080",
        "prometheus.endpoints[2].timeout=10m",
    ];
    let stage = Stage::set("no-metrics", &endpoints).await?;
    // A shop that takes an hour over each request stands in for a Prometheus that hangs.
    let never_answers = Tier {
        cv: 0.01,
        startup: Duration::ZERO,
        ..Tier::new("web", 3_600_000, 1)
    };
    Shop {
        tiers: vec![never_answers],
        ..Shop::single()
    }
    .deploy(&stage)
    .await?;
    let with_fallback = |name| {
        let mut tier = tier(name, 1);
        tier["fallbackReplicas"] = 2.into();
        tier
    };
    stage
        .put(&[
            inert("misnamed", 2),
            inert("above", 3),
            inert("below", 1),
            stage.guarantee("hung", json!({"prometheus": "hung", "tiers": [tier("web", 1)]})),
            stage.guarantee("misnamed", json!({"latency": {"histogram": "no_such_seconds"}, "tiers": [tier("misnamed", 1)]})),
            stage.guarantee("down", json!({"prometheus": "down", "tiers": [with_fallback("above"), with_fallback("below")]})),
            stage.guarantee("unknown", json!({"prometheus": "nowhere", "mode": "Recommend", "tiers": [tier("web", 1)]})),
        ])
        .await?;

    assert_names(
        &stage
            .condition("misnamed", MetricsAvailable, "False NoSeries")
            .await?,
        &["no_such_seconds"],
    );
    assert_names(
        &stage
            .condition("down", Ready, "False PrometheusUnreachable")
            .await?,
        &["down"],
    );
    assert_names(
        &stage
            .condition("unknown", Stalled, "True UnknownEndpoint")
            .await?,
        &["nowhere"],
    );
    stage.await_replicas("below", 2).await?;
    stage
        .await_event("Scaled", "below from 1 to 2: fallbackReplicas applies")
        .await?;
    for _ in 0..2 {
        stage.leaves_alone("misnamed", "misnamed", 2).await?;
        stage.leaves_alone("down", "above", 3).await?;
    }
    let hung_steps = stage
        .metric_of(&stage.leader().await?, &stage.steps_series("hung"))
        .await?;
    assert_eq!(
        hung_steps, 0.0,
        "the other guarantees stepped while this one's first query hung"
    );
    Ok(())
}

#[tokio::test]
async fn a_broken_resource_is_reported_and_recovers_once_mended() -> Result<()> {
    let stage = Stage::set("broken", &[]).await?;
    let schedule = json!({"timeZone": "Mars/Olympus", "start": "08:00", "end": "09:00", "tiers": [{"name": "other", "minReplicas": 2}]});
    let damaged = json!({
        "apiVersion": "tailhold.io/v1alpha1", "kind": "LearnedState", "metadata": {"name": "shop"},
        "spec": {"checksum": "00000000", "state": "{\"version\": 1, \"pods\": ["},
    });
    stage
        .put(&[
            damaged,
            inert("web", 1),
            stage.guarantee(
                "invalid",
                json!({"tiers": [tier("other", 1)], "schedules": [schedule]}),
            ),
            stage.guarantee("shop", json!({"tiers": [tier("web", 2), tier("app", 1)]})),
        ])
        .await?;
    assert_names(
        &stage
            .condition("invalid", Stalled, "True InvalidSpec")
            .await?,
        &["spec.schedules[0].timeZone"],
    );
    assert_names(
        &stage
            .condition("shop", Ready, "False TargetNotFound")
            .await?,
        &["Deployment app"],
    );
    stage
        .await_event("TargetNotFound", "Deployment app")
        .await?;
    stage.await_event("StateDiscarded", "afresh").await?;
    stage.leaves_alone("shop", "web", 1).await?;

    stage.put(&[inert("app", 1)]).await?;
    stage
        .run("wait dg/shop --for=condition=Ready --timeout=2m")
        .await?;
    stage.await_replicas("web", 2).await?;
    assert_names(
        &stage.run("get dg shop").await?,
        &["OBSERVED", "15s", "web=2 app=1"],
    );

    stage.run("delete deployment app").await?;
    stage
        .condition("shop", Ready, "False TargetNotFound")
        .await?;
    stage.run("delete dg shop").await?;
    stage
        .run("wait learnedstate/shop --for=delete --timeout=2m")
        .await?;
    assert_eq!(stage.replicas("web").await?, 2);
    assert_eq!(
        stage
            .metric_of(&stage.leader().await?, &stage.steps_series("shop"))
            .await?,
        0.0
    );
    Ok(())
}

#[tokio::test]
async fn a_lack_of_room_is_named_and_ends_the_asking() -> Result<()> {
    let stage = Stage(Namespace::create("no-room").await?);
    let mut shop = Shop {
        interval: Duration::from_secs(2),
        ..Shop::single()
    };
    shop.tiers[0].max_replicas = 100;
    tokio::try_join!(
        shop.deploy(&stage),
        stage.install_operator(&["replicaCount=1"])
    )?;
    let load = Load::start(&stage, 5.0).await?;
    let mut homeless = inert("homeless", 1);
    homeless["spec"]["template"]["spec"]["nodeSelector"] = json!({"no-such": "node"});
    stage
        .put(&[
            homeless,
            shop.guarantee(&stage),
            stage.guarantee("homeless", json!({"tiers": [tier("homeless", 1)]})),
        ])
        .await?;
    stage.condition("shop", Ready, "True Enforcing").await?;
    // The operator, the load, the homeless pod and one of web.
    stage.run("create quota few-pods --hard=pods=4").await?;
    stage
        .run("wait quota/few-pods --for=jsonpath={.status.used.pods} --timeout=2m")
        .await?;

    load.set_rate(30.0).await?;
    assert_names(
        &stage
            .condition("shop", ScalingLimited, "True NoRoom")
            .await?,
        &["web", "few-pods"],
    );
    stage
        .status_where("shop", "the demand", |status| status.tiers[0].replicas >= 3)
        .await?;
    assert_names(
        &stage
            .condition("homeless", ScalingLimited, "True NoRoom")
            .await?,
        &["homeless has 0 of 1", "selector"],
    );
    let asked = stage.replicas("web").await?;
    assert!(
        asked <= 12,
        "asked for {asked} replicas where one fits and three are needed"
    );

    load.set_rate(8.0).await?;
    // Pods count as on their way for three minutes, and nothing shrinks meanwhile.
    let shrunk = async || Ok((stage.replicas("web").await? < asked).then_some(()));
    wait_for("a scale-in", 3 * PATIENCE, shrunk).await
}
