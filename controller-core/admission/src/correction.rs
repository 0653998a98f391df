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
const STEP: RangeInclusive<f64> = 0.97..=1.3;
/// The most that it rises while the objective holds. A window in which load changed looks slow.
const CALM_STEP: f64 = 1.03;
/// Below this slowdown a higher limit is untried. Above it, the limit is only coming back.
const MEASURED_SPEED: f64 = 1.0;
const RECOVERY_STEP: f64 = 0.9;

/// With this share of requests refused, the bucket is always empty.
const EMPTY_BUCKET: f64 = 0.2;

/// The mean and the most seconds that admitted requests waited in the limiter. Taken for the pods'
/// time, they would lower the limit, and so grow.
fn waits(config: &Config, traffic: &Traffic, limit: f64) -> (f64, f64) {
    let proxies = f64::from(traffic.proxies.unwrap_or(1));
    let longest = config.limiter_patience * proxies / limit;
    // A token goes to the first Poisson arrival in the stretch before it.
    let gap = proxies / traffic.offered();
    let mean = longest + gap * (-longest / gap).exp_m1();
    let refused = traffic.refused / (traffic.refused + traffic.latency.count());
    let empty = (refused / EMPTY_BUCKET).min(1.0);
    (empty * mean, empty * longest)
}

/// The slowdown after one more window, in which `pods` pods all ran `settings` behind `limit`.
pub(crate) fn updated(
    slowdown: f64,
    config: &Config,
    model: &Model,
    (settings, pods): (Settings, u32),
    traffic: &Traffic,
    limit: Option<f64>,
) -> Option<f64> {
    let rate = traffic.served() / f64::from(pods);
    // The least slowdown that explains a time. Past capacity, predicted times need not rise.
    let explaining = |metric, seconds: f64| {
        let candidates =
            std::iter::successors(Some(*SLOWDOWNS.start()), |s| Some(s * plan::RESOLUTION));
        let explains = |s: &f64| plan::time(model, *s, settings, rate, metric) >= Some(seconds);
        let found = candidates
            .take_while(|s| SLOWDOWNS.contains(s))
            .find(explains);
        found.unwrap_or(*SLOWDOWNS.end())
    };
    // The mean is exact whatever the buckets. A percentile is known only to exceed its lower bound.
    let Some(mean) = traffic.mean() else {
        // A queue longer than the proxy's timeout leaves no latency to read, and stays until less is let in.
        return (traffic.failed > 0.0).then(|| (slowdown * STEP.end()).min(*SLOWDOWNS.end()));
    };
    let tail = config
        .quantile()
        .and_then(|q| traffic.latency.percentile(q));
    let (usual_wait, longest_wait) =
        limit.map_or((0.0, 0.0), |limit| waits(config, traffic, limit));
    let mean = mean - usual_wait;
    let at_least = tail.map_or(mean, |tail| tail.lower - longest_wait);
    let seen = explaining(Metric::ResponseTime, mean).max(explaining(config.statistic, at_least));

    let (prior, slowest) = if at_least >= config.response_time && seen > slowdown {
        (URGENT_PRIOR_REQUESTS, *STEP.end())
    } else {
        (PRIOR_REQUESTS, CALM_STEP)
    };
    let requests = traffic.latency.count();
    let step = (seen / slowdown).powf(requests / (requests + prior));
    let fastest = (MEASURED_SPEED / slowdown).clamp(RECOVERY_STEP, *STEP.start());
    Some(slowdown * step.clamp(fastest, slowest))
}
