//! Reads how busy a tier's pods are.

use std::{collections::BTreeMap, time::Duration};

use itertools::Itertools;
use tailhold_core::Utilization;

use crate::{
    Cause, MatchOperator, Matcher, Problem, Series, UtilizationSource, Workload, absence,
    batcher::Answer,
    latency::is_amount,
    question::{CONTAINER_LABELS, PROCESS_LABELS, Part, Question},
    reply::Row,
    selector::Selector,
    store::{Store, invalid_value, is_stale},
};

const CPU_SECONDS: &str = "container_cpu_usage_seconds_total";
/// cAdvisor samples on its own clock, so a sample may be this old when it is scraped.
const HOUSEKEEPING: Duration = Duration::from_secs(10);
/// Stands in for the time between samples while no container uses any CPU.
const USUAL_SCRAPE: Duration = Duration::from_secs(60);

/// `None` if Prometheus has no CPU figures, which is allowed.
pub(crate) async fn read(
    store: Store<'_>,
    source: &UtilizationSource,
    workload: &Workload,
) -> Result<Option<Utilization>, Problem> {
    match source {
        UtilizationSource::Cpu(cores) if cores.is_empty() => Ok(None),
        UtilizationSource::Cpu(cores) => {
            let selector = selector(&cpu_series(), workload);
            let answer = store.ask(&selector, Question::Cpu).await?;
            if answer.partial {
                return Err(store.partial_reply());
            }
            let shares = Vec::from_iter(cores.iter().filter_map(|(container, cores)| {
                let used = mean(running(store, &answer, container).into_iter())?;
                Some(used / cores)
            }));
            if !shares.iter().all(|share| is_amount(*share)) {
                return Err(invalid_value(&selector));
            }
            Ok(shares.into_iter().reduce(f64::max).map(Utilization::Cpu))
        }
        UtilizationSource::Workers { busy, capacity } => {
            let (busy, capacity) = (selector(busy, workload), selector(capacity, workload));
            let (used, all) =
                tokio::try_join!(processes(store, &busy), processes(store, &capacity))?;
            let all = by_labels(all.rows(Part::Value), PROCESS_LABELS);
            let shares = by_labels(used.rows(Part::Value), PROCESS_LABELS)
                .into_iter()
                .filter_map(|(process, used)| Some((used, *all.get(&process)?)))
                // A pool that has not started its workers says nothing.
                .filter(|(_, all)| *all != 0.0)
                .map(|(used, all)| used / all);
            match mean(shares) {
                Some(share) if is_amount(share) => Ok(Some(Utilization::Workers(share))),
                Some(_) => Err(invalid_value(&busy)),
                None => Err(Problem::new(
                    Cause::NoSeries,
                    format!("no pod has samples of both {busy} and {capacity}"),
                )),
            }
        }
    }
}

/// The most instances that cAdvisor sees of any of the workload's containers.
pub(crate) async fn running_pods(
    store: Store<'_>,
    workload: &Workload,
) -> Result<Option<u32>, Problem> {
    let selector = selector(&cpu_series(), workload);
    let answer = store.ask(&selector, Question::Cpu).await?;
    let containers = answer.rows(Part::Value).map(|row| row.label("container"));
    let counts = containers
        .unique()
        .map(|name| running(store, &answer, name).len() as u32);
    Ok(counts.max().filter(|count| *count > 0))
}

fn cpu_series() -> Series {
    Series {
        metric: CPU_SECONDS.into(),
        labels: BTreeMap::new(),
        // The other series are those of the whole pod and of its sandbox.
        matchers: vec![Matcher::new("container", MatchOperator::NotMatches, "|POD")],
    }
}

fn selector(series: &Series, workload: &Workload) -> Selector {
    let mut selector = Selector {
        metric: series.metric.clone(),
        labels: series.labels.clone(),
        matchers: series.matchers.clone(),
        pods: None,
    };
    if series.labels.is_empty() {
        selector.narrow_to_pods(workload);
    }
    selector
}

/// The cores in use by each running instance of a container.
///
/// Series with their own timestamps are never marked stale, so those of pods that are gone are
/// told by having fallen behind the others.
fn running(store: Store<'_>, answer: &Answer, container: &str) -> Vec<f64> {
    let gap = answer.max(Part::Gap);
    let gap = gap.and_then(|gap| Duration::try_from_secs_f64(gap).ok());
    let gap = gap.unwrap_or(USUAL_SCRAPE).min(2 * USUAL_SCRAPE);
    let Some(freshest) = answer.max(Part::Newest).map(|time| store.age_of(time)) else {
        return Vec::new();
    };
    if is_stale(freshest, gap) {
        return Vec::new();
    }
    let cores = by_labels(answer.rows(Part::Value), CONTAINER_LABELS);
    let mut live = Vec::from_iter(by_labels(answer.rows(Part::Newest), CONTAINER_LABELS));
    live.retain(|([_, name, _], time)| {
        *name == container && store.age_of(*time) <= freshest + gap + HOUSEKEEPING
    });
    // After a restart, only the pod's newest instance of the container counts.
    live.sort_by(|a, b| a.1.total_cmp(&b.1));
    let newest = BTreeMap::from_iter(live.into_iter().map(|(key, _)| (key[0], key)));
    let used = newest.values().filter_map(|key| cores.get(key));
    used.copied().collect()
}

async fn processes(
    store: Store<'_>,
    selector: &Selector,
) -> Result<std::sync::Arc<Answer>, Problem> {
    let Some(located) = store.locate(selector).await? else {
        return Err(absence::explain(store, selector, &[""]).await);
    };
    let question = if selector.metric.ends_with("_total") {
        Question::Rate(located.window)
    } else {
        Question::Level(located.window)
    };
    let answer = store.ask(selector, question).await?;
    if answer.partial {
        return Err(store.partial_reply());
    }
    store.coverage(selector, located.window, &answer)?;
    Ok(answer)
}

fn by_labels<'a, const N: usize>(
    rows: impl Iterator<Item = &'a Row>,
    labels: [&str; N],
) -> BTreeMap<[&'a str; N], f64> {
    let entry = |row: &'a Row| (labels.map(|label| row.label(label)), row.value());
    rows.map(entry).collect()
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (count, total) = values.fold((0.0, 0.0), |(count, total), v| (count + 1.0, total + v));
    (count > 0.0).then(|| total / count)
}
