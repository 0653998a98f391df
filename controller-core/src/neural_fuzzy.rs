//! The `NeuralFuzzy` strategy: the paper's controller, which steers latency to the target.

use serde::{Deserialize, Serialize};

use crate::{
    Reason,
    controller::{Moment, Wish},
    fuzzy::Regulator,
    smoothing::Peak,
};

/// The network's output is a share of the replicas, but a small service moves as one of this size.
const SMALLEST_FLEET: f64 = 6.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct NeuralFuzzy {
    regulator: Regulator,
    /// The part of a replica that earlier outputs left over.
    remainder: f64,
    /// By tier, the lowest own delay lately: the part that replicas cannot cut.
    unloaded: Vec<Option<f64>>,
    /// By tier, the longest queueing that the percentile may still show.
    blame: Vec<Peak>,
}

impl NeuralFuzzy {
    pub(crate) fn wishes(&mut self, moment: &Moment) -> Vec<Wish> {
        let Moment {
            now,
            config,
            reading,
            standing,
            pods,
        } = *moment;
        let mut wishes = Wish::hold(pods, Reason::Steady);
        if reading.fresh == 0.0 {
            return wishes;
        }
        let queueing = self.queueing(moment);
        self.blame.resize(queueing.len(), Peak::default());
        let held = self
            .blame
            .iter_mut()
            .zip(&queueing)
            .map(|(peak, seconds)| peak.add(now, *seconds, 30.0));
        let blame: Vec<f64> = held.collect();
        let worst = blame.iter().copied().fold(0.0, f64::max);
        // Replicas go where requests wait, so they wait for a window that shows where that is.
        let is_hidden = reading.delays.iter().flatten().any(|delay| delay.is_masked);
        let least_shown = config.target.as_secs_f64() / 4.0;
        if standing.is_slow() && is_hidden && queueing.iter().all(|seconds| *seconds < least_shown)
        {
            return wishes;
        }
        if !moment.is_in_control() || pods.iter().any(|pods| pods.live.rolling_out) {
            self.regulator.interrupt();
        }
        let error = 1.0 - standing.pressure.unwrap_or(0.0);
        let output = self
            .regulator
            .adjust(now, error, moment.switching_time(), config.stages);
        let fleet: f64 = pods.iter().map(|pods| f64::from(pods.live.ready)).sum();
        let change = self.remainder + output.clamp(-0.5, 1.0) * fleet.max(SMALLEST_FLEET);
        self.remainder = change.fract();

        // The paper has one output for all tiers. Queueing falls about as 1/n, so a replica cuts
        // most where queueing / (n (n + 1)) is highest, with n relative to those that were measured.
        let gain = |tier: usize, replicas: u32| {
            let replicas = f64::from(replicas);
            queueing[tier] * reading.tiers[tier].ready
                / (replicas * (replicas + 1.0))
                / config.tiers[tier].cost
        };
        let running = || (0..pods.len()).filter(|tier| pods[*tier].live.wanted > 0);
        for _ in 0..change.abs().min(1e4) as u32 {
            if change > 0.0 {
                let queued = running().filter(|tier| blame[*tier] >= worst / 10.0);
                let best = queued.max_by(|a, b| {
                    gain(*a, wishes[*a].replicas).total_cmp(&gain(*b, wishes[*b].replicas))
                });
                let Some(tier) = best else { break };
                wishes[tier].replicas = wishes[tier].replicas.saturating_add(1);
                wishes[tier].reason = Reason::LatencyHigh;
            } else {
                let spare = running()
                    .filter(|tier| wishes[*tier].replicas > config.tiers[*tier].min_replicas);
                let loss = |tier: &usize| gain(*tier, wishes[*tier].replicas - 1);
                let Some(tier) = spare.min_by(|a, b| loss(a).total_cmp(&loss(b))) else {
                    break;
                };
                wishes[tier].replicas -= 1;
                wishes[tier].reason = if standing.pressure.is_some() {
                    Reason::SpareCapacity
                } else {
                    Reason::Idle
                };
            }
        }
        wishes
    }

    pub(crate) fn interrupt(&mut self) {
        self.regulator.interrupt();
    }

    /// By tier, the seconds of a user's request that more replicas could cut.
    fn queueing(&mut self, moment: &Moment) -> Vec<f64> {
        let Moment {
            config, reading, ..
        } = *moment;
        self.unloaded.resize(reading.tiers.len(), None);
        let mut queueing = vec![1e-9; reading.tiers.len()];
        for station in &reading.graph.stations {
            let head = station.head();
            let Some(delay) = reading.delays[head].filter(|delay| !delay.is_masked) else {
                continue;
            };
            // The low point drifts up, to follow a slower release. A backlog never counts as one.
            let drifted = self.unloaded[head]
                .unwrap_or(f64::MAX)
                .min(config.target.as_secs_f64() / 2.0)
                * (1.0 + reading.fresh / 36_000.0);
            let unloaded = drifted.min(delay.own);
            self.unloaded[head] = Some(unloaded);
            let seconds = (delay.own - 0.9 * unloaded) * reading.visits[head];
            let fleet: f64 = station
                .members
                .iter()
                .map(|tier| reading.tiers[*tier].ready)
                .sum();
            for &tier in &station.members {
                queueing[tier] = seconds * reading.tiers[tier].ready / fleet;
            }
        }
        queueing
    }
}
