//! Keeps score: whether the target holds now, and how many minutes have missed it.

use serde::{Deserialize, Serialize};

use crate::{Config, Histogram, Metrics, Percentile, Verdict, reading::Reading, smoothing::Mean};

/// Recent requests fade by e in this time, so that a minute-old backlog no longer shows at p95.
const RECENT_MEMORY: f64 = 20.0;
/// Sparse traffic is remembered until this many requests lie beyond the percentile...
const ENOUGH_BEYOND: f64 = 5.0;
/// ...but fades by e in this time whatever its count.
const LONGEST_MEMORY: f64 = 600.0;
/// Requests this many targets slow fade faster once new ones are quick again, however few.
const BACKLOG: f64 = 1.5;
const CLEARED_MEMORY: f64 = 7.0;
const MINUTE: f64 = 60.0;
const MINUTES_A_DAY: f64 = 1440.0;

/// Requests by outcome.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Outcomes {
    latency: Histogram,
    refused: f64,
    failed: f64,
}

impl Outcomes {
    fn blend(&mut self, kept: f64, metrics: &Metrics, added: f64) {
        self.latency.blend(kept, &metrics.latency, added);
        self.refused = self.refused * kept + metrics.refused * added;
        self.failed = self.failed * kept + metrics.failed * added;
    }

    fn total(&self) -> f64 {
        self.latency.count() + self.refused + self.failed
    }

    /// The percentile over the target. Refusals beyond the allowance put it above 1.
    fn pressure(&self, config: &Config) -> Option<f64> {
        let latency = self
            .latency
            .estimate(config.quantile)
            .map(|estimate| estimate / config.target.as_secs_f64());
        let refused = self.refused / self.total().max(1e-9);
        if refused > 1.0 - config.quantile {
            return Some(latency.unwrap_or(0.0).max(1.0 + 2.0 * refused));
        }
        latency
    }

    /// Only what the buckets prove.
    fn verdict(&self, config: &Config) -> Verdict {
        // A bound that was converted from milliseconds may be off in its last digit.
        let (target, slack) = (config.target.as_secs_f64(), 1e-9);
        let allowed = (1.0 - config.quantile) * self.total() - self.refused - self.failed;
        if self
            .latency
            .count_where(|bucket| bucket.lower >= target - slack)
            > allowed
        {
            Verdict::Missed
        } else if self
            .latency
            .count_where(|bucket| bucket.upper > target + slack)
            > allowed
        {
            Verdict::Unresolved
        } else {
            Verdict::Met
        }
    }
}

/// How the service is doing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standing {
    pub(crate) verdict: Verdict,
    pub(crate) observed: Option<Percentile>,
    /// The percentile over the target, for steering: above 1 is a miss. `None` when idle.
    pub(crate) pressure: Option<f64>,
    /// Failures are well above their usual share.
    pub(crate) is_failing: bool,
    /// Some scored window has met the target.
    pub(crate) was_ever_met: bool,
    /// The scored window that this step closed, if any.
    pub(crate) minute: Option<Minute>,
}

impl Standing {
    pub(crate) fn is_slow(&self) -> bool {
        self.pressure.is_some_and(|pressure| pressure > 1.0)
    }
}

/// A scored window: a minute, or longer where traffic is sparse.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Minute {
    pub(crate) pressure: f64,
    pub(crate) requests: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ledger {
    recent: Outcomes,
    /// Seconds since the last request.
    quiet: f64,
    minute: Outcomes,
    minute_length: f64,
    /// Share of scored windows that missed.
    missed: Mean,
    usual_failures: Mean,
    was_ever_met: bool,
}

impl Default for Ledger {
    fn default() -> Self {
        Self {
            recent: Outcomes::default(),
            quiet: 0.0,
            minute: Outcomes::default(),
            minute_length: 0.0,
            // The budget is a day's, so a new service starts with all of it.
            missed: Mean::guess(0.0, MINUTES_A_DAY),
            usual_failures: Mean::guess(0.0, 60.0),
            was_ever_met: false,
        }
    }
}

impl Ledger {
    pub(crate) fn record(
        &mut self,
        config: &Config,
        metrics: &Metrics,
        reading: &Reading,
    ) -> Standing {
        let enough = ENOUGH_BEYOND / (1.0 - config.quantile);
        let added = reading.fresh / reading.window;
        let mut latest = Outcomes::default();
        latest.blend(0.0, metrics, 1.0);

        let fade = |memory: f64| (-reading.fresh / memory).exp();
        let needed = (enough - added * latest.total()) / self.recent.total().max(1e-9);
        let has_cleared = self.recent.pressure(config) > Some(BACKLOG)
            && latest.pressure(config).is_some_and(|latest| latest < 1.0);
        let kept = if has_cleared {
            fade(CLEARED_MEMORY)
        } else {
            needed.clamp(fade(RECENT_MEMORY), fade(LONGEST_MEMORY))
        };
        self.recent.blend(kept, metrics, added);
        self.quiet = if latest.total() > 0.0 {
            0.0
        } else {
            self.quiet + reading.fresh
        };
        if self.quiet >= MINUTE.min(4.0 * reading.window) {
            self.recent = Outcomes::default();
        }

        let failures = self.recent.failed / self.recent.total().max(1e-9);
        let is_failing = failures > 0.01 + 2.0 * self.usual_failures.or(0.0);
        self.usual_failures.add(failures, reading.fresh, 3600.0);

        // A backlog that has just cleared still fills the recent requests.
        let pressure = self
            .recent
            .pressure(config)
            .map(|recent| match latest.pressure(config) {
                Some(latest) if recent > 1.0 => recent.min(latest),
                _ => recent,
            });
        let is_idle = self.recent.total() <= 0.0;
        Standing {
            verdict: if is_idle {
                Verdict::Idle
            } else {
                self.recent.verdict(config)
            },
            observed: self.recent.latency.percentile(config.quantile),
            pressure,
            is_failing,
            was_ever_met: self.was_ever_met,
            minute: self.score(config, metrics, reading, enough),
        }
    }

    /// Forgets recent requests, after a gap or a change of target.
    pub(crate) fn interrupt(&mut self) {
        (self.recent, self.minute) = Default::default();
        (self.quiet, self.minute_length) = (0.0, 0.0);
    }

    pub(crate) fn budget_left(&self, config: &Config) -> f64 {
        1.0 - self.missed.or(0.0) / config.violation_budget.max(1e-6)
    }

    fn score(
        &mut self,
        config: &Config,
        metrics: &Metrics,
        reading: &Reading,
        enough: f64,
    ) -> Option<Minute> {
        self.minute
            .blend(1.0, metrics, reading.fresh / reading.window);
        self.minute_length += reading.fresh;
        if self.minute_length < MINUTE - reading.fresh / 2.0 || self.minute.total() < enough {
            return None;
        }
        let minute = std::mem::take(&mut self.minute);
        self.minute_length = 0.0;
        let pressure = minute.pressure(config);
        let missed = minute.verdict(config) == Verdict::Missed || pressure > Some(1.0);
        self.was_ever_met |= !missed;
        self.missed.add(f64::from(missed), 1.0, MINUTES_A_DAY);
        Some(Minute {
            pressure: pressure?,
            requests: minute.total(),
        })
    }
}
