//! What a step decides, and why it is not more.

use crate::{Config, Traffic};

/// With a smaller bucket, random arrivals are refused well below the limit.
const SMALLEST_BURST: f64 = 16.0;
/// A flood keeps the bucket empty, so a small one refuses no more. A large one would let a burst
/// into full pods whenever a proxy reloads its configuration, as that refills it.
const FLOOD_BURST_SHARE: f64 = 0.2;

/// The output of one step. A setting is `None` until a model has given one.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// `MaxRequestWorkers` for every pod.
    pub workers: Option<u32>,
    /// `ListenBacklog` for pods that start from now on.
    pub backlog: Option<u32>,
    /// Replace the pods, so that they take up the backlog.
    pub restart: bool,
    /// The rate limit.
    pub limit: Option<Limit>,
    /// How the latest window compares with the objective.
    pub verdict: Verdict,
    /// The objective's statistic in that window, in seconds.
    pub observed: Option<f64>,
    /// Requests a second in front of the limiter.
    pub offered: Option<f64>,
    /// The share of them that was refused or failed.
    pub blocking: Option<f64>,
    /// What kept the choice from being the model's own, or the model from applying.
    pub clamps: Vec<Clamp>,
}

/// A limit in requests a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    /// For all pods together. It is above zero.
    pub total: f64,
    /// The Ready pods that it provides for, at least 1.
    pub pods: u32,
    /// The proxies that share it. `None` until they have been counted.
    pub proxies: Option<u32>,
    /// Seconds' worth of requests that may arrive at once and still be answered in time.
    pub(crate) burst_seconds: f64,
    /// Far more is offered than the limit lets through.
    pub(crate) flooded: bool,
}

/// One token bucket.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bucket {
    /// Requests a second.
    pub rate: f64,
    /// Requests at once.
    pub burst: u32,
}

impl Limit {
    /// The bucket of each of `holders` that split the total evenly.
    pub fn share(&self, holders: u32) -> Bucket {
        let rate = self.total / f64::from(holders.max(1));
        let burst = (rate * self.burst_seconds).max(SMALLEST_BURST);
        let share = if self.flooded { FLOOD_BURST_SHARE } else { 1.0 };
        Bucket {
            rate,
            burst: (share * burst).round() as u32,
        }
    }
}

/// How a window compares with the objective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Verdict {
    /// Every part is met.
    ObjectiveMet,
    /// Admitted requests are too slow.
    TooSlow,
    /// They are fast enough, but more than `max_blocking` of the offered ones are not served.
    Shedding,
    /// They are fast enough, but fewer than `min_throughput` are served.
    ThroughputTooLow,
    /// The response time lies in a bucket that reaches across the objective.
    BucketsTooCoarse,
    /// No requests arrive.
    Idle,
    /// There are no usable metrics.
    MetricsMissing,
}

impl Verdict {
    /// The verdict, and the observed statistic.
    pub(crate) fn of(config: &Config, traffic: Option<&Traffic>) -> (Self, Option<f64>) {
        let Some(traffic) = traffic else {
            return (Self::MetricsMissing, None);
        };
        let Some(blocking) = traffic.blocking() else {
            return (Self::Idle, None);
        };
        let measured = match config.quantile() {
            Some(quantile) => (traffic.latency.percentile(quantile))
                .map(|p| (p.value, p.lower >= config.response_time, p.upper)),
            None => (traffic.mean()).map(|mean| (mean, mean > config.response_time, mean)),
        };
        let starved = |least: f64| traffic.served() < least && traffic.offered() >= least;
        let verdict = match measured {
            None => Self::Shedding,
            Some((_, true, _)) => Self::TooSlow,
            _ if config.max_blocking.is_some_and(|most| blocking > most) => Self::Shedding,
            _ if config.min_throughput.is_some_and(starved) => Self::ThroughputTooLow,
            Some((.., upper)) if upper > config.response_time => Self::BucketsTooCoarse,
            Some(_) => Self::ObjectiveMet,
        };
        (verdict, measured.map(|(value, ..)| value))
    }
}

/// A reason why the settings are not simply the model's best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[allow(missing_docs, reason = "`describe` has the meanings")]
pub enum Clamp {
    PolicyBounds,
    ServerLimit,
    Memory,
    Probes,
    Somaxconn,
    MinimumRate,
    Draining,
    OutsideTrainingRange,
    OtherMpm,
    ObjectiveUnreachable,
    RestartDeferred,
}

impl Clamp {
    /// For the status.
    pub fn describe(self) -> &'static str {
        match self {
            Self::PolicyBounds => "the model's choice of workers is outside maxRequestWorkers",
            Self::ServerLimit => {
                "more workers would exceed the ServerLimit that the pods started with; raise the agent's --max-workers"
            }
            Self::Memory => "more workers would not fit the memory limit of httpd's container",
            Self::Probes => "httpd's probes need spare workers, and an answer within their timeout",
            Self::Somaxconn => "a longer backlog would exceed the pods' net.core.somaxconn",
            Self::MinimumRate => {
                "the limit is held at rateLimit.min, above what the pods can serve in time"
            }
            Self::Draining => "the limit is halved until the pods have worked off their queue",
            Self::OutsideTrainingRange => {
                "the settings or the load are outside what the model was trained on; profile a wider range"
            }
            Self::OtherMpm => "the pods run another MPM than the model was measured with",
            Self::ObjectiveUnreachable => {
                "no allowed settings meet the response time, so nearly the fastest are used"
            }
            Self::RestartDeferred => {
                "another backlog needs a rolling update, which waits for light load and comes at most once an hour"
            }
        }
    }
}
