//! Worker limits and backlogs reach real httpd processes.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tailhold_e2e::{Namespace, Site, Tally, config_map, wait_for};

use super::{await_reason, await_workers, get, patch, stage};

async fn pin_workers(namespace: &Namespace, workers: u32) -> Result<()> {
    let bounds = json!({"min": workers, "max": workers});
    patch(
        namespace,
        "ap/web",
        json!({"spec": {"apache": {"maxRequestWorkers": bounds}}}),
    )
    .await
}

async fn pods(namespace: &Namespace) -> Result<String> {
    let fields = "--output=jsonpath={range .items[*]}{.metadata.name} {.status.containerStatuses[*].restartCount}, {end}";
    namespace
        .kubectl(&["get", "pods", "--selector=app=apache", fields])
        .await
}

/// Situation 33 for ServerLimit, and 30.
#[tokio::test]
async fn every_mpm_takes_new_workers_with_no_restart_and_no_failed_request() -> Result<()> {
    let agent = Some(vec!["--workers=8", "--max-workers=30"]);
    let mut site = Site {
        replicas: 2,
        agent,
        ..Site::default()
    };
    let (namespace, load) = stage("reload", &site).await?;
    namespace
        .apply(&Site::policy(&namespace).to_string())
        .await?;
    for (mpm, workers) in [("event", 26), ("worker", 7), ("prefork", 12)] {
        if site.mpm != mpm {
            site.mpm = mpm;
            site.deploy(&namespace).await?;
        }
        let settled = async || {
            Ok(Some(pods(&namespace).await?).filter(|pods| pods.matches(',').count() == 2))
        };
        let before = wait_for("old pods to go", Duration::from_secs(60), settled).await?;
        Site::await_enforced(&namespace).await?;
        let start = load.set_rate(20.0).await?;
        pin_workers(&namespace, workers).await?;
        let status = Site::await_enforced(&namespace).await?;
        assert_eq!(
            (status.applied.max_request_workers, status.confirmed_pods),
            (Some(workers.into()), 2)
        );
        await_workers(&namespace, workers).await?;
        let tally = Tally::await_window(&load, start..load.log(start).await?.now).await?;
        assert!(tally.served > 0.0 && tally.failed == 0.0, "{mpm}: {tally}");
        assert_eq!(pods(&namespace).await?, before, "{mpm}");
    }

    pin_workers(&namespace, 100).await?;
    await_reason(&namespace, "ServerLimit").await?;
    await_workers(&namespace, 30).await?;

    namespace.kubectl(&["delete", "ap/web"]).await?;
    namespace
        .kubectl(&["wait", "--for=delete", "--timeout=2m", "configmap/tuning"])
        .await?;
    await_workers(&namespace, 30).await?;
    namespace
        .kubectl(&["delete", "pods", "--selector=app=apache"])
        .await?;
    await_workers(&namespace, 8).await
}

#[tokio::test]
async fn a_backlog_rolls_out_and_a_broken_configuration_ends_one_pod_at_most() -> Result<()> {
    let (namespace, _load) = stage(
        "backlog",
        &Site {
            replicas: 2,
            ..Site::default()
        },
    )
    .await?;
    let mut policy = Site::policy(&namespace);
    policy["spec"]["apache"]["listenBacklog"] = json!({"min": 48, "max": 48});
    policy["spec"]["interval"] = "2s".into();
    namespace.apply(&policy.to_string()).await?;
    Site::await_status(&namespace, "the backlog", |status| {
        status.applied.listen_backlog == Some(48)
    })
    .await?;
    namespace.await_rollout("apache").await?;
    let sockets = [
        "exec",
        "deployment/apache",
        "--container=httpd",
        "--",
        "ss",
        "-Hltn",
        "sport",
        "=",
        ":8080",
    ];
    let sockets = namespace.kubectl(&sockets).await?;
    assert_eq!(sockets.split_whitespace().nth(2), Some("48"), "{sockets}");
    assert_eq!(
        get(&namespace, "deployment/apache").await?["metadata"]["annotations"]["deployment.kubernetes.io/revision"],
        "2"
    );

    Site::await_enforced(&namespace).await?;
    namespace
        .apply(&config_map("httpd", json!({"httpd.conf": "NoSuchDirective"})).to_string())
        .await?;
    pin_workers(&namespace, 30).await?;
    await_reason(&namespace, "ReloadUnconfirmed").await?;
    // Another generation shows that a later step, too, leaves the other pod alone.
    pin_workers(&namespace, 32).await?;
    await_reason(&namespace, "ReloadUnconfirmed").await?;
    let listed = get(&namespace, "pods").await?;
    let apaches = listed["items"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|pod| {
            pod["metadata"]["labels"]["app"] == "apache"
                && pod["metadata"]["deletionTimestamp"].is_null()
        });
    let ended = |pod: &Value| pod["status"]["containerStatuses"][0]["restartCount"] != 0;
    let (broken, whole): (Vec<_>, Vec<_>) = apaches.partition(|pod| ended(pod));
    assert_eq!((broken.len(), whole.len()), (1, 1));
    Ok(())
}
