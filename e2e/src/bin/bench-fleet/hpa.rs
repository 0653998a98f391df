//! Measures the controller manager with an HPA for each tier of the same fleet.
//!
//! Only its HPA controller runs. The metric is an external one that is answered from memory and needs
//! no pods, which is its cheapest case.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Instant,
};

use anyhow::{Context, Result};
use axum::{Json, Router, extract::Path, routing::get};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    INTERVAL, Timing,
    plane::Plane,
    plant::{CAPACITY, MAX_REPLICAS, MIN_REPLICAS, Plant, TIERS, index_of, namespace},
    process::{Process, free_port},
    serve,
};

const GROUP: &str = "external.metrics.k8s.io";
const SETTINGS: [(&str, &str); 2] = [
    ("stock", ""),
    (
        "tuned",
        "--kube-api-qps=2000 --kube-api-burst=2000 --concurrent-horizontal-pod-autoscaler-syncs=50",
    ),
];

pub(crate) struct Figures {
    pub(crate) setting: &'static str,
    /// Beyond those of a controller manager with no HPAs.
    pub(crate) cores: f64,
    pub(crate) mebibytes: f64,
    /// Of the syncs that were due, the share that came within a second of its time.
    pub(crate) on_time: f64,
    /// The mean seconds from one sync of an HPA to its next.
    pub(crate) period: f64,
    pub(crate) api_server_cores: f64,
}

/// When each HPA asked for its metric.
type Syncs = Arc<Mutex<HashMap<(String, String), Vec<Instant>>>>;

pub(crate) async fn measure(plane: &Plane, plant: &Plant, timing: Timing) -> Result<Vec<Figures>> {
    let syncs = Syncs::default();
    let (port, _serving) = serve(metrics_api(plant.clone(), syncs.clone())).await?;
    let _tls = register(plane, port).await?;
    let idle = Timing {
        warmup: INTERVAL,
        window: INTERVAL,
    };
    let (idle_cores, idle_mebibytes, ..) = run(plane, "", idle).await?;
    let size = plant.services().len();
    plane.create((0..size).flat_map(autoscalers)).await?;

    let mut figures = Vec::new();
    for (setting, flags) in SETTINGS {
        let (cores, mebibytes, api_server_cores, start) = run(plane, flags, timing).await?;
        let syncs = std::mem::take(&mut *syncs.lock().ok().context("the metrics API failed")?);
        let made = syncs
            .values()
            .flatten()
            .filter(|time| **time >= start)
            .count() as f64;
        let pairs = syncs
            .values()
            .flat_map(|times| times.windows(2))
            .filter(|pair| pair[1] >= start);
        let on_time =
            pairs.filter(|pair| (pair[1] - pair[0]).as_secs_f64() <= INTERVAL.as_secs_f64() + 1.0);
        let count = (size * TIERS.len()) as f64;
        figures.push(Figures {
            setting,
            cores: cores - idle_cores,
            mebibytes: mebibytes - idle_mebibytes,
            on_time: on_time.count() as f64
                / made.max(count * (timing.window.div_duration_f64(INTERVAL) - 1.0)),
            period: count * timing.window.as_secs_f64() / made,
            api_server_cores,
        });
    }
    Ok(figures)
}

/// A controller manager's cores and memory, the API server's cores, and the start of the window.
async fn run(plane: &Plane, flags: &str, timing: Timing) -> Result<(f64, f64, f64, Instant)> {
    let flags = format!(
        "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0 --controllers=horizontal-pod-autoscaler-controller {flags}"
    );
    let manager = Process::start(&plane.folder, "kube-controller-manager", &flags)?;
    sleep(timing.warmup).await;
    let (start, own, server) = (
        Instant::now(),
        manager.cpu_seconds()?,
        plane.api_server.cpu_seconds()?,
    );
    sleep(timing.window).await;
    let cores = |process: &Process, before| {
        anyhow::Ok((process.cpu_seconds()? - before) / timing.window.as_secs_f64())
    };
    Ok((
        cores(&manager, own)?,
        manager.peak_mebibytes()?,
        cores(&plane.api_server, server)?,
        start,
    ))
}

fn metrics_api(plant: Plant, syncs: Syncs) -> Router {
    let version = format!("{GROUP}/v1beta1");
    let resources = json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": version, "resources": []});
    let rate = async move |Path((namespace, tier)): Path<(String, String)>| {
        let rate =
            index_of(&namespace).and_then(|index| Some(plant.services().get_mut(index)?.rate()));
        let items = rate.map(|rate| json!({"metricName": tier, "timestamp": Timestamp::now(), "value": format!("{rate:.0}")}));
        if let Ok(mut syncs) = syncs.lock() {
            syncs
                .entry((namespace, tier))
                .or_default()
                .push(Instant::now());
        }
        Json(
            json!({"apiVersion": format!("{GROUP}/v1beta1"), "kind": "ExternalMetricValueList", "items": Vec::from_iter(items)}),
        )
    };
    Router::new()
        .route(&format!("/apis/{version}"), get(Json(resources)))
        .route(
            &format!("/apis/{version}/namespaces/{{namespace}}/{{tier}}"),
            get(rate),
        )
}

/// Adds the metrics API to the API server, which calls it over TLS.
async fn register(plane: &Plane, plain_port: u16) -> Result<Process> {
    let port = free_port()?;
    let relay = format!(
        "OPENSSL-LISTEN:{port},bind=127.0.0.1,fork,nodelay,backlog=128,verify=0,cert=apiserver.crt,key=apiserver.key TCP:127.0.0.1:{plain_port},nodelay"
    );
    let tls = Process::start(&plane.folder, "socat", &relay)?;
    let service = json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "default", "name": "metrics"},
        "spec": {"type": "ExternalName", "externalName": "localhost"},
    });
    let registration = json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": format!("v1beta1.{GROUP}")},
        "spec": {
            "group": GROUP, "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100,
            "service": {"namespace": "default", "name": "metrics", "port": port}, "insecureSkipTLSVerify": true,
        },
    });
    plane.create([service, registration]).await?;
    plane
        .await_path(&format!("/apis/{GROUP}/v1beta1/namespaces/default/probe"))
        .await?;
    Ok(tls)
}

fn autoscalers(index: usize) -> [Value; 3] {
    TIERS.map(|(tier, _)| {
        let target = json!({"type": "AverageValue", "averageValue": format!("{:.0}", 0.6 * CAPACITY)});
        json!({
            "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
            "metadata": {"namespace": namespace(index), "name": tier},
            "spec": {
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": tier},
                "minReplicas": MIN_REPLICAS, "maxReplicas": MAX_REPLICAS,
                "metrics": [{"type": "External", "external": {"metric": {"name": tier}, "target": target}}],
            },
        })
    })
}
