//! `tailhold profile`: measures one staging Apache pod over workers, backlog and rate.

mod design;
mod journal;
mod load;
mod staging;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use clap::value_parser;
use indicatif::ProgressBar;
use serde::Serialize;
use tailhold_admission::{Settings, realisable};
use tailhold_api::agent::MAX_SETTING;
use tailhold_predictor::{Conditions, Metric, Point, Span};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::{Instant, timeout},
};
use url::Url;

use self::{design::Design, journal::Journal, load::Generator, staging::Staging};
use crate::{
    cluster::{Cluster, ClusterArgs},
    model_io::{quantity, rate, read_table, span},
    output::Output,
};

/// The share of the time that may go on replacing the pod, which another backlog needs.
const RESTART_SHARE: f64 = 0.15;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A staging Deployment with one Apache pod and its agent. The pod is overloaded and replaced
    deployment: String,
    /// What to GET, by the path that production uses but with no rate limit. Nothing else is loaded
    #[arg(long)]
    url: Url,
    /// Where to write the samples. If it holds an unfinished profile, that is carried on
    #[arg(long, value_name = "SAMPLES.csv")]
    out: PathBuf,
    /// How long to profile, in all runs together
    #[arg(long, value_name = "TIME", default_value = "14m 20s", value_parser = duration)]
    duration: Duration,
    /// The worker limits to cover, such as 4-256 [default: 2 to the agent's --max-workers]
    #[arg(long, value_name = "RANGE", value_parser = settings)]
    workers: Option<Span<u32>>,
    /// The backlogs to cover
    #[arg(long, value_name = "RANGE", default_value = "8-512", value_parser = settings)]
    backlog: Span<u32>,
    /// Measure exactly these points, from a CSV file as `predict` reads
    #[arg(long, value_name = "POINTS.csv", conflicts_with_all = ["duration", "workers", "backlog"])]
    points: Option<PathBuf>,
    /// No load is planned above this many requests a second
    #[arg(long, value_name = "RATE", default_value_t = 1000.0, value_parser = rate)]
    max_rate: f64,
    /// After this a request counts as blocked
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = duration)]
    timeout: Duration,
    /// How long each point is measured, after a third of that to warm up
    #[arg(long, value_name = "TIME", default_value = "6s", value_parser = duration)]
    window: Duration,
    /// Decides the times of arrival
    #[arg(long, default_value_t, value_parser = value_parser!(u32))]
    seed: u32,
    #[command(flatten)]
    cluster: ClusterArgs,
}

fn duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let allowed = Duration::from_millis(100)..=Duration::from_secs(86_400);
    (allowed.contains(&duration).then_some(duration))
        .ok_or_else(|| "must be from 100ms to 24h".into())
}

fn settings(text: &str) -> Result<Span<u32>, String> {
    let span = span(text)?;
    let fits = span.min >= 1 && span.max <= MAX_SETTING.into();
    (fits.then_some(span)).ok_or_else(|| format!("must be within 1-{MAX_SETTING}"))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Profiled {
    file: String,
    samples: usize,
    seconds: f64,
    #[serde(flatten)]
    conditions: Conditions,
}

pub(crate) fn run(args: Args, output: Output) -> anyhow::Result<()> {
    ensure!(
        ["http", "https"].contains(&args.url.scheme()),
        "--url must start with http:// or https://"
    );
    let points = args.points.as_ref().map(|path| {
        let points = read_table(path, Point::read_all)?;
        let fastest = points.iter().map(|point| point.rate).fold(0.0, f64::max);
        ensure!(
            fastest <= args.max_rate,
            "{}: a rate of {fastest} is above --max-rate",
            path.display()
        );
        Ok(points)
    });
    let points = points.transpose()?;
    let profiled = args
        .cluster
        .clone()
        .run(async |cluster| profile(&args, points, cluster).await)?;
    output.print(&profiled, describe)
}

async fn profile(
    args: &Args,
    points: Option<Vec<Point>>,
    cluster: Cluster,
) -> anyhow::Result<Profiled> {
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    let staging = Staging::find(cluster, &args.deployment).await?;
    let mut session = Session {
        journal: Journal::open(&args.out, args.timeout)
            .with_context(|| args.out.display().to_string())?,
        generator: Generator::new(args.url.clone(), args.timeout)?,
        progress: ProgressBar::new(
            points
                .as_ref()
                .map_or(args.duration.as_secs(), |points| points.len() as u64),
        ),
        staging,
        args,
        memory_per_worker: None,
    };
    let interrupted = || Err(anyhow!("interrupted; run the same command to carry on"));
    let outcome = tokio::select! {
        outcome = session.measure_all(points) => outcome,
        _ = interrupt.recv() => interrupted(),
        _ = terminate.recv() => interrupted(),
    };
    session.progress.finish_and_clear();
    eprintln!("Restoring the settings of {}", args.deployment);
    let restored = session
        .staging
        .restore()
        .await
        .context("cannot restore the settings; the next run will");
    if let (Err(error), Err(_)) = (&outcome, &restored) {
        eprintln!("error: {error:#}");
    }
    restored.and(outcome)?;
    Ok(Profiled {
        file: args.out.display().to_string(),
        samples: session.journal.rows(),
        seconds: session.journal.elapsed().as_secs_f64(),
        conditions: Conditions {
            mpm: Some(session.staging.report().mpm),
            keep_alive: None,
            client_timeout: Some(args.timeout.as_secs_f64()),
            memory_per_worker: session.memory_per_worker,
        },
    })
}

struct Session<'a> {
    args: &'a Args,
    staging: Staging,
    generator: Generator,
    journal: Journal,
    progress: ProgressBar,
    memory_per_worker: Option<u64>,
}

impl Session<'_> {
    async fn measure_all(&mut self, points: Option<Vec<Point>>) -> anyhow::Result<()> {
        self.generator.calibrate().await?;
        let Some(points) = points else {
            return self.explore().await;
        };
        for point in points.into_iter().skip(self.journal.rows()) {
            self.measure(point).await?;
            self.progress.set_position(self.journal.rows() as u64);
        }
        Ok(())
    }

    async fn explore(&mut self) -> anyhow::Result<()> {
        let (args, pod) = (self.args, self.staging.report());
        let workers = args.workers.unwrap_or(Span {
            min: pod.max_workers.min(2),
            max: pod.max_workers,
        });
        if workers.max > pod.max_workers {
            bail!(
                "--workers goes above the agent's --max-workers, which is {}",
                pod.max_workers
            );
        }
        let longest_point = args.window * 4 / 3 + args.timeout;
        let has_time = |journal: &Journal| journal.elapsed() + longest_point <= args.duration;
        if !has_time(&self.journal) {
            return Ok(());
        }
        self.say("Looking for the pod's capacity");
        let widest = Settings {
            workers: realisable(workers.max),
            ..pod.running
        };
        self.staging.set(widest).await?;
        let capacities = self.generator.sweep(widest.workers, args.max_rate).await?;
        let design = Design::new(workers, args.backlog, capacities, args.max_rate);
        self.say(&design.to_string());

        let (started, mut restarting) = (Instant::now(), Duration::ZERO);
        while has_time(&self.journal) {
            let may_restart = restarting <= started.elapsed().mul_f64(RESTART_SHARE);
            let backlog = self.staging.report().running.backlog;
            let point = design.point(self.journal.rows(), backlog, may_restart);
            restarting += self.measure(point).await?;
            self.progress.set_position(self.journal.elapsed().as_secs());
        }
        Ok(())
    }

    /// Gives the time that went on replacing the pod.
    async fn measure(&mut self, point: Point) -> anyhow::Result<Duration> {
        let Point {
            workers,
            backlog,
            rate,
        } = point;
        let settings = Settings { workers, backlog };
        let restart = self.staging.set(settings).await?;
        // After an overflow, a proxy's dead connections can take far longer to clear than a new pod to start.
        if let Some(patience) = self.staging.restart_time().filter(|_| restart.is_zero())
            && timeout(patience + self.args.timeout, self.generator.settle())
                .await
                .is_err()
        {
            self.staging.replace_pod().await?;
            self.staging.set(settings).await?;
        }
        self.generator.settle().await?;
        let seed = u64::from(self.args.seed) << 32 | self.journal.rows() as u64;
        let measured = self.generator.measure(rate, self.args.window, seed).await?;
        // What the pod confirms, where Apache or the kernel rounded.
        let running = self.staging.report().running;
        self.journal
            .append(running, &measured)
            .with_context(|| self.args.out.display().to_string())?;
        if measured.blocking > 0.0 && running.workers >= self.staging.report().max_workers / 4 {
            let each = self.staging.memory().await? / u64::from(running.workers);
            self.memory_per_worker = self
                .memory_per_worker
                .max(Some(each).filter(|bytes| *bytes > 0));
        }
        self.say(&format!(
            "{:4}  workers {:<4} backlog {:<4} offered {:>8}  served {:>8}  mean {:>9}  blocked {:>7}",
            self.journal.rows(),
            running.workers,
            running.backlog,
            quantity(Metric::Throughput, measured.rate),
            quantity(Metric::Throughput, measured.throughput),
            measured.mean().map_or("-".into(), |mean| quantity(Metric::ResponseTime, mean)),
            quantity(Metric::Blocking, measured.blocking),
        ));
        Ok(restart)
    }

    fn say(&self, line: &str) {
        self.progress.suspend(|| eprintln!("{line}"));
    }
}

fn describe(profiled: &Profiled) -> String {
    let Profiled {
        file,
        samples,
        seconds,
        conditions,
    } = profiled;
    let flags = [
        conditions
            .mpm
            .map(|mpm| format!(" --mpm {mpm:?}").to_lowercase()),
        conditions
            .client_timeout
            .map(|seconds| format!(" --client-timeout {seconds}")),
        conditions
            .memory_per_worker
            .map(|bytes| format!(" --memory-per-worker {bytes}")),
    ];
    let flags = String::from_iter(flags.into_iter().flatten());
    format!(
        "{file} has {samples} samples, from {seconds:.0} s of profiling. Next:\n  tailhold train {file} --out model.json{flags}"
    )
}
