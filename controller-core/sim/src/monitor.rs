//! What monitoring shows of the service: counters, scraped now and then.

use std::collections::VecDeque;
use std::time::Duration;

use tailhold_core::{
    Bucket, Gap, Histogram, Metrics, Observation, Replicas, TierMetrics, Timing, Utilization,
};

use crate::service::{Answers, Service, Usage};
use crate::{Scenario, Tier};

/// The longest window that a scaler asks for, beside its own interval.
const LONGEST_WINDOW: Duration = Duration::from_secs(60);

/// How often a scaler decides, and how often its data is collected.
#[derive(Clone, Copy, Debug)]
pub struct Cadence {
    /// The time between decisions.
    pub interval: Duration,
    /// The time between scrapes.
    pub scrape: Duration,
    /// How many of the newest scrapes have not reached the scaler yet.
    pub lag: usize,
}

struct Scrape {
    time: Duration,
    answers: Answers,
    tiers: Vec<Usage>,
}

pub(crate) struct Monitor {
    pub(crate) cadence: Cadence,
    pub(crate) next_scrape: Duration,
    scrapes: VecDeque<Scrape>,
}

impl Monitor {
    pub(crate) fn new(cadence: Cadence) -> Self {
        Self {
            cadence,
            // With this phase, the newest scrape is on average half a scrape old at a decision.
            next_scrape: cadence.scrape - cadence.scrape.min(cadence.interval) / 2,
            scrapes: VecDeque::new(),
        }
    }

    pub(crate) fn scrape(&mut self, service: &Service) {
        self.scrapes.push_back(Scrape {
            time: self.next_scrape,
            answers: service.clients.answers.clone(),
            tiers: service
                .stations
                .iter()
                .map(|station| station.usage)
                .collect(),
        });
        self.next_scrape += self.cadence.scrape;
        if self.scrapes.len()
            > self.steps(self.cadence.interval.max(LONGEST_WINDOW)) + 1 + self.cadence.lag
        {
            self.scrapes.pop_front();
        }
    }

    fn steps(&self, length: Duration) -> usize {
        length.as_nanos().div_ceil(self.cadence.scrape.as_nanos()) as usize
    }

    /// The scrapes around the latest `length`, or around as much of it as there is.
    fn span(&self, length: Duration) -> Option<(&Scrape, &Scrape)> {
        let last = self.scrapes.len().checked_sub(1 + self.cadence.lag)?;
        let first = last.saturating_sub(self.steps(length));
        (first < last).then(|| (&self.scrapes[first], &self.scrapes[last]))
    }
}

/// All that a scaler may know at a decision.
pub struct View<'a> {
    /// The time since the start.
    pub now: Duration,
    /// What the cluster says of each scaled tier.
    pub replicas: &'a [Replicas],
    pub(crate) monitor: &'a Monitor,
    pub(crate) scenario: &'a Scenario,
}

impl View<'_> {
    /// What the operator would read from Prometheus and the cluster.
    pub fn observation(&self) -> Observation {
        Observation {
            metrics: self.metrics().ok_or(Gap::NoSeries),
            replicas: self.replicas.to_vec(),
        }
    }

    /// The seconds that the latest `length` of data spans, and each scaled tier's counters in it.
    pub(crate) fn usage(&self, length: Duration) -> Option<(f64, Vec<Usage>)> {
        let (from, to) = self.monitor.span(length)?;
        let scaled = self.tiers(from, to).filter(|(tier, _)| !tier.dependency);
        let usage = scaled.map(|(_, usage)| usage).collect();
        Some(((to.time - from.time).as_secs_f64(), usage))
    }

    /// The end-to-end percentile of the latest window, as `histogram_quantile` gives it.
    pub(crate) fn percentile(&self) -> Option<f64> {
        Some(
            self.metrics()?
                .latency
                .percentile(self.scenario.quantile())?
                .value,
        )
    }

    fn tiers(&self, from: &Scrape, to: &Scrape) -> impl Iterator<Item = (&Tier, Usage)> {
        let usage = to
            .tiers
            .iter()
            .zip(&from.tiers)
            .map(|(to, from)| to.since(from));
        self.scenario.tiers.iter().zip(usage)
    }

    fn metrics(&self) -> Option<Metrics> {
        let (from, to) = self.monitor.span(self.monitor.cadence.interval)?;
        let latency = self.histogram(&from.answers, &to.answers);
        let (mut tiers, mut dependencies) = (Vec::new(), Vec::new());
        for (tier, usage) in self.tiers(from, to) {
            let timing = if tiers.is_empty() {
                // The entry's histogram is the end-to-end one.
                Some(Timing {
                    count: latency.count(),
                    sum: latency.sum(),
                })
            } else {
                self.scenario.signals.tier_latency.then_some(usage.timing)
            };
            if tier.dependency {
                dependencies.push(timing);
            } else {
                tiers.push(TierMetrics {
                    timing,
                    timing_lost: false,
                    utilization: self.utilization(tier, &usage),
                    scraped: timing.map(|_| usage.ready),
                });
            }
        }
        Some(Metrics {
            window: to.time - from.time,
            age: self.now - to.time,
            partial: false,
            latency,
            refused: (to.answers.refused - from.answers.refused) as f64,
            failed: (to.answers.failed - from.answers.failed) as f64,
            tiers,
            dependencies,
        })
    }

    fn histogram(&self, from: &Answers, to: &Answers) -> Histogram {
        let edges = [&[0.0], &self.scenario.bounds()[..], &[f64::INFINITY]].concat();
        let bucket = |(index, edges): (usize, &[f64])| Bucket {
            lower: edges[0],
            upper: edges[1],
            count: (to.buckets[index] - from.buckets[index]) as f64,
        };
        Histogram::new(
            edges.windows(2).enumerate().map(bucket).collect(),
            to.sum - from.sum,
        )
    }

    fn utilization(&self, tier: &Tier, usage: &Usage) -> Option<Utilization> {
        // Removed pods that finish their calls add work but no workers.
        let share = |busy: f64| (busy / usage.available).min(1.0);
        let signals = self.scenario.signals;
        (signals.utilization && usage.available > 0.0).then(|| {
            if signals.workers {
                Utilization::Workers(share(usage.occupied))
            } else {
                Utilization::Cpu(share(usage.serving) * tier.cpu_share)
            }
        })
    }
}
