//! The chart's life cycle, its rights, shards and its dashboard.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tailhold_api::ConditionType::{Conflict, Ready};
use tailhold_e2e::{Load, Namespace, PROMETHEUS, Shop, wait_for};

use super::stage::{PATIENCE, Stage, assert_names, inert, tier};

/// Installs or upgrades a release that works on one shard, across the cluster unless `more` says otherwise.
async fn release(stage: &Stage, name: &str, shard: &str, more: &[&str]) -> Result<String> {
    let values = format!(
        "--set=image.repository=localhost/tailhold-operator,image.tag=dev,replicaCount=1,shardSelector=shard={shard},\
         prometheus.endpoints[0].name=default,prometheus.endpoints[0].url={PROMETHEUS}"
    );
    stage
        .helm(
            &[
                &[
                    "upgrade",
                    "--install",
                    "--wait",
                    name,
                    "charts/tailhold",
                    &values,
                ],
                more,
            ]
            .concat(),
        )
        .await
}

fn in_shard(mut guarantee: Value, shard: &str) -> Value {
    guarantee["metadata"]["labels"] = json!({"shard": shard});
    guarantee
}

#[tokio::test]
async fn guarantees_and_replicas_outlive_an_upgrade_and_an_uninstall() -> Result<()> {
    let stage = Stage(Namespace::create("lifecycle").await?);
    let name = stage.name();
    release(
        &stage,
        name,
        name,
        &["--take-ownership", "--force-conflicts"],
    )
    .await?;
    stage.put(&[inert("web", 1)]).await?;

    // Helm waits for a guarantee in a chart of the user's.
    let chart = stage.folder().join("chart");
    fs::create_dir_all(chart.join("templates"))?;
    fs::write(
        chart.join("Chart.yaml"),
        "{apiVersion: v2, name: shop, version: 1.0.0}",
    )?;
    let guarantee = in_shard(
        stage.guarantee("shop", json!({"tiers": [tier("web", 2)]})),
        name,
    );
    fs::write(
        chart.join("templates/guarantee.yaml"),
        serde_saphyr::to_string(&guarantee)?,
    )?;
    stage
        .helm(&["install", "--wait", "shop", &chart.to_string_lossy()])
        .await?;
    assert_eq!(
        stage
            .run("get dg shop --output=jsonpath={.status.conditions[0].reason}")
            .await?,
        "Enforcing"
    );
    let uid = stage
        .run("get dg shop --output=jsonpath={.metadata.uid}")
        .await?;

    release(
        &stage,
        name,
        name,
        &["--set=logging.format=text,dashboard.enabled=true"],
    )
    .await?;
    stage
        .edit("shop", json!({"tiers": [tier("web", 3)]}))
        .await?;
    stage.await_replicas("web", 3).await?;

    stage.helm(&["uninstall", "--wait", name]).await?;
    assert_eq!(
        stage
            .run("get dg shop --output=jsonpath={.metadata.uid}")
            .await?,
        uid
    );
    stage.run("get learnedstate shop").await?;
    assert_eq!(stage.replicas("web").await?, 3);
    Ok(())
}

#[tokio::test]
async fn shards_divide_guarantees_and_respect_each_others_claims() -> Result<()> {
    let stage = Stage(Namespace::create("shards").await?);
    let own = format!("--set=crds.install=false,namespaces[0]={}", stage.name());
    let own = [own.as_str()];
    tokio::try_join!(
        release(&stage, "a", "a", &own),
        release(&stage, "b", "b", &own)
    )?;
    let guarantee = |name, shard, min| {
        in_shard(
            stage.guarantee(name, json!({"tiers": [tier("web", min)]})),
            shard,
        )
    };
    stage
        .put(&[
            inert("web", 1),
            guarantee("first", "a", 2),
            guarantee("second", "b", 3),
            guarantee("third", "none", 4),
        ])
        .await?;
    stage.condition("first", Ready, "True Enforcing").await?;
    assert_names(
        &stage
            .condition("second", Conflict, "True RivalAutoscaler")
            .await?,
        &["DelayGuarantee first"],
    );
    stage.leaves_alone("first", "web", 2).await?;
    assert_eq!(
        stage
            .run("get dg third --output=jsonpath={.status.observedGeneration}")
            .await?,
        "-1"
    );

    let (leader_of_a, steps) = (stage.leader().await?, stage.steps_series("first"));
    stage.run("label dg first shard=b --overwrite").await?;
    let dropped = async || Ok((stage.metric_of(&leader_of_a, &steps).await? == 0.0).then_some(()));
    wait_for("shard a to let go", PATIENCE, dropped).await?;
    stage
        .edit("first", json!({"tiers": [tier("web", 3)]}))
        .await?;
    stage.await_replicas("web", 3).await
}

#[tokio::test]
async fn the_pod_is_restricted_and_its_account_can_only_scale() -> Result<()> {
    let stage = Stage(Namespace::create("rights").await?);
    let name = stage.name();
    stage
        .run(&format!(
            "label namespace {name} pod-security.kubernetes.io/enforce=restricted"
        ))
        .await?;
    stage
        .run("create secret generic token --from-literal=token=none")
        .await?;
    let token_file = "prometheus.endpoints[0].bearerTokenFile=/etc/tailhold/secrets/token/token";
    let policy = [
        "networkPolicy.enabled=true",
        "networkPolicy.metricsFrom[0].ipBlock.cidr=0.0.0.0/0",
    ];
    stage
        .install_operator(
            &[
                &["replicaCount=1", "prometheus.secrets[0]=token", token_file],
                &policy[..],
            ]
            .concat(),
        )
        .await?;
    stage
        .put(&[
            inert("web", 0),
            stage.guarantee("shop", json!({"tiers": [tier("web", 1)]})),
        ])
        .await?;
    stage.condition("shop", Ready, "True Enforcing").await?;

    for (action, expected) in [
        ("patch deployments --subresource=scale", true),
        (
            "patch deployments --subresource=scale --namespace=default",
            false,
        ),
        ("list deployments --all-namespaces", false),
        ("patch deployments", false),
        ("patch delayguarantees", false),
        ("get secrets", false),
        ("update leases/another", false),
    ] {
        let answer = stage
            .run(&format!(
                "auth can-i {action} --as=system:serviceaccount:{name}:{name}-tailhold"
            ))
            .await;
        assert_eq!(answer.is_ok(), expected, "{action}: {answer:?}");
    }
    let typo = stage
        .install_operator(&["replicas=1"])
        .await
        .err()
        .context("a typo was accepted")?;
    assert_names(&typo.to_string(), &["'replicas'"]);
    Ok(())
}

#[tokio::test]
async fn every_query_of_the_dashboard_and_every_metric_of_the_alerts_has_data() -> Result<()> {
    let stage = Stage(Namespace::create("dashboard").await?);
    let shop = Shop::single();
    tokio::try_join!(
        shop.deploy(&stage),
        stage.install_operator(&["replicaCount=1", "dashboard.enabled=true"])
    )?;
    let _load = Load::start(&stage, 8.0).await?;
    stage.put(&[shop.guarantee(&stage)]).await?;

    let page = stage.run("get configmap --selector=grafana_dashboard --output=jsonpath={.items[0].data.tailhold\\.json}").await?;
    let dashboard: Value = serde_json::from_str(&page)?;
    let panels = dashboard["panels"].as_array().context("no panels")?;
    let targets = panels
        .iter()
        .filter_map(|panel| panel["targets"].as_array())
        .flatten();
    let variables = dashboard["templating"]["list"]
        .as_array()
        .context("no variables")?;
    let variables = variables.iter().filter_map(|variable| {
        let (selector, label) = variable["query"]
            .as_str()?
            .strip_prefix("label_values(")?
            .rsplit_once(", ")?;
        Some(format!("count by ({label} ({selector})"))
    });
    let alerts = include_str!("../../../charts/tailhold/files/alerts.yaml");
    let alerted = alerts
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("tailhold_"));
    let queries: Vec<String> = targets
        .filter_map(|target| target["expr"].as_str())
        .chain(alerted)
        .map(Into::into)
        .chain(variables)
        .collect();
    ensure!(queries.len() > panels.len());

    for query in queries {
        let query = query
            .replace("$namespace", stage.name())
            .replace("$guarantee", "shop")
            .replace("$__rate_interval", "1m");
        let has_data = async || {
            Ok(stage
                .prometheus(&query)
                .await?
                .iter()
                .any(|sample| sample.value.is_finite())
                .then_some(()))
        };
        wait_for(&query, PATIENCE, has_data).await?;
    }
    Ok(())
}
