//! The admin port: metrics and probes.

use std::sync::Arc;

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use tokio::net::TcpListener;

use crate::{cluster::Cluster, leader::Standing, telemetry::Telemetry};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The control loops share one thread with this server, so an answer shows that they are not stuck.
pub(crate) async fn serve(
    listener: TcpListener,
    telemetry: Arc<Telemetry>,
    cluster: Arc<Cluster>,
    standing: Standing,
) -> std::io::Result<()> {
    let ready = async move || match (cluster.is_synced(), standing.takes_part()) {
        (true, true) => (StatusCode::OK, "ok\n"),
        (false, _) => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the cluster has not been listed yet\n",
        ),
        (_, false) => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the lease has not been read yet\n",
        ),
    };
    let metrics = async move || match telemetry.encode() {
        Ok(text) => Ok(([(CONTENT_TYPE, OPEN_METRICS)], text)),
        Err(_) => Err(StatusCode::INTERNAL_SERVER_ERROR),
    };
    let routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics));
    axum::serve(listener, routes).await
}
