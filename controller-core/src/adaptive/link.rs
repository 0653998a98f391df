//! Ties the curves' mean delays to the measured percentile, and learns how much that varies.

use serde::{Deserialize, Serialize};

use super::model::Tail;
use crate::{ledger::Minute, smoothing::Mean};

/// How far each gain may be from 1 before anything is known.
const GAIN_SPREAD: f64 = 0.25;
/// How far each gain moves in a minute, relatively.
const GAIN_DRIFT: [f64; 2] = [0.004, 0.015];
/// Each kind of noise as its variance for one request, and the deviation that no count removes.
const LOAD_NOISE: (f64, f64) = (3.0, 0.006);
const LATENCY_NOISE: (f64, f64) = (0.1, 0.015);
/// Minutes over which the size of the noise is learned.
const SCATTER_MEMORY: f64 = 60.0;

/// percentile = gains · (unloaded, queueing), tracked by a Kalman filter. All are shares of the target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Link {
    gains: [f64; 2],
    covariance: [[f64; 2]; 2],
    /// Squared errors over the variance that sampling explains.
    scatter: Mean,
    /// The model's two parts and its elasticity, over the minute so far.
    minute: [Mean; 3],
    was_outlier: bool,
}

impl Default for Link {
    fn default() -> Self {
        let variance = GAIN_SPREAD * GAIN_SPREAD;
        Self {
            gains: [1.0; 2],
            covariance: [[variance, 0.5 * variance], [0.5 * variance, variance]],
            scatter: Mean::guess(1.0, 20.0),
            minute: Default::default(),
            was_outlier: false,
        }
    }
}

/// The deviation of one window's percentile, as logarithms.
#[derive(Clone, Copy, Debug)]
pub(super) struct Noise {
    /// The part that acts like more load: runs of arrivals and of long requests.
    pub(super) in_load: f64,
    /// The part that does not: few requests lie beyond the percentile.
    pub(super) in_latency: f64,
}

impl Noise {
    fn of_sampling(requests: f64, quantile: f64) -> Self {
        let beyond = (requests * (1.0 - quantile)).max(5.0);
        Self {
            in_load: (LOAD_NOISE.0 / requests.max(20.0) + LOAD_NOISE.1.powi(2)).sqrt(),
            in_latency: (LATENCY_NOISE.0 / beyond + LATENCY_NOISE.1.powi(2)).sqrt(),
        }
    }
}

impl Link {
    pub(super) fn pressure(&self, tail: Tail) -> f64 {
        self.gains[0] * tail.unloaded + self.gains[1] * tail.queueing
    }

    /// For a window of so many requests.
    pub(super) fn noise(&self, requests: f64, quantile: f64) -> Noise {
        let Noise {
            in_load,
            in_latency,
        } = Noise::of_sampling(requests, quantile);
        let scale = self.scatter.or(1.0).sqrt();
        // A gain that is not known yet is as much of a risk as noise is.
        let [[unloaded, both], [_, queueing]] = self.covariance;
        let doubt = 0.3 * (unloaded + 2.0 * both + queueing).max(0.0) / 4.0;
        Noise {
            in_load: scale * in_load,
            in_latency: ((scale * in_latency).powi(2) + doubt).sqrt(),
        }
    }

    /// Notes what the model gives for a window that ran.
    pub(super) fn expect(&mut self, tail: Tail, elasticity: f64, requests: f64) {
        for (mean, value) in self
            .minute
            .iter_mut()
            .zip([tail.unloaded, tail.queueing, elasticity])
        {
            mean.add(value, requests, f64::MAX);
        }
    }

    /// Compares a finished minute with what was expected of it, unless it `is_spoilt`.
    ///
    /// Returns whether it was a lone outlier near or above the target.
    pub(super) fn learn(&mut self, minute: Minute, quantile: f64, is_spoilt: bool) -> bool {
        let [Some(unloaded), Some(queueing), Some(elasticity)] =
            std::mem::take(&mut self.minute).map(Mean::get)
        else {
            return false;
        };
        let expected = self.pressure(Tail { unloaded, queueing });
        let noise = Noise::of_sampling(minute.requests, quantile);
        let sampling =
            ((elasticity * noise.in_load).powi(2) + noise.in_latency.powi(2)) * expected * expected;
        let parts = [unloaded, queueing];
        let spread = self
            .covariance
            .map(|row| row[0] * parts[0] + row[1] * parts[1]);
        let doubt = spread[0] * parts[0] + spread[1] * parts[1];
        // The straight line need only be right near the target.
        let distant = (0.1 * (0.85 - expected).max(0.0)).powi(2);
        let variance = self.scatter.or(1.0) * sampling + doubt + distant;
        let is_outlier = minute.pressure > 0.8
            && expected < 0.9
            && minute.pressure - expected > 4.0 * variance.sqrt();
        let is_lone = !std::mem::replace(&mut self.was_outlier, is_outlier) && is_outlier;
        if is_spoilt || expected > 1.5 {
            return is_lone;
        }
        let error = (minute.pressure - expected)
            .max(-3.0 * variance.sqrt())
            .min(3.0 * variance.sqrt());

        let scatter = self.scatter.or(1.0) * error * error / variance;
        self.scatter.add(
            scatter.max(1e-3),
            (expected * expected).min(1.0),
            SCATTER_MEMORY,
        );
        for row in 0..2 {
            self.gains[row] = (self.gains[row] + spread[row] * error / variance).clamp(0.2, 20.0);
            for column in 0..2 {
                self.covariance[row][column] -= spread[row] * spread[column] / variance;
            }
            let drift = GAIN_DRIFT[row] * self.gains[row];
            self.covariance[row][row] += if self.covariance[row][row] < GAIN_SPREAD * GAIN_SPREAD {
                drift * drift
            } else {
                0.0
            };
        }
        is_lone
    }
}
