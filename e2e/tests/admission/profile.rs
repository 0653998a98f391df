//! `tailhold profile` on a real pod.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tailhold_e2e::{Namespace, Site, config_map};
use tailhold_predictor::{Metric, Sample};

use super::{await_workers, get, patch};

const PROFILE: &str = "tailhold profile apache --url http://web:8080/ --out samples.csv --window 1500ms --timeout 1s --workers 2-16 --backlog 8-32 --max-rate 80 -o json";

async fn samples(namespace: &Namespace) -> Result<String> {
    Site::in_toolbox(namespace, "cat samples.csv", "").await
}

async fn refusal(namespace: &Namespace, command: &str) -> Result<String> {
    let outcome = Site::in_toolbox(namespace, command, "").await;
    Ok(outcome.err().context("it did not fail")?.to_string())
}

#[tokio::test]
async fn a_profile_resumes_after_an_interruption_and_restores_what_it_found() -> Result<()> {
    let namespace = Namespace::create("profile").await?;
    let found = json!({"maxRequestWorkers": "20", "note": "ours"});
    namespace
        .apply(&config_map("tuning", found.clone()).to_string())
        .await?;
    let site = Site::default();
    tokio::try_join!(site.deploy(&namespace), Site::deploy_toolbox(&namespace))?;
    let is_restored = async || {
        assert_eq!(get(&namespace, "configmap/tuning").await?["data"], found);
        await_workers(&namespace, 20).await
    };

    let interrupt = async {
        let limit = std::time::Duration::from_secs(120);
        let two_rows = async || Ok((samples(&namespace).await?.lines().count() > 2).then_some(()));
        tailhold_e2e::wait_for("two samples", limit, two_rows).await?;
        let kill = [
            "exec",
            "toolbox",
            "--",
            "bash",
            "-c",
            "kill -INT $(cat pid)",
        ];
        namespace.kubectl(&kill).await
    };
    let script = format!("echo $$ >pid; exec {PROFILE}");
    let (first, interrupted) =
        tokio::join!(Site::in_toolbox(&namespace, "bash", &script), interrupt);
    interrupted?;
    let complaint = first.err().context("it was not interrupted")?.to_string();
    assert!(
        complaint.contains("run the same command to carry on"),
        "{complaint}"
    );
    is_restored().await?;
    let begun = samples(&namespace).await?;

    let spent: u32 = begun
        .trim()
        .rsplit(',')
        .next()
        .context("no rows")?
        .parse()?;
    let report = Site::in_toolbox(
        &namespace,
        &format!("{PROFILE} --duration {}s", spent + 55),
        "",
    )
    .await?;
    let report: Value = serde_json::from_str(&report)?;
    is_restored().await?;
    let all = samples(&namespace).await?;
    assert!(all.starts_with(&begun) && all.len() > begun.len(), "{all}");
    let rows = Sample::read_all(all.as_bytes())?;
    assert_eq!(
        (&report["samples"], &report["mpm"]),
        (&json!(rows.len()), &json!("event"))
    );
    assert!(
        rows.iter()
            .all(|row| row.point.rate <= 81.0 && (2..=16).contains(&row.point.workers)),
        "{all}"
    );
    // Nothing is faster than the application's own sleep.
    assert!(
        rows.iter()
            .filter_map(|row| row.get(Metric::ResponseTime))
            .all(|time| time > 0.05),
        "{all}"
    );

    let other_timeout = PROFILE.replace("--timeout 1s", "--timeout 3s");
    assert!(
        refusal(&namespace, &other_timeout)
            .await?
            .contains("were taken with --timeout 1s")
    );
    assert_eq!(samples(&namespace).await?, all);
    patch(
        &namespace,
        "deployment/apache",
        json!({"spec": {"replicas": 2}}),
    )
    .await?;
    assert!(
        refusal(&namespace, PROFILE)
            .await?
            .contains("has 2 replicas")
    );
    Ok(())
}
