//! The floor: the fewest replicas whose steady-state percentile meets the target at the true rate.
//!
//! No formula covers every balancer and call graph, so each allocation is tried in a short run.
//! Replicas are added where they lower the percentile most, at rates from the lowest to the highest.

use std::time::Duration;

use rayon::prelude::*;

use crate::score::Scorer;
use crate::service::Service;
use crate::{Change, Error, Scenario};

/// The floor is searched at up to this many rates, and interpolated between them.
const RATES: usize = 32;
/// The rate is read this many times over the run.
const MOMENTS: usize = 10_000;
/// Where no count meets the target, the floor is what comes this close to the best latency.
const UNREACHABLE_SLACK: f64 = 1.1;
const START_HEADROOM: f64 = 1.5;

/// The mean over time of the fewest replicas that would hold the target.
pub fn floor(scenario: &Scenario) -> Result<f64, Error> {
    scenario.validate()?;
    let curve = scenario.load.curve()?;
    let moments: Vec<f64> = (0..MOMENTS)
        .map(|moment| (moment as f64 + 0.5) / MOMENTS as f64 * curve.seconds())
        .collect();
    let happened = |time: f64| changes_until(scenario, time).len();
    let periods: Vec<_> = moments
        .chunk_by(|&a, &b| happened(a) == happened(b))
        .collect();
    let totals = periods.par_iter().map(|times| {
        let rates: Vec<_> = times.iter().map(|&time| curve.rate(time)).collect();
        Search::new(scenario, times[0]).total_over(&rates)
    });
    Ok(totals.collect::<Vec<_>>().iter().sum::<f64>() / MOMENTS as f64)
}

/// Writes the default starting replicas into the scenario, so that many runs search only once.
pub fn pin_start(scenario: &mut Scenario) -> Result<(), Error> {
    let start = starting_replicas(scenario)?;
    for (tier, replicas) in scenario.tiers.iter_mut().zip(start) {
        tier.replicas = Some(replicas);
    }
    Ok(())
}

/// Checks the scenario, and gives each tier's replicas at the start.
pub(crate) fn starting_replicas(scenario: &Scenario) -> Result<Vec<u32>, Error> {
    scenario.validate()?;
    let given = scenario.tiers.iter().map(|tier| tier.replicas);
    if let Some(replicas) = given.clone().collect() {
        return Ok(replicas);
    }
    let mut search = Search::new(scenario, 0.0);
    search.grow_to(START_HEADROOM * scenario.load.curve()?.rate(0.0));
    Ok(given
        .zip(search.replicas)
        .map(|(given, found)| given.unwrap_or(found))
        .collect())
}

/// The changes up to `time` that alter how long requests take, in order.
fn changes_until(scenario: &Scenario, time: f64) -> Vec<Change> {
    let timing = |change: &Change| Change {
        at: change.at,
        tier: change.tier.clone(),
        service_time_factor: change.service_time_factor,
        extra_delay: change.extra_delay,
        delayed_share: change.delayed_share,
        ..Change::default()
    };
    let past = scenario
        .changes
        .iter()
        .filter(|change| change.at.as_secs_f64() <= time);
    let mut changes: Vec<_> = past.map(timing).collect();
    changes.sort_by_key(|change| change.at);
    changes
}

/// An allocation that only grows, for the service as it is at one time.
struct Search {
    scenario: Scenario,
    replicas: Vec<u32>,
    /// Pods that one request a second keeps busy in each tier, at the least.
    demand: Vec<f64>,
    /// The percentile with no queueing at all.
    unloaded: f64,
}

impl Search {
    fn new(scenario: &Scenario, time: f64) -> Self {
        let mut steady = scenario.clone();
        steady.changes = changes_until(scenario, time);
        steady.load = crate::Load::default();
        // Dropped requests would hide an overload from a low percentile.
        // With blocking calls, they would also hide which tier's replicas raise the throughput.
        let blocks = steady.tiers.iter().any(|tier| tier.blocking);
        let patience = if blocks {
            Duration::MAX
        } else {
            steady.target * 10
        };
        steady.timeout = steady.timeout.max(patience).min(Duration::from_secs(3600));
        for tier in &mut steady.tiers {
            (tier.quota, tier.queue_limit) = (None, None);
            if let (true, Some(replicas)) = (tier.dependency, tier.replicas) {
                (tier.min_replicas, tier.max_replicas) = (replicas, replicas);
            }
        }
        let replicas: Vec<_> = steady.tiers.iter().map(|tier| tier.min_replicas).collect();
        let mut roomy = steady.clone();
        for tier in &mut roomy.tiers {
            tier.workers = 100_000;
        }
        let unloaded = Trial::run(&roomy, &replicas, 100.0 / steady.target.as_secs_f64());
        let per_pod = |(busy, tier): (&f64, &crate::Tier)| busy / f64::from(tier.workers);
        Self {
            demand: unloaded
                .busy
                .iter()
                .zip(&steady.tiers)
                .map(per_pod)
                .collect(),
            unloaded: unloaded.latency,
            scenario: steady,
            replicas,
        }
    }

    /// The sum of the floor at each of `rates`.
    fn total_over(mut self, rates: &[f64]) -> f64 {
        let lowest = rates.iter().copied().fold(f64::INFINITY, f64::min);
        let highest = rates.iter().copied().fold(0.0, f64::max);
        // Even steps of the square root resolve low rates, where one replica matters most.
        let (origin, span) = (lowest.sqrt(), highest.sqrt() - lowest.sqrt());
        let steps = if span > 1e-9 { RATES - 1 } else { 0 };
        let spacing = span.max(1e-9) / (RATES - 1) as f64;
        let floors: Vec<_> = (0..=steps)
            .map(|step| self.grow_to((origin + spacing * step as f64).powi(2)))
            .collect();
        let interpolate = |rate: &f64| {
            let position = (rate.sqrt() - origin) / spacing;
            let [below, above] = [0, 1].map(|next| floors[(position as usize + next).min(steps)]);
            below + (above - below) * position.fract()
        };
        rates.iter().map(interpolate).sum()
    }

    /// Adds replicas until they hold the target at `rate`, and returns their total.
    fn grow_to(&mut self, rate: f64) -> f64 {
        let target = self.scenario.target.as_secs_f64();
        let goal = if self.unloaded < target {
            target
        } else {
            self.unloaded * UNREACHABLE_SLACK
        };
        for (index, tier) in self.scenario.tiers.iter().enumerate() {
            let stable = (rate * self.demand[index]).ceil() as u32;
            self.replicas[index] = self.replicas[index].max(stable).min(tier.max_replicas);
        }
        if rate > 1e-6 {
            let mut trial = Trial::run(&self.scenario, &self.replicas, rate);
            let before = self.replicas.clone();
            while trial.latency > goal
                && let Some(better) = self.best_addition(&trial, rate)
            {
                (self.replicas, trial) = better;
            }
            if trial.latency <= goal {
                self.prune(&before, rate, goal);
            }
        }
        let tiers = self.scenario.tiers.iter().zip(&self.replicas);
        tiers
            .filter(|(tier, _)| !tier.dependency)
            .map(|(_, &count)| f64::from(count))
            .sum()
    }

    /// Takes back what blocking tiers gained since `before` and can spare. A slow callee queues
    /// requests at its blocked caller, which then grows until the callee's turn comes.
    fn prune(&mut self, before: &[u32], rate: f64, goal: f64) {
        for (index, &least) in before.iter().enumerate() {
            let mut too_few = least.saturating_sub(1);
            while self.scenario.tiers[index].blocking && self.replicas[index] - too_few > 1 {
                let mut fewer = self.replicas.clone();
                fewer[index] = too_few.midpoint(fewer[index]);
                if Trial::run(&self.scenario, &fewer, rate).latency <= goal {
                    self.replicas = fewer;
                } else {
                    too_few = fewer[index];
                }
            }
        }
    }

    /// The step that lowers the percentile most for each replica, if any could help.
    fn best_addition(&self, now: &Trial, rate: f64) -> Option<(Vec<u32>, Trial)> {
        let tiers = &self.scenario.tiers;
        let has_room = |&tier: &usize| self.replicas[tier] < tiers[tier].max_replicas;
        // A tier with a small share of the waiting is not worth a trial, unless a blocked caller
        // waits in its place.
        let longest = now.waiting.iter().copied().fold(1e-9, f64::max);
        let blocks = tiers.iter().any(|tier| tier.blocking);
        let queues = |&tier: &usize| blocks || now.waiting[tier] >= longest / 50.0;
        let attempt = |tier: usize| {
            let mut replicas = self.replicas.clone();
            let added = (replicas[tier] / 32).max(1);
            replicas[tier] = (replicas[tier] + added).min(tiers[tier].max_replicas);
            let trial = Trial::run(&self.scenario, &replicas, rate);
            // Where both percentiles are the timeout, the longest queue decides.
            let gain = (
                (now.latency - trial.latency) / f64::from(added),
                now.waiting[tier],
            );
            (gain, replicas, trial)
        };
        let attempts = (0..tiers.len())
            .filter(has_room)
            .filter(queues)
            .map(attempt);
        attempts
            .max_by(|(a, ..), (b, ..)| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)))
            .map(|(_, replicas, trial)| (replicas, trial))
    }
}

/// A short run at a steady rate with fixed replicas.
struct Trial {
    latency: f64,
    /// Seconds for each request that each tier's workers were occupied, and that calls queued.
    busy: Vec<f64>,
    waiting: Vec<f64>,
}

impl Trial {
    fn run(scenario: &Scenario, replicas: &[u32], rate: f64) -> Self {
        // Enough to fill the queues of many pods, and to read a high percentile.
        let for_pods = 300.0 * f64::from(replicas.iter().sum::<u32>());
        let for_tail = 500.0 / (1.0 - scenario.quantile());
        let requests = for_pods.max(for_tail).clamp(60_000.0, 1e6);
        let seconds = requests / rate;
        let mut service = Service::new(scenario, replicas, rate, 0);
        for change in &scenario.changes {
            service.apply(scenario, change);
        }
        let [mut warm_up, mut scorer] = [(); 2].map(|()| Scorer::new(scenario, f64::MAX));
        for tenth in 1..=10 {
            let scorer = if tenth == 1 {
                &mut warm_up
            } else {
                &mut scorer
            };
            service.advance(seconds * f64::from(tenth) / 10.0, rate, scorer);
        }
        let settled = seconds + scenario.timeout.as_secs_f64();
        service.advance(settled.min(100.0 * seconds), 0.0, &mut scorer);
        scorer.finish();
        let usage = service.stations.iter().map(|station| station.usage);
        Self {
            latency: scorer
                .windows
                .first()
                .map_or(f64::MAX, |window| window.latency),
            busy: usage
                .clone()
                .map(|usage| usage.occupied / requests)
                .collect(),
            waiting: usage
                .map(|usage| (usage.present - usage.occupied) / requests)
                .collect(),
        }
    }
}
