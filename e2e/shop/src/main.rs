//! The programs that run in a test cluster's pods.

mod adapter;
mod generator;
mod pool;
mod tier;
mod work;

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use tokio::net::{TcpListener, lookup_host};
use tokio::signal::unix::{SignalKind, signal};

const PORT: u16 = 8080;

/// A sample service, and what is needed to load it and to scale it with an HPA.
#[derive(Parser)]
enum Command {
    /// Serve as one tier of the shop.
    Tier(tier::Args),
    /// Serve behind Apache, more slowly the more requests are in flight.
    Work(work::Args),
    /// Send open-loop load, and keep each request's latency.
    Load(generator::Args),
    /// Serve worker utilization through Kubernetes' metrics API.
    Adapter(adapter::Args),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    // An error means that a provider is installed already.
    #[expect(deprecated, reason = "ring is the provider that kube is built with")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A container's first process ignores a signal that it does not handle.
    let mut terminate = signal(SignalKind::terminate())?;
    let terminated = async move {
        terminate.recv().await;
    };
    match Command::parse() {
        Command::Tier(args) => tier::serve(args, terminated).await,
        Command::Work(args) => until(terminated, work::serve(args)).await,
        Command::Load(args) => until(terminated, generator::serve(args)).await,
        Command::Adapter(args) => until(terminated, adapter::serve(args)).await,
    }
}

async fn until(
    end: impl Future<Output = ()>,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    tokio::select! {
        () = end => Ok(()),
        result = work => result,
    }
}

async fn listen() -> Result<TcpListener> {
    let address = SocketAddr::from((Ipv4Addr::UNSPECIFIED, PORT));
    let listener = TcpListener::bind(address).await;
    listener.with_context(|| format!("listening on {address}"))
}

/// Calls one tier through its Service.
#[derive(Clone)]
struct Caller {
    client: reqwest::Client,
    url: reqwest::Url,
}

impl Caller {
    /// Looks the name up once, as a Service keeps its address.
    async fn new(service: &str) -> Result<Self> {
        let address = loop {
            match lookup_host((service, PORT)).await {
                Ok(mut addresses) => break addresses.next().context("no address")?,
                Err(error) => eprintln!("waiting for the Service {service}: {error}"),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        Ok(Self {
            // kube-proxy picks a pod for each connection, so a kept one would never reach a new pod.
            client: plain_http().pool_max_idle_per_host(0).build()?,
            url: format!("http://{address}/").parse()?,
        })
    }

    async fn call(&self) -> reqwest::Result<()> {
        // Asked to, the server closes first, and the caller does not run out of ports.
        let request = self.client.get(self.url.clone());
        let response = request.header("connection", "close").send().await?;
        response.error_for_status().map(drop)
    }
}

/// Parsing root certificates would take a pod under a small CPU limit seconds.
fn plain_http() -> reqwest::ClientBuilder {
    reqwest::Client::builder().tls_certs_only([]).no_proxy()
}
