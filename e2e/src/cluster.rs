//! The way into the test cluster.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::AsyncWriteExt;

/// Where pods find Prometheus.
pub const PROMETHEUS: &str = "http://prometheus.monitoring:9090";

/// The root of the source tree.
pub fn repository() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.parent().unwrap_or(package)
}

/// A running test cluster.
#[derive(Clone)]
pub struct Cluster {
    folder: PathBuf,
    client: Client,
}

/// One series of a query's answer.
#[derive(Clone, Debug)]
pub struct Sample {
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Its value now.
    pub value: f64,
}

impl Cluster {
    /// Connects to the cluster in `CLUSTER_DIR`. A relative path starts at the repository.
    pub async fn connect() -> Result<Self> {
        // An error means that another test has installed it.
        #[expect(deprecated, reason = "ring is the provider that kube is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let folder = std::env::var_os("CLUSTER_DIR")
            .context("CLUSTER_DIR is not set: run `make test-e2e`, or see docs/testing.md")?;
        let folder = repository().join(folder);
        let kubeconfig = Kubeconfig::read_from(folder.join("kubeconfig"))?;
        let mut config =
            Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        config.proxy_url = None;
        Ok(Self {
            folder,
            client: config.try_into()?,
        })
    }

    /// A client with every right.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// A command that finds this cluster and the installed tools, and none of the user's settings.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut path = repository().join(".cache/tools/bin:").into_os_string();
        path.push(std::env::var_os("PATH").unwrap_or_default());
        let mut command = Command::new(program);
        command
            .current_dir(repository())
            .env_clear()
            .env("PATH", path);
        command
            .envs(
                std::env::vars_os()
                    .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"DOCKER_")),
            )
            .env("CLUSTER_DIR", &self.folder)
            .env("HOME", &self.folder)
            .env("KUBECONFIG", self.folder.join("kubeconfig"));
        command
    }

    /// Runs a program from the repository's root and gives its output. An error holds its standard error.
    pub async fn run(&self, program: &str, arguments: &[&str], input: &str) -> Result<String> {
        let mut command = tokio::process::Command::from(self.command(program));
        command.args(arguments).kill_on_drop(true);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command
            .spawn()
            .with_context(|| format!("starting {program}"))?;
        let mut stdin = child.stdin.take().context("no standard input")?;
        // A program that stops reading says why in its own error.
        let write = async move { stdin.write_all(input.as_bytes()).await };
        let (_, output) = tokio::join!(write, child.wait_with_output());
        let Output {
            status,
            stdout,
            stderr,
        } = output?;
        let complaint = String::from_utf8_lossy(&stderr);
        ensure!(
            status.success(),
            "{program} {}: {}",
            arguments.join(" "),
            complaint.trim()
        );
        Ok(String::from_utf8(stdout)?)
    }

    /// Runs a command of the script that started this cluster, such as `kill NAMESPACE POD`.
    pub async fn manage(&self, arguments: &[&str]) -> Result<()> {
        self.run("e2e/cluster/cluster", arguments, "")
            .await
            .map(drop)
    }

    /// Calls a Service through the API server: a POST with a body, else a GET. `service` is `name:port`.
    pub async fn call<T: DeserializeOwned>(
        &self,
        namespace: &str,
        service: &str,
        path: &str,
        body: Option<Value>,
    ) -> Result<T> {
        let url = format!("/api/v1/namespaces/{namespace}/services/{service}/proxy{path}");
        let request = match body {
            Some(body) => http::Request::post(&url)
                .header("content-type", "application/json")
                .body(serde_json::to_vec(&body)?),
            None => http::Request::get(&url).body(Vec::new()),
        };
        self.client.request(request?).await.context(url)
    }

    /// The `result` of one of Prometheus's query endpoints.
    pub async fn prometheus_api(
        &self,
        endpoint: &str,
        parameters: &[(&str, &str)],
    ) -> Result<Value> {
        let parameters = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(parameters)
            .finish();
        let path = format!("/api/v1/{endpoint}?{parameters}");
        let mut answer: Value = self
            .call("monitoring", "prometheus:9090", &path, None)
            .await?;
        Ok(answer
            .pointer_mut("/data/result")
            .context("Prometheus gave no result")?
            .take())
    }

    /// Evaluates PromQL that gives an instant vector.
    pub async fn prometheus(&self, query: &str) -> Result<Vec<Sample>> {
        #[derive(serde::Deserialize)]
        struct Series {
            metric: BTreeMap<String, String>,
            value: (f64, String),
        }
        let result = self.prometheus_api("query", &[("query", query)]).await?;
        let sample = |series: Series| {
            Ok(Sample {
                labels: series.metric,
                value: series.value.1.parse()?,
            })
        };
        serde_json::from_value::<Vec<Series>>(result)?
            .into_iter()
            .map(sample)
            .collect()
    }
}
