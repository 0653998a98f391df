//! Kubernetes' HorizontalPodAutoscaler with its stock behaviour, one for each tier. KEDA drives one.

use std::collections::VecDeque;
use std::time::Duration;

use tailhold_core::{CallMode, Replicas};

use crate::{Cadence, Scaler, Scaling, Scenario, View};

const SYNC_PERIOD: Duration = Duration::from_secs(15);
const TOLERANCE: f64 = 0.1;
const SCALE_DOWN_WINDOW: Duration = Duration::from_secs(300);

/// What an HPA scales on.
#[derive(Clone, Copy)]
pub(crate) enum Metric {
    /// The true share of busy workers, which CPU use can at best be proportional to.
    Utilization,
    /// The end-to-end percentile, as a `Value` target.
    Latency,
    /// The calls that arrive at the tier, as an `AverageValue` target.
    Rate,
}

/// What a fully busy pod shows, as a load test would find.
struct Capacity {
    workers: u32,
    /// Calls a second.
    rate: f64,
}

pub(crate) struct Hpa {
    metric: Metric,
    setting: f64,
    target: f64,
    scrape: Duration,
    capacities: Vec<Capacity>,
    /// The recommendations of the scale-down window.
    history: VecDeque<(Duration, Vec<u32>)>,
}

impl Hpa {
    pub(crate) fn new(scenario: &Scenario, metric: Metric, setting: f64) -> Self {
        Self {
            metric,
            setting,
            target: scenario.target.as_secs_f64(),
            scrape: scenario.scrape,
            capacities: capacities(scenario),
            history: VecDeque::new(),
        }
    }

    fn recommend(&self, view: &View) -> Option<Vec<u32>> {
        let (seconds, usage) = view.usage(SYNC_PERIOD)?;
        let latency = match self.metric {
            Metric::Latency => view.percentile()?,
            _ => 0.0,
        };
        let tiers = view.replicas.iter().zip(usage).zip(&self.capacities);
        let counts = tiers.map(|((live, usage), pod)| match self.metric {
            _ if live.ready == 0 => live.wanted,
            Metric::Utilization => {
                // Pods that are newer than the window have no metrics, and count as idle.
                let busy = usage.occupied / seconds / f64::from(live.ready * pod.workers);
                per_pod(live, busy.min(1.0) / self.setting)
            }
            Metric::Latency => {
                proportional(live, latency / (self.setting * self.target), live.ready)
            }
            Metric::Rate => {
                let pods = usage.arrived / seconds / (self.setting * pod.rate);
                proportional(live, pods / f64::from(live.wanted), live.wanted)
            }
        });
        Some(counts.collect())
    }
}

impl Scaler for Hpa {
    fn decide(&mut self, view: &View) -> Scaling {
        let current: Vec<_> = view.replicas.iter().map(|live| live.wanted).collect();
        if self.history.is_empty() {
            self.history.push_back((view.now, current.clone()));
        }
        let Some(latest) = self.recommend(view) else {
            return current.into();
        };
        self.history.push_back((view.now, latest.clone()));
        self.history
            .retain(|(time, _)| view.now - *time < SCALE_DOWN_WINDOW);
        let stabilize = |(tier, current): (usize, u32)| {
            let highest = self
                .history
                .iter()
                .map(|(_, counts)| counts[tier])
                .fold(0, u32::max);
            current
                .clamp(latest[tier], highest)
                .min((2 * current).max(current + 4))
        };
        current
            .into_iter()
            .enumerate()
            .map(stabilize)
            .collect::<Vec<_>>()
            .into()
    }

    fn cadence(&self) -> Option<Cadence> {
        Some(Cadence {
            interval: SYNC_PERIOD,
            scrape: self.scrape,
            lag: 0,
        })
    }
}

/// `ratio` times `pods`, unless the ratio is within the tolerance.
fn proportional(live: &Replicas, ratio: f64, pods: u32) -> u32 {
    if (ratio - 1.0).abs() <= TOLERANCE {
        live.wanted
    } else {
        (ratio * f64::from(pods)).ceil() as u32
    }
}

/// For a metric that each pod has. On the way up, pods that are not Ready count as idle.
fn per_pod(live: &Replicas, ratio: f64) -> u32 {
    if ratio <= 1.0 {
        return proportional(live, ratio, live.ready);
    }
    let diluted = ratio * f64::from(live.ready) / f64::from(live.wanted);
    proportional(live, diluted.max(1.0), live.wanted)
}

fn capacities(scenario: &Scenario) -> Vec<Capacity> {
    // Each tier's mean latency when nothing queues, callees first.
    let mut latency = vec![0.0; scenario.tiers.len()];
    for index in scenario.call_order().into_iter().rev() {
        let tier = &scenario.tiers[index];
        let callees = scenario.callees(index).into_iter();
        let calls = callees.map(|callee| (scenario.tiers[callee].visits, latency[callee]));
        let behind = match tier.call_mode {
            CallMode::Sequential => calls.map(|(visits, time)| visits * time).sum(),
            CallMode::Parallel => calls
                .map(|(visits, time)| visits.min(1.0) * time)
                .fold(0.0, f64::max),
        };
        latency[index] = tier.service_time.as_secs_f64() + behind;
    }
    let scaled = scenario
        .tiers
        .iter()
        .zip(latency)
        .filter(|(tier, _)| !tier.dependency);
    let capacities = scaled.map(|(tier, latency)| {
        let held = if tier.blocking {
            latency
        } else {
            tier.service_time.as_secs_f64()
        };
        Capacity {
            workers: tier.workers,
            rate: f64::from(tier.workers) / held,
        }
    });
    capacities.collect()
}
