//! The load generator's own record of latencies.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Load;

/// What the generator has sent.
#[derive(Clone, Debug, Deserialize)]
pub struct Log {
    /// The time of reading.
    pub now: f64,
    /// In order of sending.
    pub requests: Vec<Request>,
}

/// One request.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Request {
    /// When it was due.
    pub sent: f64,
    /// Seconds from then to its end, or to now while it is pending.
    pub latency: f64,
    /// How it ended.
    pub outcome: Outcome,
}

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    /// With a good answer.
    Served,
    /// With 429.
    Refused,
    /// With an error or a broken connection.
    Failed,
    /// With no answer within the timeout.
    TimedOut,
    /// Not yet.
    Pending,
}

impl Log {
    /// Seconds for which the 95th percentile must meet a target to hold it.
    pub const HELD_FOR: f64 = 30.0;

    /// Whether the latest window holds the target, and lies wholly after `since`.
    pub fn holds(&self, target: Duration, since: f64) -> bool {
        let target = target.as_secs_f64();
        // A request this old that is still pending has missed the target already.
        let end = self.now - target;
        let start = end - Self::HELD_FOR;
        start >= since
            && self
                .percentile(0.95, start..end)
                .is_some_and(|latency| latency <= target)
    }

    /// The requests that were sent in a window.
    pub fn within(&self, window: Range<f64>) -> impl Iterator<Item = &Request> {
        self.requests
            .iter()
            .filter(move |request| window.contains(&request.sent))
    }

    /// The exact percentile of a window, by nearest rank. A failure counts as a timeout.
    pub fn percentile(&self, quantile: f64, window: Range<f64>) -> Option<f64> {
        let latency = |request: &Request| match request.outcome {
            Outcome::Failed | Outcome::Refused => Load::TIMEOUT.as_secs_f64(),
            _ => request.latency,
        };
        let mut latencies: Vec<_> = self.within(window).map(latency).collect();
        latencies.sort_by(f64::total_cmp);
        // The small term keeps rounding from lifting a whole rank to the next.
        let rank = (quantile * latencies.len() as f64 - 1e-9).ceil() as usize;
        latencies.get(rank.checked_sub(1)?).copied()
    }
}
