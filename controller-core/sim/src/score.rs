//! How well a run held its target, and at what cost.

use std::iter::Sum;

use serde::{Deserialize, Serialize};

use crate::Scenario;

/// A window is merged with the next until this many requests lie beyond the percentile.
const TAIL_REQUESTS: f64 = 5.0;

/// The requests that arrived in one scored window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    /// Seconds since the start of the run.
    pub end: f64,
    /// Their exact percentile in seconds. One that got no good answer counts as the timeout.
    pub latency: f64,
}

/// Totals of one run. The sum of several pools their windows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// Scored windows.
    pub windows: u64,
    /// Those whose percentile was above the target.
    pub missed: u64,
    /// The sum over windows of the squared error, relative to the target.
    pub squared_error: f64,
    /// Simulated time.
    pub seconds: f64,
    /// Replicas integrated over that time, starting and leaving pods included.
    pub replica_seconds: f64,
    /// Changes of a tier's replica count.
    pub changes: u64,
    /// Requests sent.
    pub requests: u64,
}

impl Score {
    /// The share of windows above the target (Lama and Zhou, equation 20).
    pub fn violation(&self) -> f64 {
        self.missed as f64 / self.windows.max(1) as f64
    }

    /// The root mean square error, relative to the target (equation 19).
    pub fn deviation(&self) -> f64 {
        (self.squared_error / self.windows.max(1) as f64).sqrt()
    }

    /// The mean total of replicas.
    pub fn replicas(&self) -> f64 {
        self.replica_seconds / self.seconds
    }

    /// Changes an hour, summed over the tiers.
    pub fn changes_per_hour(&self) -> f64 {
        self.changes as f64 * 3600.0 / self.seconds
    }
}

impl Sum for Score {
    fn sum<I: Iterator<Item = Self>>(scores: I) -> Self {
        scores.fold(Self::default(), |a, b| Self {
            windows: a.windows + b.windows,
            missed: a.missed + b.missed,
            squared_error: a.squared_error + b.squared_error,
            seconds: a.seconds + b.seconds,
            replica_seconds: a.replica_seconds + b.replica_seconds,
            changes: a.changes + b.changes,
            requests: a.requests + b.requests,
        })
    }
}

/// Cuts requests into windows by their time of arrival.
pub(crate) struct Scorer {
    pub(crate) score: Score,
    pub(crate) windows: Vec<Window>,
    /// The bits of each latency, which sort as the latencies do.
    latencies: Vec<u32>,
    end: f64,
    length: f64,
    quantile: f64,
    target: f32,
}

impl Scorer {
    pub(crate) fn new(scenario: &Scenario, length: f64) -> Self {
        Self {
            score: Score::default(),
            windows: Vec::new(),
            latencies: Vec::new(),
            end: length,
            length,
            quantile: scenario.quantile(),
            target: scenario.target.as_secs_f64() as f32,
        }
    }

    /// Requests must come in order of `sent`.
    #[inline]
    pub(crate) fn record(&mut self, sent: f64, latency: f32) {
        if sent >= self.end {
            if self.is_full() {
                self.close();
            }
            self.end = ((sent / self.length).floor() + 1.0) * self.length;
        }
        self.latencies.push(latency.to_bits());
    }

    /// Ends the run. A sparse last window counts only if there is no other.
    pub(crate) fn finish(&mut self) {
        if self.is_full() || (self.windows.is_empty() && !self.latencies.is_empty()) {
            self.close();
        }
        self.score.requests += self.latencies.drain(..).len() as u64;
    }

    fn is_full(&self) -> bool {
        self.latencies.len() as f64 * (1.0 - self.quantile) >= TAIL_REQUESTS - 1e-6
    }

    fn close(&mut self) {
        let rank = (self.quantile * self.latencies.len() as f64 - 1e-6).ceil() as usize;
        let latency = f32::from_bits(*self.latencies.select_nth_unstable(rank - 1).1);
        self.score.windows += 1;
        self.score.missed += u64::from(latency > self.target);
        self.score.squared_error += f64::from(latency / self.target - 1.0).powi(2);
        self.score.requests += self.latencies.drain(..).len() as u64;
        self.windows.push(Window {
            end: self.end,
            latency: f64::from(latency),
        });
    }
}
