//! The scenario format: a service, its load, and what happens to it.

mod file;
mod load;
mod trace;
mod validation;

use std::time::Duration;

use serde::{Deserialize, Deserializer, de};
use tailhold_core::CallMode;

pub use load::{Curve, Load, Point};

/// The bucket bounds that OpenTelemetry advises for HTTP durations, in seconds.
const OPEN_TELEMETRY_BUCKETS: [f64; 14] = [
    0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0,
];

/// A service and its load. `docs/simulator.md` describes every key.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Scenario {
    /// Requests a second over time.
    pub load: Load,
    /// The guaranteed percentile: 95 for p95.
    #[serde(default = "number::<95>")]
    pub percentile: f64,
    /// The latency that the percentile must stay within.
    #[serde(with = "humantime_serde")]
    pub target: Duration,
    /// How a call picks its pod.
    #[serde(default)]
    pub balancer: Balancer,
    /// The shape of service times.
    #[serde(default)]
    pub distribution: Distribution,
    /// The shape of the gaps between requests.
    #[serde(default)]
    pub arrivals: Arrivals,
    /// When the client gives up.
    #[serde(default = "seconds::<10>", with = "humantime_serde")]
    pub timeout: Duration,
    /// The control period.
    #[serde(default = "seconds::<15>", with = "humantime_serde")]
    pub interval: Duration,
    /// The length of a scored window.
    #[serde(default = "seconds::<60>", with = "humantime_serde")]
    pub window: Duration,
    /// The scrape interval.
    #[serde(default = "seconds::<15>", with = "humantime_serde")]
    pub scrape: Duration,
    /// Bounds of the end-to-end histogram in seconds; by default OpenTelemetry's and the target.
    #[serde(default, deserialize_with = "bounds")]
    pub buckets: Option<Vec<f64>>,
    /// What Prometheus has beside the end-to-end histogram.
    #[serde(default)]
    pub signals: Signals,
    /// Requests enter at the first.
    pub tiers: Vec<Tier>,
    /// Releases and faults.
    #[serde(default)]
    pub changes: Vec<Change>,
}

/// How a call picks its pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Balancer {
    /// Any Ready pod.
    #[default]
    Random,
    /// Each in turn.
    RoundRobin,
    /// Of two random pods, the one that holds fewer requests.
    LeastLoaded,
}

/// The shape of service times.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Distribution {
    /// A moderate tail.
    #[default]
    Lognormal,
    /// A heavy tail.
    Pareto,
    /// As in queueing theory. It ignores `cv`, which is always 1.
    Exponential,
}

/// The shape of the gaps between requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Arrivals {
    /// Independent requests.
    #[default]
    Poisson,
    /// Heavy-tailed gaps.
    Pareto,
}

/// What Prometheus has beside the end-to-end histogram.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Signals {
    /// CPU use.
    pub utilization: bool,
    /// Each tier's own histogram.
    pub tier_latency: bool,
    /// Busy workers, which then take the place of CPU use.
    pub workers: bool,
}

impl Default for Signals {
    fn default() -> Self {
        Self {
            utilization: true,
            tier_latency: true,
            workers: false,
        }
    }
}

/// One workload.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Tier {
    /// Unique among the tiers.
    pub name: String,
    /// The mean time for which a request needs a worker.
    #[serde(with = "humantime_serde")]
    pub service_time: Duration,
    /// The service time's standard deviation over its mean.
    #[serde(default = "number::<1>")]
    pub cv: f64,
    /// Requests that a pod serves at once.
    #[serde(default = "count::<1>")]
    pub workers: u32,
    /// The time until a new pod is Ready.
    #[serde(default = "seconds::<30>", with = "humantime_serde")]
    pub startup: Duration,
    /// How long a removed pod is still paid for.
    #[serde(default, with = "humantime_serde")]
    pub shutdown: Duration,
    /// Replicas at the start; by default the floor at 1.5 times the first rate.
    pub replicas: Option<u32>,
    /// The lower bound.
    #[serde(default = "count::<1>")]
    pub min_replicas: u32,
    /// The upper bound.
    #[serde(default = "count::<1000>")]
    pub max_replicas: u32,
    /// CPU use of a pod whose workers all serve.
    #[serde(default = "number::<1>")]
    pub cpu_share: f64,
    /// Whether a worker is held while the callees serve the request.
    #[serde(default)]
    pub blocking: bool,
    /// The tiers that this one calls. With none anywhere, the tiers are a chain.
    pub calls: Option<Vec<String>>,
    /// How those calls are made.
    #[serde(default)]
    pub call_mode: CallMode,
    /// Calls to this tier for each request of its caller. A fraction is a chance.
    #[serde(default = "number::<1>")]
    pub visits: f64,
    /// Observed, but neither scaled nor paid for.
    #[serde(default)]
    pub dependency: bool,
    /// The most pods that nodes and quotas have room for.
    pub quota: Option<u32>,
    /// The most requests that may wait at a pod; more are refused.
    pub queue_limit: Option<u32>,
    /// How long a new pod is slow once it is Ready.
    #[serde(default, with = "humantime_serde")]
    pub cold_for: Duration,
    /// How many times slower it is until then.
    #[serde(default = "number::<3>")]
    pub cold_factor: f64,
}

/// Something that happens to a tier, and lasts until another change sets the same key.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Change {
    /// The time since the start.
    #[serde(with = "humantime_serde")]
    pub at: Duration,
    /// The tier's name.
    pub tier: String,
    /// The service time, against the original.
    pub service_time_factor: Option<f64>,
    /// A delay before the answer, which holds no worker of this tier.
    #[serde(default, with = "humantime_serde")]
    pub extra_delay: Option<Duration>,
    /// The share of calls that get the extra delay; all by default.
    pub delayed_share: Option<f64>,
    /// The share of calls that are refused at once.
    pub refused_share: Option<f64>,
    /// The share of calls that fail at once.
    pub failed_share: Option<f64>,
    /// The most pods that pass their readiness probe.
    pub ready_at_most: Option<u32>,
    /// Replaces every pod, with a surge of 25%.
    #[serde(default)]
    pub rollout: bool,
}

impl Scenario {
    /// The percentile as a share.
    pub fn quantile(&self) -> f64 {
        self.percentile / 100.0
    }

    /// The tiers that are scaled, in the order that scalers and timelines use.
    pub fn scaled_tiers(&self) -> impl Iterator<Item = &Tier> {
        self.tiers.iter().filter(|tier| !tier.dependency)
    }

    /// Replaces the histogram's bounds by OpenTelemetry's, less any that lies at the target.
    pub fn drop_target_bucket(&mut self) {
        let mut bounds = OPEN_TELEMETRY_BUCKETS.to_vec();
        bounds.retain(|&bound| bound != self.target.as_secs_f64());
        self.buckets = Some(bounds);
    }

    /// The finite bounds of the end-to-end histogram, rising.
    pub(crate) fn bounds(&self) -> Vec<f64> {
        let stock = || [&OPEN_TELEMETRY_BUCKETS[..], &[self.target.as_secs_f64()]].concat();
        let mut bounds = self.buckets.clone().unwrap_or_else(stock);
        bounds.sort_by(f64::total_cmp);
        bounds.dedup();
        bounds
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.tiers.iter().position(|tier| tier.name == name)
    }

    /// The positions of the tiers that tier `caller` calls.
    pub(crate) fn callees(&self, caller: usize) -> Vec<usize> {
        if self.tiers.iter().all(|tier| tier.calls.is_none()) {
            return (caller + 1..self.tiers.len()).take(1).collect();
        }
        let names = self.tiers[caller].calls.iter().flatten();
        names.filter_map(|name| self.position(name)).collect()
    }

    /// Every tier after all of its callers. Tiers in or behind a cycle are left out.
    pub(crate) fn call_order(&self) -> Vec<usize> {
        let all = 0..self.tiers.len();
        let callees: Vec<_> = all.clone().map(|tier| self.callees(tier)).collect();
        let mut order = Vec::new();
        while let Some(next) = all.clone().find(|tier| {
            let awaits = |caller: usize| callees[caller].contains(tier) && !order.contains(&caller);
            !order.contains(tier) && !all.clone().any(awaits)
        }) {
            order.push(next);
        }
        order
    }

    /// Calls to each tier for one request.
    pub(crate) fn calls_per_request(&self) -> Vec<f64> {
        let mut calls = vec![0.0; self.tiers.len()];
        calls[0] = 1.0;
        for caller in self.call_order() {
            for callee in self.callees(caller) {
                calls[callee] += calls[caller] * self.tiers[callee].visits;
            }
        }
        calls
    }
}

fn seconds<const N: u64>() -> Duration {
    Duration::from_secs(N)
}

fn count<const N: u32>() -> u32 {
    N
}

fn number<const N: u32>() -> f64 {
    f64::from(N)
}

/// A bound is a duration, or a number of seconds as in Prometheus.
fn bounds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<f64>>, D::Error> {
    let parse = |text: &String| {
        let duration = |_| humantime::parse_duration(text).map(|bound| bound.as_secs_f64());
        text.parse().or_else(duration).map_err(de::Error::custom)
    };
    let bounds = Vec::<String>::deserialize(deserializer)?;
    bounds.iter().map(parse).collect::<Result<_, _>>().map(Some)
}
