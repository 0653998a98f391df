//! AdmissionPolicies on Debian's Apache and Traefik.

mod faults;
mod limits;
mod profile;
mod reloads;

use anyhow::Result;
use serde_json::Value;
use tailhold_api::AdmissionPolicyStatus;
use tailhold_e2e::{Load, Namespace, Site};

/// The site with its model and operator, under light load. It has no policy yet.
async fn stage(name: &str, site: &Site) -> Result<(Namespace, Load)> {
    let (namespace, samples) = (Namespace::create(name).await?, Site::samples()?);
    let (load, ()) = tokio::try_join!(
        Load::deploy(&namespace, 1),
        site.deploy_managed(&namespace, &samples)
    )?;
    load.set_rate(10.0).await?;
    Ok((namespace, load))
}

/// Waits for a condition with this reason, and gives its message.
async fn await_reason(namespace: &Namespace, reason: &str) -> Result<String> {
    let find = |status: &AdmissionPolicyStatus| {
        let mut conditions = status.conditions.iter();
        conditions
            .find(|condition| condition.reason == reason)
            .map(|condition| condition.message.clone())
    };
    let status = Site::await_status(namespace, reason, |status| find(status).is_some()).await?;
    Ok(find(&status).unwrap_or_default())
}

async fn get(namespace: &Namespace, object: &str) -> Result<Value> {
    Ok(serde_json::from_str(
        &namespace.kubectl(&["get", object, "--output=json"]).await?,
    )?)
}

async fn patch(namespace: &Namespace, object: &str, patch: Value) -> Result<()> {
    namespace
        .kubectl(&[
            "patch",
            object,
            "--type=merge",
            "--patch",
            &patch.to_string(),
        ])
        .await
        .map(drop)
}

/// Waits until the scoreboard of every pod has this many workers.
async fn await_workers(namespace: &Namespace, workers: u32) -> Result<()> {
    let limit = std::time::Duration::from_secs(90);
    tailhold_e2e::wait_for("httpd's own count of its workers", limit, async || {
        let counts = Site::workers(namespace).await?;
        anyhow::ensure!(
            !counts.is_empty() && counts.iter().all(|(_, count)| *count == workers),
            "{counts:?}, not {workers}"
        );
        Ok(Some(()))
    })
    .await
}
