//! Finds the cheapest replicas whose predicted percentile fits, greedily by gain for the cost.

use super::{
    demand::Demand,
    link::Link,
    model::{Model, Tail},
};
use crate::Tier;

/// Where the target leaves less than this for queueing, as a share of the unloaded percentile,
/// the plan allows this much: replicas cannot buy the rest at any sane price.
const LEAST_QUEUEING: f64 = 0.15;
/// A tier does not grow if even twice its replicas would cut less than this share of the target.
const LEAST_GAIN: f64 = 0.01;
const MAX_ROUNDS: usize = 2000;

pub(super) struct Planner<'a> {
    pub(super) model: Model<'a>,
    pub(super) link: &'a Link,
    pub(super) tiers: &'a [Tier],
    /// The percentile to plan for, as a share of the target.
    pub(super) aim: f64,
}

impl Planner<'_> {
    /// The cheapest replicas for the demands. `maxReplicas` is left to the guards, so that one
    /// tier's limit does not make the others grow.
    pub(super) fn cheapest(&mut self, demands: &[Demand]) -> Vec<u32> {
        let enough = self.grown(demands, &vec![0; demands.len()]);
        self.shrunk(demands, &enough)
    }

    /// `from`, with the replicas added that the demands need.
    pub(super) fn grown(&mut self, demands: &[Demand], from: &[u32]) -> Vec<u32> {
        let mut replicas: Vec<u32> = from
            .iter()
            .zip(demands)
            .map(|(count, demand)| demand.least.max(*count))
            .collect();
        for _ in 0..MAX_ROUNDS {
            let excess = self.excess(demands, &replicas);
            if excess <= 0.0 {
                break;
            }
            let mut best = (0.0, 0, 0);
            for tier in 0..replicas.len() {
                let (count, step) = (replicas[tier], (replicas[tier] / 100).max(1));
                replicas[tier] = count.saturating_add(step);
                // Gain beyond the aim is worth nothing, so the last replica is the cheapest that does.
                let after = self.excess(demands, &replicas);
                let gain =
                    (excess - after.max(1e-3 * after)) / (f64::from(step) * self.tiers[tier].cost);
                let is_worthwhile =
                    (excess - after) * f64::from(count) / f64::from(step) > LEAST_GAIN;
                if gain > best.0 && is_worthwhile {
                    best = (gain, tier, replicas[tier]);
                }
                replicas[tier] = count;
            }
            if best.0 <= 0.0 {
                break;
            }
            replicas[best.1] = best.2;
        }
        replicas
    }

    /// `from`, less the replicas that the demands can spare. Those that help least go first.
    pub(super) fn shrunk(&mut self, demands: &[Demand], from: &[u32]) -> Vec<u32> {
        let mut replicas = from.to_vec();
        for _ in 0..MAX_ROUNDS {
            let excess = self.excess(demands, &replicas);
            let mut best: Option<(f64, usize)> = None;
            for tier in 0..replicas.len() {
                if replicas[tier] > demands[tier].least {
                    replicas[tier] -= 1;
                    let after = self.excess(demands, &replicas);
                    replicas[tier] += 1;
                    let loss = (after - excess) / self.tiers[tier].cost;
                    if after <= 0.0 && best.is_none_or(|(least, _)| loss < least) {
                        best = Some((loss, tier));
                    }
                }
            }
            let Some((_, tier)) = best else { break };
            replicas[tier] -= 1;
        }
        replicas
    }

    pub(super) fn cost(&self, replicas: &[u32]) -> f64 {
        replicas
            .iter()
            .zip(self.tiers)
            .map(|(count, tier)| f64::from(*count) * tier.cost)
            .sum()
    }

    /// The percent by which the percentile rises for one percent more load, where it meets the aim.
    pub(super) fn elasticity(&mut self, demands: &[Demand], replicas: &[u32]) -> f64 {
        let (mut scale, mut step) = (1.0, 0.25);
        let mut pressure = |scale: f64| {
            self.link.pressure(
                self.model
                    .tail(|tier| scale * demands[tier].load / f64::from(replicas[tier])),
            )
        };
        for _ in 0..6 {
            scale += if pressure(scale) < 1.0 { step } else { -step };
            step /= 2.0;
        }
        (pressure(scale) / pressure(0.97 * scale)).ln() / 0.03
    }

    /// How far the predicted percentile is above the aim.
    fn excess(&mut self, demands: &[Demand], replicas: &[u32]) -> f64 {
        let tail = self
            .model
            .tail(|tier| demands[tier].load / f64::from(replicas[tier]));
        let unloaded = self.link.pressure(Tail {
            queueing: 0.0,
            ..tail
        });
        self.link.pressure(tail) - self.aim.max((1.0 + LEAST_QUEUEING) * unloaded)
    }
}
