//! One run: the service, its monitoring and a scaler, on one clock.

use std::time::Duration;

use tailhold_core::{Decision, Replicas};

use crate::floor::starting_replicas;
use crate::monitor::Monitor;
use crate::score::Scorer;
use crate::service::Service;
use crate::{Cadence, Change, Curve, Error, Scenario, Score, View, Window};

/// The rate follows its curve in steps no longer than this.
const TICK: Duration = Duration::from_secs(1);

/// Anything that decides replica counts. A closure is one.
pub trait Scaler {
    /// Makes one decision.
    fn decide(&mut self, view: &View) -> Scaling;

    /// Its own timing, if it does not use the scenario's.
    fn cadence(&self) -> Option<Cadence> {
        None
    }
}

impl<F: FnMut(&View) -> Scaling> Scaler for F {
    fn decide(&mut self, view: &View) -> Scaling {
        self(view)
    }
}

/// What a scaler asks for.
#[derive(Clone, Debug)]
pub struct Scaling {
    /// A count for each scaled tier. The tier's bounds are applied to it.
    pub replicas: Vec<u32>,
    /// Tailhold's account of it.
    pub decision: Option<Decision>,
}

impl From<Vec<u32>> for Scaling {
    fn from(replicas: Vec<u32>) -> Self {
        Self {
            replicas,
            decision: None,
        }
    }
}

impl From<Decision> for Scaling {
    fn from(decision: Decision) -> Self {
        Self {
            replicas: decision.tiers.iter().map(|tier| tier.replicas).collect(),
            decision: Some(decision),
        }
    }
}

/// The moment just after a decision.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// Seconds since the start.
    pub time: f64,
    /// The true request rate.
    pub rate: f64,
    /// Each scaled tier's replicas.
    pub replicas: Vec<Replicas>,
    /// The decision, if Tailhold made it.
    pub decision: Option<Decision>,
}

/// A finished run.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// Its totals.
    pub score: Score,
    /// Every scored window.
    pub windows: Vec<Window>,
    /// Every decision, but for those taken one by one with [`Iterator::next`].
    pub steps: Vec<Step>,
}

/// A run in progress. As an iterator, it plays up to each decision in turn.
pub struct Simulation<'a> {
    scenario: &'a Scenario,
    scaler: Box<dyn Scaler + 'a>,
    curve: Curve,
    service: Service,
    monitor: Monitor,
    scorer: Scorer,
    /// The changes to come, latest first.
    changes: Vec<&'a Change>,
    now: Duration,
    end: Duration,
}

impl<'a> Simulation<'a> {
    /// A run that starts with empty queues and all of its pods Ready.
    pub fn new(
        scenario: &'a Scenario,
        scaler: Box<dyn Scaler + 'a>,
        seed: u64,
    ) -> Result<Self, Error> {
        let replicas = starting_replicas(scenario)?;
        let curve = scenario.load.curve()?;
        let mut changes: Vec<_> = scenario.changes.iter().collect();
        changes.sort_by_key(|change| change.at);
        changes.reverse();
        Ok(Self {
            scenario,
            service: Service::new(scenario, &replicas, curve.peak(), seed),
            monitor: Monitor::new(scaler.cadence().unwrap_or(Cadence {
                interval: scenario.interval,
                scrape: scenario.scrape,
                lag: 0,
            })),
            scorer: Scorer::new(scenario, scenario.window.as_secs_f64()),
            changes,
            now: Duration::ZERO,
            end: Duration::from_secs_f64(curve.seconds()),
            curve,
            scaler,
        })
    }

    /// The totals so far.
    pub fn score(&self) -> Score {
        self.scorer.score
    }

    /// Plays the rest of the run.
    pub fn finish(mut self) -> Outcome {
        let steps = self.by_ref().collect();
        let settled = self.end + self.scenario.timeout + TICK;
        self.service
            .advance(settled.as_secs_f64(), 0.0, &mut self.scorer);
        self.scorer.finish();
        Outcome {
            score: self.scorer.score,
            windows: self.scorer.windows,
            steps,
        }
    }

    /// Plays up to `limit` or to the next thing that happens, whichever is first.
    fn tick(&mut self, limit: Duration) {
        let mut until = limit.min(self.now + TICK).min(self.monitor.next_scrape);
        until = self
            .changes
            .last()
            .map_or(until, |change| until.min(change.at));
        let mut billed = 0;
        for deployment in self
            .service
            .stations
            .iter()
            .map(|station| &station.deployment)
        {
            until = deployment
                .next_event()
                .map_or(until, |event| until.min(event));
            billed += if deployment.is_scaled() {
                deployment.billed()
            } else {
                0
            };
        }
        let (from, to) = (self.now.as_secs_f64(), until.as_secs_f64());
        self.service
            .advance(to, self.curve.rate(from.midpoint(to)), &mut self.scorer);
        self.scorer.score.seconds = to;
        self.scorer.score.replica_seconds += billed as f64 * (to - from);
        self.now = until;

        if until == self.monitor.next_scrape {
            self.monitor.scrape(&self.service);
        }
        while let Some(change) = self.changes.pop_if(|change| change.at <= until) {
            self.service.apply(self.scenario, change);
        }
        for station in &mut self.service.stations {
            station.deployment.reconcile(until);
        }
    }

    fn decide(&mut self) -> Step {
        let all = self
            .service
            .stations
            .iter_mut()
            .map(|station| &mut station.deployment);
        let scaled: Vec<_> = all.filter(|deployment| deployment.is_scaled()).collect();
        let mut replicas: Vec<_> = scaled
            .iter()
            .map(|deployment| deployment.replicas())
            .collect();
        let scaling = self.scaler.decide(&View {
            now: self.now,
            replicas: &replicas,
            monitor: &self.monitor,
            scenario: self.scenario,
        });
        for ((deployment, wanted), after) in
            scaled.into_iter().zip(scaling.replicas).zip(&mut replicas)
        {
            self.scorer.score.changes += u64::from(deployment.scale(wanted));
            deployment.reconcile(self.now);
            *after = deployment.replicas();
        }
        let time = self.now.as_secs_f64();
        Step {
            time,
            rate: self.curve.rate(time),
            replicas,
            decision: scaling.decision,
        }
    }
}

impl Iterator for Simulation<'_> {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        let limit = self.end.min(self.now + self.monitor.cadence.interval);
        while self.now < limit {
            self.tick(limit);
        }
        (self.now < self.end).then(|| self.decide())
    }
}
