//! Three times one pod's capacity: under a policy, under the best fixed settings, and with none.

use anyhow::{Context, Result};
use serde_json::json;
use tailhold_e2e::{Load, Namespace, Overload, Site, Tally, config_map};

use crate::Finding;

const WORKERS: [u32; 4] = [6, 9, 12, 18];
const LIMITS: [f64; 5] = [43.0, 46.0, 48.0, 50.0, 52.0];
const TRIAL_SECONDS: f64 = 12.0;
const FINAL_SECONDS: f64 = 90.0;
/// The best of the trials run again for longer, since a short trial hides a queue that grows slowly.
const FINALISTS: usize = 2;
const SHARE_OF_BEST: f64 = 0.9;
const MAX_BLOCKING: f64 = 0.01;

struct Search {
    namespace: Namespace,
    load: Load,
    workers: u32,
}

impl Search {
    /// A limit of 0 is none. The bucket is small, and is empty before the count starts.
    async fn try_out(&mut self, workers: u32, limit: f64, seconds: f64) -> Result<Tally> {
        let namespace = &self.namespace;
        let numbers =
            json!({"spec": {"rateLimit": {"average": (10.0 * limit) as u32, "burst": 4}}})
                .to_string();
        namespace
            .kubectl(&[
                "patch",
                "middleware/limit",
                "--type=merge",
                "--patch",
                &numbers,
            ])
            .await?;
        if std::mem::replace(&mut self.workers, workers) != workers {
            namespace
                .apply(
                    &config_map("tuning", json!({"maxRequestWorkers": workers.to_string()}))
                        .to_string(),
                )
                .await?;
            namespace
                .kubectl(&["delete", "pods", "--selector=app=apache"])
                .await?;
            namespace.await_rollout("apache").await?;
        }
        // Traefik takes up a change within two seconds, and the last trial's queue empties.
        Tally::measure(&self.load, 1.0, 0.0, 2.5).await?;
        let start = self
            .load
            .follow(&vec![Overload::FLOOD; seconds as usize + 2])
            .await?
            + 1.0;
        Tally::await_window(&self.load, start..start + seconds).await
    }
}

/// The best fixed settings' tally. Every trial is added to `details`.
async fn search(scale: f64, details: &mut Vec<String>) -> Result<Tally> {
    let (namespace, site) = (
        Namespace::create("admission-search").await?,
        Site::default(),
    );
    let (load, ()) = tokio::try_join!(Load::deploy(&namespace, 1), site.deploy(&namespace))?;
    let mut search = Search {
        namespace,
        load,
        workers: 0,
    };
    let mut run = async |stage: &str, workers, limit, seconds: f64| {
        let tally = search
            .try_out(workers, limit, (seconds * scale).ceil())
            .await?;
        details.push(format!(
            "{stage:<8} workers {workers:<3} limit {limit:<3}  {tally}"
        ));
        anyhow::Ok((workers, limit, tally))
    };
    let mut trials = Vec::new();
    for workers in WORKERS {
        for limit in LIMITS {
            trials.push(run("trial", workers, limit, TRIAL_SECONDS).await?);
        }
    }
    trials.sort_by(|a, b| b.2.in_time.total_cmp(&a.2.in_time));
    let mut finals = Vec::new();
    for (workers, limit, _) in &trials[..FINALISTS] {
        finals.push(run("final", *workers, *limit, FINAL_SECONDS).await?.2);
    }
    run("no limit", trials[0].0, 0.0, 2.0 * TRIAL_SECONDS).await?;
    finals
        .into_iter()
        .max_by(|a, b| a.in_time.total_cmp(&b.in_time))
        .context("no finalist")
}

pub(crate) async fn measure(samples: &str, scale: f64) -> Result<Finding> {
    let seconds = FINAL_SECONDS * scale;
    let Overload {
        ordinary,
        flooded,
        status,
    } = Overload::with_policy(
        &Namespace::create("admission-policy").await?,
        samples,
        seconds,
    )
    .await?;
    let mut details = vec![
        format!("{:<31}  {ordinary}", "policy at 70% of capacity"),
        format!("{:<31}  {flooded}", "policy"),
        format!(
            "it ended with {} and a slowdown of {}",
            json!(status.applied),
            json!(status.slowdown)
        ),
    ];
    println!("{}", details.join("\n"));
    let stock =
        Overload::stock(&Namespace::create("admission-stock").await?, seconds / 3.0).await?;
    details.push(format!("{:<31}  {stock}", "stock Apache"));
    let best = search(scale, &mut details).await?;
    let share = flooded.in_time / best.in_time;
    Ok(Finding {
        details,
        headline: format!(
            "at 3x capacity p95 is {:.0} ms and {:.1}/s are served in time: {:.0}% of the best fixed settings' {:.1}, with stock Apache at {:.1}; at 70%, {:.2}% are refused",
            1e3 * flooded.p95,
            flooded.in_time,
            100.0 * share,
            best.in_time,
            stock.in_time,
            100.0 * ordinary.blocking()
        ),
        met: flooded.p95 <= Site::OBJECTIVE
            && share >= SHARE_OF_BEST
            && ordinary.blocking() <= MAX_BLOCKING,
    })
}
