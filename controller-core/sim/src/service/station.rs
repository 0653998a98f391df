//! One tier as requests meet it: a balancer, pods, service times and faults.

use rand::Rng;
use rand_pcg::Pcg64Mcg;
use tailhold_core::{CallMode, Timing};

use super::deployment::{Deployment, Pod};
use super::{Ending, earlier, uniform};
use crate::sampler::Sampler;
use crate::{Balancer, Change, Scenario};

/// A tier's counters since the start, or over a window. The spans are in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    /// Calls that arrived, whatever became of them.
    pub(crate) arrived: f64,
    /// Calls that ended, served or abandoned, with their callees' time.
    pub(crate) timing: Timing,
    /// Time that workers spent on their own work.
    pub(crate) serving: f64,
    /// The same, plus the time that they were blocked on a callee.
    pub(crate) occupied: f64,
    /// The same, plus the time that calls waited for a worker.
    pub(crate) present: f64,
    /// Time that the workers of Ready pods had.
    pub(crate) available: f64,
    /// Ready pods at the end.
    pub(crate) ready: u32,
}

impl Usage {
    pub(crate) fn since(&self, earlier: &Self) -> Self {
        Self {
            arrived: self.arrived - earlier.arrived,
            timing: Timing {
                count: self.timing.count - earlier.timing.count,
                sum: self.timing.sum - earlier.timing.sum,
            },
            serving: self.serving - earlier.serving,
            occupied: self.occupied - earlier.occupied,
            present: self.present - earlier.present,
            available: self.available - earlier.available,
            ready: self.ready,
        }
    }
}

/// Integrates a count over time: the area is the times of leaving less the times of entering.
#[derive(Default)]
pub(super) struct Gauge {
    area: f64,
    level: f64,
}

impl Gauge {
    #[inline(always)]
    pub(super) fn raise(&mut self, now: f64) {
        self.area -= now;
        self.level += 1.0;
    }

    #[inline(always)]
    pub(super) fn lower(&mut self, now: f64) {
        self.area += now;
        self.level -= 1.0;
    }

    /// The area since the last call.
    fn take(&mut self, now: f64) -> f64 {
        let open = self.level * now;
        (std::mem::replace(&mut self.area, -open) + open).max(0.0)
    }
}

/// What changes have done to a tier so far.
pub(super) struct Faults {
    service_time_factor: f64,
    pub(super) extra_delay: f64,
    pub(super) delayed_share: f64,
    refused_share: f64,
    failed_share: f64,
}

pub(crate) struct Station {
    pub(crate) deployment: Deployment,
    pub(crate) usage: Usage,
    pub(super) serving: Gauge,
    pub(super) occupied: Gauge,
    pub(super) present: Gauge,
    pub(super) workers: u32,
    pub(super) blocking: bool,
    pub(super) parallel: bool,
    /// The calls that a request makes from here: a tier, and the chance that it is called.
    pub(super) plan: Vec<(u8, f64)>,
    pub(super) faults: Faults,
    service_time: f64,
    sampler: Sampler,
    balancer: Balancer,
    /// The tier's own, so that no draw depends on the order of events in other tiers.
    random: Pcg64Mcg,
    turn: usize,
    /// The most calls that a pod holds.
    pod_limit: u32,
}

impl Station {
    pub(super) fn new(scenario: &Scenario, index: usize, replicas: u32, random: Pcg64Mcg) -> Self {
        let tier = &scenario.tiers[index];
        let visits = |callee: usize| {
            let visits = scenario.tiers[callee].visits;
            (0..visits.ceil() as u32).map(move |made| (callee as u8, visits - f64::from(made)))
        };
        Self {
            deployment: Deployment::new(tier, replicas),
            usage: Usage::default(),
            serving: Gauge::default(),
            occupied: Gauge::default(),
            present: Gauge::default(),
            workers: tier.workers,
            blocking: tier.blocking,
            parallel: tier.call_mode == CallMode::Parallel,
            plan: scenario
                .callees(index)
                .into_iter()
                .flat_map(visits)
                .collect(),
            faults: Faults {
                service_time_factor: 1.0,
                extra_delay: 0.0,
                delayed_share: 1.0,
                refused_share: 0.0,
                failed_share: 0.0,
            },
            service_time: tier.service_time.as_secs_f64(),
            sampler: Sampler::new(scenario.distribution, tier.cv),
            balancer: scenario.balancer,
            random,
            turn: 0,
            pod_limit: tier
                .workers
                .saturating_add(tier.queue_limit.unwrap_or(u32::MAX)),
        }
    }

    pub(crate) fn apply(&mut self, change: &Change) {
        let faults = &mut self.faults;
        let delay = change.extra_delay.map(|delay| delay.as_secs_f64());
        for (setting, value) in [
            (&mut faults.service_time_factor, change.service_time_factor),
            (&mut faults.extra_delay, delay),
            (&mut faults.delayed_share, change.delayed_share),
            (&mut faults.refused_share, change.refused_share),
            (&mut faults.failed_share, change.failed_share),
        ] {
            *setting = value.unwrap_or(*setting);
        }
        self.deployment.apply(change);
    }

    /// The pod that takes a new call, unless the call is rejected.
    #[inline(always)]
    pub(super) fn admit(&mut self) -> Result<u32, Ending> {
        self.usage.arrived += 1.0;
        let rejected = self.faults.refused_share + self.faults.failed_share;
        if rejected > 0.0 && self.happens(rejected) {
            let refused = self.happens(self.faults.refused_share / rejected);
            return Err(if refused {
                Ending::Refused
            } else {
                Ending::Failed
            });
        }
        if self.deployment.ready.is_empty() {
            return Err(Ending::Refused);
        }
        let pod = self.pick(|_, pod| pod.present);
        if self.deployment.pods[pod as usize].present < self.pod_limit {
            Ok(pod)
        } else {
            Err(Ending::Refused)
        }
    }

    /// The balancer's choice among the Ready pods. `load` gives the calls that a pod holds.
    #[inline(always)]
    pub(super) fn pick(&mut self, load: impl Fn(usize, &Pod) -> u32) -> u32 {
        let (ready, pods) = (&self.deployment.ready, &self.deployment.pods);
        let below = |bound: usize, bits: u32| ((u64::from(bits) * bound as u64) >> 32) as usize;
        match self.balancer {
            Balancer::Random => ready[below(ready.len(), self.random.next_u32())],
            Balancer::RoundRobin => {
                self.turn = if self.turn + 1 < ready.len() {
                    self.turn + 1
                } else {
                    0
                };
                ready[self.turn]
            }
            Balancer::LeastLoaded => {
                let bits = self.random.next_u64();
                let first = below(ready.len(), bits as u32);
                let other = below(ready.len() - 1, (bits >> 32) as u32);
                let second = (other + usize::from(other >= first)).min(ready.len() - 1);
                let (first, second) = (ready[first] as usize, ready[second] as usize);
                let lighter = load(second, &pods[second]) < load(first, &pods[first]);
                std::hint::select_unpredictable(lighter, second, first) as u32
            }
        }
    }

    /// For how long a new call needs a worker of `pod`.
    #[inline(always)]
    pub(super) fn draw_work(&mut self, pod: u32) -> f64 {
        let factor = self.faults.service_time_factor * self.deployment.pods[pod as usize].slowness;
        self.service_time * factor * self.sampler.draw(self.random.next_u64())
    }

    #[inline(always)]
    pub(super) fn happens(&mut self, chance: f64) -> bool {
        chance >= 1.0 || uniform(&mut self.random) < chance
    }

    /// Counts a worker as busy from `now`.
    #[inline(always)]
    pub(super) fn start(&mut self, now: f64) {
        self.serving.raise(now);
        self.occupied.raise(now);
    }

    /// Enters a call in the tier's histogram. Its time stops when the client gives up.
    #[inline(always)]
    pub(super) fn time_call(&mut self, entered: f64, answered: f64, deadline: f64) {
        self.usage.timing.count += 1.0;
        self.usage.timing.sum += earlier(answered, deadline) - entered;
    }

    /// Brings the counters up to `now`.
    pub(super) fn account(&mut self, since: f64, now: f64) {
        let usage = &mut self.usage;
        usage.serving += self.serving.take(now);
        usage.occupied += self.occupied.take(now);
        usage.present += self.present.take(now);
        usage.ready = self.deployment.ready.len() as u32;
        usage.available += f64::from(usage.ready * self.workers) * (now - since);
    }
}
