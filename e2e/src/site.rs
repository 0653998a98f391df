//! Debian's Apache behind Traefik, in front of work that degrades with concurrency.

mod apache;
mod toolbox;
mod traefik;

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tailhold_api::{AdmissionPolicy, AdmissionPolicyStatus};
use tailhold_predictor::{Conditions, Mpm, Options, Sample, train};

use crate::{Namespace, config_map, list, repository, wait_for};

/// The Deployment `apache`, and the Deployment `web` of Traefik in front of it.
#[derive(Clone, Debug)]
pub struct Site {
    /// Apache pods at the start.
    pub replicas: u32,
    /// Traefik pods at the start.
    pub proxies: u32,
    /// `prefork`, `worker` or `event`.
    pub mpm: &'static str,
    /// The agent's flags. With `None` there is no agent, and Apache has Debian's settings.
    pub agent: Option<Vec<&'static str>>,
    /// The mean time of a request to an idle pod.
    pub service_time: Duration,
    /// How long a new pod's application takes to open its port.
    pub startup: Duration,
}

impl Default for Site {
    fn default() -> Self {
        Self {
            replicas: 1,
            proxies: 1,
            mpm: "event",
            agent: Some(Vec::new()),
            service_time: Duration::from_millis(70),
            startup: Duration::ZERO,
        }
    }
}

impl Site {
    /// The most requests a second that a default pod serves, with about ten in flight.
    pub const CAPACITY: f64 = 50.0;
    /// Seconds, for the 95th percentile.
    pub const OBJECTIVE: f64 = 0.3;

    /// What `tailhold profile` measured on the default site.
    pub fn samples() -> Result<String> {
        let file = repository().join("examples/admission/samples.csv");
        std::fs::read_to_string(&file).with_context(|| file.display().to_string())
    }

    /// The site with Debian's settings and no agent.
    pub fn stock(self) -> Self {
        Self {
            agent: None,
            ..self
        }
    }

    /// Starts both, and waits until a request goes through. The Middleware `limit` is off, with an average of 0.
    pub async fn deploy(&self, namespace: &Namespace) -> Result<()> {
        traefik::define(namespace.cluster()).await?;
        let objects = apache::objects(self)
            .into_iter()
            .chain(traefik::objects(self, namespace.name()));
        namespace.apply(&list(objects)).await?;
        for deployment in ["apache", "web"] {
            namespace.await_rollout(deployment).await?;
        }
        let url = format!(
            "/api/v1/namespaces/{}/services/web:8080/proxy/",
            namespace.name()
        );
        let answers = async || get(namespace, &url).await.map(Some);
        wait_for("the route", Duration::from_secs(60), answers)
            .await
            .map(drop)
    }

    /// Trains a model, and stores it in the ConfigMap `model`.
    pub async fn store_model(namespace: &Namespace, samples: &str) -> Result<()> {
        let samples = Sample::read_all(samples.as_bytes())?;
        let conditions = Conditions {
            mpm: Some(Mpm::Event),
            ..Conditions::default()
        };
        let options = Options {
            conditions,
            ..Options::default()
        };
        let model = tokio::task::spawn_blocking(move || train(&samples, options))
            .await??
            .model;
        namespace
            .apply(&config_map("model", json!({"model.json": model.to_json()})).to_string())
            .await
    }

    /// Deploys the site, a model of `samples`, and an operator that works on policies.
    pub async fn deploy_managed(&self, namespace: &Namespace, samples: &str) -> Result<()> {
        tokio::try_join!(
            self.deploy(namespace),
            Self::store_model(namespace, samples),
            namespace.install_operator(&[
                "admission.enabled=true",
                "replicaCount=1",
                "logging.level=info\\,tailhold_operator=debug"
            ]),
        )
        .map(drop)
    }

    /// An AdmissionPolicy named `web`.
    pub fn policy(namespace: &Namespace) -> Value {
        json!({
            "apiVersion": "tailhold.io/v1alpha1", "kind": "AdmissionPolicy", "metadata": {"name": "web"},
            "spec": {
                "targetRef": {"name": "apache"},
                "objective": {"responseTime": format!("{}s", Self::OBJECTIVE), "percentile": 95, "maxBlocking": "1%"},
                "model": {"configMapRef": {"name": "model"}},
                "traffic": traefik::traffic(namespace.name()),
                "apache": {"configMap": "tuning", "maxRequestWorkers": {"min": 2, "max": 256}},
                "rateLimit": {"min": 10, "traefik": {"middleware": "limit"}},
                "interval": "5s",
            },
        })
    }

    /// A DelayGuarantee named `web` that scales Apache to the same objective.
    pub fn guarantee(&self, namespace: &Namespace, max_replicas: u32) -> Value {
        json!({
            "apiVersion": "tailhold.io/v1alpha1", "kind": "DelayGuarantee", "metadata": {"name": "web"},
            "spec": {
                "target": format!("{}s", Self::OBJECTIVE),
                "interval": "5s",
                "latency": traefik::traffic(namespace.name()),
                "tiers": [{
                    "scaleTargetRef": {"name": "apache"}, "minReplicas": self.replicas, "maxReplicas": max_replicas,
                    "utilization": {"busy": {"metric": "shop_worker_busy_seconds_total"}, "capacity": {"metric": "shop_workers"}},
                }],
            },
        })
    }

    /// Waits until the policy's status is of its latest spec, and passes `test`.
    pub async fn await_status(
        namespace: &Namespace,
        what: &str,
        test: impl Fn(&AdmissionPolicyStatus) -> bool,
    ) -> Result<AdmissionPolicyStatus> {
        let policies = Api::<AdmissionPolicy>::namespaced(namespace.client(), namespace.name());
        wait_for(what, Duration::from_secs(150), async || {
            let policy = policies.get("web").await?;
            let status = policy.status.context("no status")?;
            let passes =
                Some(status.observed_generation) == policy.metadata.generation && test(&status);
            anyhow::ensure!(passes, "the status is {}", json!(status));
            Ok(Some(status))
        })
        .await
    }

    /// Waits until the pods run the chosen workers, and the limiter has the limit for them.
    pub async fn await_enforced(namespace: &Namespace) -> Result<AdmissionPolicyStatus> {
        Self::await_status(namespace, "the settings to be applied", |status| {
            let ready = status
                .conditions
                .iter()
                .any(|condition| condition.reason == "Enforcing");
            let (desired, applied) = (status.desired, status.applied);
            ready
                && applied.rate_limit.is_some()
                && applied.max_request_workers == desired.max_request_workers
        })
        .await
    }

    /// The workers of each running pod by its name, as httpd's own scoreboard counts them.
    pub async fn workers(namespace: &Namespace) -> Result<Vec<(String, u32)>> {
        let pods = Api::<Pod>::namespaced(namespace.client(), namespace.name());
        let pods = pods
            .list(&ListParams::default().labels("app=apache"))
            .await?;
        let mut counts = Vec::new();
        for pod in pods
            .iter()
            .filter(|pod| pod.metadata.deletion_timestamp.is_none())
        {
            let url = format!(
                "/api/v1/namespaces/{}/pods/{}:8080/proxy/server-status?auto",
                namespace.name(),
                pod.name_any()
            );
            let page = get(namespace, &url).await?;
            let field = |name| {
                page.lines()
                    .find_map(|line| line.strip_prefix(name)?.trim().parse::<u32>().ok())
            };
            let (busy, idle) = field("BusyWorkers:")
                .zip(field("IdleWorkers:"))
                .context("no scoreboard")?;
            counts.push((pod.name_any(), busy + idle));
        }
        Ok(counts)
    }
}

async fn get(namespace: &Namespace, url: &str) -> Result<String> {
    Ok(namespace
        .client()
        .request_text(http::Request::get(url).body(Vec::new())?)
        .await?)
}
