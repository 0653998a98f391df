//! Bounds the cost of a replay by playing a part of each control period, which stands for all of it.
//!
//! Rates and service times stay as they are, so queues settle at the same lengths. Only the clock
//! of the load, the pods and the scaler runs faster.

use std::time::Duration;

use tailhold_core::{Bucket, Histogram, Observation};
use tailhold_sim::{Scenario, View};

/// Each divides a whole number of microseconds into whole nanoseconds.
const FACTORS: [u32; 8] = [2, 4, 5, 8, 10, 20, 25, 40];
/// About two seconds of simulation. No replay is cut to fewer requests.
const ENOUGH_REQUESTS: f64 = 2e7;
/// With fewer, chance would sway the controller.
const REQUESTS_PER_PERIOD: f64 = 500.0;
/// Queues need several requests' time to follow a change.
const LATENCIES_PER_PERIOD: f64 = 5.0;

/// The seconds of history that one simulated second stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Pace(pub(super) u32);

impl Pace {
    pub(super) const FULL: Self = Self(1);

    /// The fastest that is safe for a scenario whose requests take `latency` seconds on average.
    pub(super) fn of(scenario: &Scenario, latency: f64) -> anyhow::Result<Self> {
        let curve = scenario.load.curve()?;
        let period = scenario.interval.max(scenario.scrape).as_secs_f64();
        let rate = curve.requests() / curve.seconds();
        // The simulator takes no interval and no scrape under a second.
        let shortest = scenario.interval.min(scenario.scrape).as_secs_f64();
        let most = shortest
            .min(curve.requests() / ENOUGH_REQUESTS)
            .min(rate * period / REQUESTS_PER_PERIOD)
            .min(period / (LATENCIES_PER_PERIOD * latency));
        let safe = FACTORS.into_iter().rfind(|n| f64::from(*n) <= most);
        Ok(safe.map_or(Self::FULL, Self))
    }

    /// Puts a scenario on the simulated clock.
    pub(super) fn shorten(self, scenario: &mut Scenario) {
        let times = [&mut scenario.interval, &mut scenario.scrape]
            .into_iter()
            .chain(&mut scenario.load.duration)
            .chain(scenario.load.points.iter_mut().map(|point| &mut point.at))
            .chain(scenario.tiers.iter_mut().map(|tier| &mut tier.startup));
        for time in times {
            *time /= self.0;
        }
    }

    /// The time and the observation that a view stands for.
    pub(super) fn restore(self, view: &View) -> (Duration, Observation) {
        let (mut observation, factor) = (view.observation(), f64::from(self.0));
        if let Ok(metrics) = &mut observation.metrics {
            metrics.window *= self.0;
            metrics.age *= self.0;
            metrics.refused *= factor;
            metrics.failed *= factor;
            let buckets = metrics.latency.buckets().iter().map(|bucket| Bucket {
                count: bucket.count * factor,
                ..*bucket
            });
            metrics.latency = Histogram::new(buckets.collect(), metrics.latency.sum() * factor);
            let tiers = metrics.tiers.iter_mut().map(|tier| &mut tier.timing);
            for timing in tiers.chain(&mut metrics.dependencies).flatten() {
                timing.count *= factor;
                timing.sum *= factor;
            }
        }
        (view.now * self.0, observation)
    }
}
