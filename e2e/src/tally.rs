//! What became of the requests of one stretch of load on a [`Site`].

use std::fmt;
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use tokio::time::sleep;

use crate::{Load, Log, Outcome, Site};

/// Rates are requests a second.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Tally {
    /// Sent.
    pub offered: f64,
    /// Answered well, however late.
    pub served: f64,
    /// Answered well within the site's objective.
    pub in_time: f64,
    /// Answered with 429.
    pub refused: f64,
    /// Ended in an error or a timeout.
    pub failed: f64,
    /// Seconds, among those that were not refused.
    pub p95: f64,
}

impl Tally {
    /// Of the requests that were sent in a window.
    pub fn of(log: &Log, window: Range<f64>) -> Self {
        let rate = |counts: &dyn Fn(Outcome, f64) -> bool| {
            let counted = log
                .within(window.clone())
                .filter(|request| counts(request.outcome, request.latency));
            counted.count() as f64 / (window.end - window.start)
        };
        let mut admitted = log.clone();
        admitted
            .requests
            .retain(|request| request.outcome != Outcome::Refused);
        Self {
            offered: rate(&|_, _| true),
            served: rate(&|outcome, _| outcome == Outcome::Served),
            in_time: rate(&|outcome, latency| {
                outcome == Outcome::Served && latency <= Site::OBJECTIVE
            }),
            refused: rate(&|outcome, _| outcome == Outcome::Refused),
            failed: rate(&|outcome, _| matches!(outcome, Outcome::Failed | Outcome::TimedOut)),
            p95: admitted
                .percentile(0.95, window.clone())
                .unwrap_or(f64::INFINITY),
        }
    }

    /// Sends `rate` for `warm_up` and then `seconds`, and counts the latter. The load goes on.
    pub async fn measure(load: &Load, rate: f64, warm_up: f64, seconds: f64) -> Result<Self> {
        let start = load.set_rate(rate).await? + warm_up;
        sleep(Duration::from_secs_f64(warm_up + seconds)).await;
        Self::await_window(load, start..start + seconds).await
    }

    /// Waits until the window is over, and all its requests have ended.
    pub async fn await_window(load: &Load, window: Range<f64>) -> Result<Self> {
        loop {
            let log = load.log(window.start).await?;
            if log.now >= window.end
                && log
                    .within(window.clone())
                    .all(|request| request.outcome != Outcome::Pending)
            {
                return Ok(Self::of(&log, window));
            }
            sleep(Duration::from_secs_f64((window.end - log.now).max(1.0))).await;
        }
    }

    /// The share of offered requests that was refused or failed.
    pub fn blocking(&self) -> f64 {
        (self.refused + self.failed) / self.offered
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "offered {:5.1}/s  served {:5.1}/s  in time {:5.1}/s  refused {:5.1}/s  failed {:5.1}/s  p95 {:5.0} ms",
            self.offered,
            self.served,
            self.in_time,
            self.refused,
            self.failed,
            1e3 * self.p95
        )
    }
}
