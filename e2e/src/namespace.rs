//! A throw-away namespace for one test.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client, ResourceExt};
use tokio::sync::OnceCell;

use crate::{Cluster, PROMETHEUS, Sample, definition::define, repository};

/// When dropped, it saves its logs, events and resources in [`Self::folder`], and deletes itself.
pub struct Namespace {
    cluster: Cluster,
    name: String,
    folder: PathBuf,
}

impl Namespace {
    /// Makes a namespace whose name starts with `prefix`, in a cluster that has Tailhold's CRDs.
    pub async fn create(prefix: &str) -> Result<Self> {
        static DEFINITIONS: OnceCell<()> = OnceCell::const_new();
        let cluster = Cluster::connect().await?;
        let define = || define(&cluster, "crds", "");
        DEFINITIONS.get_or_try_init(define).await?;
        let namespace = v1::Namespace {
            metadata: ObjectMeta {
                generate_name: Some(format!("{prefix}-")),
                ..Default::default()
            },
            ..Default::default()
        };
        let created = Api::all(cluster.client())
            .create(&PostParams::default(), &namespace)
            .await?;
        let folder = repository().join(".cache/e2e").join(prefix);
        fs::create_dir_all(&folder)?;
        Ok(Self {
            cluster,
            name: created.name_any(),
            folder,
        })
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where its logs are kept.
    pub fn folder(&self) -> &std::path::Path {
        &self.folder
    }

    /// The cluster that it is in.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// A client with every right. Its default namespace is not this one.
    pub fn client(&self) -> Client {
        self.cluster.client()
    }

    /// Runs kubectl in this namespace.
    pub async fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        self.run("kubectl", arguments, "").await
    }

    /// Runs helm in this namespace.
    pub async fn helm(&self, arguments: &[&str]) -> Result<String> {
        self.run("helm", arguments, "").await
    }

    /// Applies YAML or JSON.
    pub async fn apply(&self, manifest: &str) -> Result<()> {
        self.run("kubectl", &["apply", "--filename=-"], manifest)
            .await
            .map(drop)
    }

    /// Installs or upgrades the chart in this namespace and for it alone, with further `--set` values.
    /// The release has the namespace's name.
    pub async fn install_operator(&self, values: &[&str]) -> Result<()> {
        let own = format!("namespaces[0]={}", self.name);
        let url = format!("prometheus.endpoints[0].url={PROMETHEUS}");
        let defaults = [
            "image.repository=localhost/tailhold-operator",
            "image.tag=dev",
            "crds.install=false",
            "prometheus.endpoints[0].name=default",
            &url,
            &own,
        ];
        let mut arguments = vec![
            "upgrade",
            "--install",
            "--wait",
            &self.name,
            "charts/tailhold",
        ];
        arguments.extend(
            defaults
                .iter()
                .chain(values)
                .flat_map(|value| ["--set", value]),
        );
        self.helm(&arguments).await.map(drop)
    }

    /// The replicas that a Deployment is set to.
    pub async fn replicas(&self, deployment: &str) -> Result<u32> {
        let spec = self.deployments().get(deployment).await?.spec;
        Ok(spec
            .and_then(|spec| spec.replicas)
            .context("no replica count")?
            .try_into()?)
    }

    /// Waits until all of a Deployment's pods are Ready.
    pub async fn await_rollout(&self, deployment: &str) -> Result<()> {
        self.kubectl(&[
            "rollout",
            "status",
            "--timeout=3m",
            "deployment",
            deployment,
        ])
        .await
        .map(drop)
    }

    /// Evaluates PromQL that gives an instant vector.
    pub async fn prometheus(&self, query: &str) -> Result<Vec<Sample>> {
        self.cluster.prometheus(query).await
    }

    /// Saves the pods' logs, the events and the resources in `folder`.
    pub fn save_logs(&self, folder: &std::path::Path) -> Result<()> {
        let reports = [
            (
                "pods.log",
                "logs --selector=!none --prefix --tail=-1 --all-containers --ignore-errors",
            ),
            ("events.log", "events"),
            (
                "resources.yaml",
                "get tailhold,hpa,deployments,statefulsets,pods --output=yaml",
            ),
        ];
        for (file, arguments) in reports {
            let file = File::create(folder.join(file))?;
            let mut command = self.blocking("kubectl", arguments);
            command.stderr(file.try_clone()?).stdout(file).status()?;
        }
        Ok(())
    }

    fn deployments(&self) -> Api<Deployment> {
        Api::namespaced(self.client(), &self.name)
    }

    async fn run(&self, program: &str, arguments: &[&str], input: &str) -> Result<String> {
        let arguments = [&["--namespace", &self.name], arguments].concat();
        self.cluster.run(program, &arguments, input).await
    }

    fn blocking(&self, program: &str, arguments: &str) -> std::process::Command {
        let mut command = self.cluster.command(program);
        command
            .args(["--namespace", &self.name])
            .args(arguments.split(' '));
        command
    }

    fn remove(&self) -> Result<()> {
        self.save_logs(&self.folder)?;
        // A release may own objects outside the namespace.
        self.blocking(
            "helm",
            &format!("uninstall --ignore-not-found {}", self.name),
        )
        .output()?;
        self.blocking(
            "kubectl",
            &format!("delete namespace --wait=false {}", self.name),
        )
        .output()?;
        Ok(())
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        match self.remove() {
            Ok(()) => eprintln!("The logs of {} are in {}", self.name, self.folder.display()),
            Err(error) => eprintln!("Could not remove {}: {error:#}", self.name),
        }
    }
}
