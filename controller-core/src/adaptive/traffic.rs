//! What has been learned of the traffic: its level, each tier's forecast, and its surges.

use serde::{Deserialize, Serialize};

use super::{
    forecast::{Forecast, Outlook},
    load::Load,
    surges::Surges,
};
use crate::{Config, controller::Moment, smoothing::Mean};

/// Load this many times that of the last good minutes can explain a miss.
const RISEN: f64 = 1.15;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Traffic {
    pub(super) load: Load,
    /// By tier, as their pods take different times to start.
    pub(super) outlooks: Vec<Outlook>,
    surges: Surges,
    /// The load while the target was last met.
    calm_load: Mean,
    /// When it was last missed.
    missed_at: Option<f64>,
}

impl Traffic {
    /// `hold` is the seconds for which replicas stay after they were last needed.
    pub(super) fn learn(&mut self, moment: &Moment, hold: f64) {
        let Moment {
            now,
            config,
            reading,
            standing,
            ..
        } = *moment;
        // Lost traffic is not less load.
        let offered = if reading.is_complete {
            reading.offered
        } else {
            reading.offered.max(self.load.recent())
        };
        self.load.add(reading.end, offered, reading.fresh);
        let spreads = self
            .outlooks
            .iter()
            .map(|outlook| outlook.spread(self.load.recent()));
        if self.load.follow_shift(
            spreads.fold(f64::MAX, f64::min),
            reading.fresh,
            (3.0 * reading.window).clamp(20.0, 60.0),
        ) {
            self.outlooks.iter_mut().for_each(Outlook::withdraw);
        }
        for (tier, outlook) in self.outlooks.iter_mut().enumerate() {
            outlook.learn(&self.load, reading.end, horizon(moment, tier), hold);
        }
        let surprise = self.outlooks.iter().find_map(|outlook| outlook.surprise);
        // A long window is a minute's mean already, and smoothing it again would flatten a surge.
        let height = if reading.window < 45.0 {
            self.load.minute()
        } else {
            self.load.recent()
        };
        self.surges.add(
            now,
            reading.fresh,
            height,
            surprise.filter(|_| config.stages.forecast),
        );
        if standing.is_slow() {
            self.missed_at = Some(now);
        } else {
            self.calm_load.add(offered, reading.fresh, 120.0);
        }
    }

    /// By tier. `risk` is the accepted chance that load exceeds a forecast's margin.
    pub(super) fn forecasts(&mut self, moment: &Moment, risk: f64, hold: f64) -> Vec<Forecast> {
        let forecast = |(tier, outlook): (usize, &mut Outlook)| {
            if moment.config.stages.forecast {
                outlook.forecast(&self.load, moment.now, horizon(moment, tier), risk, hold)
            } else {
                Forecast {
                    expected: self.load.recent(),
                    margin: 0.0,
                    held: self.load.recent(),
                }
            }
        };
        self.outlooks.iter_mut().enumerate().map(forecast).collect()
    }

    /// The load of the surges to stay ready for, with `debt` minutes missed beyond the plan.
    pub(super) fn standby(&self, config: &Config, debt: f64) -> f64 {
        self.surges
            .standby(self.load.minute(), config.violation_budget, debt)
    }

    pub(super) fn has_risen(&self, moment: &Moment) -> bool {
        let load = moment.reading.offered.max(self.load.recent());
        self.calm_load.get().is_none_or(|calm| load > RISEN * calm)
    }

    /// The target is missed, or was too lately for a clean window to have come.
    pub(super) fn is_recovering(&self, moment: &Moment) -> bool {
        self.missed_at
            .is_some_and(|at| (0.0..=2.0 * moment.lag()).contains(&(moment.now - at)))
    }
}

/// Seconds from the middle of the window until pods that are asked for now have begun to serve.
fn horizon(moment: &Moment, tier: usize) -> f64 {
    moment.lag() + moment.pods[tier].startup() + moment.config.interval.as_secs_f64() / 4.0
}
