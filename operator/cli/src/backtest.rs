//! `tailhold backtest`.

mod fit;
mod minutes;
mod pace;
mod past;
mod replay;
mod report;
#[cfg(test)]
mod tests;

use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use futures::future::try_join_all;
use itertools::Itertools;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, api::ListParams};
use tailhold_api::{DelayGuarantee, Workload};
use tailhold_metrics::Request;

use self::{pace::Pace, past::Past};
use crate::{
    cluster::{self, Cluster, ClusterArgs, PrometheusArgs, Subject},
    output::Output,
    phrase,
};

const LONGEST: Duration = Duration::from_secs(31 * 24 * 3600);
/// Longer histories are read by the minute.
const FINE_HISTORY: Duration = Duration::from_secs(6 * 3600);
const USUAL_STARTUP: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    subject: Subject,
    /// How much history to read, at most 31d
    #[arg(long, default_value = "7d", value_parser = humantime::parse_duration)]
    since: Duration,
    /// When that history ends, such as 2030-01-31T12:00:00Z [default: now]
    #[arg(long, value_parser = moment)]
    until: Option<Timestamp>,
    /// How long a new pod takes to be Ready [default: what the present pods took]
    #[arg(long, value_parser = humantime::parse_duration)]
    startup: Option<Duration>,
    /// Simulate every request, however long that takes
    #[arg(long)]
    exact: bool,
    /// The seed of the simulated requests
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    prometheus: PrometheusArgs,
}

fn moment(text: &str) -> anyhow::Result<Timestamp> {
    let moment = text.parse();
    moment.context("write a date, a time and an offset, such as 2030-01-31T12:00:00Z")
}

pub(crate) fn run(args: Args, output: Output) -> anyhow::Result<()> {
    ensure!(args.since <= LONGEST, "--since may be at most 31d");
    let end = args.until.map_or_else(SystemTime::now, Into::into);
    let end = end
        .duration_since(SystemTime::UNIX_EPOCH)
        .context("--until is before 1970")?;
    let (title, past) = args.cluster.run(async |cluster| {
        let loaded = args.subject.load(&cluster).await?.into_iter().exactly_one();
        let (cluster, guarantee) = loaded.map_err(|all| {
            anyhow::anyhow!(
                "name one DelayGuarantee of {}",
                all.map(|(_, g)| g.name_any()).join(", ")
            )
        })?;
        let past = read(
            &cluster,
            &guarantee,
            &args.prometheus,
            end.saturating_sub(args.since)..end,
            args.startup,
        );
        Ok((phrase::title(&guarantee), past.await?))
    })?;
    let report = report::Report::new(&past, args.seed, args.exact.then_some(Pace::FULL))?;
    output.print(&report, |report| format!("{title}\n{report}"))
}

async fn read(
    cluster: &Cluster,
    guarantee: &DelayGuarantee,
    prometheus: &PrometheusArgs,
    period: std::ops::Range<Duration>,
    startup: Option<Duration>,
) -> anyhow::Result<Past> {
    let (spec, namespace) = (&guarantee.spec, &cluster.namespace);
    let targets = spec.tiers.iter().map(|tier| &tier.scale_target_ref);
    let workloads = targets.map(|target| Workload::fetch(&cluster.client, namespace, target));
    let workloads = try_join_all(workloads).await?;
    let startups = workloads.iter().map(async |workload| match startup {
        Some(given) => Ok(given),
        None => measure_startup(cluster, workload).await,
    });
    let startups = try_join_all(startups).await?;

    let reader = prometheus
        .reader(cluster, spec.prometheus.as_deref())
        .await?;
    let request = spec.request(namespace, &workloads);
    let every = |interval| Request {
        interval,
        ..request.clone()
    };
    let (minute, quarter) = (Duration::from_secs(60), Duration::from_secs(15));
    let mut step = if period.end - period.start > FINE_HISTORY {
        minute
    } else {
        quarter
    };
    let mut records = reader.history(&every(step), period.clone()).await?;
    let Some((first, last)) = records
        .first()
        .map(|r| r.at)
        .zip(records.last().map(|r| r.at))
    else {
        // Only the present tells a wrong name from a service that did not run yet.
        let problem = reader.read(&request).await.metrics.err();
        anyhow::bail!(problem.map_or_else(|| past::too_short(Duration::ZERO), |p| p.to_string()));
    };
    if step == minute && last - first <= FINE_HISTORY {
        step = quarter;
        let found = first.saturating_sub(minute)..period.end.min(last + minute);
        records = reader.history(&every(step), found).await?;
    }
    // The window of the shortest interval is one scrape.
    let shortest = reader
        .read_at(&every(Duration::from_secs(1)), last)
        .await
        .metrics;
    let scrape = shortest.map_or(step, |metrics| metrics.window);
    Past::new(spec.clone(), workloads, startups, records, step, scrape)
}

/// The median time from creation to Ready among the workload's pods.
async fn measure_startup(cluster: &Cluster, workload: &Workload) -> anyhow::Result<Duration> {
    let Some(selector) = &workload.selector else {
        return Ok(USUAL_STARTUP);
    };
    let pods = cluster
        .api::<Pod>()
        .list(&ListParams::default().labels(selector))
        .await;
    let pods = pods.map_err(|error| cluster.error(error))?;
    let took = |pod: &Pod| {
        Some(
            cluster::ready_since(pod)?
                .duration_since(pod.creation_timestamp()?.0)
                .unsigned_abs(),
        )
    };
    // A pod that lost its readiness for a while seems to have taken far longer.
    let times = pods.iter().filter_map(took);
    let seconds = times.map(|time| time.as_secs_f64()).filter(|s| *s < 900.0);
    Ok(fit::median(seconds).map_or(USUAL_STARTUP, Duration::from_secs_f64))
}
