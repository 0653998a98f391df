//! The offered load so far, and the plain forecasts that follow from it.

use serde::{Deserialize, Serialize};

use super::season::{SLOT, Season};
use crate::smoothing::Mean;

/// Seconds of memory of each moving average.
const MEMORIES: [f64; 5] = [15.0, 60.0, 180.0, 600.0, 1800.0];
/// Each average forecasts itself and its trend. The season takes the longest trend's place.
pub(super) const EXPERTS: usize = 2 * MEMORIES.len();
const SEASON: usize = EXPERTS - 1;
/// Slots ahead that the season is worked out for.
const PROFILE: usize = 32;
/// A trend may forecast at most this many times the present load.
const STEEPEST: f64 = 1.3;
/// Load has moved to another level if it is off by this share, and by this many deviations.
const SHIFT: (f64, f64) = (0.35, 4.0);
/// Below this many requests a second, errors are no longer relative.
pub(super) const FAINT: f64 = 0.05;

/// The relative variance of [`Load::recent`] that comes from counting Poisson arrivals.
pub(super) fn counting_variance(rate: f64) -> f64 {
    1.0 / (MEMORIES[0] * rate.max(FAINT))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Load {
    /// Moving averages, and averages of those (Brown's double smoothing).
    averages: [(Mean, Mean); MEMORIES.len()],
    /// The latest window, and its rise over the one before.
    pub(super) latest: (f64, f64),
    /// The mean of the last half day.
    usual: Mean,
    /// Seconds for which load has been at another level than its averages.
    shifted_for: f64,
    season: Season,
    /// What the season expects from now on; empty if load does not repeat.
    profile: Vec<f64>,
}

impl Load {
    pub(super) fn add(&mut self, time: f64, rate: f64, seconds: f64) {
        // The first windows of a new service are often partly idle.
        if self.usual.weight() < 60.0 && rate > 1.5 * self.recent() + 3.0 * (rate / seconds).sqrt()
        {
            self.averages = Default::default();
        }
        let before = self.averages[0].0.get().map_or(rate, |_| self.latest.0);
        self.latest = (rate, rate - before);
        for ((once, twice), memory) in self.averages.iter_mut().zip(MEMORIES) {
            once.add(rate, seconds, memory);
            twice.add(once.or(rate), seconds, memory);
        }
        self.usual.add(rate, seconds, 43_200.0);
        self.season.add(time, self.recent());
        self.profile = self.season.profile(PROFILE);
    }

    /// Moves the averages to a new level that has held for `patience` seconds, and says if it did.
    ///
    /// After a step, long averages would lag for an hour and trends would overshoot.
    pub(super) fn follow_shift(&mut self, spread: f64, seconds: f64, patience: f64) -> bool {
        let (recent, before) = (
            self.recent().max(FAINT),
            self.averages[2].0.or(0.0).max(FAINT),
        );
        let is_shifted =
            (recent / before).max(before / recent) > 1.0 + SHIFT.0.max(SHIFT.1 * spread);
        self.shifted_for = if is_shifted {
            self.shifted_for + seconds
        } else {
            0.0
        };
        let is_level = (self.latest.0 - recent).abs()
            < recent * (0.05 + 1.5 * counting_variance(recent).sqrt());
        if self.shifted_for < patience || !is_level {
            return false;
        }
        let level = Mean::guess(self.recent(), patience);
        self.averages[1..].fill((level, level));
        self.shifted_for = 0.0;
        true
    }

    pub(super) fn is_shifting(&self) -> bool {
        self.shifted_for > 0.0
    }

    /// The load that queues feel: the mean of the last half minute or so.
    pub(super) fn recent(&self) -> f64 {
        self.averages[0].0.or(0.0)
    }

    /// The mean of the last minute or two.
    pub(super) fn minute(&self) -> f64 {
        self.averages[1].0.or(0.0)
    }

    /// The load of these minutes over that of the last hours.
    pub(super) fn relative(&self) -> f64 {
        self.averages[3].0.or(0.0).max(FAINT) / self.usual.or(0.0).max(FAINT)
    }

    /// Each expert's forecast for `horizon` seconds ahead.
    pub(super) fn forecasts(&self, horizon: f64) -> [f64; EXPERTS] {
        std::array::from_fn(|expert| {
            let (once, twice) = self.averages[expert / 2];
            let level = once.or(0.0);
            if expert == SEASON {
                self.profile.get(slot(horizon)).copied().unwrap_or(level)
            } else if expert % 2 == 0 {
                level
            } else {
                let trend = (level - twice.or(0.0)) * (1.0 + horizon / MEMORIES[expert / 2]);
                (level + trend)
                    .max(level / 2.0)
                    .min(level.max(STEEPEST * self.recent()))
            }
        })
    }

    /// The same, but the season gives its highest load from now `until` so many seconds ahead.
    pub(super) fn forecasts_through(&self, horizon: f64, until: f64) -> [f64; EXPERTS] {
        let mut forecasts = self.forecasts(horizon);
        let ahead = self.profile.iter().take(slot(until).saturating_add(1));
        forecasts[SEASON] = ahead.copied().fold(forecasts[SEASON], f64::max);
        forecasts
    }
}

fn slot(seconds: f64) -> usize {
    (seconds / SLOT).round() as usize
}
