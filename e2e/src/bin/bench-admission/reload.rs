//! How soon a change of workers is live in five pods, by httpd's own scoreboards.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tailhold_e2e::{Load, Namespace, Outcome, Site, Tally, wait_for};
use tokio::time::Instant;

use crate::Finding;

const PODS: u32 = 5;
/// Half of their capacity.
const RATE: f64 = 0.5 * PODS as f64 * Site::CAPACITY;
const CHANGES: [u32; 4] = [16, 8, 20, 9];
const WITHIN_SECONDS: f64 = 15.0;

pub(crate) async fn measure(samples: &str) -> Result<Finding> {
    let namespace = Namespace::create("admission-reload").await?;
    let site = Site {
        replicas: PODS,
        ..Site::default()
    };
    let (load, ()) = tokio::try_join!(
        Load::deploy(&namespace, 1),
        site.deploy_managed(&namespace, samples)
    )?;
    load.set_rate(RATE).await?;
    let mut policy = Site::policy(&namespace);
    policy["spec"]["interval"] = "15s".into();
    namespace.apply(&policy.to_string()).await?;
    Site::await_enforced(&namespace).await?;

    let (mut details, mut slowest, mut lost, mut sent) = (Vec::new(), 0.0_f64, 0, 0);
    for workers in CHANGES {
        policy["spec"]["apache"]["maxRequestWorkers"] = json!({"min": workers, "max": workers});
        let (from, start) = (load.log(1e9).await?.now, Instant::now());
        namespace.apply(&policy.to_string()).await?;
        wait_for("the scoreboards", Duration::from_secs(90), async || {
            let counts = Site::workers(&namespace).await?;
            Ok(counts
                .iter()
                .all(|(_, count)| *count == workers)
                .then_some(()))
        })
        .await?;
        let seconds = start.elapsed().as_secs_f64();
        let window = from..from + seconds + 5.0;
        let tally = Tally::await_window(&load, window.clone()).await?;
        let log = load.log(from).await?;
        sent += log.within(window.clone()).count();
        lost += log
            .within(window)
            .filter(|request| request.outcome != Outcome::Served)
            .count();
        slowest = slowest.max(seconds);
        details.push(format!(
            "to {workers:2} workers in {seconds:4.1} s  {tally}"
        ));
    }
    Ok(Finding {
        details,
        headline: format!(
            "a change of workers is live in {PODS} pods within {slowest:.1} s; {lost} of {sent} requests failed or were refused"
        ),
        met: slowest <= WITHIN_SECONDS && lost == 0,
    })
}
