//! The shop and the generator are fit to judge an autoscaler.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tailhold_e2e::{Load, Log, Namespace, Outcome, Request, Shop, wait_for};

const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until a plan of `seconds` has ended and nothing is pending.
async fn settled(load: &Load, start: f64, seconds: f64) -> Result<Log> {
    wait_for("the last answer", PATIENCE, async || {
        let log = load.log(start).await?;
        let pending = log
            .requests
            .iter()
            .any(|request| request.outcome == Outcome::Pending);
        Ok((log.now > start + seconds + 1.0 && !pending).then_some(log))
    })
    .await
}

async fn total(namespace: &Namespace, metric: &str) -> Result<f64> {
    let query = format!("sum({metric}{{namespace={:?}}})", namespace.name());
    Ok(namespace
        .prometheus(&query)
        .await?
        .first()
        .context(query)?
        .value)
}

#[tokio::test]
async fn prometheus_agrees_with_the_generator() -> Result<()> {
    let namespace = Namespace::create("shop-metrics").await?;
    Shop::single().deploy(&namespace).await?;
    let load = Load::deploy(&namespace, 1).await?;
    let log = settled(&load, load.follow(&[8.0; 15]).await?, 15.0).await?;
    let served: Vec<_> = log
        .requests
        .iter()
        .filter(|request| request.outcome == Outcome::Served)
        .collect();
    let count = served.len() as f64;
    assert!(count > 80.0, "{log:?}");
    wait_for("the last scrape", PATIENCE, async || {
        let seen = total(&namespace, "http_server_request_duration_seconds_count").await?;
        ensure!(seen == count, "Prometheus has {seen} of {count} requests");
        Ok(Some(()))
    })
    .await?;
    // Each time contains the one before it: drawn, with a worker, in the server, at the client.
    let times = [
        0.08 * count,
        total(&namespace, "shop_worker_busy_seconds_total").await?,
        total(&namespace, "http_server_request_duration_seconds_sum").await?,
        served.iter().map(|request| request.latency).sum(),
    ];
    assert!(times.is_sorted(), "{times:?}");
    wait_for("cAdvisor", PATIENCE, async || {
        Ok((total(&namespace, "container_cpu_usage_seconds_total").await? > 0.0).then_some(()))
    })
    .await
}

#[tokio::test]
async fn new_pods_get_requests_and_leaving_pods_lose_none() -> Result<()> {
    let namespace = Namespace::create("shop-drain").await?;
    Shop::single().deploy(&namespace).await?;
    let load = Load::start(&namespace, 8.0).await?;
    let busy = format!(
        "shop_worker_busy_seconds_total{{namespace={:?}}} > 0",
        namespace.name()
    );
    for pods in [3, 1] {
        namespace
            .kubectl(&["scale", "deployment/web", &format!("--replicas={pods}")])
            .await?;
        let serving = async || Ok((namespace.prometheus(&busy).await?.len() == pods).then_some(()));
        wait_for(&format!("{pods} pods that serve"), PATIENCE, serving).await?;
    }
    let end = load.follow(&[]).await?;
    let log = settled(&load, 0.0, end).await?;
    let lost: Vec<_> = log
        .requests
        .iter()
        .filter(|request| request.outcome != Outcome::Served)
        .collect();
    assert!(!log.requests.is_empty() && lost.is_empty(), "{lost:?}");
    Ok(())
}

#[test]
fn a_fast_failure_does_not_improve_the_percentile() {
    let request = |index: u32| Request {
        sent: f64::from(index),
        latency: f64::from(index) / 100.0,
        outcome: if index > 20 {
            Outcome::Failed
        } else {
            Outcome::Served
        },
    };
    let log = Log {
        now: 30.0,
        requests: (1..=22).map(request).collect(),
    };
    assert_eq!(log.percentile(0.95, 0.0..20.5), Some(0.19));
    assert_eq!(log.percentile(0.95, 0.0..30.0), Some(10.0));
    assert_eq!(log.percentile(0.95, 25.0..30.0), None);
}
