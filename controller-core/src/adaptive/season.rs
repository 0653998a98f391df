//! Finds load that repeats, as timers make it, and forecasts it from the periods before.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

/// Seconds in a slot of history.
pub(super) const SLOT: f64 = 30.0;
const HISTORY: usize = 720;
/// Periods from three minutes to two hours, in slots. A day's cycle is slow enough for a trend.
const PERIODS: std::ops::RangeInclusive<usize> = 6..=240;
/// Load is taken relative to its mean over this many slots.
const LEVEL: usize = 20;
const MAX_REPEATS: usize = 12;
/// Slots between searches for the period.
const SEARCH: i64 = 10;
/// The share of the variance of load's changes that a period must explain.
const LEAST_EXPLAINED: f64 = 0.15;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Season {
    /// ln(1 + load) in thousandths, newest first.
    history: VecDeque<u16>,
    /// The number of the newest slot.
    slot: i64,
    period: Option<usize>,
}

impl Season {
    pub(super) fn add(&mut self, time: f64, rate: f64) {
        let slot = (time / SLOT) as i64;
        let value = (1000.0 * rate.ln_1p()).round() as u16;
        let passed = slot.saturating_sub(self.slot);
        if !(0..HISTORY as i64).contains(&passed) {
            self.history.clear();
        }
        if passed == 0
            && let Some(newest) = self.history.front_mut()
        {
            *newest = value;
        } else {
            let slots = if self.history.is_empty() { 1 } else { passed };
            (0..slots).for_each(|_| self.history.push_front(value));
            self.history.truncate(HISTORY);
        }
        if slot / SEARCH != self.slot / SEARCH {
            self.period = self.find_period();
        }
        self.slot = slot;
    }

    /// The load to expect in each of the next `slots`, starting with the present one.
    pub(super) fn profile(&self, slots: usize) -> Vec<f64> {
        let Some(period) = self.period.filter(|period| PERIODS.contains(period)) else {
            return Vec::new();
        };
        let level = |back: usize| {
            self.history
                .iter()
                .skip(back)
                .take(LEVEL)
                .map(|value| f64::from(*value))
                .sum::<f64>()
                / LEVEL as f64
        };
        let repeats = (1..=MAX_REPEATS)
            .map(|repeat| repeat * period)
            .filter(|back| back + LEVEL <= self.history.len());
        let levels: Vec<(usize, f64)> = repeats.map(|back| (back, level(back))).collect();
        let now = level(0);
        let at = |ahead: usize| {
            let rise = |(back, level): &(usize, f64)| {
                Some(f64::from(self.history[back.checked_sub(ahead)?]) - level)
            };
            let mut rises: Vec<f64> = levels.iter().filter_map(rise).collect();
            rises.sort_by(f64::total_cmp);
            // The middle half, so that one unusual period does not repeat.
            let middle = &rises[(rises.len() + 1) / 4..rises.len() - (rises.len() + 1) / 4];
            (!middle.is_empty()).then(|| {
                ((now + middle.iter().sum::<f64>() / middle.len() as f64) / 1000.0)
                    .exp_m1()
                    .max(0.0)
            })
        };
        (0..slots).map_while(at).collect()
    }

    /// The period that best explains the changes of load, by their autocorrelation.
    fn find_period(&self) -> Option<usize> {
        let earlier = self.history.iter().skip(2);
        let mut changes: Vec<f32> = self
            .history
            .iter()
            .zip(earlier)
            .map(|(now, before)| (f32::from(*now) - f32::from(*before)).clamp(-500.0, 500.0))
            .collect();
        let trend = changes.iter().sum::<f32>() / changes.len() as f32;
        changes.iter_mut().for_each(|change| *change -= trend);
        let moment = |lag: usize| {
            let products = changes.iter().zip(&changes[lag..]).map(|(a, b)| a * b);
            f64::from(products.sum::<f32>()) / (changes.len() - lag) as f64
        };
        let usable =
            PERIODS.filter(|period| changes.len() >= (period * 3 / 2).max(period + 2 * LEVEL));
        let variance = moment(0).max(1.0);
        let explained = |period: usize| {
            let correlation = (moment(period) / variance).clamp(0.0, 1.0);
            // The mean of more periods has less of their noise.
            let repeats = (changes.len() / period).min(MAX_REPEATS) as f64;
            (
                correlation
                    - 0.5 * (1.0 - correlation) / repeats
                    - 2.0 / ((changes.len() - period) as f64).sqrt(),
                period,
            )
        };
        usable
            .map(explained)
            .filter(|(share, _)| *share > LEAST_EXPLAINED)
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, period)| period)
    }
}
