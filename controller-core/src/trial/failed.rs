//! The time after a failed trial: its replicas go back, and the rest follow the load.

use serde::{Deserialize, Serialize};

use super::{Baseline, Running, Trial, slow_dependency};
use crate::{
    Reason,
    controller::{Moment, Wish},
    smoothing::Mean,
};

/// Latency this many times that of the trial is a new problem, and earns a new trial.
const WORSE: f64 = 1.5;
/// Clients that wait send less while answers are slow, so less load frees nothing for this long.
const HOLD: f64 = 1800.0;
/// The cause may change unseen, so the trial is repeated after this many seconds.
const RETRY: f64 = 7200.0;
const LOAD_MEMORY: f64 = 120.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Failed {
    baseline: Baseline,
    /// The pressure with all of the trial's replicas.
    pub(super) best: f64,
    /// The offered load when it failed, and since.
    load: (f64, Mean),
    /// Seconds for which the cause has been gone.
    gone_for: f64,
    by_dependency: bool,
}

impl Failed {
    pub(super) fn new(moment: &Moment, baseline: Baseline, best: f64, by_dependency: bool) -> Self {
        let load = moment.reading.offered;
        Self {
            baseline,
            best,
            load: (load, Mean::guess(load, LOAD_MEMORY)),
            gone_for: 0.0,
            by_dependency,
        }
    }

    pub(super) fn advance(mut self, moment: &Moment) -> Trial {
        let Moment {
            now,
            reading,
            standing,
            ..
        } = *moment;
        let (age, dependency) = (now - self.baseline.at, slow_dependency(moment));
        self.load.1.add(reading.offered, reading.fresh, LOAD_MEMORY);
        self.best = self.best.max(dependency.unwrap_or(0.0));

        // Callers that give up cut a dependency's times short, but then little gets through to it.
        let is_choked = |node: usize| {
            reading.delays[node].map_or(0.0, |delay| delay.rate)
                < reading.visits[node] * reading.offered / 2.0
        };
        let is_blocked =
            dependency.is_some() || (age < HOLD && reading.graph.dependencies().any(is_choked));
        let lasts = standing.is_slow() && (is_blocked || !self.by_dependency);
        self.gone_for = if lasts {
            0.0
        } else {
            self.gone_for + reading.fresh
        };
        // What is left of the backlog gets time to clear before it counts as overload.
        if self.gone_for >= if standing.is_slow() { 90.0 } else { 30.0 } {
            return Trial::None;
        }
        let is_worse = standing.pressure > Some(WORSE * self.best.max(self.baseline.pressure));
        if lasts && !self.by_dependency && dependency.is_none() && (is_worse || age > RETRY) {
            return Trial::Running(Running::new(moment));
        }
        Trial::Failed(self)
    }

    pub(super) fn limit(&self, moment: &Moment, wishes: &mut [Wish]) {
        let ratio = self.load.1.or(self.load.0) / self.load.0.max(1e-9);
        let ratio = if moment.now - self.baseline.at < HOLD {
            ratio.max(1.0)
        } else {
            ratio
        };
        for ((wish, (before, _)), pods) in
            wishes.iter_mut().zip(&self.baseline.tiers).zip(moment.pods)
        {
            let replicas = f64::from(*before) * ratio;
            let is_near = (replicas / f64::from(pods.live.wanted) - 1.0).abs() < 0.1;
            wish.replicas = if is_near {
                pods.live.wanted
            } else {
                replicas.round() as u32
            };
            wish.reason = Reason::TargetUnreachable;
        }
    }
}
