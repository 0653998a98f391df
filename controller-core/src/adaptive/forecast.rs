//! Forecasts offered load as far ahead as a pod takes to become Ready, with the error to expect.
//!
//! Smooth traffic is best told by its trend, noisy traffic by its long mean, and a step by the
//! last sample. So several plain forecasts run side by side, weighted by their recent errors.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::season::{SLOT, Season};
use crate::smoothing::{Mean, Peak};

/// Seconds of memory of each moving average.
const MEMORIES: [f64; 5] = [15.0, 60.0, 180.0, 600.0, 1800.0];
/// Each average forecasts itself and its trend. The season takes the longest trend's place.
const EXPERTS: usize = 2 * MEMORIES.len();
const SEASON: usize = EXPERTS - 1;
/// Slots ahead that the season is worked out for.
const PROFILE: usize = 32;
/// Errors are counted in bins of this many standard deviations.
const BIN: f64 = 0.25;
const BINS: usize = 32;
const A_DAY: f64 = 86_400.0;

/// Moving averages of the offered load, and averages of those (Brown's double smoothing).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Load {
    averages: [(Mean, Mean); MEMORIES.len()],
    /// The latest sample, and its rise over the one before.
    latest: (f64, f64),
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
        self.latest = (
            rate,
            rate - self.averages[0].0.get().map_or(rate, |_| self.latest.0),
        );
        for ((once, twice), memory) in self.averages.iter_mut().zip(MEMORIES) {
            once.add(rate, seconds, memory);
            twice.add(once.or(rate), seconds, memory);
        }
        self.usual.add(rate, seconds, A_DAY / 2.0);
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
        let is_shifted = (recent / before).max(before / recent) > 1.0 + (4.0 * spread).max(0.35);
        self.shifted_for = if is_shifted {
            self.shifted_for + seconds
        } else {
            0.0
        };
        let is_level = (self.latest.0 - recent).abs()
            < recent * (0.05 + 2.0 * counting_variance(recent).sqrt());
        if self.shifted_for < patience || !is_level {
            return false;
        }
        let level = Mean::guess(self.recent(), patience);
        self.averages[1..].fill((level, level));
        self.shifted_for = 0.0;
        true
    }

    /// The load that queues feel: the mean of the last half minute or so.
    pub(super) fn recent(&self) -> f64 {
        self.averages[0].0.or(0.0)
    }

    /// The mean of the last minute or so.
    pub(super) fn minute(&self) -> f64 {
        self.averages[1].0.or(0.0)
    }

    /// The load of these minutes over that of the last hours.
    pub(super) fn relative(&self) -> f64 {
        self.averages[3].0.or(0.0).max(FAINT) / self.usual.or(0.0).max(FAINT)
    }

    fn forecasts(&self, horizon: f64) -> [f64; EXPERTS] {
        std::array::from_fn(|expert| {
            let (once, twice) = self.averages[expert / 2];
            if expert == SEASON {
                return self
                    .profile
                    .get((horizon / SLOT).round() as usize)
                    .copied()
                    .unwrap_or(once.or(0.0));
            }
            let lead = once.or(0.0) - twice.or(0.0);
            let trend = if expert % 2 == 1 {
                lead * (1.0 + horizon / MEMORIES[expert / 2])
            } else {
                0.0
            };
            (once.or(0.0) + trend)
                .max(once.or(0.0) / 2.0)
                .min((1.3 * self.recent()).max(once.or(0.0)))
        })
    }
}

/// A forecast of load.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Forecast {
    /// Requests a second.
    pub(super) expected: f64,
    /// Load exceeds `expected` by a factor of e to this power only with the accepted risk.
    pub(super) margin: f64,
    /// The highest `expected` of the time for which replicas are held.
    pub(super) held: f64,
}

/// A forecast that is waiting to be checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Promise {
    due: f64,
    experts: [f32; EXPERTS],
    blend: f64,
    spread: f64,
}

/// The forecaster for one tier's horizon.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Outlook {
    promises: VecDeque<Promise>,
    /// Each expert's mean squared relative error.
    losses: [Mean; EXPERTS],
    /// The blend's squared relative error, less that of counting Poisson arrivals.
    variance: Mean,
    /// Seconds for which load was above the forecast by each number of deviations.
    tail: [f32; BINS],
    /// Seconds of all errors.
    seen: f64,
    peak: Peak,
    /// The last forecast that fell due, if load was far beyond it.
    pub(super) surprise: Option<f64>,
}

impl Default for Outlook {
    fn default() -> Self {
        Self {
            promises: VecDeque::new(),
            losses: std::array::from_fn(|expert| {
                Mean::guess(if expert % 2 == 0 { 0.01 } else { 0.02 }, 30.0)
            }),
            variance: Mean::guess(0.12_f64.powi(2), 60.0),
            tail: [0.0; BINS],
            seen: 0.0,
            peak: Peak::default(),
            surprise: None,
        }
    }
}

/// Below this many requests a second, errors are no longer relative.
const FAINT: f64 = 0.05;

/// The relative variance of `Load::recent` that comes from counting alone.
fn counting_variance(rate: f64) -> f64 {
    1.0 / (25.0 * rate.max(FAINT))
}

impl Outlook {
    /// Checks the forecasts that fell due by `time`, and makes one for `horizon` seconds later.
    pub(super) fn learn(&mut self, load: &Load, time: f64, horizon: f64, hold: f64) {
        let actual = load.recent();
        let spacing = horizon / 8.0;
        self.promises
            .retain(|promise| (time - 2.0 * horizon..time + 2.0 * horizon).contains(&promise.due));
        while let Some(promise) = self
            .promises
            .pop_front_if(|promise| promise.due <= time + 1.0)
        {
            let seconds = self.promises.front().map_or(spacing, |next| {
                (next.due - promise.due).min(horizon).max(0.0)
            });
            let next = self
                .promises
                .front()
                .map_or(promise.experts, |next| next.experts);
            for ((loss, forecast), next) in self.losses.iter_mut().zip(promise.experts).zip(next) {
                let scale = promise.blend.max(actual).max(FAINT);
                // Replicas are held after each peak of a forecast, so a jumpy one costs more.
                let (error, jump) = (
                    (actual - f64::from(forecast)) / scale,
                    f64::from(next - forecast) / scale,
                );
                let jumpiness = 0.15 * jump * jump * hold / seconds.max(1.0);
                loss.add(
                    (error * error + jumpiness).min((5.0 * promise.spread).powi(2)),
                    seconds,
                    2400.0,
                );
            }
            let deviations =
                (actual - promise.blend) / promise.blend.max(FAINT) / promise.spread.max(1e-6);
            let edge = promise.blend.max(FAINT) * (1.0 + 2.5 * promise.spread) * 1.25;
            self.surprise = (actual > edge).then_some(promise.blend);
            // One step in load says little of the minutes after it, and a fall hurts nobody.
            let error = deviations.clamp(-2.5, 4.0) * promise.spread;
            if load.shifted_for > 0.0
                || (self.surprise.is_some() && actual > 2.0 * promise.blend)
                || (self.seen < 120.0 && deviations > 4.0)
            {
                continue;
            }
            self.variance.add(
                error * error - counting_variance(promise.blend),
                seconds,
                2400.0,
            );
            let fade = (-seconds / A_DAY).exp();
            self.seen = self.seen * fade + seconds;
            for (bin, exceeded) in self.tail.iter_mut().enumerate() {
                let added = if deviations > BIN * bin as f64 {
                    seconds
                } else {
                    0.0
                };
                *exceeded = (f64::from(*exceeded) * fade + added) as f32;
            }
        }
        if self
            .promises
            .back()
            .is_none_or(|last| time + horizon - last.due >= spacing)
        {
            let experts = load.forecasts(horizon);
            let blend = blend(self.weights(), experts);
            let spread = self.spread(blend);
            self.promises.push_back(Promise {
                due: time + horizon,
                experts: experts.map(|rate| rate as f32),
                blend,
                spread,
            });
        }
    }

    /// Takes back the forecasts that were made for another level of load.
    pub(super) fn withdraw(&mut self) {
        self.promises.clear();
        self.surprise = None;
    }

    /// `risk` is the accepted chance that load exceeds the margin.
    pub(super) fn forecast(
        &mut self,
        load: &Load,
        now: f64,
        horizon: f64,
        risk: f64,
        hold: f64,
    ) -> Forecast {
        // Pods that are removed now are missed now, even if load is falling.
        let weights = self.weights();
        let level =
            blend(weights, load.forecasts(horizon)).max(blend(weights, load.forecasts(0.0)));
        let highest = |until: f64| {
            let mut forecasts = load.forecasts(horizon);
            let ahead = load
                .profile
                .iter()
                .take((until / SLOT).round() as usize + 1);
            forecasts[SEASON] = ahead.fold(forecasts[SEASON], |highest, rate| highest.max(*rate));
            blend(weights, forecasts).max(level)
        };
        // Replicas stay if the season will soon want them back.
        let (blend, coming) = (highest(horizon), highest(horizon + hold));
        let spread = self.spread(blend);
        let margin = (self.deviations(risk) * spread).min(1.5).ln_1p();
        // Load beyond the margin is here already, and may not have stopped rising.
        let (latest, rise) = load.latest;
        let noise = counting_variance(latest).sqrt();
        let surge = if latest > blend * (1.0 + 4.0 * spread + noise) {
            latest + 0.25 * rise.max(0.0)
        } else {
            0.0
        };
        let blend = if load.shifted_for > 0.0 {
            blend.max(load.recent())
        } else {
            blend
        };
        let expected = blend.max(load.recent().max(surge) * (-1.0 * noise.min(0.2) - margin).exp());
        Forecast {
            expected,
            margin,
            held: self.peak.add(now, expected, hold).max(coming),
        }
    }

    fn weights(&self) -> [f64; EXPERTS] {
        let losses = self.losses.map(|loss| loss.or(1.0).max(1e-9));
        let best = losses.into_iter().fold(f64::MAX, f64::min);
        let weights = losses.map(|loss| (best / loss).powi(6.0 as i32));
        let total: f64 = weights.iter().sum();
        weights.map(|weight| weight / total)
    }

    /// The relative deviation of the load around a forecast of `rate`.
    pub(super) fn spread(&self, rate: f64) -> f64 {
        let counting = counting_variance(rate);
        (self.variance.or(0.0) + counting)
            .max(counting / 2.0)
            .max(1e-5)
            .sqrt()
    }

    /// The error, in deviations, that is exceeded with a chance of `risk`.
    fn deviations(&self, risk: f64) -> f64 {
        // Until there is a record, the tail is taken to be logistic: a little heavier than normal.
        let prior = 14_400.0;
        let chance = |bin: usize| {
            let assumed = 1.0 / (1.0 + (1.8 * BIN * bin as f64).exp());
            (f64::from(self.tail[bin]) + prior * assumed) / (self.seen + prior)
        };
        let Some(bin) = (1..BINS).find(|bin| chance(*bin) <= risk) else {
            return BIN * BINS as f64;
        };
        let back = (risk / chance(bin)).ln() / (chance(bin - 1) / chance(bin)).ln().max(1e-9);
        BIN * (bin as f64 - back.clamp(0.0, 1.0))
    }
}

fn blend(weights: [f64; EXPERTS], forecasts: [f64; EXPERTS]) -> f64 {
    weights
        .iter()
        .zip(forecasts)
        .map(|(weight, rate)| weight * rate)
        .sum()
}
