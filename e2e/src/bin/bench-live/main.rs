//! Plays one seeded load on copies of the shop, side by side, under Tailhold and under real HPAs.

mod copy;
mod experiment;
mod picture;
mod score;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use futures::future::try_join_all;
use humantime::parse_duration;
use tailhold_e2e::Namespace;

use crate::copy::ShopCopy;
use crate::experiment::Experiment;

/// Compares Tailhold with Kubernetes' HPA on real pods.
#[derive(Parser)]
struct Args {
    /// A CSV file with the columns `seconds` and `rps`.
    #[arg(long)]
    trace: PathBuf,
    /// Where in the trace the run starts.
    #[arg(long, default_value = "0s", value_parser = parse_duration)]
    start: Duration,
    /// The length of the run, in whole minutes.
    #[arg(long, default_value = "30m", value_parser = parse_duration)]
    duration: Duration,
    /// Seeds the times of arrival.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// A new folder for the results.
    #[arg(long)]
    out: PathBuf,
    /// The `tailhold` program that backtests each HPA's history.
    #[arg(long, default_value = "tailhold")]
    cli: String,
    /// Show what the simulator expects, and use no cluster.
    #[arg(long)]
    dry_run: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    let finished = args.out.join("summary.json");
    ensure!(
        !finished.exists(),
        "{} holds the results of another run",
        args.out.display()
    );
    fs::create_dir_all(&args.out).with_context(|| args.out.display().to_string())?;
    let experiment = Experiment::design(&args)?;
    if args.dry_run {
        println!("{}", score::expectations(&experiment));
        return Ok(());
    }

    let adapter = Namespace::create("live-adapter").await?;
    tailhold_e2e::deploy_adapter(&adapter, experiment.shop.scrape).await?;
    let prepare = |entrant| ShopCopy::prepare(&experiment, entrant, args.seed);
    let copies = try_join_all(experiment.entrants.iter().map(prepare)).await?;
    let scores = try_join_all(copies.iter().map(|copy| copy.play(&args.out, &args.cli))).await?;

    fs::write(finished, serde_json::to_string_pretty(&scores)?)?;
    let (headline, passed) = score::verdict(&scores)?;
    let report = format!("{}\n{headline}", score::table(&scores));
    fs::write(args.out.join("summary.txt"), format!("{report}\n"))?;
    let (picture, target) = (args.out.join("run.svg"), experiment.shop.target);
    picture::draw(&picture, &experiment.rates, target.as_secs_f64(), &scores)?;
    drop((copies, adapter));
    println!("\nThe results are in {}\n{report}", args.out.display());
    std::process::exit(i32::from(!passed))
}
