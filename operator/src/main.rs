//! The Tailhold operator: one control loop for each resource, on the replica that leads.

mod admin;
mod agent;
mod api_server;
mod args;
mod cluster;
mod fleet;
mod leader;
mod mirror;
mod order;
mod pace;
mod policy;
mod report;
mod service;
mod telemetry;

use std::{sync::Arc, time::Duration};

use anyhow::Context as _;
use clap::Parser;
use tailhold_api::{AdmissionPolicy, DelayGuarantee};
use tailhold_metrics::Reader;
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;

use crate::{
    api_server::ApiServer,
    args::{Args, Cli, Command},
    cluster::Cluster,
    fleet::Fleet,
    leader::Election,
    telemetry::Telemetry,
};

/// Time to save learned state on the way out, within the pod's grace period.
const SHUTDOWN: Duration = Duration::from_secs(10);

/// What every control loop shares.
struct Context {
    api: ApiServer,
    cluster: Arc<Cluster>,
    prometheus: Reader,
    telemetry: Arc<Telemetry>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    match Cli::parse() {
        Cli {
            command: Some(Command::Agent(args)),
            ..
        } => agent::run(args).await,
        Cli { operator, .. } => operate(operator.context("--settings is required")?).await,
    }
}

async fn operate(args: Args) -> anyhow::Result<()> {
    args.start_logging()?;
    // This comes before the Kubernetes client, since it chooses the TLS provider of both.
    let prometheus = Reader::new(args.settings()?.endpoints)?;
    let client = kube::Client::try_default().await?;
    let mut terminate = signal(SignalKind::terminate())?;
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = tokio::signal::ctrl_c() => {}
        }
    };
    tokio::pin!(stop);

    let election = Election::new(client.clone(), &args.lease, &args.identity);
    let telemetry = Arc::new(Telemetry::default());
    let cluster = Cluster::watch(&client, &args.scopes());
    let listener = tokio::net::TcpListener::bind(&*args.admin_address)
        .await
        .with_context(|| format!("cannot listen on {:?}", args.admin_address))?;
    tokio::spawn(admin::serve(
        listener,
        telemetry.clone(),
        cluster.clone(),
        election.standing(),
    ));
    info!(
        version = env!("CARGO_PKG_VERSION"),
        identity = args.identity,
        "waiting to lead"
    );

    tokio::select! {
        () = async { cluster.synced().await; election.acquire().await } => {}
        () = &mut stop => return Ok(()),
    };
    info!("leading");
    telemetry.leader.set(1);
    let api = ApiServer::new(
        client,
        election.standing(),
        telemetry.clone(),
        &args.identity,
    );
    let context = Arc::new(Context {
        api,
        cluster,
        prometheus,
        telemetry,
    });
    let mut fleet = Fleet::<DelayGuarantee>::new(context.clone());
    let mut policies = Fleet::<AdmissionPolicy>::new(context.clone());
    let scopes = args.scopes();
    let work = async {
        tokio::select! {
            () = fleet.follow(&args) => {}
            () = policies.follow(&args), if args.admission => {}
            () = policy::release_limiters(&context, &scopes), if args.admission => {}
            () = &mut stop => {}
        }
        info!("stopping");
        tokio::join!(fleet.stop(SHUTDOWN), policies.stop(SHUTDOWN));
    };
    tokio::select! {
        lost = election.hold() => return Err(lost.into()),
        () = work => {}
    }
    election.release().await;
    Ok(())
}
