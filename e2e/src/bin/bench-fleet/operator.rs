//! Measures the operator on a fleet of guarantees.

use std::{fs, path::Path, sync::Mutex, time::Instant};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream::select_all};
use k8s_openapi::api::core::v1::Event;
use kube::{
    Api, ResourceExt,
    api::ApiResource,
    runtime::watcher::{self, watcher},
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tailhold_api::{DelayGuarantee, LearnedState, Partial};
use tokio::time::sleep;

use crate::{
    INTERVAL, Timing,
    plane::Plane,
    plant::{MAX_REPLICAS, MIN_REPLICAS, Plant, TIERS, index_of, namespace},
    process::{Process, free_port},
    prometheus::{self, Page},
};

pub(crate) struct Figures {
    pub(crate) size: usize,
    pub(crate) cores: f64,
    pub(crate) mebibytes: f64,
    /// Of the steps that were made or due, the share that started within a second of its time.
    pub(crate) on_time: f64,
    /// The share that ended within a second of its start.
    pub(crate) quick: f64,
    pub(crate) steps_without_metrics: f64,
    pub(crate) queries_a_step: f64,
    pub(crate) scale_writes: f64,
    /// The writes of each service whose replicas did not change.
    pub(crate) steady_writes: Vec<u32>,
    pub(crate) prometheus_cores: f64,
    pub(crate) api_server_cores: f64,
}

fn guarantee(index: usize) -> Value {
    let latency = |tier| json!({"histogram": "request_seconds", "labels": {"namespace": namespace(index), "service": tier}});
    let tiers = TIERS.map(|(tier, _)| json!({"scaleTargetRef": {"name": tier}, "minReplicas": MIN_REPLICAS, "maxReplicas": MAX_REPLICAS, "latency": latency(tier)}));
    json!({
        "apiVersion": "tailhold.io/v1alpha1", "kind": "DelayGuarantee",
        "metadata": {"namespace": namespace(index), "name": "shop"},
        "spec": {"target": "500ms", "latency": latency(TIERS[0].0), "tiers": tiers},
    })
}

pub(crate) async fn measure(
    plane: &Plane,
    plant: &Plant,
    program: &Path,
    timing: Timing,
) -> Result<Figures> {
    let size = plant.services().len();
    let (prometheus, prometheus_port, _exporting) = prometheus::start(plane, plant).await?;
    let (created, ()) = tokio::join!(
        plane.create((0..size).map(guarantee)),
        sleep(prometheus::FILLED_AFTER)
    );
    created?;

    let settings = json!({"endpoints": [{"name": "default", "url": format!("http://127.0.0.1:{prometheus_port}")}]});
    fs::write(plane.folder.join("settings.yaml"), settings.to_string())?;
    let port = free_port()?;
    let flags =
        format!("--settings=settings.yaml --identity=bench --admin-address=127.0.0.1:{port}");
    let operator = Process::start(&plane.folder, program, &flags)?;

    let writes = Mutex::new(vec![0; size]);
    let counters = async || {
        let (own, theirs) = (Page::read(port).await?, Page::read(prometheus_port).await?);
        let written = writes
            .lock()
            .map(|writes| writes.clone())
            .unwrap_or_default();
        let counts = [
            operator.cpu_seconds()?,
            prometheus.cpu_seconds()?,
            plane.api_server.cpu_seconds()?,
            own.sum("tailhold_step_lag_seconds_count", "")?,
            own.sum("tailhold_step_lag_seconds_bucket", r#"le="1.0""#)?,
            own.sum("tailhold_step_duration_seconds_bucket", r#"le="1.0""#)?,
            own.sum("tailhold_metric_gaps_total", "")?,
            own.sum("tailhold_api_writes_total", r#"kind="scale""#)?,
            theirs.sum(
                "prometheus_http_requests_total",
                r#"handler="/api/v1/query""#,
            )?,
        ];
        anyhow::Ok((Instant::now(), counts, written))
    };
    let window = async {
        sleep(timing.warmup).await;
        let before = counters().await?;
        // As a Prometheus would, since that costs the operator too.
        while before.0.elapsed() + 2 * INTERVAL < timing.window {
            sleep(2 * INTERVAL).await;
            Page::read(port).await?;
        }
        sleep(timing.window.saturating_sub(before.0.elapsed())).await;
        anyhow::Ok((before, counters().await?))
    };
    let ((start, before, written_before), (end, after, written)) = tokio::select! {
        counted = window => counted?,
        ended = count_writes(plane, &writes) => return ended.and(Err(anyhow::anyhow!("a watch ended"))),
    };

    let seconds = (end - start).as_secs_f64();
    let [
        cpu,
        prometheus_cpu,
        api_server_cpu,
        steps,
        on_time,
        quick,
        gaps,
        scale_writes,
        queries,
    ] = std::array::from_fn(|index| after[index] - before[index]);
    let due = steps.max(size as f64 * (timing.window.div_duration_f64(INTERVAL) - 1.0));
    let services = plant.services();
    // A change of replicas is followed by a write of the Ready pods.
    let is_steady = |index: &usize| {
        services[*index]
            .last_scaled
            .is_none_or(|at| at + 2 * INTERVAL < start)
    };
    Ok(Figures {
        size,
        cores: cpu / seconds,
        mebibytes: operator.peak_mebibytes()?,
        on_time: on_time / due,
        quick: quick / due,
        steps_without_metrics: gaps,
        queries_a_step: queries / steps,
        scale_writes,
        steady_writes: (0..size)
            .filter(is_steady)
            .map(|index| written[index] - written_before[index])
            .collect(),
        prometheus_cores: prometheus_cpu / seconds,
        api_server_cores: api_server_cpu / seconds,
    })
}

/// Counts each service's writes as the API server shows them, so that the operator is not its own judge.
async fn count_writes(plane: &Plane, writes: &Mutex<Vec<u32>>) -> Result<()> {
    let kinds = [
        ApiResource::erase::<DelayGuarantee>(&()),
        ApiResource::erase::<LearnedState>(&()),
        ApiResource::erase::<Event>(&()),
    ];
    let watch = |kind| {
        watcher(
            Api::<Partial<IgnoredAny>>::all_with(plane.client.clone(), &kind),
            Default::default(),
        )
        .boxed()
    };
    let mut changes = select_all(kinds.map(watch));
    while let Some(change) = changes.try_next().await? {
        if let (watcher::Event::Apply(object), Ok(mut writes)) = (change, writes.lock())
            && let Some(index) = object.namespace().as_deref().and_then(index_of)
        {
            writes[index] += 1;
        }
    }
    Ok(())
}
