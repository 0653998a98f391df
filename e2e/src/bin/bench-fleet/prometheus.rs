//! A Prometheus that scrapes the plant, and the metrics of the processes themselves.

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use axum::{Router, extract, routing::get};
use serde_json::{Value, json};

use crate::{
    INTERVAL, Serving,
    plane::Plane,
    plant::Plant,
    process::{Process, free_port},
    serve,
};

/// The series are scraped in this many parts, so that scrapes are spread over the interval.
const TARGETS: usize = 10;
/// The time from its start until every series has two samples.
pub(crate) const FILLED_AFTER: Duration = INTERVAL.saturating_mul(3);

fn exporter(plant: Plant) -> Router {
    let scrape = async move |extract::Path(part): extract::Path<usize>| {
        let mut page = String::new();
        let mut services = plant.services();
        let written = services
            .iter_mut()
            .skip(part)
            .step_by(TARGETS)
            .try_for_each(|service| service.scrape(&mut page));
        written
            .map(|()| page)
            .map_err(|_| http::StatusCode::INTERNAL_SERVER_ERROR)
    };
    Router::new().route("/{part}", get(scrape))
}

/// Gives the process and its port.
pub(crate) async fn start(plane: &Plane, plant: &Plant) -> Result<(Process, u16, Serving)> {
    let (exporter, exporting) = serve(exporter(plant.clone())).await?;
    let target = |part| json!({"targets": [format!("127.0.0.1:{exporter}")], "labels": {"__metrics_path__": format!("/{part}"), "instance": format!("part-{part}")}});
    let job = json!({"job_name": "fleet", "scrape_interval": format!("{INTERVAL:?}"), "static_configs": (0..TARGETS).map(target).collect::<Value>()});
    fs::write(
        plane.folder.join("prometheus.yml"),
        json!({"scrape_configs": [job]}).to_string(),
    )?;
    let port = free_port()?;
    let flags = format!(
        "--config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:{port}"
    );
    Ok((
        Process::start(&plane.folder, "prometheus", &flags)?,
        port,
        exporting,
    ))
}

/// What a process serves at /metrics.
pub(crate) struct Page(String);

impl Page {
    pub(crate) async fn read(port: u16) -> Result<Self> {
        let client = reqwest::Client::builder()
            .no_proxy()
            .timeout(Duration::from_secs(30))
            .build()?;
        Ok(Self(
            client
                .get(format!("http://127.0.0.1:{port}/metrics"))
                .send()
                .await?
                .text()
                .await?,
        ))
    }

    pub(crate) fn sum(&self, metric: &str, label: &str) -> Result<f64> {
        let lines = self
            .0
            .lines()
            .filter(|line| line.starts_with(metric) && line.contains(label));
        let values = lines.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok());
        values
            .reduce(|sum, value| sum + value)
            .with_context(|| format!("no series {metric}{{{label}}}"))
    }
}
