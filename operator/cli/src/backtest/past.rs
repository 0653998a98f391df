//! A service's history, checked to hold what a model of it needs.

use std::time::Duration;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use tailhold_api::{DelayGuaranteeSpec, Workload};
use tailhold_core::{CallMode, Callee, Config, Histogram, Metrics, Timing};
use tailhold_metrics::Record;

const SHORTEST: Duration = Duration::from_secs(120);
/// Tiers are scraped at different moments, so the counts of a plain chain never quite agree.
/// It is simulated faster if it is seen to be one.
const COUNTING_ERROR: f64 = 0.01;

pub(super) struct Past {
    pub(super) spec: DelayGuaranteeSpec,
    workloads: Vec<Workload>,
    /// Each tier's time to Ready.
    pub(super) startups: Vec<Duration>,
    /// Gaps are closed up: step `n` is replayed at `n` steps from the start.
    pub(super) steps: Vec<Step>,
    pub(super) step: Duration,
    pub(super) scrape: Duration,
    /// The configuration at the first step.
    pub(super) config: Config,
}

/// A window in which every tier was measured.
pub(super) struct Step {
    pub(super) at: Timestamp,
    pub(super) metrics: Metrics,
    pub(super) pods: Vec<u32>,
}

pub(super) fn too_short(length: Duration) -> String {
    let [length, shortest] = [length, SHORTEST].map(humantime::format_duration);
    format!(
        "a backtest needs {shortest} of history for every tier, and Prometheus has {length}; \
         wait for more, or change --since and --until"
    )
}

impl Step {
    /// Offered requests a second.
    pub(super) fn load(&self) -> f64 {
        let Metrics {
            latency,
            refused,
            failed,
            window,
            ..
        } = &self.metrics;
        (latency.count() + refused + failed) / window.as_secs_f64()
    }

    pub(super) fn timing(&self, part: Callee) -> Timing {
        let timing = match part {
            Callee::Tier(index) => self.metrics.tiers[index].timing,
            Callee::Dependency(index) => self.metrics.dependencies[index],
        };
        timing.unwrap_or_default()
    }
}

impl Past {
    pub(super) fn new(
        spec: DelayGuaranteeSpec,
        workloads: Vec<Workload>,
        startups: Vec<Duration>,
        records: Vec<Record>,
        step: Duration,
        scrape: Duration,
    ) -> anyhow::Result<Self> {
        for (index, tier) in spec.tiers.iter().enumerate() {
            let name = tier.name();
            let timed = records
                .iter()
                .any(|r| r.metrics.tiers[index].timing.is_some_and(|t| t.count > 0.0));
            ensure!(
                timed,
                "tier {name} has no history of requests, which a backtest needs; give it a latency histogram"
            );
            let counted = records.iter().any(|record| record.pods[index].is_some());
            ensure!(
                counted,
                "nothing tells how many pods tier {name} had; scrape kube-state-metrics or cAdvisor"
            );
        }
        let steps = records
            .into_iter()
            .filter_map(|Record { at, metrics, pods }| {
                metrics
                    .tiers
                    .iter()
                    .all(|tier| tier.timing.is_some())
                    .then_some(())?;
                Some(Step {
                    at: Timestamp::UNIX_EPOCH.checked_add(at).ok()?,
                    pods: pods
                        .into_iter()
                        .map(|pods| pods.filter(|n| *n > 0))
                        .collect::<Option<_>>()?,
                    metrics,
                })
            });
        let steps = Vec::from_iter(steps);
        let length = step * steps.len() as u32;
        let first = steps
            .first()
            .filter(|_| length >= SHORTEST)
            .with_context(|| too_short(length))?;
        Ok(Self {
            config: spec.config(first.at, &workloads)?,
            spec,
            workloads,
            startups,
            steps,
            step,
            scrape,
        })
    }

    /// The configuration at a step, which schedules change.
    pub(super) fn config_at(&self, step: &Step) -> Config {
        let config = self.spec.config(step.at, &self.workloads);
        config.unwrap_or_else(|_| self.config.clone())
    }

    /// The requests that a tier or a dependency served in all.
    pub(super) fn total(&self, part: Callee) -> Timing {
        let timings = self.steps.iter().map(|step| step.timing(part));
        timings.fold(Timing::default(), |total, timing| Timing {
            count: total.count + timing.count,
            sum: total.sum + timing.sum,
        })
    }

    /// Calls to `callee` for each request of a tier that calls it.
    pub(super) fn visits(&self, callee: Callee) -> f64 {
        let tiers = self.config.tiers.iter().enumerate();
        let callers = tiers.filter(|(_, tier)| tier.calls.contains(&callee));
        let requests: f64 = callers
            .map(|(index, _)| self.total(Callee::Tier(index)).count)
            .sum();
        let visits = self.total(callee).count / requests;
        if !visits.is_finite() || (visits - 1.0).abs() < COUNTING_ERROR {
            1.0
        } else {
            visits
        }
    }

    /// The mean time of a served request, in seconds.
    pub(super) fn latency(&self) -> f64 {
        let served = || self.steps.iter().map(|step| &step.metrics.latency);
        served().map(Histogram::sum).sum::<f64>() / served().map(Histogram::count).sum::<f64>()
    }

    /// For each step, the mean time that a request of `tier` waited for its callees.
    pub(super) fn callee_times(&self, tier: usize) -> impl Iterator<Item = f64> {
        let tier = &self.config.tiers[tier];
        let calls = Vec::from_iter(
            tier.calls
                .iter()
                .map(|callee| (*callee, self.visits(*callee))),
        );
        self.steps.iter().map(move |step| {
            let times = calls
                .iter()
                .map(|(callee, visits)| match step.timing(*callee) {
                    Timing { count, sum } if count > 0.0 => visits * sum / count,
                    _ => 0.0,
                });
            match tier.call_mode {
                CallMode::Sequential => times.sum(),
                CallMode::Parallel => times.fold(0.0, f64::max),
            }
        })
    }
}
