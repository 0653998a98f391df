//! Limits hold under overload, and follow the pods and the proxies.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tailhold_e2e::{Load, Site, Tally, wait_for};

use super::{await_reason, get, patch, stage};

/// Waits for ten seconds of `rate` that pass `test`.
async fn await_tally(
    load: &Load,
    rate: f64,
    what: &str,
    test: impl Fn(&Tally) -> bool,
) -> Result<()> {
    wait_for(what, Duration::from_secs(100), async || {
        let tally = Tally::measure(load, rate, 0.0, 10.0).await?;
        ensure!(test(&tally), "{tally}");
        Ok(Some(()))
    })
    .await
}

/// Situations 34 and 31.
#[tokio::test]
async fn pods_slower_than_their_model_stay_fast_under_overload_through_more_proxies() -> Result<()>
{
    let usual = Site::default();
    let site = Site {
        service_time: usual.service_time.mul_f64(1.4),
        ..usual
    };
    let (namespace, load) = stage("overload", &site).await?;
    let mut policy = Site::policy(&namespace);
    let objective = 0.4;
    policy["spec"]["objective"]["responseTime"] = "400ms".into();
    namespace.apply(&policy.to_string()).await?;
    Site::await_enforced(&namespace).await?;

    let capacity = Site::CAPACITY / 1.4;
    let holds = |tally: &Tally| {
        tally.p95 <= objective && tally.served >= 0.55 * capacity && tally.failed == 0.0
    };
    await_tally(&load, 2.0 * capacity, "admitted requests to be fast", holds).await?;
    let message = await_reason(&namespace, "Shedding").await?;
    assert!(message.contains("refused"), "{message}");
    let status = Site::await_enforced(&namespace).await?;
    assert!(status.slowdown > Some(1.1), "{status:?}");

    namespace
        .kubectl(&["scale", "deployment/web", "--replicas=3"])
        .await?;
    Site::await_status(&namespace, "three proxies", |status| {
        status.proxies == Some(3)
    })
    .await?;
    await_tally(
        &load,
        2.0 * capacity,
        "the total to hold over three proxies",
        holds,
    )
    .await
}

/// Situation 3.
#[tokio::test]
async fn a_guarantee_scales_out_on_refusals_and_the_limit_follows() -> Result<()> {
    let site = Site::default();
    let (namespace, load) = stage("together", &site).await?;
    namespace
        .apply(&Site::policy(&namespace).to_string())
        .await?;
    let alone = Site::await_enforced(&namespace)
        .await?
        .applied
        .rate_limit
        .context("no limit")?;
    let rate = 1.7 * Site::CAPACITY;
    load.set_rate(rate).await?;
    await_reason(&namespace, "Shedding").await?;

    namespace
        .apply(&site.guarantee(&namespace, 4).to_string())
        .await?;
    let grown = Site::await_status(&namespace, "more pods and a higher limit", |status| {
        status.ready_pods >= 3 && status.applied.rate_limit > Some(2.0 * alone)
    })
    .await?;
    assert!(
        grown
            .slowdown
            .is_none_or(|slowdown| (0.7..1.5).contains(&slowdown)),
        "{grown:?}"
    );
    await_tally(
        &load,
        rate,
        "all of the load to be served in time",
        |tally| tally.in_time >= 0.95 * tally.offered,
    )
    .await
}

#[tokio::test]
async fn the_pod_firewall_limits_connections_until_its_policy_is_deleted() -> Result<()> {
    // This MPM closes each connection, so that connections are requests.
    let site = Site {
        mpm: "prefork",
        agent: Some(vec!["--firewall-port=8080", "--workers=12"]),
        ..Site::default()
    };
    let (namespace, load) = stage("firewall", &site).await?;
    let mut policy = Site::policy(&namespace);
    policy["spec"]["rateLimit"] = json!({"podFirewall": {}});
    policy["spec"]["apache"]["maxRequestWorkers"] = json!({"min": 4, "max": 4});
    namespace.apply(&policy.to_string()).await?;
    Site::await_enforced(&namespace).await?;
    patch(&namespace, "ap/web", json!({"spec": {"suspend": true}})).await?;
    let limit: f64 = get(&namespace, "configmap/tuning").await?["data"]["connectionsPerSecond"]
        .as_str()
        .context("no limit")?
        .parse()?;

    let limited =
        |tally: &Tally| (tally.served / limit - 1.0).abs() < 0.2 && tally.failed > 0.5 * limit;
    await_tally(&load, 2.0 * limit, "the excess to be reset", limited).await?;

    load.set_rate(1.0).await?;
    namespace.kubectl(&["delete", "ap/web"]).await?;
    let rules = [
        "exec",
        "deployment/apache",
        "--container=agent",
        "--",
        "nft",
        "list",
        "ruleset",
    ];
    wait_for("the rule to go", Duration::from_secs(150), async || {
        // Any change to a pod makes the kubelet refresh its volumes before the minute is up.
        let touch = format!("touched={}", load.log(1e9).await?.now);
        namespace
            .kubectl(&[
                "annotate",
                "--overwrite",
                "pods",
                "--selector=app=apache",
                &touch,
            ])
            .await?;
        Ok((!namespace.kubectl(&rules).await?.contains("limit rate")).then_some(()))
    })
    .await
}

#[tokio::test]
async fn a_new_pod_raises_the_limit_without_waiting_for_the_interval() -> Result<()> {
    let (namespace, _load) = stage("recount", &Site::default()).await?;
    namespace
        .apply(&Site::policy(&namespace).to_string())
        .await?;
    Site::await_enforced(&namespace).await?;
    // Longer than any wait below. No window of metrics is that long yet, and none is needed.
    patch(&namespace, "ap/web", json!({"spec": {"interval": "10m"}})).await?;
    let before = Site::await_status(&namespace, "the edit", |_| true).await?;
    let limit = before.applied.rate_limit.context("no limit")?;

    let pods = 2 * before.ready_pods;
    let replicas = json!({"spec": {"replicas": pods}});
    patch(&namespace, "deployment/apache", replicas).await?;
    Site::await_status(&namespace, "twice the limit", |status| {
        status.confirmed_pods == pods && status.applied.rate_limit > Some(1.9 * limit)
    })
    .await
    .map(drop)
}
