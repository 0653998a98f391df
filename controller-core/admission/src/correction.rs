//! Learns from measured latency how much slower the pods are than their model.

use std::ops::RangeInclusive;

use tailhold_predictor::{Metric, Model};

use crate::{Config, Settings, Traffic, plan};

/// Past these, the model describes another server.
pub(crate) const SLOWDOWNS: RangeInclusive<f64> = 0.5..=4.0;
/// A window of this many requests counts as much as all that was known before.
const PRIOR_REQUESTS: f64 = 200.0;
/// The same while the objective is missed, when waiting for more evidence has a price.
const URGENT_PRIOR_REQUESTS: f64 = 40.0;
/// The most that one window changes. Admitting too much builds a queue that outlasts the mistake,
/// so the limit rises in small steps and falls in large ones.
const STEP: RangeInclusive<f64> = 0.98..=1.3;
/// Below this slowdown a higher limit is untried. Above it, the limit is only coming back.
const MEASURED_SPEED: f64 = 1.0;
const RECOVERY_STEP: f64 = 0.9;
/// Steps of the search for a slowdown: 1% each.
const RESOLUTION: f64 = 1.01;

/// The slowdown after one more window, in which `pods` pods all ran `settings`.
pub(crate) fn updated(
    slowdown: f64,
    config: &Config,
    model: &Model,
    (settings, pods): (Settings, u32),
    traffic: &Traffic,
) -> Option<f64> {
    let rate = traffic.served() / f64::from(pods);
    // The least slowdown that explains a time. Past capacity, predicted times need not rise.
    let explaining = |metric, seconds: f64| {
        let candidates = std::iter::successors(Some(*SLOWDOWNS.start()), |s| Some(s * RESOLUTION));
        let explains = |s: &f64| plan::time(model, *s, settings, rate, metric) >= Some(seconds);
        let found = candidates
            .take_while(|s| SLOWDOWNS.contains(s))
            .find(explains);
        found.unwrap_or(*SLOWDOWNS.end())
    };
    // The mean is exact whatever the buckets. A percentile is known only to exceed its lower bound.
    let mean = traffic.mean()?;
    let tail = config
        .quantile()
        .and_then(|q| traffic.latency.percentile(q));
    let at_least = tail.map_or(mean, |tail| tail.lower);
    let seen = explaining(Metric::ResponseTime, mean).max(explaining(config.statistic, at_least));

    let prior = if at_least >= config.response_time && seen > slowdown {
        URGENT_PRIOR_REQUESTS
    } else {
        PRIOR_REQUESTS
    };
    let requests = traffic.latency.count();
    let step = (seen / slowdown).powf(requests / (requests + prior));
    let fastest = (MEASURED_SPEED / slowdown).clamp(RECOVERY_STEP, *STEP.start());
    Some(slowdown * step.clamp(fastest, *STEP.end()))
}
