//! Decides when a cheaper plan is worth a change. The more has changed lately, the longer it waits.

use serde::{Deserialize, Serialize};

use super::{
    demand::{Demand, Demands},
    plan::Planner,
    regret::Regret,
};
use crate::{Config, controller::Moment, smoothing::Mean};

/// Time is counted in beats of this many seconds, or of the interval where that is shorter.
const BEAT: f64 = 15.0;
/// Changes in 240 beats, an hour by default, that a service of up to three tiers should stay near.
const USUAL_CHURN: f64 = 18.0;
/// Of those, the changes that undo their tier's last one.
const USUAL_REVERSALS: f64 = 10.0;
const BEATS_AN_HOUR: f64 = 240.0;
/// Beats for which a forecast's peak is held, when little has changed.
const HOLD: f64 = 4.0;
/// Beats for which a plan must be cheaper before replicas go, and before they move between tiers.
const BEFORE_REMOVING: f64 = 2.0;
const BEFORE_MOVING: f64 = 12.0;

/// The outcome of planning. The lists are by tier.
pub(super) struct Choice {
    pub(super) replicas: Vec<u32>,
    /// The best plan, had changes no price.
    pub(super) cheapest: Vec<u32>,
    pub(super) needed: Vec<Demand>,
    /// Of the percentile to load, near the target.
    pub(super) elasticity: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Patience {
    churn: Mean,
    reversals: Mean,
    /// Beats for which a cheaper plan has existed.
    spare_for: f64,
    pub(super) regrets: Vec<Regret>,
}

impl Default for Patience {
    fn default() -> Self {
        Self {
            churn: Mean::guess(USUAL_CHURN / 2.0, BEATS_AN_HOUR / 2.0),
            reversals: Mean::guess(USUAL_CHURN / 4.0, BEATS_AN_HOUR / 2.0),
            spare_for: 0.0,
            regrets: Vec::new(),
        }
    }
}

impl Patience {
    /// Notes the changes that the last step made, at `load` requests a second.
    pub(super) fn observe(&mut self, moment: &Moment, load: f64) {
        let (mut changes, mut reversals) = (0.0, 0.0);
        for (regret, pods) in self
            .regrets
            .iter_mut()
            .zip(moment.pods)
            .filter(|_| moment.is_in_control())
        {
            let (before, after) = (pods.wanted_before, pods.live.wanted);
            changes += f64::from(before != after);
            reversals += f64::from(regret.is_reversed_by(before, after));
            regret.note(moment.now, load, before, after);
        }
        let services = (moment.pods.len() as f64 / 3.0).max(1.0);
        let beats = beats(moment.config);
        for (mean, count) in [(&mut self.churn, changes), (&mut self.reversals, reversals)] {
            mean.add(
                count / services / beats * BEATS_AN_HOUR,
                beats,
                BEATS_AN_HOUR,
            );
        }
    }

    pub(super) fn interrupt(&mut self) {
        self.spare_for = 0.0;
    }

    /// Seconds for which replicas stay after they were last needed.
    pub(super) fn hold(&self, config: &Config) -> f64 {
        // Holding saves only changes that would be undone. A large tier on a ramp makes none of those.
        let swinging = restlessness(self.reversals, USUAL_REVERSALS);
        let restlessness = restlessness(self.churn, USUAL_CHURN).min(swinging);
        HOLD * config.interval.as_secs_f64().clamp(5.0, BEAT) * (1.0 + 2.0 * restlessness)
    }

    pub(super) fn choose(
        &mut self,
        moment: &Moment,
        planner: &mut Planner,
        demands: &Demands,
    ) -> Choice {
        // The share of load between growing and shrinking.
        let band = 0.01 + 0.02 * restlessness(self.churn, USUAL_CHURN);
        let needed = demands.at(|forecast| forecast.expected);
        let kept = demands.at(|forecast| forecast.held * (1.0 + band));
        let live: Vec<u32> = moment
            .pods
            .iter()
            .map(|pods| pods.live.wanted.max(1))
            .collect();
        let cheapest = planner.cheapest(&kept);
        let is_cheaper = planner.cost(&cheapest) < planner.cost(&live) - 1e-9;
        self.spare_for = if is_cheaper {
            (self.spare_for + beats(moment.config)).min(BEFORE_MOVING)
        } else {
            0.0
        };

        let replicas = if planner.grown(&needed, &live) != live {
            planner.grown(
                &demands.at(|forecast| forecast.expected * (1.0 + band / 2.0)),
                &live,
            )
        } else if self.spare_for <= BEFORE_REMOVING {
            live
        } else if cheapest
            .iter()
            .zip(&live)
            .all(|(ideal, live)| ideal <= live)
        {
            cheapest.clone()
        } else {
            // Replicas move to another tier only when none can simply go, and the new come first.
            let fewer = planner.shrunk(&kept, &live);
            if fewer == live && self.spare_for >= BEFORE_MOVING {
                cheapest
                    .iter()
                    .zip(&live)
                    .map(|(ideal, live)| *ideal.max(live))
                    .collect()
            } else {
                fewer
            }
        };
        Choice {
            replicas,
            elasticity: planner.elasticity(&kept, &cheapest),
            cheapest,
            needed,
        }
    }
}

/// Near 0 while counts seldom change, and 1 at the `usual` rate of change.
fn restlessness(changes: Mean, usual: f64) -> f64 {
    (changes.or(0.0) / usual).powi(4).min(5.0)
}

/// The beats in a step.
fn beats(config: &Config) -> f64 {
    (config.interval.as_secs_f64() / BEAT).max(1.0)
}
