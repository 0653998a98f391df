//! A fourfold step on pods that take 30 s to start: both resources, against the HPA with stock Apache.

use std::time::Duration;

use anyhow::Result;
use tailhold_e2e::{Load, Namespace, Site, Tally, deploy_adapter, stock_hpa};

use crate::Finding;

/// Two pods at half of their capacity.
const RATE: f64 = Site::CAPACITY;
const MAX_REPLICAS: u32 = 12;
const CALM_SECONDS: f64 = 45.0;
const STEP_SECONDS: f64 = 120.0;
/// The calm load uses about 45% of the cores, so with a lower target the HPA would start far ahead.
const HPA_PERCENT: u32 = 45;
const ADVANTAGE: f64 = 2.0;

async fn play(
    name: &str,
    namespace: &Namespace,
    load: &Load,
    scale: f64,
    details: &mut Vec<String>,
) -> Result<Tally> {
    let calm = Tally::measure(load, RATE, 0.0, CALM_SECONDS * scale).await?;
    details.push(format!(
        "{name:<9} before  pods {:2}  {calm}",
        namespace.replicas("apache").await?
    ));
    let (start, seconds) = (load.set_rate(4.0 * RATE).await?, STEP_SECONDS * scale);
    for sixth in 0..6 {
        let [from, to] = [sixth, sixth + 1].map(|part| f64::from(part) * seconds / 6.0);
        let tally = Tally::await_window(load, start + from..start + to).await?;
        details.push(format!(
            "{name:<9} {to:4.0} s  pods {:2}  {tally}",
            namespace.replicas("apache").await?
        ));
    }
    let whole = Tally::await_window(load, start..start + seconds).await?;
    load.follow(&[]).await?;
    details.push(format!("{name:<9} in all           {whole}"));
    Ok(whole)
}

pub(crate) async fn measure(samples: &str, scale: f64) -> Result<Finding> {
    let site = Site {
        replicas: 2,
        startup: Duration::from_secs(30),
        ..Site::default()
    };
    let mut details = Vec::new();
    let ours = {
        let namespace = Namespace::create("admission-both").await?;
        let (load, ()) = tokio::try_join!(
            Load::deploy(&namespace, 1),
            site.deploy_managed(&namespace, samples)
        )?;
        load.set_rate(RATE).await?;
        // The default interval, which is also the HPA's.
        for mut resource in [
            Site::policy(&namespace),
            site.guarantee(&namespace, MAX_REPLICAS),
        ] {
            resource["spec"]["interval"] = "15s".into();
            namespace.apply(&resource.to_string()).await?;
        }
        Site::await_enforced(&namespace).await?;
        play("Tailhold", &namespace, &load, scale, &mut details).await?
    };

    let (namespace, site) = (Namespace::create("admission-hpa").await?, site.stock());
    let adapter = deploy_adapter(&namespace, Duration::from_secs(2));
    let (load, (), ()) = tokio::try_join!(
        Load::deploy(&namespace, 1),
        site.deploy(&namespace),
        adapter
    )?;
    load.set_rate(RATE).await?;
    let hpa = stock_hpa("apache", (site.replicas, MAX_REPLICAS), HPA_PERCENT);
    namespace.apply(&hpa.to_string()).await?;
    namespace
        .kubectl(&[
            "wait",
            "--for=condition=ScalingActive",
            "--timeout=2m",
            "hpa/apache",
        ])
        .await?;
    let theirs = play("HPA", &namespace, &load, scale, &mut details).await?;
    // While its Service is gone, it would keep every namespace from being deleted.
    namespace
        .kubectl(&["delete", "apiservice", "v1beta1.metrics.k8s.io"])
        .await?;

    let advantage = ours.in_time / theirs.in_time;
    Ok(Finding {
        details,
        headline: format!(
            "after a fourfold step {:.1}/s are served in time, {advantage:.1} times the HPA's {:.1}",
            ours.in_time, theirs.in_time
        ),
        met: advantage >= ADVANTAGE,
    })
}
