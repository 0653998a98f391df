//! Forecasts offered load as far ahead as a pod takes to become Ready, with the error to expect.
//!
//! Smooth traffic is best told by its trend, noisy traffic by its long mean, and a step by the
//! last sample. So several plain forecasts run side by side, weighted by their recent errors.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::load::{EXPERTS, FAINT, Load, counting_variance};
use crate::smoothing::{Mean, Peak};

/// Seconds over which errors are averaged.
const ERROR_MEMORY: f64 = 2400.0;
/// Averages that have just begun err more than they will. So the experts' errors are kept only for
/// this share of the forecaster's age, plus these seconds.
const YOUNG_MEMORY: (f64, f64) = (0.4, 120.0);
/// The relative error that is assumed at first, and the seconds of errors that it is worth.
const FIRST_SPREAD: (f64, f64) = (0.07, 60.0);
/// An expert's weight falls with this power of its loss.
const SELECTIVITY: i32 = 6;
/// What a forecast's own movement counts for, against its error.
const JUMPINESS: f64 = 0.15;
/// Load this many times a forecast and its usual margin is a surge.
const SURGE: f64 = 1.25;
/// The tail of the errors is counted in bins of this many deviations, over about a day.
const BIN: f64 = 0.25;
const BINS: usize = 32;
const TAIL_MEMORY: f64 = 86_400.0;
/// The seconds of errors that the assumed tail is worth.
const TAIL_PRIOR: f64 = 14_400.0;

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
    /// The blend's squared relative error, less that of counting.
    variance: Mean,
    /// Seconds for which load was above the forecast by each number of deviations.
    tail: [f32; BINS],
    /// Seconds of all errors.
    seen: f64,
    peak: Peak,
    /// The last forecast that fell due, if load surged beyond it.
    pub(super) surprise: Option<f64>,
}

impl Default for Outlook {
    fn default() -> Self {
        Self {
            promises: VecDeque::new(),
            // Trends have to earn their weight.
            losses: std::array::from_fn(|expert| Mean::guess([0.01, 0.02][expert % 2], 30.0)),
            variance: Mean::guess(FIRST_SPREAD.0.powi(2), FIRST_SPREAD.1),
            tail: [0.0; BINS],
            seen: 0.0,
            peak: Peak::default(),
            surprise: None,
        }
    }
}

impl Outlook {
    /// Checks the forecasts that fell due by `time`, and makes one for `horizon` seconds later.
    pub(super) fn learn(&mut self, load: &Load, time: f64, horizon: f64, hold: f64) {
        let spacing = horizon / 8.0;
        self.promises
            .retain(|promise| (promise.due - time).abs() < 2.0 * horizon);
        while let Some(promise) = self
            .promises
            .pop_front_if(|promise| promise.due <= time + 1.0)
        {
            let next = self.promises.front().unwrap_or(&promise).clone();
            let seconds = (next.due - promise.due).max(spacing).min(horizon);
            self.score_experts(load.recent(), &promise, &next, seconds, hold);
            self.score_blend(load, &promise, seconds);
        }
        if self
            .promises
            .back()
            .is_none_or(|last| time + horizon - last.due >= spacing)
        {
            let experts = load.forecasts(horizon);
            let blend = self.blend(experts);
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
        let blend = self
            .blend(load.forecasts_through(horizon, horizon))
            .max(self.blend(load.forecasts(0.0)));
        let spread = self.spread(blend);
        let margin = (self.deviations(risk) * spread).min(1.5).ln_1p();

        // The plan never provides for less than the load that is here, which may still be rising.
        let (latest, rise) = load.latest;
        let noise = counting_variance(latest).sqrt();
        let is_surging = latest > blend * (1.0 + 4.0 * spread + noise);
        let present = load.recent().max(if is_surging {
            latest + rise.max(0.0) / 4.0
        } else {
            0.0
        });
        let floor = present * (-noise.min(0.2) - margin).exp();
        let expected = blend.max(floor).max(if load.is_shifting() {
            load.recent()
        } else {
            0.0
        });

        // Replicas also stay if the season will soon want them back.
        let coming = self.blend(load.forecasts_through(horizon, horizon + hold));
        Forecast {
            expected,
            margin,
            held: self.peak.add(now, expected, hold).max(coming),
        }
    }

    /// The relative deviation of the load around a forecast of `rate`.
    pub(super) fn spread(&self, rate: f64) -> f64 {
        let counting = counting_variance(rate);
        // Errors made before the blend found its best expert will not be made again.
        (self.variance.or(0.0) + counting)
            .min(self.least_loss())
            .max(counting / 2.0)
            .max(1e-5)
            .sqrt()
    }

    fn score_experts(
        &mut self,
        actual: f64,
        promise: &Promise,
        next: &Promise,
        seconds: f64,
        hold: f64,
    ) {
        let scale = promise.blend.max(actual).max(FAINT);
        let memory = (YOUNG_MEMORY.0 * self.seen + YOUNG_MEMORY.1).min(ERROR_MEMORY);
        for ((loss, forecast), next) in self
            .losses
            .iter_mut()
            .zip(promise.experts)
            .zip(next.experts)
        {
            let (error, jump) = (
                (actual - f64::from(forecast)) / scale,
                f64::from(next - forecast) / scale,
            );
            // Replicas are held after each peak of a forecast, so a jumpy one costs more.
            let cost = error * error + JUMPINESS * jump * jump * hold / seconds.max(1.0);
            loss.add(cost.min((5.0 * promise.spread).powi(2)), seconds, memory);
        }
    }

    fn score_blend(&mut self, load: &Load, promise: &Promise, seconds: f64) {
        let (actual, forecast) = (load.recent(), promise.blend.max(FAINT));
        let deviations = (actual - promise.blend) / forecast / promise.spread.max(1e-6);
        self.surprise =
            (actual > SURGE * forecast * (1.0 + 2.5 * promise.spread)).then_some(promise.blend);
        // One step in load says little of the minutes after it.
        let is_step = load.is_shifting()
            || (self.surprise.is_some() && actual > 2.0 * forecast)
            || (self.seen < 120.0 && deviations > 4.0);
        if is_step {
            return;
        }
        let error = deviations.clamp(-2.5, 4.0) * promise.spread;
        self.variance.add(
            error * error - counting_variance(promise.blend),
            seconds,
            ERROR_MEMORY,
        );
        let fade = (-seconds / TAIL_MEMORY).exp();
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

    fn least_loss(&self) -> f64 {
        let losses = self.losses.iter().map(|loss| loss.or(1.0));
        losses.fold(f64::MAX, f64::min).max(1e-9)
    }

    fn blend(&self, forecasts: [f64; EXPERTS]) -> f64 {
        let best = self.least_loss();
        let weights = (self.losses).map(|loss| (best / loss.or(1.0).max(best)).powi(SELECTIVITY));
        let total: f64 = weights
            .iter()
            .zip(forecasts)
            .map(|(weight, rate)| weight * rate)
            .sum();
        total / weights.iter().sum::<f64>()
    }

    /// The error, in deviations, that is exceeded with a chance of `risk`.
    fn deviations(&self, risk: f64) -> f64 {
        let chance = |bin: usize| {
            // A logistic tail of unit variance: a little heavier than the normal one.
            let assumed = 1.0 / (1.0 + (1.8 * BIN * bin as f64).exp());
            (f64::from(self.tail[bin]) + TAIL_PRIOR * assumed) / (self.seen + TAIL_PRIOR)
        };
        let Some(bin) = (1..BINS).find(|bin| chance(*bin) <= risk) else {
            return BIN * BINS as f64;
        };
        let back = (risk / chance(bin)).ln() / (chance(bin - 1) / chance(bin)).ln().max(1e-9);
        BIN * (bin as f64 - back.clamp(0.0, 1.0))
    }
}
