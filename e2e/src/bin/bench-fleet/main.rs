//! What the operator costs on fleets of three-tier services, beside the controller manager with HPAs.

mod hpa;
mod operator;
mod plane;
mod plant;
mod process;

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Result, bail, ensure};
use clap::Parser;
use comfy_table::{Table, presets::ASCII_MARKDOWN};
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
    /// The numbers of guarantees. HPAs are measured on the last
    #[arg(long, value_delimiter = ',', default_value = "1,10,100,1000")]
    sizes: Vec<usize>,
    #[command(flatten)]
    timing: Timing,
}

#[derive(Clone, Copy, clap::Args)]
struct Timing {
    /// The time from a controller's start until it is measured
    #[arg(long, value_parser = parse_duration, default_value = "1m")]
    warmup: Duration,
    /// How long it is measured
    #[arg(long, value_parser = parse_duration, default_value = "2m")]
    window: Duration,
}

/// Serves on a loopback port until the set is dropped.
async fn serve(routes: axum::Router) -> Result<(u16, JoinSet<std::io::Result<()>>)> {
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
    print_tables(&fleets, &hpas, args.timing);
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
    let (mut fleets, mut hpas) = (Vec::new(), Vec::new());
    for (run, &size) in args.sizes.iter().enumerate() {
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
        let measurements = async {
            fleets.push(operator::measure(&plane, &plant, &program, args.timing).await?);
            if run + 1 == args.sizes.len() {
                eprintln!("Measuring {} HPAs", size * plant::TIERS.len());
                hpas = hpa::measure(&plane, &plant, args.timing).await?;
            }
            anyhow::Ok(())
        };
        tokio::select! {
            done = measurements => done?,
            ended = plant.clone().keep_ready(plane.client.clone()) => bail!("pods are no longer made Ready: {ended:?}"),
        }
    }
    Ok((fleets, hpas))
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
        (most.is_some(), "no service was steady".into()),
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

fn print_tables(fleets: &[operator::Figures], hpas: &[hpa::Figures], timing: Timing) {
    let percent = |share: f64| format!("{:.1}%", 100.0 * share);
    let print = |header: &str, rows: Vec<Vec<String>>| {
        println!(
            "{}\n",
            Table::new()
                .load_style(ASCII_MARKDOWN)
                .set_header(header.split('|'))
                .add_rows(rows)
        );
    };
    let fleet_row = |fleet: &operator::Figures| {
        let steady_minutes = fleet.steady_writes.len() as f64 * timing.window.as_secs_f64() / 60.0;
        vec![
            fleet.size.to_string(),
            percent(fleet.on_time),
            percent(fleet.quick),
            format!("{:.3}", fleet.cores),
            format!("{:.1}", fleet.mebibytes),
            format!("{:.2}", fleet.queries_a_step),
            format!(
                "{:.2} ({} services)",
                f64::from(fleet.steady_writes.iter().sum::<u32>()) / steady_minutes,
                fleet.steady_writes.len()
            ),
            fleet.scale_writes.to_string(),
            format!("{:.2}", fleet.prometheus_cores),
            format!("{:.2}", fleet.api_server_cores),
        ]
    };
    print(
        "Guarantees|On time|Done in 1 s|Cores|Peak MiB|Queries a step|Steady writes a minute|Scalings|Prometheus cores|API server cores",
        fleets.iter().map(fleet_row).collect(),
    );
    let hpa_row = |hpa: &hpa::Figures| {
        vec![
            hpa.setting.into(),
            percent(hpa.on_time),
            format!("{:.1}", hpa.period),
            format!("{:.3}", hpa.cores),
            format!("{:.1}", hpa.mebibytes),
            format!("{:.2}", hpa.api_server_cores),
        ]
    };
    print(
        "HPAs|On time|Seconds between syncs|Added cores|Added MiB|API server cores",
        hpas.iter().map(hpa_row).collect(),
    );
}
