//! Holds a target on the sample shop through seeded faults.

mod fault;
mod health;

use std::f64::consts::TAU;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use humantime::parse_duration;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use tailhold_e2e::{Load, Namespace, Shop, wait_for};
use tokio::time::{Instant, sleep};

use crate::fault::Fault;
use crate::health::Health;

const REGAIN_WITHIN: Duration = Duration::from_secs(180);
/// Memory can only grow in a process that lives, so the rest of the run spares the operator.
const SHARE_WITH_RESTARTS: f64 = 0.6;
/// The load swings, so that faults meet both rises and falls.
const LOAD_PERIOD: f64 = 420.0;
/// The last fault may end this long after the run should.
const OVERRUN_SECONDS: u64 = 600;

/// Kills the operator, Prometheus, the API server and pods, and checks what the operator does.
#[derive(Parser)]
struct Args {
    /// How long faults go on, from 10m to 6h.
    #[arg(long, default_value = "45m", value_parser = parse_duration)]
    duration: Duration,
    /// Seeds the faults and the load.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// A folder for the logs.
    #[arg(long)]
    out: PathBuf,
}

struct Soak {
    namespace: Namespace,
    shop: Shop,
    load: Load,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    ensure!(
        (600..=6 * 3600).contains(&args.duration.as_secs()),
        "the duration must be from 10m to 6h"
    );
    fs::create_dir_all(&args.out).with_context(|| args.out.display().to_string())?;
    let soak = Soak::start(&args).await?;
    let health = Health::new(&soak.namespace, &args.out);
    let mut report = Vec::new();
    let played = tokio::select! {
        played = soak.play(&args, &health, &mut report) => played,
        Err(error) = health.sample_memory() => Err(error),
    };
    soak.namespace.save_logs(&args.out)?;
    let verdict = played.and_then(|faults| Ok(format!("{faults}; {}.", health.judge_memory()?)));
    let headline = match &verdict {
        Ok(figures) => format!("PASS: {figures}"),
        Err(error) => format!("FAIL: {error:#}"),
    };
    fs::write(
        args.out.join("summary.txt"),
        format!("{}\n{headline}\n", report.join("\n")),
    )?;
    drop(soak);
    println!("The logs are in {}\n{headline}", args.out.display());
    std::process::exit(i32::from(verdict.is_err()))
}

impl Soak {
    async fn start(args: &Args) -> Result<Self> {
        let namespace = Namespace::create("soak").await?;
        let shop = Shop::three_tiers();
        let (load, (), ()) = tokio::try_join!(
            Load::deploy(&namespace, args.seed),
            shop.deploy(&namespace),
            namespace.install_operator(&[]),
        )?;
        let rate = |second| 20.0 - 10.0 * (TAU * second as f64 / LOAD_PERIOD).cos();
        let rates: Vec<_> = (0..args.duration.as_secs() + OVERRUN_SECONDS)
            .map(rate)
            .collect();
        load.follow(&rates).await?;
        namespace
            .apply(&shop.guarantee(&namespace).to_string())
            .await?;
        Ok(Self {
            namespace,
            shop,
            load,
        })
    }

    /// Deals faults from a shuffled deck, so that every kind comes up.
    async fn play(
        &self,
        args: &Args,
        health: &Health<'_>,
        report: &mut Vec<String>,
    ) -> Result<String> {
        let began = Instant::now();
        self.recover().await.context("before any fault")?;
        let mut random = Pcg64Mcg::seed_from_u64(args.seed);
        let (mut deck, mut slowest) = (Vec::new(), 0.0_f64);
        let mut untried = Fault::ALL.to_vec();
        while began.elapsed() < args.duration || !untried.is_empty() {
            let Some(fault) = deck.pop() else {
                deck = Fault::ALL.to_vec();
                deck.shuffle(&mut random);
                continue;
            };
            let late = began.elapsed() > args.duration.mul_f64(SHARE_WITH_RESTARTS);
            if late && fault.may_end_operator() && !untried.contains(&fault) {
                continue;
            }
            untried.retain(|other| *other != fault);
            let at = began.elapsed().as_secs();
            let done = fault.inject(&self.namespace, &self.shop, &mut random).await;
            let done = done.with_context(|| format!("{fault:?} at {at} s"))?;
            let seconds = self
                .recover()
                .await
                .with_context(|| format!("{done} at {at} s"))?;
            health.check_for_crashes().await?;
            slowest = slowest.max(seconds);
            let line = format!("{at:5} s  {done}; the target held from {seconds:.0} s after");
            println!("{line}");
            report.push(line);
            sleep(Duration::from_secs(random.random_range(5..30))).await;
        }
        health.check_for_crashes().await?;
        Ok(format!(
            "{} faults in {} minutes, with no panic and no scale-in on missing data; \
             the target was regained within {slowest:.0} s of each",
            report.len(),
            began.elapsed().as_secs() / 60,
        ))
    }

    /// Waits until the target holds and the operator steps. Gives the seconds until the window that held.
    async fn recover(&self) -> Result<f64> {
        let now = async || Ok(Some(self.load.log(f64::from(u32::MAX)).await?.now));
        let since = wait_for("the load generator", REGAIN_WITHIN, now).await?;
        let regained = wait_for("the target", REGAIN_WITHIN, async || {
            let log = self.load.log(since).await?;
            let start = log.now - tailhold_e2e::Log::HELD_FOR - self.shop.target.as_secs_f64();
            Ok(log.holds(self.shop.target, since).then_some(start - since))
        })
        .await?;
        let steps = format!(
            "rate(tailhold_steps_total{{namespace={:?}}}[15s]) > 0",
            self.namespace.name()
        );
        let stepping = async || Ok(self.namespace.prometheus(&steps).await?.pop());
        wait_for("the operator to step", REGAIN_WITHIN, stepping).await?;
        self.namespace
            .kubectl(&["wait", "--for=condition=Ready", "--timeout=2m", "dg/shop"])
            .await?;
        Ok(regained)
    }
}
