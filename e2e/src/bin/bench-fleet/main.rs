//! What the operator costs on fleets of three-tier services, beside the controller manager with HPAs.

mod hpa;
mod operator;
mod plane;
mod plant;
mod process;
mod prometheus;
mod tables;

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use futures::future::try_join_all;
use humantime::parse_duration;
use serde_json::json;
use tailhold_e2e::repository;
use tokio::task::JoinSet;

use crate::{plane::Plane, plant::Plant};

/// The default period of guarantees and of HPAs, and the scrape interval.
const INTERVAL: Duration = Duration::from_secs(15);

#[derive(Parser)]
struct Args {
    /// The operator's program
    #[arg(long)]
    operator: PathBuf,
    /// The numbers of guarantees. The last is measured alone, and so are its HPAs
    #[arg(long, value_delimiter = ',', default_value = "1,10,100,1000")]
    sizes: Vec<usize>,
    #[command(flatten)]
    timing: Timing,
}

#[derive(Clone, Copy, clap::Args)]
struct Timing {
    /// The time from a controller's start until it is measured
    #[arg(long, value_parser = parse_duration, default_value = "45s")]
    warmup: Duration,
    /// How long it is measured
    #[arg(long, value_parser = parse_duration, default_value = "2m")]
    window: Duration,
}

/// A server ends when this is dropped.
type Serving = JoinSet<std::io::Result<()>>;

/// Serves on a loopback port.
async fn serve(routes: axum::Router) -> Result<(u16, Serving)> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let (port, mut serving) = (listener.local_addr()?.port(), JoinSet::new());
    serving.spawn(axum::serve(listener, routes).into_future());
    Ok((port, serving))
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    #[expect(deprecated, reason = "ring has no post-quantum key exchange")]
    let provider = rustls::crypto::ring::default_provider();
    provider.install_default().ok();
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    let (fleets, hpas) = tokio::select! {
        figures = measure(&args) => figures?,
        _ = tokio::signal::ctrl_c() => bail!("interrupted"),
        _ = terminate.recv() => bail!("interrupted"),
    };
    tables::print(&fleets, &hpas, args.timing);
    let misses: Vec<_> = fleets
        .iter()
        .flat_map(|fleet| misses(fleet, args.timing))
        .collect();
    if let Some(fleet) = fleets.last() {
        let operator::Figures {
            size,
            cores,
            mebibytes,
            on_time,
            ..
        } = fleet;
        println!(
            "{size} guarantees: {:.1}% of steps on time, {cores:.3} cores, {mebibytes:.0} MiB",
            100.0 * on_time
        );
    }
    ensure!(misses.is_empty(), misses.join("; "));
    Ok(())
}

async fn measure(args: &Args) -> Result<(Vec<operator::Figures>, Vec<hpa::Figures>)> {
    let program = fs::canonicalize(&args.operator)?;
    let guarantees = async |plane: &Plane, plant: &Plant| {
        operator::measure(plane, plant, &program, args.timing).await
    };
    let (&last, earlier) = args.sizes.split_last().context("no sizes")?;
    ensure!(
        args.sizes.is_sorted_by(|a, b| a < b),
        "--sizes must rise from each to the next"
    );
    // Each process's own CPU time and memory are read, so small fleets can share the machine.
    let earlier = earlier.iter().map(|size| on_fleet(*size, &guarantees));
    let mut fleets = try_join_all(earlier).await?;
    let both = async |plane: &Plane, plant: &Plant| {
        fleets.push(guarantees(plane, plant).await?);
        eprintln!("Measuring {} HPAs", last * plant::TIERS.len());
        hpa::measure(plane, plant, args.timing).await
    };
    let hpas = on_fleet(last, both).await?;
    Ok((fleets, hpas))
}

/// Runs `measure` on a control plane of its own, which has the Deployments of `size` services.
async fn on_fleet<T>(
    size: usize,
    measure: impl AsyncFnOnce(&Plane, &Plant) -> Result<T>,
) -> Result<T> {
    let folder = repository().join(format!(".cache/bench-fleet/{size}"));
    eprintln!(
        "Measuring {size} guarantees; logs are in {}",
        folder.display()
    );
    fs::remove_dir_all(&folder).ok();
    let (plane, plant) = (Plane::start(folder).await?, Plant::new(size));
    let namespace = |index| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": plant::namespace(index)}});
    plane.create((0..size).map(namespace)).await?;
    plane.create((0..size).flat_map(plant::deployments)).await?;
    tokio::select! {
        figures = measure(&plane, &plant) => figures,
        ended = plant.clone().keep_ready(plane.client.clone()) => bail!("pods are no longer made Ready: {ended:?}"),
    }
}

fn misses(fleet: &operator::Figures, timing: Timing) -> Vec<String> {
    let memory = if fleet.size == 1 { 20.0 } else { 128.0 };
    // Writes a minute apart can fall on both ends of the window.
    let allowed = timing.window.as_secs() / 60 + 1;
    let most = fleet.steady_writes.iter().max();
    [
        (
            fleet.on_time >= 0.99,
            "fewer than 99% of steps were on time".to_owned(),
        ),
        (
            fleet.steps_without_metrics == 0.0,
            "some steps had no metrics".into(),
        ),
        (fleet.cores <= 0.25, "more than 0.25 cores".into()),
        (fleet.mebibytes <= memory, format!("more than {memory} MiB")),
        (
            2 * fleet.steady_writes.len() > fleet.size,
            "at most half of the services were steady".into(),
        ),
        (
            most.is_none_or(|most| u64::from(*most) <= allowed),
            format!("a steady service made more than {allowed} writes"),
        ),
    ]
    .into_iter()
    .filter(|(met, _)| !met)
    .map(|(_, miss)| format!("{} guarantees: {miss}", fleet.size))
    .collect()
}
