//! A bounded trial of whether replicas help while the target is missed.
//!
//! Slow code, a slow dependency and a rate limit all look like overload. So growth stops at
//! twice what the load explains, and goes on only if that brought progress.

mod failed;
mod running;

use serde::{Deserialize, Serialize};

use failed::Failed;
use running::Running;

use crate::controller::{Moment, Wish};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Trial {
    #[default]
    None,
    Running(Running),
    Failed(Failed),
}

/// Where things stood when a trial began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Baseline {
    at: f64,
    served: f64,
    pressure: f64,
    /// By tier, its replicas, and those times its utilization.
    tiers: Vec<(u32, Option<f64>)>,
}

impl Baseline {
    fn of(
        Moment {
            now,
            reading,
            standing,
            pods,
            ..
        }: &Moment,
    ) -> Self {
        let tiers = pods.iter().zip(&reading.tiers).map(|(pods, tier)| {
            (
                pods.live.wanted,
                tier.utilization.map(|usage| usage.level() * tier.ready),
            )
        });
        Self {
            at: *now,
            served: reading.served,
            pressure: standing.pressure.unwrap_or(0.0),
            tiers: tiers.collect(),
        }
    }
}

impl Trial {
    /// The lowest pressure of a failed trial, while the target stays out of reach.
    pub(crate) fn failure(&self) -> Option<f64> {
        match self {
            Self::Failed(failed) => Some(failed.best),
            _ => None,
        }
    }

    pub(crate) fn advance(&mut self, moment: &Moment) {
        *self = match std::mem::take(self) {
            _ if !moment.is_in_control() => Self::None,
            Self::Failed(failed) => failed.advance(moment),
            _ if !moment.standing.is_slow() => Self::None,
            Self::None => Running::new(moment).advance(moment),
            Self::Running(running) => running.advance(moment),
        };
    }

    /// Holds the strategy's wishes within what the trial allows.
    pub(crate) fn limit(&self, moment: &Moment, wishes: &mut [Wish]) {
        match self {
            Self::None => {}
            Self::Running(running) => running.limit(moment, wishes),
            Self::Failed(failed) => failed.limit(moment, wishes),
        }
    }
}

/// The mean delay, over the target, of a dependency that alone makes the service miss it.
fn slow_dependency(
    Moment {
        config,
        reading,
        standing,
        ..
    }: &Moment,
) -> Option<f64> {
    let called = reading
        .graph
        .dependencies()
        .filter(|node| reading.visits[*node] > 2.0 * (1.0 - config.quantile));
    let delays = called.filter_map(|node| reading.delays[node]);
    let slowest = delays
        .map(|delay| delay.own / config.target.as_secs_f64())
        .reduce(f64::max);
    slowest.filter(|delay| *delay > 1.0 && standing.is_slow())
}
