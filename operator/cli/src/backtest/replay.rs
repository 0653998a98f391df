//! Plays the recorded load on a model of the service.

use std::time::Duration;

use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use serde_json::json;
use tailhold_core::{Callee, Controller, Observation, Utilization};
use tailhold_sim::{Balancer, Point, Scaling, Scenario, Simulation, View};

use super::{
    fit::{self, Pool},
    minutes::Minutes,
    pace::Pace,
    past::{Past, Step},
};

/// Coefficients of variation of service times, which set the tail.
const SPREADS: [f64; 6] = [0.2, 0.35, 0.5, 0.75, 1.0, 1.5];
/// Balancers, and the squared coefficient of variation that each leaves a pod's arrivals with.
const BALANCERS: [(Balancer, f64); 2] = [(Balancer::Random, 1.0), (Balancer::RoundRobin, 0.3)];
/// The requests around the busiest moment on which models are compared.
const TRIAL_REQUESTS: f64 = 200_000.0;
const TRIAL_STEPS: std::ops::RangeInclusive<usize> = 8..=720;
const MOST_REPLICAS: u32 = 10_000;

pub(super) struct Model<'a> {
    past: &'a Past,
    pub(super) pools: Vec<Pool>,
    pub(super) spread: f64,
    balancer: Balancer,
    seed: u64,
    /// By default the fastest that is safe for each replay.
    pace: Option<Pace>,
}

/// What the simulated service did.
pub(super) struct Run {
    pub(super) minutes: Minutes,
    /// Each tier's mean replicas.
    pub(super) replicas: Vec<f64>,
    pub(super) pace: Pace,
}

impl<'a> Model<'a> {
    /// The model that best reproduces the busiest stretch, given the pods that really ran.
    pub(super) fn fit(past: &'a Past, seed: u64, pace: Option<Pace>) -> anyhow::Result<Self> {
        let steps = busiest(past);
        let recorded = recorded(steps, past.step);
        let candidates = iproduct!(SPREADS, BALANCERS).collect_vec();
        let fits = candidates
            .into_par_iter()
            .map(|(spread, (balancer, arrivals))| {
                let pool = |tier| fit::pool(past, tier, f64::midpoint(arrivals, spread * spread));
                let model = Self {
                    past,
                    pools: (0..past.config.tiers.len()).map(pool).collect(),
                    spread,
                    balancer,
                    seed,
                    pace,
                };
                let minutes = model.as_recorded(steps)?.minutes;
                Ok((minutes.difference(&recorded, past.config.quantile), model))
            });
        let mut fits = fits.collect::<anyhow::Result<Vec<_>>>()?;
        fits.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(fits.swap_remove(0).1)
    }

    /// With the pods that really ran.
    pub(super) fn as_recorded(&self, steps: &[Step]) -> anyhow::Result<Run> {
        let mut scenario = self.scenario(steps)?;
        (scenario.interval, scenario.scrape) = (self.past.step, self.past.step);
        self.play(scenario, |now, _| {
            self.step_at(steps, now).pods.clone().into()
        })
    }

    /// With the controller in charge, starting from the recorded pods and knowing nothing.
    pub(super) fn under_tailhold(&self) -> anyhow::Result<Run> {
        let (past, steps) = (self.past, &self.past.steps);
        let mut scenario = self.scenario(steps)?;
        (scenario.interval, scenario.scrape) = (past.config.interval, past.scrape);
        for (tier, startup) in scenario.tiers.iter_mut().zip(&past.startups) {
            tier.startup = *startup;
        }
        let mut controller = Controller::new(past.config.clone());
        self.play(scenario, |now, observation| {
            if !past.spec.schedules.is_empty() {
                controller.reconfigure(past.config_at(self.step_at(steps, now)));
            }
            controller.step(now, observation).into()
        })
    }

    fn step_at<'s>(&self, steps: &'s [Step], now: Duration) -> &'s Step {
        &steps[(now.div_duration_f64(self.past.step) as usize).min(steps.len() - 1)]
    }

    fn play(
        &self,
        mut scenario: Scenario,
        mut decide: impl FnMut(Duration, &Observation) -> Scaling,
    ) -> anyhow::Result<Run> {
        scenario.validate()?;
        let pace = match self.pace {
            Some(pace) => pace,
            None => Pace::of(&scenario, self.past.latency())?,
        };
        pace.shorten(&mut scenario);
        let mut minutes = Minutes::default();
        let scaler = |view: &View| {
            let (now, observation) = pace.restore(view);
            if let Ok(metrics) = &observation.metrics {
                minutes.add(now.saturating_sub(metrics.age), metrics);
            }
            decide(now, &observation)
        };
        let steps = Simulation::new(&scenario, Box::new(scaler), self.seed)?
            .finish()
            .steps;
        let mean = |tier: usize| {
            let wanted = steps
                .iter()
                .map(|step| f64::from(step.replicas[tier].wanted));
            wanted.sum::<f64>() / steps.len().max(1) as f64
        };
        let replicas = (0..self.pools.len()).map(mean).collect();
        Ok(Run {
            minutes,
            replicas,
            pace,
        })
    }

    fn scenario(&self, steps: &[Step]) -> anyhow::Result<Scenario> {
        let (past, config) = (self.past, &self.past.config);
        let time = |seconds: f64| format!("{}us", (seconds * 1e6).ceil().max(1.0));
        let name = |callee: &Callee| match *callee {
            Callee::Tier(index) => config.tiers[index].name.as_str(),
            Callee::Dependency(index) => &past.spec.dependencies[index].name,
        };
        let tiers =
            config
                .tiers
                .iter()
                .zip(&self.pools)
                .enumerate()
                .map(|(index, (tier, pool))| {
                    json!({
                        "name": tier.name,
                        "serviceTime": time(pool.service_time),
                        "cv": self.spread,
                        "workers": pool.workers,
                        "blocking": pool.blocking,
                        "cpuShare": pool.cpu_share,
                        "startup": "0s",
                        "replicas": steps[0].pods[index],
                        "maxReplicas": MOST_REPLICAS,
                        "visits": past.visits(Callee::Tier(index)),
                        "calls": tier.calls.iter().map(name).collect_vec(),
                        "callMode": tier.call_mode,
                    })
                });
        let dependencies = (0..past.spec.dependencies.len()).map(Callee::Dependency).map(|callee| {
            let total = past.total(callee);
            json!({
                "name": name(&callee),
                "dependency": true,
                "serviceTime": time(if total.count > 0.0 { total.sum / total.count } else { 0.0 }),
                "cv": self.spread,
                "workers": 100_000,
                "replicas": 1,
                "visits": past.visits(callee).max(0.001),
            })
        });
        let target = config.target.as_secs_f64();
        let utilization = steps
            .iter()
            .flat_map(|step| &step.metrics.tiers)
            .find_map(|tier| tier.utilization);
        let mut scenario: Scenario = serde_json::from_value(json!({
            "load": {},
            "percentile": past.spec.percentile,
            "target": time(target),
            "timeout": time((4.0 * target).max(10.0)),
            "signals": {
                "utilization": utilization.is_some(),
                "workers": matches!(utilization, Some(Utilization::Workers(_))),
            },
            "tiers": tiers.chain(dependencies).collect_vec(),
        }))?;
        let buckets = steps.iter().flat_map(|step| step.metrics.latency.buckets());
        let bounds = buckets
            .map(|bucket| bucket.upper)
            .filter(|bound| bound.is_finite() && *bound > 0.0);
        scenario.buckets = Some(bounds.unique_by(|bound| bound.to_bits()).collect());
        scenario.balancer = self.balancer;
        scenario.load.duration = Some(past.step * steps.len() as u32);
        let points = (0..).zip(steps).map(|(index, step)| Point {
            at: past.step * index + past.step / 2,
            rate: step.load(),
        });
        let ends = [
            (Duration::ZERO, &steps[0]),
            (past.step * steps.len() as u32, &steps[steps.len() - 1]),
        ];
        let [first, last] = ends.map(|(at, step)| Point {
            at,
            rate: step.load(),
        });
        scenario.load.points = [first].into_iter().chain(points).chain([last]).collect();
        Ok(scenario)
    }
}

/// The minutes of `steps` as Prometheus recorded them.
pub(super) fn recorded(steps: &[Step], step: Duration) -> Minutes {
    let mut minutes = Minutes::default();
    for (number, recorded) in (1..).zip(steps) {
        minutes.add(step * number, &recorded.metrics);
    }
    minutes
}

fn busiest(past: &Past) -> &[Step] {
    let steps = &past.steps;
    let peak = steps
        .iter()
        .map(Step::load)
        .position_max_by(f64::total_cmp)
        .unwrap_or(0);
    let length = (TRIAL_REQUESTS / (steps[peak].load() * past.step.as_secs_f64())) as usize;
    let length = length
        .clamp(*TRIAL_STEPS.start(), *TRIAL_STEPS.end())
        .min(steps.len());
    let start = peak.saturating_sub(length / 2).min(steps.len() - length);
    &steps[start..start + length]
}
