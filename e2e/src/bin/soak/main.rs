//! Holds a target on the sample shop through seeded faults.

mod fault;
mod logs;
mod memory;
mod operators;
mod replicas;
mod swing;
mod takeover;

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
use crate::logs::Logs;
use crate::memory::Memory;
use crate::operators::Operators;

/// For what the cluster does, as against what the operator does.
const PATIENCE: Duration = Duration::from_secs(180);
const REGAIN_WITHIN: Duration = Duration::from_secs(180);
/// Memory can only grow in a process that lives, so the rest of the run spares the operator.
const SHARE_WITH_RESTARTS: f64 = 0.6;
/// A peak this near is waited for, in place of the next fault.
const PEAK_IS_NEAR: Duration = Duration::from_secs(90);
/// The last fault may end this long after the run should.
const OVERRUN_SECONDS: u64 = 1200;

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
    /// When the load began.
    began: Instant,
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
    let operators = Operators::new(&soak.namespace, Logs::new(&args.out));
    let memory = Memory::new(&soak.namespace, &args.out);
    let mut report = Vec::new();
    let played = tokio::select! {
        played = soak.play(&args, &operators, &mut report) => played,
        Err(error) = memory.sample() => Err(error),
    };
    soak.namespace.save_logs(&args.out)?;
    let verdict = played.and_then(|faults| {
        let terms = operators.logs.judge_terms()?;
        Ok(format!("{faults}; {terms}; {}.", memory.judge()?))
    });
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
            Operators::install(&namespace),
        )?;
        let rates: Vec<_> = (0..args.duration.as_secs() + OVERRUN_SECONDS)
            .map(swing::rate)
            .collect();
        load.follow(&rates).await?;
        let began = Instant::now();
        namespace
            .apply(&shop.guarantee(&namespace).to_string())
            .await?;
        Ok(Self {
            namespace,
            shop,
            load,
            began,
        })
    }

    /// Starts with a takeover at the first peak, and makes one at each later peak that no fault
    /// is in the way of. Between them it deals from a shuffled deck, so that every kind comes up.
    async fn play(
        &self,
        args: &Args,
        operators: &Operators<'_>,
        report: &mut Vec<String>,
    ) -> Result<String> {
        let Self {
            namespace,
            shop,
            began,
            ..
        } = self;
        self.recover().await.context("before any fault")?;
        let mut random = Pcg64Mcg::seed_from_u64(args.seed);
        let (mut deck, mut takeovers, mut slowest) = (Vec::new(), Vec::new(), 0.0_f64);
        let mut untried = Fault::ALL.to_vec();
        while began.elapsed() < args.duration || !untried.is_empty() {
            let late = began.elapsed() > args.duration.mul_f64(SHARE_WITH_RESTARTS);
            let until_peak = swing::until_peak(began.elapsed());
            let (at, done);
            if takeovers.is_empty() || !late && until_peak <= PEAK_IS_NEAR {
                sleep(until_peak).await;
                at = began.elapsed().as_secs();
                let (seconds, replicas) = takeover::take_over(namespace, shop, operators)
                    .await
                    .with_context(|| format!("the takeover at {at} s"))?;
                takeovers.push(seconds);
                done = format!(
                    "killed the leader for good at {:.1} requests a second; a standby stepped \
                     {seconds:.1} s later, and replicas {replicas:?} were kept",
                    swing::rate(at)
                );
            } else {
                let Some(fault) = deck.pop() else {
                    deck = Fault::ALL.to_vec();
                    deck.shuffle(&mut random);
                    continue;
                };
                if late && fault.may_end_operator() && !untried.contains(&fault) {
                    continue;
                }
                untried.retain(|other| *other != fault);
                at = began.elapsed().as_secs();
                done = fault
                    .inject(namespace, shop, operators, &mut random)
                    .await
                    .with_context(|| format!("{fault:?} at {at} s"))?;
            }
            let seconds = self
                .recover()
                .await
                .with_context(|| format!("{done} at {at} s"))?;
            operators.inspect().await?;
            slowest = slowest.max(seconds);
            let line = format!("{at:5} s  {done}; the target held from {seconds:.0} s after");
            println!("{line}");
            report.push(line);
            sleep(Duration::from_secs(random.random_range(5..30))).await;
        }
        operators.inspect().await?;
        Ok(format!(
            "{} faults in {} minutes, with no panic and no scale-in on missing data; \
             the target was regained within {slowest:.0} s of each; with the leader killed at peak \
             load, a standby stepped after {takeovers:.1?} s, and no tier shrank",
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
