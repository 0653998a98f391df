//! The command line's cluster commands, run as a kubectl plugin the way a new user would.

use std::{process::Output, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tailhold_e2e::{Load, Namespace, PROMETHEUS, Shop, Site, wait_for};

const PATIENCE: Duration = Duration::from_secs(300);

struct Plugin<'a>(&'a Namespace);

impl<'a> Plugin<'a> {
    /// Links the built `tailhold`, which lies beside the folder of this test's program.
    fn install(namespace: &'a Namespace) -> Result<Self> {
        let test = std::env::current_exe()?;
        let program = test
            .ancestors()
            .nth(2)
            .context("no folder")?
            .join("tailhold");
        let link = namespace.folder().join("kubectl-tailhold");
        std::fs::remove_file(&link).ok();
        std::os::unix::fs::symlink(program, link)?;
        Ok(Self(namespace))
    }

    async fn run(&self, arguments: &str) -> Result<Output> {
        let mut command = self.0.cluster().command("sh");
        let script = r#"PATH="$PWD:$PATH" exec kubectl tailhold "$@""#;
        command
            .current_dir(self.0.folder())
            .args(["-c", script, "sh"]);
        command
            .args(arguments.split(' '))
            .args(["-n", self.0.name()]);
        Ok(tokio::process::Command::from(command).output().await?)
    }

    async fn text(&self, arguments: &str) -> Result<String> {
        let output = self.run(arguments).await?;
        let text = String::from_utf8(output.stdout)?;
        let complaint = String::from_utf8(output.stderr)?;
        ensure!(output.status.success(), "{arguments}: {text}{complaint}");
        Ok(text)
    }

    async fn json(&self, arguments: &str) -> Result<Value> {
        Ok(serde_json::from_str(
            &self.text(&format!("{arguments} -o json")).await?,
        )?)
    }

    fn save(&self, manifest: impl ToString) -> Result<()> {
        Ok(std::fs::write(
            self.0.folder().join("shop.yaml"),
            manifest.to_string(),
        )?)
    }

    /// Waits until the output has `words`, and the command's success is as given.
    async fn says(&self, arguments: &str, success: bool, words: &str) -> Result<String> {
        wait_for(words, PATIENCE, async || {
            let output = self.run(arguments).await?;
            let text = String::from_utf8([output.stdout, output.stderr].concat())?;
            ensure!(
                output.status.success() == success && text.contains(words),
                "{text}"
            );
            Ok(Some(text))
        })
        .await
    }
}

#[tokio::test]
async fn a_new_user_gets_from_init_to_enforce() -> Result<()> {
    let namespace = Namespace::create("cli").await?;
    let plugin = Plugin::install(&namespace)?;
    Shop::three_tiers().deploy(&namespace).await?;
    let _load = Load::start(&namespace, 10.0).await?;

    // No operator runs yet, so Prometheus is found among the Services.
    let draft = wait_for("three tiers in call order", PATIENCE, async || {
        let draft = plugin.text("init --name shop --target 750ms").await?;
        let resource: Value = serde_saphyr::from_str(&draft)?;
        let tiers = resource["spec"]["tiers"].as_array().into_iter().flatten();
        let names = Vec::from_iter(tiers.map(|tier| &tier["scaleTargetRef"]["name"]));
        ensure!(names == ["web", "app", "db"], "{draft}");
        Ok(Some(draft))
    })
    .await?;
    assert!(draft.contains("mode: Recommend") && draft.contains("preset: openTelemetry"));
    plugin.save(&draft)?;
    plugin
        .says("check shop.yaml", true, "install the chart")
        .await?;
    namespace.apply(&draft).await?;
    plugin.says("status", true, "No operator has acted").await?;

    namespace.install_operator(&["replicaCount=1"]).await?;
    plugin
        .says("check shop", true, "serves this namespace")
        .await?;
    plugin.says("status", true, "Observed ").await?;
    let status = &plugin.json("status shop").await?["guarantees"][0];
    assert_eq!(
        (&status["target"], &status["tiers"][1]["replicas"]),
        (&json!(0.75), &json!(2))
    );

    let backtest = wait_for("enough history", PATIENCE, async || {
        tokio::time::sleep(Duration::from_secs(10)).await;
        plugin.json("backtest shop").await.map(Some)
    })
    .await?;
    let app = &backtest["tiers"][1];
    assert_eq!(app["actualReplicas"], 2.0, "{backtest}");
    let hours = 4.0 * backtest["seconds"].as_f64().context("no length")? / 3600.0;
    assert_eq!(backtest["actual"]["replicaHours"], hours);
    // The shop's app takes 150 ms, and a loaded machine can only add to that.
    assert!(app["serviceTime"].as_f64() > Some(0.05), "{backtest}");

    let enforce = json!([
        {"op": "replace", "path": "/spec/mode", "value": "Enforce"},
        {"op": "replace", "path": "/spec/tiers/2/minReplicas", "value": 2},
    ]);
    namespace
        .kubectl(&[
            "patch",
            "dg/shop",
            "--type=json",
            "--patch",
            &enforce.to_string(),
        ])
        .await?;
    plugin
        .says("explain", true, "Tailhold took db from 1 to ")
        .await?;
    assert!(namespace.replicas("db").await? >= 2);
    the_manual_matches(&namespace, &plugin).await
}

/// The manual's screen has the real columns, and its kubectl commands work once `db` has been scaled.
async fn the_manual_matches(namespace: &Namespace, plugin: &Plugin<'_>) -> Result<()> {
    let columns = |text: &str| {
        let header = text.lines().find(|line| line.starts_with("TIER "));
        header
            .map(|header| header.replace(' ', ""))
            .context("no table")
    };
    assert_eq!(
        columns(&plugin.text("status").await?)?,
        columns(include_str!("../../docs/commands.md"))?
    );
    let mut printed = String::new();
    for line in include_str!("../../docs/gitops.md").lines() {
        if line.starts_with("kubectl ") {
            let line = format!("{} -n {}", line.replace(" web ", " db "), namespace.name());
            printed += &namespace.cluster().run("sh", &["-c", &line], "").await?;
        }
    }
    let named = printed.lines().any(|manager| manager == "tailhold");
    assert!(named && printed.contains("condition met"), "{printed}");
    Ok(())
}

#[tokio::test]
async fn init_drafts_the_workload_behind_an_ingress_route() -> Result<()> {
    let namespace = Namespace::create("init").await?;
    let plugin = Plugin::install(&namespace)?;
    // The IngressRoute has the name of Traefik's own Deployment, and leads to Apache.
    Site::default().stock().deploy(&namespace).await?;
    let _load = Load::start(&namespace, 2.0).await?;
    let draft = plugin.says("init", true, "preset: traefik").await?;
    let resource: Value = serde_saphyr::from_str(&draft)?;
    let tiers = resource["spec"]["tiers"].as_array().into_iter().flatten();
    let names = Vec::from_iter(tiers.map(|tier| &tier["scaleTargetRef"]["name"]));
    assert_eq!(names, ["apache"], "{draft}");
    plugin.save(&draft)?;
    plugin
        .says("check shop.yaml", true, "with a mean of")
        .await?;
    Ok(())
}

#[tokio::test]
async fn check_names_what_is_missing_and_its_fix() -> Result<()> {
    let namespace = Namespace::create("check").await?;
    let plugin = Plugin::install(&namespace)?;
    let shop = Shop::single();
    shop.deploy(&namespace).await?;
    let _load = Load::start(&namespace, 2.0).await?;
    namespace.install_operator(&["replicaCount=1"]).await?;
    let check = "check -f shop.yaml";
    plugin.save(shop.guarantee(&namespace))?;
    plugin.says(check, true, "of workers busy").await?;

    let labels = format!(
        r#"Nearest: {{namespace="{}",service="web"}}"#,
        namespace.name()
    );
    for (field, value, success, advice) in [
        (
            "/latency/histogram",
            "http_server_duration_seconds",
            false,
            "Nearest: http_server_request_duration_seconds",
        ),
        ("/latency/labels/service", "wbe", false, &labels),
        ("/target", "4500ms", true, "add one at 4.50s"),
        (
            "/tiers/0/scaleTargetRef/name",
            "wbe",
            false,
            "Deployment wbe does not exist",
        ),
    ] {
        let mut guarantee = shop.guarantee(&namespace);
        *guarantee["spec"].pointer_mut(field).context(field)? = value.into();
        plugin.save(guarantee)?;
        plugin.says(check, success, advice).await?;
    }

    plugin.save(shop.guarantee(&namespace))?;
    let foreign = json!({"name": "shared", "url": PROMETHEUS, "matchLabels": {"cluster": "other"}});
    let settings = json!({"endpoints": [foreign]}).to_string();
    std::fs::write(namespace.folder().join("endpoints.yaml"), settings)?;
    let configured = format!("{check} --prometheus-config endpoints.yaml");
    plugin.says(&configured, false, "no series match").await?;
    let unknown = format!("{check} --prometheus http://absent.monitoring.svc:9090");
    plugin
        .says(&unknown, false, r#"services "absent" not found"#)
        .await?;
    namespace
        .kubectl(&["autoscale", "deployment/web", "--max=1"])
        .await?;
    plugin
        .says(check, false, "HorizontalPodAutoscaler web scales it too")
        .await?;
    namespace
        .kubectl(&["delete", "rolebindings", "--all"])
        .await?;
    plugin
        .says(check, false, "may not patch the scale of Deployment web")
        .await?;
    Ok(())
}
