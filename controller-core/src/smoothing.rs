//! Averages and extremes over recent time.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

/// A weighted mean that forgets. It has no value until it has had one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mean {
    value: f64,
    weight: f64,
}

impl Mean {
    /// A mean that starts from a guess worth `weight`.
    pub(crate) fn guess(value: f64, weight: f64) -> Self {
        Self { value, weight }
    }

    /// Older values fade by a factor of e for each `memory` of weight that is added.
    pub(crate) fn add(&mut self, value: f64, weight: f64, memory: f64) {
        if weight > 0.0 {
            self.weight = self.weight * (-weight / memory).exp() + weight;
            self.value += (value - self.value) * weight / self.weight;
        }
    }

    pub(crate) fn get(self) -> Option<f64> {
        (self.weight > 0.0).then_some(self.value)
    }

    pub(crate) fn weight(self) -> f64 {
        self.weight
    }

    pub(crate) fn or(self, default: f64) -> f64 {
        self.get().unwrap_or(default)
    }
}

/// The highest value of a sliding window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Peak {
    /// Times and values, with the values falling.
    candidates: VecDeque<(f64, f64)>,
}

impl Peak {
    /// Adds a value, and returns the highest of the last `window` seconds.
    pub(crate) fn add(&mut self, now: f64, value: f64, window: f64) -> f64 {
        self.candidates
            .retain(|&(at, held)| now - at < window && held > value);
        self.candidates.push_back((now, value));
        self.candidates[0].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mean_starts_at_its_first_value_and_forgets_it() {
        let mut mean = Mean::default();
        assert_eq!(mean.get(), None);
        mean.add(10.0, 1.0, 5.0);
        assert_eq!(mean.get(), Some(10.0));
        (0..100).for_each(|_| mean.add(2.0, 1.0, 5.0));
        assert!((mean.or(0.0) - 2.0).abs() < 1e-6);
    }

    #[test]
    fn a_peak_is_held_for_its_window() {
        let mut peak = Peak::default();
        let held = [
            (0.0, 9.0),
            (10.0, 4.0),
            (20.0, 5.0),
            (30.0, 1.0),
            (50.0, 1.0),
        ]
        .map(|(now, value)| peak.add(now, value, 30.0));
        assert_eq!(held, [9.0, 9.0, 9.0, 5.0, 1.0]);
    }
}
