//! Serves the share of busy workers as CPU use through `metrics.k8s.io`, which is an HPA's best case.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::serve::Listener;
use axum::{Json, Router};
use humantime::{format_rfc3339_seconds, parse_duration};
use prometheus_http_query::Client;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::{listen, plain_http};

const API: &str = "metrics.k8s.io/v1beta1";
const HANDSHAKE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address of Prometheus.
    #[arg(long)]
    prometheus: String,
    /// How often it scrapes the shop.
    #[arg(long, value_parser = parse_duration)]
    scrape: Duration,
    /// A PEM file with a certificate and its key.
    #[arg(long)]
    identity: PathBuf,
}

struct Adapter {
    args: Args,
    prometheus: Client,
}

pub(crate) async fn serve(args: Args) -> Result<()> {
    let provider = CryptoProvider::get_default().context("no TLS provider is installed")?;
    let tls = rustls::ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(
            vec![CertificateDer::from_pem_file(&args.identity)?],
            PrivateKeyDer::from_pem_file(&args.identity)?,
        )?;
    let prometheus = Client::from(plain_http().build()?, &args.prometheus)?;
    let routes = Router::new()
        .route(&format!("/apis/{API}"), get(resources))
        .route(
            &format!("/apis/{API}/namespaces/{{namespace}}/pods"),
            get(pods),
        )
        .with_state(Arc::new(Adapter { args, prometheus }));
    let listener = TlsListener(listen().await?, Arc::new(tls).into());
    Ok(axum::serve(listener, routes).await?)
}

async fn resources() -> Json<Value> {
    let pods = json!({"name": "pods", "singularName": "", "namespaced": true, "kind": "PodMetrics", "verbs": ["list"]});
    Json(
        json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": API, "resources": [pods]}),
    )
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Selection {
    label_selector: String,
}

async fn pods(
    State(adapter): State<Arc<Adapter>>,
    Path(namespace): Path<String>,
    Query(selection): Query<Selection>,
) -> Result<Json<Value>, (StatusCode, String)> {
    let Some(tier) = selection.label_selector.strip_prefix("app=") else {
        return Err((
            StatusCode::BAD_REQUEST,
            "the selector must be app=TIER".into(),
        ));
    };
    let scrape = adapter.args.scrape;
    // As metrics-server does, take the rate between the last two samples.
    let series =
        format!("shop_worker_busy_seconds_total{{namespace={namespace:?},service={tier:?}}}");
    let query = format!("irate({series}[{}s]) / shop_workers", 4 * scrape.as_secs());
    let answer = adapter.prometheus.query(query).get().await;
    let answer = answer.map_err(|error| (StatusCode::BAD_GATEWAY, error.to_string()))?;
    let items = answer.data().as_vector().into_iter().flatten().map(|pod| {
        let nanocores = pod.sample().value() * 1e9;
        json!({
            "metadata": {"name": pod.metric().get("pod"), "namespace": namespace, "labels": {"app": tier}},
            "timestamp": format_rfc3339_seconds(SystemTime::now()).to_string(),
            "window": format!("{}s", scrape.as_secs()),
            "containers": [{"name": "shop", "usage": {"cpu": format!("{nanocores:.0}n"), "memory": "0"}}],
        })
    });
    Ok(Json(
        json!({"apiVersion": API, "kind": "PodMetricsList", "metadata": {}, "items": items.collect::<Value>()}),
    ))
}

struct TlsListener(TcpListener, TlsAcceptor);

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = Listener::accept(&mut self.0).await;
            if let Ok(Ok(stream)) = tokio::time::timeout(HANDSHAKE, self.1.accept(stream)).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
