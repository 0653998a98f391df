//! One policy's step: correct the model, choose settings, set the limit.

use std::{collections::BTreeSet, time::Duration};

use tailhold_predictor::Model;

use crate::{
    Clamp, Config, Decision, Fleet, Limit, Observation, Settings, Traffic, Verdict,
    bounds::Bounds,
    correction::{self, SLOWDOWNS},
    plan::{Plan, Planner, only},
};

/// Other workers are worth a reload if they carry this many times the load,
const WORTHWHILE_GAIN: f64 = 1.05;
/// or are this far away: too many workers cost little until a burst fills them.
const DISTANT: f64 = 1.5;
/// Steps in a row that must find a reload worthwhile.
const PERSISTENCE: u32 = 3;
const BETWEEN_RELOADS: Duration = Duration::from_secs(120);
const BETWEEN_RESTARTS: Duration = Duration::from_secs(3600);
/// Steps in a row of light load before pods are restarted.
const CALM_STEPS: u32 = 8;
/// Load is light below this share of the limit, which leaves room for a quarter of the pods to be away.
const LIGHT: f64 = 0.7;
/// A flood starts at the first of these multiples of the limit, and ends at the second.
const FLOOD: (f64, f64) = (1.5, 1.2);
/// A mean of this many times the objective is a standing queue,
const QUEUED: f64 = 2.0;
/// which only this share of the limit leaves room to work off.
const DRAINING_SHARE: f64 = 0.5;
/// More answers than this many times the limit come from a queue, or through a proxy that is not
/// counted yet. Their latency says nothing of the limit in force.
const BEYOND_LIMIT: f64 = 1.1;
/// A smaller change of the limit is not made, as each one refills the proxies' buckets.
const LIMIT_TOLERANCE: f64 = 1.015;

/// What outlives the operator's process.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Memory {
    /// The chosen `MaxRequestWorkers`.
    pub workers: Option<u32>,
    /// The chosen `ListenBacklog`.
    pub backlog: Option<u32>,
    /// Requests a second for one pod.
    pub pod_limit: Option<f64>,
    /// The proxies at the latest count.
    pub proxies: Option<u32>,
    /// How many times as long the pods take as their model says.
    pub slowdown: Option<f64>,
}

/// Decides for one policy.
#[derive(Clone, Debug, Default)]
pub struct Controller {
    memory: Memory,
    /// What all pods have run, and how many there have been, since a time.
    steady: Option<((Settings, u32), Duration)>,
    /// The end of the latest window that was learned from.
    learned_until: Duration,
    last_reload: Option<Duration>,
    steps_wanting_reload: u32,
    calm_steps: u32,
    flooded: bool,
    /// The total of the latest step, if it was to be applied.
    limit_in_force: Option<f64>,
}

impl Controller {
    /// Carries on from `memory`, without any part of it that cannot be right.
    pub fn new(memory: Memory) -> Self {
        let positive = |count: &u32| *count > 0;
        let memory = Memory {
            workers: memory.workers.filter(positive),
            backlog: memory.backlog.filter(positive),
            proxies: memory.proxies.filter(positive),
            pod_limit: memory
                .pod_limit
                .filter(|limit| *limit > 0.0 && limit.is_finite()),
            slowdown: memory.slowdown.filter(|value| SLOWDOWNS.contains(value)),
        };
        Self {
            memory,
            ..Self::default()
        }
    }

    /// What to hand to [`Self::new`] after a restart.
    pub fn memory(&self) -> Memory {
        self.memory
    }

    /// Drops the correction, which belongs to a model that has been replaced.
    pub fn forget_correction(&mut self) {
        self.memory.slowdown = None;
    }

    /// Decides at `now`, on a clock that never goes back.
    pub fn step(&mut self, now: Duration, config: &Config, observation: &Observation) -> Decision {
        let fleet = &observation.fleet;
        let traffic = observation.traffic.as_ref().filter(|t| t.is_valid());
        let whole = traffic.filter(|traffic| !traffic.partial);
        let pods = (fleet.pods.len() as u32).max(1);
        self.watch(now, fleet, pods, whole);
        // A proxy that missed a scrape is still there, so only a whole window can lower the count.
        let counted = traffic.and_then(|traffic| traffic.proxies);
        if whole.is_some() && counted.is_some() || counted > self.memory.proxies {
            self.memory.proxies = counted;
        }
        self.memory.backlog = config.backlog.and(self.memory.backlog);

        let mut clamps = Vec::new();
        let mut restart = false;
        if let Some(model) = observation.model {
            whole.inspect(|traffic| self.learn(now, config, model, traffic));
            let planner = self.planner(config, model, fleet, &mut clamps);
            self.choose_workers(now, config, &planner, fleet, &mut clamps);
            restart = self.choose_backlog(now, config, &planner, fleet, &mut clamps);
            self.choose_limit(&planner, observation, &mut clamps);
            let summary = model.summary();
            let differs = |mpm| fleet.reports().any(|pod| pod.mpm != mpm);
            clamps.extend(
                summary
                    .conditions
                    .mpm
                    .is_some_and(differs)
                    .then_some(Clamp::OtherMpm),
            );
        }
        let limit = self.memory.pod_limit.map(|pod_limit| {
            let queued = traffic.and_then(Traffic::mean) > Some(QUEUED * config.response_time);
            clamps.extend((queued && config.min_rate > 0.0).then_some(Clamp::Draining));
            let total = pod_limit * f64::from(pods) * if queued { DRAINING_SHARE } else { 1.0 };
            clamps.extend((total < config.min_rate).then_some(Clamp::MinimumRate));
            let flood = total.max(config.min_rate) * if self.flooded { FLOOD.1 } else { FLOOD.0 };
            self.flooded = traffic.is_some_and(|traffic| traffic.offered() > flood);
            Limit {
                flooded: self.flooded,
                total: total.max(config.min_rate),
                pods,
                proxies: self.memory.proxies,
                burst_seconds: config.response_time,
            }
        });
        let applied = limit.filter(|_| config.min_rate > 0.0 && !observation.advisory);
        self.limit_in_force = applied.map(|limit| limit.total);
        let (verdict, observed) = Verdict::of(config, traffic);
        Decision {
            workers: self.memory.workers,
            backlog: self.memory.backlog,
            restart,
            limit,
            verdict,
            observed,
            offered: traffic.map(Traffic::offered),
            blocking: traffic.and_then(Traffic::blocking),
            clamps,
        }
    }

    fn watch(&mut self, now: Duration, fleet: &Fleet, pods: u32, traffic: Option<&Traffic>) {
        let state = fleet.confirmed().map(|settings| (settings, pods));
        if state != self.steady.map(|(state, _)| state) {
            self.steady = state.map(|state| (state, now));
        }
        let light = (traffic.zip(self.memory.pod_limit))
            .is_some_and(|(traffic, limit)| traffic.offered() < LIGHT * limit * f64::from(pods));
        self.calm_steps = if light {
            self.calm_steps.saturating_add(1)
        } else {
            0
        };
    }

    /// A window in which pods came, went or reloaded says nothing about one pod's speed.
    fn learn(&mut self, now: Duration, config: &Config, model: &Model, traffic: &Traffic) {
        let end = now.saturating_sub(traffic.age);
        let start = end.saturating_sub(traffic.window);
        let Some((state, _)) = self.steady.filter(|(_, since)| *since <= start) else {
            return;
        };
        if self
            .limit_in_force
            .is_some_and(|limit| traffic.served() > BEYOND_LIMIT * limit)
        {
            return;
        }
        // With slow scrapes, several steps see one window.
        if end >= self.learned_until + traffic.window / 2 {
            self.learned_until = end;
            let before = self.memory.slowdown;
            let after = correction::updated(
                before.unwrap_or(1.0),
                config,
                model,
                state,
                traffic,
                self.limit_in_force,
            );
            self.memory.slowdown = after.or(before);
        }
    }

    fn planner<'a>(
        &self,
        config: &Config,
        model: &'a Model,
        fleet: &Fleet,
        clamps: &mut Vec<Clamp>,
    ) -> Planner<'a> {
        let timeout = fleet.probes.map(|probes| probes.timeout);
        let tighter = timeout.filter(|timeout| *timeout < config.response_time);
        clamps.extend(tighter.map(|_| Clamp::Probes));
        Planner {
            model,
            slowdown: self.memory.slowdown.unwrap_or(1.0),
            statistic: config.statistic,
            response_time: tighter.unwrap_or(config.response_time),
        }
    }

    fn backlog(&self, fleet: &Fleet) -> u32 {
        let running = fleet.reports().map(|pod| pod.running.backlog).max();
        (self.memory.backlog.or(running)).unwrap_or(Settings::DEFAULT_BACKLOG)
    }

    fn choose_workers(
        &mut self,
        now: Duration,
        config: &Config,
        planner: &Planner,
        fleet: &Fleet,
        clamps: &mut Vec<Clamp>,
    ) -> Option<()> {
        let bounds = Bounds::workers(config, planner.model, fleet);
        let backlog = self.backlog(fleet);
        let free = planner.best(planner.model.summary().range.workers, only(backlog))?;
        let clamp = bounds.excludes(free.settings.workers);
        let best = match clamp {
            Some(_) => planner.best(bounds.span, only(backlog))?,
            None => free,
        };
        clamps.extend(clamp);
        let wanted = bounds.realise(best.settings.workers);

        if let Some(workers) = self
            .memory
            .workers
            .filter(|now| bounds.realise(*now) == *now)
        {
            let kept = planner.at(Settings { workers, backlog })?;
            let worthwhile = wanted != workers
                && (is_better(&best, &kept) || ratio(wanted.into(), workers.into()) > DISTANT);
            self.steps_wanting_reload = if worthwhile {
                self.steps_wanting_reload + 1
            } else {
                0
            };
            let rested = self
                .last_reload
                .is_none_or(|last| now >= last + BETWEEN_RELOADS);
            if self.steps_wanting_reload < PERSISTENCE || !rested {
                return Some(());
            }
        }
        (self.memory.workers, self.last_reload) = (Some(wanted), Some(now));
        self.steps_wanting_reload = 0;
        Some(())
    }

    /// Whether to restart the pods.
    fn choose_backlog(
        &mut self,
        now: Duration,
        config: &Config,
        planner: &Planner,
        fleet: &Fleet,
        clamps: &mut Vec<Clamp>,
    ) -> bool {
        let Some((allowed, workers)) = config.backlog.zip(self.memory.workers) else {
            return false;
        };
        let bounds = Bounds::backlog(allowed, fleet);
        let best = planner.best(only(workers), allowed).and_then(|free| {
            clamps.extend(bounds.excludes(free.settings.backlog));
            planner.best(only(workers), bounds.span)
        });
        let Some(best) = best else { return false };
        let running: BTreeSet<_> = fleet.reports().map(|pod| pod.running.backlog).collect();
        let needed = running.into_iter().any(|backlog| {
            let kept = planner.at(Settings { workers, backlog });
            bounds.excludes(backlog).is_some() || kept.is_some_and(|kept| is_better(&best, &kept))
        });
        let allowed_now = self.calm_steps >= CALM_STEPS
            && fleet.can_roll
            && !fleet.changing
            && (fleet.last_restart).is_none_or(|last| now >= last + BETWEEN_RESTARTS);
        if needed && allowed_now {
            self.memory.backlog = Some(best.settings.backlog);
        } else if needed && !fleet.changing {
            clamps.push(Clamp::RestartDeferred);
        }
        needed && allowed_now
    }

    /// Proxies spread requests evenly, so the weakest pod sets the limit of each.
    fn choose_limit(
        &mut self,
        planner: &Planner,
        observation: &Observation,
        clamps: &mut Vec<Clamp>,
    ) -> Option<()> {
        let fleet = &observation.fleet;
        let mut settings: BTreeSet<_> = fleet.reports().map(|pod| pod.running).collect();
        if observation.advisory || settings.is_empty() {
            settings = BTreeSet::from([Settings {
                workers: self.memory.workers?,
                backlog: self.backlog(fleet),
            }]);
        }
        let plans = settings.into_iter().filter_map(|each| planner.at(each));
        let weakest = plans.min_by(|a, b| a.limit.total_cmp(&b.limit))?;
        clamps.extend(weakest.outside_range.then_some(Clamp::OutsideTrainingRange));
        clamps.extend((!weakest.feasible).then_some(Clamp::ObjectiveUnreachable));
        let moved = |kept| ratio(kept, weakest.limit) > LIMIT_TOLERANCE;
        if self.memory.pod_limit.is_none_or(moved) {
            self.memory.pod_limit = Some(weakest.limit);
        }
        Some(())
    }
}

fn is_better(new: &Plan, kept: &Plan) -> bool {
    (new.feasible, new.limit) > (kept.feasible, kept.limit * WORTHWHILE_GAIN)
}

/// The larger over the smaller.
fn ratio(a: f64, b: f64) -> f64 {
    (a / b).max(b / a)
}
