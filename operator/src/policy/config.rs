//! From an AdmissionPolicy to the configuration of its controller.

use tailhold_admission::Config;
use tailhold_api::{AdmissionPolicySpec, Bounds, Share};
use tailhold_predictor::{Metric, Span};

/// Its `maxDelay` is half the time between two tokens.
const TRAEFIK_PATIENCE: f64 = 0.5;

pub(super) fn config(spec: &AdmissionPolicySpec) -> Config {
    let objective = &spec.objective;
    let traefik = spec
        .rate_limit
        .as_ref()
        .and_then(|limit| limit.traefik.as_ref());
    Config {
        statistic: match objective.percentile {
            None => Metric::ResponseTime,
            Some(50) => Metric::P50,
            Some(99) => Metric::P99,
            Some(_) => Metric::P95,
        },
        response_time: objective.response_time.0.as_secs_f64(),
        max_blocking: objective.max_blocking.map(Share::fraction),
        min_throughput: objective.min_throughput,
        workers: span(spec.apache.max_request_workers),
        backlog: spec.apache.listen_backlog.map(span),
        min_rate: spec.rate_limit.as_ref().map_or(0.0, |limit| limit.min),
        limiter_patience: traefik.map_or(0.0, |_| TRAEFIK_PATIENCE),
    }
}

fn span(Bounds { min, max }: Bounds) -> Span<u32> {
    Span {
        min: min.unsigned_abs(),
        max: max.unsigned_abs(),
    }
}
