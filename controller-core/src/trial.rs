//! A bounded trial of whether replicas help while the target is missed.
//!
//! Slow code, a slow dependency and a rate limit all look like overload. So growth stops at
//! twice what the load explains, and goes on only if that brought progress.

use serde::{Deserialize, Serialize};

use crate::{
    Reason, Utilization,
    controller::{Moment, Wish},
    smoothing::Mean,
};

const GROWTH: f64 = 2.0;
/// Progress is closing this share of the gap to the target...
const GAP_CLOSED: f64 = 0.4;
/// ...or serving this many times the requests.
const MORE_SERVED: f64 = 1.2;
/// ...or a tier doing this many times the work.
const MORE_BUSY: f64 = 1.4;
/// Clients seldom give up sooner than after this many seconds.
const SHORTEST_TIMEOUT: f64 = 4.0;
const MAX_BLIND_ROUNDS: i32 = 3;
/// Latency this many times that of a failed trial is a new problem, and earns a new trial.
const WORSE: f64 = 1.5;
/// Clients that wait send less while answers are slow, so less load frees nothing for this long.
const HOLD: f64 = 1800.0;

/// Where things stood when a trial began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Baseline {
    at: f64,
    replicas: Vec<u32>,
    served: f64,
    pressure: f64,
    /// By tier, its utilization times its replicas.
    busy: Vec<Option<f64>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Trial {
    #[default]
    None,
    Running {
        baseline: Baseline,
        /// Since when every pod that the trial allows has been Ready.
        full_since: Option<f64>,
        /// Doublings granted with no sign of progress.
        blind_rounds: i32,
    },
    Failed {
        baseline: Baseline,
        /// The pressure with all of the trial's replicas.
        best: f64,
        /// The offered load when it failed, and since.
        load: (f64, Mean),
        /// Seconds for which the cause has been gone.
        held: f64,
        by_dependency: bool,
    },
}

impl Trial {
    /// The lowest pressure of a failed trial, while the target stays out of reach.
    pub(crate) fn failure(&self) -> Option<f64> {
        match self {
            Self::Failed { best, .. } => Some(*best),
            _ => None,
        }
    }

    pub(crate) fn advance(&mut self, moment: &Moment) {
        let Moment {
            now,
            reading,
            standing,
            pods,
            ..
        } = *moment;
        let pressure = standing.pressure.unwrap_or(0.0);
        let busy: Vec<_> = reading
            .tiers
            .iter()
            .map(|tier| Some(tier.utilization?.level() * tier.ready))
            .collect();
        let here = || Baseline {
            at: now,
            replicas: pods.iter().map(|pods| pods.live.wanted).collect(),
            served: reading.served,
            pressure,
            busy: busy.clone(),
        };
        let begin = || Self::Running {
            baseline: here(),
            full_since: None,
            blind_rounds: 0,
        };
        let fail = |baseline: Baseline, best: f64, by_dependency: bool| {
            let load = (reading.offered, Mean::guess(reading.offered, 120.0));
            Self::Failed {
                baseline,
                best,
                load,
                held: 0.0,
                by_dependency,
            }
        };
        // No trial is needed to know that replicas do not speed up a dependency.
        let dependency =
            slowest_dependency(moment).filter(|delay| *delay > 1.0 && standing.is_slow());
        match self {
            _ if !moment.is_in_control() => *self = Self::None,
            Self::None if let Some(delay) = dependency => *self = fail(here(), delay, true),
            Self::Running { baseline, .. } if let Some(delay) = dependency => {
                *self = fail(baseline.clone(), delay, true)
            }
            Self::None if standing.is_slow() => *self = begin(),
            Self::None => {}
            Self::Running { .. } if !standing.is_slow() => *self = Self::None,
            Self::Running {
                baseline,
                full_since,
                blind_rounds,
            } => {
                let has_grown = |tier: usize| pods[tier].live.ready > baseline.replicas[tier];
                if !(0..pods.len()).any(has_grown) && pressure > baseline.pressure {
                    baseline.pressure = pressure;
                    baseline.served = baseline.served.min(reading.served);
                    baseline.busy.clone_from(&busy);
                }
                // Queues take about as long to clear as they delay a request.
                let settling = moment.lag() + reading.window + 3.0 * reading.mean;
                if full_since.is_none_or(|since| now - since < settling) {
                    return;
                }
                let has_progress = pressure - 1.0 < (1.0 - GAP_CLOSED) * (baseline.pressure - 1.0)
                    || reading.served > MORE_SERVED * baseline.served
                    || busy.iter().zip(&baseline.busy).any(|pair| matches!(pair, (Some(now), Some(before)) if *now > MORE_BUSY * before.max(0.1)));
                // Behind a deep backlog every request times out, until capacity passes the load.
                // Only utilization shows progress there.
                let may_time_out =
                    pressure > 3.0 && (reading.mean > SHORTEST_TIMEOUT || !standing.was_ever_met);
                if !has_progress
                    && may_time_out
                    && busy.contains(&None)
                    && *blind_rounds < MAX_BLIND_ROUNDS
                {
                    (*blind_rounds, *full_since) = (*blind_rounds + 1, None);
                    return;
                }
                *self = if has_progress {
                    begin()
                } else {
                    fail(baseline.clone(), pressure, false)
                };
            }
            Self::Failed {
                baseline,
                best,
                load,
                held,
                by_dependency,
            } => {
                load.1.add(reading.offered, reading.fresh, 120.0);
                // Callers that give up cut a dependency's times short, but then little gets through.
                let is_choked = standing.is_slow() && now - baseline.at < HOLD && {
                    let rate = |node: usize| reading.delays[node].map_or(0.0, |delay| delay.rate);
                    (reading.graph.tiers..reading.graph.nodes)
                        .any(|node| rate(node) < reading.visits[node] * reading.offered / 2.0)
                };
                let lasts = if *by_dependency {
                    dependency.is_some() || is_choked
                } else {
                    standing.is_slow()
                };
                *held = if lasts { 0.0 } else { *held + reading.fresh };
                *best = best.max(dependency.unwrap_or(0.0));
                if *held >= if standing.is_slow() { 90.0 } else { 30.0 } {
                    *self = Self::None;
                } else if !*by_dependency
                    && dependency.is_none()
                    && pressure > WORSE * best.max(baseline.pressure)
                {
                    *self = begin();
                }
            }
        }
    }

    /// Holds the strategy's wishes within what the trial allows.
    pub(crate) fn limit(&mut self, moment: &Moment, wishes: &mut [Wish]) {
        let Moment {
            now,
            reading,
            pods,
            config,
            ..
        } = *moment;
        match self {
            Self::None => {}
            Self::Running {
                baseline,
                full_since,
                blind_rounds,
            } => {
                let growth = GROWTH.powi(*blind_rounds + 1);
                let unserved = (reading.offered / baseline.served.max(1e-9)).clamp(1.0, 10.0);
                let (mut is_spent, mut is_pending) = (false, false);
                for (tier, wish) in wishes.iter_mut().enumerate() {
                    let live = pods[tier].live;
                    let ceiling =
                        (growth * unserved * f64::from(baseline.replicas[tier])).round() as u32;
                    let ceiling = ceiling.max(live.wanted);
                    let is_full = matches!(reading.tiers[tier].utilization, Some(Utilization::Workers(level) | Utilization::Cpu(level)) if level > 0.9)
                        && wish.reason == Reason::Saturated;
                    let is_bounded = live.wanted >= config.tiers[tier].max_replicas;
                    let has_doubled =
                        f64::from(live.wanted) >= growth * f64::from(baseline.replicas[tier]);
                    is_spent |= has_doubled
                        || (is_bounded
                            && wish.replicas > live.wanted
                            && live.wanted > baseline.replicas[tier]);
                    // A full tier that cannot grow says nothing on whether replicas would help.
                    is_pending |= live.ready < live.wanted || (is_full && is_bounded);
                    wish.replicas = wish.replicas.min(ceiling);
                }
                *full_since = (is_spent && !is_pending).then(|| full_since.unwrap_or(now));
            }
            Self::Failed { baseline, load, .. } => {
                let ratio = load.1.or(load.0) / load.0.max(1e-9);
                let ratio = if now - baseline.at < HOLD {
                    ratio.max(1.0)
                } else {
                    ratio
                };
                for ((wish, before), pods) in wishes.iter_mut().zip(&baseline.replicas).zip(pods) {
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
    }

    /// Whether its baseline has one count for each of `tiers`.
    pub(crate) fn fits(&self, tiers: usize) -> bool {
        match self {
            Self::None => true,
            Self::Running { baseline, .. } | Self::Failed { baseline, .. } => {
                baseline.replicas.len() == tiers
            }
        }
    }
}

/// The longest mean delay, over the target, of a dependency that enough requests call to matter.
fn slowest_dependency(
    Moment {
        config, reading, ..
    }: &Moment,
) -> Option<f64> {
    let called = (reading.graph.tiers..reading.graph.nodes)
        .filter(|node| reading.visits[*node] > 2.0 * (1.0 - config.quantile));
    let delays = called.filter_map(|node| reading.delays[node]);
    delays
        .map(|delay| delay.own / config.target.as_secs_f64())
        .reduce(f64::max)
}
