//! Synthetic services: their histograms follow their load and replicas, and their pods are Ready at once.

use std::{
    fmt::Write,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use anyhow::{Context, Result};
use futures::TryStreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, Patch, PatchParams},
    runtime::{WatchStreamExt, watcher},
};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde_json::{Value, json};
use tailhold_api::{Workload, WorkloadObject};

/// Each tier's name and its time for a request with no queue, in call order.
pub(crate) const TIERS: [(&str, f64); 3] = [("web", 0.01), ("app", 0.03), ("db", 0.01)];
/// Requests a second that fill a pod.
pub(crate) const CAPACITY: f64 = 50.0;
/// Requests a second that the fewest replicas serve well within the target, from the first step on.
const STEADY_RATE: f64 = 40.0;
/// The middle of a swing, whose top needs more replicas.
const SWINGING_RATE: f64 = 70.0;
/// Each tier starts with the fewest, under guarantees and HPAs alike.
pub(crate) const MIN_REPLICAS: usize = 3;
pub(crate) const MAX_REPLICAS: usize = 10;
const BOUNDS: [f64; 12] = [
    0.005,
    0.01,
    0.025,
    0.05,
    0.1,
    0.25,
    0.5,
    1.0,
    2.5,
    5.0,
    10.0,
    f64::INFINITY,
];

#[derive(Clone, Default)]
struct Pod {
    buckets: [f64; BOUNDS.len()],
    seconds: f64,
    busy: f64,
}

pub(crate) struct Service {
    index: usize,
    random: Pcg64Mcg,
    born: Instant,
    scraped: Instant,
    pods: [Vec<Pod>; 3],
    pub(crate) last_scaled: Option<Instant>,
}

impl Service {
    /// One service in ten swings by half every five minutes. All have a little noise.
    pub(crate) fn rate(&mut self) -> f64 {
        let phase =
            self.born.elapsed().as_secs_f64() / 300.0 * std::f64::consts::TAU + self.index as f64;
        let rate = if self.index % 10 == 9 {
            SWINGING_RATE * (1.0 + 0.5 * phase.sin())
        } else {
            STEADY_RATE
        };
        rate * self.random.random_range(0.97..1.03)
    }

    /// Moves the counters on to now, and writes them as Prometheus's text.
    pub(crate) fn scrape(&mut self, page: &mut String) -> std::fmt::Result {
        let elapsed = std::mem::replace(&mut self.scraped, Instant::now())
            .elapsed()
            .as_secs_f64();
        let (rate, namespace) = (self.rate(), namespace(self.index));
        let mut mean = 0.0;
        for ((tier, unloaded), pods) in TIERS.iter().zip(&mut self.pods).rev() {
            let share = rate / pods.len() as f64;
            let busy = (share / CAPACITY).min(0.99);
            mean += unloaded / (1.0 - busy);
            for (number, pod) in pods.iter_mut().enumerate() {
                let labels = format!(
                    r#"namespace="{namespace}",service="{tier}",pod="{tier}-7d9f8c6b54-{number:05}""#
                );
                for (count, bound) in pod.buckets.iter_mut().zip(BOUNDS) {
                    *count += share * elapsed * (1.0 - (-bound / mean).exp());
                    let bound = if bound.is_finite() {
                        bound.to_string()
                    } else {
                        "+Inf".into()
                    };
                    writeln!(
                        page,
                        r#"request_seconds_bucket{{{labels},le="{bound}"}} {count:.0}"#
                    )?;
                }
                pod.seconds += share * elapsed * mean;
                pod.busy += busy * elapsed;
                writeln!(
                    page,
                    "request_seconds_count{{{labels}}} {:.0}",
                    pod.buckets[BOUNDS.len() - 1]
                )?;
                writeln!(page, "request_seconds_sum{{{labels}}} {:.3}", pod.seconds)?;
                writeln!(
                    page,
                    r#"container_cpu_usage_seconds_total{{{labels},container="main"}} {:.3}"#,
                    pod.busy
                )?;
            }
        }
        Ok(())
    }
}

#[derive(Clone)]
pub(crate) struct Plant(Arc<Mutex<Vec<Service>>>);

impl Plant {
    pub(crate) fn new(size: usize) -> Self {
        let service = |index| Service {
            index,
            random: Pcg64Mcg::seed_from_u64(index as u64),
            born: Instant::now(),
            scraped: Instant::now(),
            pods: TIERS.map(|_| vec![Pod::default(); MIN_REPLICAS]),
            last_scaled: None,
        };
        Self(Arc::new(Mutex::new((0..size).map(service).collect())))
    }

    pub(crate) fn services(&self) -> MutexGuard<'_, Vec<Service>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does the work of the Deployment controller and the kubelets, until it is dropped.
    pub(crate) async fn keep_ready(self, client: Client) -> Result<()> {
        let resource = ApiResource::erase::<Deployment>(&());
        let all = Api::<WorkloadObject>::all_with(client.clone(), &resource);
        let make_ready = async |object: WorkloadObject| {
            let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
            let Workload {
                replicas, ready, ..
            } = object.into();
            if ready != replicas {
                self.resize(&namespace, &name, replicas as usize)
                    .context("an unknown Deployment")?;
                let status = json!({"status": {"replicas": replicas, "readyReplicas": replicas, "updatedReplicas": replicas}});
                let api =
                    Api::<WorkloadObject>::namespaced_with(client.clone(), &namespace, &resource);
                api.patch_status(&name, &PatchParams::default(), &Patch::Merge(status))
                    .await?;
            }
            anyhow::Ok(())
        };
        let changes = watcher(all, Default::default()).applied_objects();
        changes
            .err_into()
            .try_for_each_concurrent(8, make_ready)
            .await
    }

    fn resize(&self, namespace: &str, tier: &str, replicas: usize) -> Option<()> {
        let mut services = self.services();
        let service = services.get_mut(index_of(namespace)?)?;
        let tier = TIERS.iter().position(|(name, _)| *name == tier)?;
        service.pods[tier].resize(replicas, Pod::default());
        service.last_scaled = Some(Instant::now());
        Some(())
    }
}

pub(crate) fn namespace(index: usize) -> String {
    format!("shop-{index}")
}

pub(crate) fn index_of(namespace: &str) -> Option<usize> {
    namespace.strip_prefix("shop-")?.parse().ok()
}

pub(crate) fn deployments(index: usize) -> [Value; 3] {
    TIERS.map(|(tier, _)| {
        let labels = json!({"app": tier});
        let settings: Value = (0..20).map(|n| json!({"name": format!("SETTING_{n}"), "value": "x".repeat(40)})).collect();
        let container = json!({"name": "main", "image": "none", "env": settings, "resources": {"limits": {"cpu": "1"}}});
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": namespace(index), "name": tier},
            "spec": {"replicas": MIN_REPLICAS, "selector": {"matchLabels": labels}, "template": template},
        })
    })
}
