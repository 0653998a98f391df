//! The sample shop's manifests.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use crate::{Namespace, list, workload};

/// A chain of tiers. Requests enter at the first, which is called `web`.
#[derive(Clone, Debug)]
pub struct Shop {
    /// Each calls the next.
    pub tiers: Vec<Tier>,
    /// The target for the 95th percentile.
    pub target: Duration,
    /// The control period.
    pub interval: Duration,
    /// The scrape interval, at least 2 s.
    pub scrape: Duration,
}

/// One Deployment and its Service.
#[derive(Clone, Debug)]
pub struct Tier {
    /// The name of both, and the pods' label `app`.
    pub name: String,
    /// The mean time for which a request holds a worker.
    pub service_time: Duration,
    /// Its standard deviation over its mean.
    pub cv: f64,
    /// Requests that a pod serves at once.
    pub workers: u32,
    /// How long a new pod takes to open its port.
    pub startup: Duration,
    /// Replicas at the start.
    pub replicas: u32,
    /// The guarantee's lower bound.
    pub min_replicas: u32,
    /// The guarantee's upper bound.
    pub max_replicas: u32,
    /// With a limit in millicores, the service time is spent on the CPU, and the guarantee reads cAdvisor.
    pub cpu_limit: Option<u32>,
}

impl Tier {
    /// One replica that sleeps through its service times.
    pub fn new(name: &str, service_milliseconds: u64, workers: u32) -> Self {
        Self {
            name: name.into(),
            service_time: Duration::from_millis(service_milliseconds),
            cv: 0.5,
            workers,
            startup: Duration::from_secs(3),
            replicas: 1,
            min_replicas: 1,
            max_replicas: 12,
            cpu_limit: None,
        }
    }

    fn arguments(&self, callee: Option<&Self>) -> Vec<String> {
        let mut arguments = vec![
            "tier".into(),
            format!("--service-time={}us", self.service_time.as_micros()),
            format!("--cv={}", self.cv),
            format!("--workers={}", self.workers),
            format!("--startup={}ms", self.startup.as_millis()),
        ];
        arguments.extend(self.cpu_limit.map(|_| "--burn".into()));
        arguments.extend(callee.map(|callee| format!("--calls={}", callee.name)));
        arguments
    }
}

impl Shop {
    /// Only `web`, whose one pod can serve 20 requests a second.
    pub fn single() -> Self {
        Self::new(vec![Tier::new("web", 100, 2)])
    }

    /// `web`, `app` and `db`. The two `app` pods can serve 27 requests a second, the other tiers 200 or more.
    pub fn three_tiers() -> Self {
        let app = Tier {
            replicas: 2,
            ..Tier::new("app", 150, 2)
        };
        Self::new(vec![Tier::new("web", 10, 4), app, Tier::new("db", 20, 4)])
    }

    /// Only `web`, whose one pod has the CPU for under 10 requests a second.
    pub fn cpu_bound() -> Self {
        Self::new(vec![Tier {
            cpu_limit: Some(100),
            ..Tier::new("web", 10, 1)
        }])
    }

    fn new(tiers: Vec<Tier>) -> Self {
        Self {
            tiers,
            target: Duration::from_millis(750),
            interval: Duration::from_secs(5),
            scrape: Duration::from_secs(2),
        }
    }

    /// Starts the tiers and waits until they are Ready.
    pub async fn deploy(&self, namespace: &Namespace) -> Result<()> {
        let mut objects = Vec::new();
        for (index, tier) in self.tiers.iter().enumerate() {
            let [service, mut deployment] =
                workload(&tier.name, tier.arguments(self.tiers.get(index + 1)));
            deployment["spec"]["replicas"] = tier.replicas.into();
            let pod = &mut deployment["spec"]["template"];
            pod["metadata"]["annotations"]["prometheus.io/interval"] = milliseconds(self.scrape);
            let container = &mut pod["spec"]["containers"][0];
            container["ports"] = json!([{"name": "metrics", "containerPort": 8080}]);
            if let Some(limit) = tier.cpu_limit {
                container["resources"]["limits"]["cpu"] = format!("{limit}m").into();
            }
            objects.extend([service, deployment]);
        }
        namespace.apply(&list(objects)).await?;
        for tier in &self.tiers {
            namespace.await_rollout(&tier.name).await?;
        }
        Ok(())
    }

    /// A DelayGuarantee named `shop` that scales every tier.
    pub fn guarantee(&self, namespace: &Namespace) -> Value {
        let latency = |service: &str| {
            json!({
                "histogram": "http_server_request_duration_seconds",
                "labels": {"namespace": namespace.name(), "service": service},
            })
        };
        let tiers = self.tiers.iter().enumerate().map(|(index, tier)| {
            let mut entry = json!({
                "scaleTargetRef": {"name": tier.name},
                "minReplicas": tier.min_replicas,
                "maxReplicas": tier.max_replicas,
            });
            if index > 0 {
                entry["latency"] = latency(&tier.name);
            }
            if tier.cpu_limit.is_none() {
                entry["utilization"] = json!({
                    "busy": {"metric": "shop_worker_busy_seconds_total"},
                    "capacity": {"metric": "shop_workers"},
                });
            }
            entry
        });
        json!({
            "apiVersion": "tailhold.io/v1alpha1",
            "kind": "DelayGuarantee",
            "metadata": {"name": "shop", "namespace": namespace.name()},
            "spec": {
                "target": milliseconds(self.target),
                "interval": milliseconds(self.interval),
                "latency": latency("web"),
                "tiers": tiers.collect::<Value>(),
            },
        })
    }
}

fn milliseconds(duration: Duration) -> Value {
    format!("{}ms", duration.as_millis()).into()
}
