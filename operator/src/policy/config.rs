//! From an AdmissionPolicy to the configuration of its controller.

use tailhold_admission::Config;
use tailhold_api::{AdmissionPolicySpec, Bounds, Share};
use tailhold_predictor::{Metric, Span};

pub(super) fn config(spec: &AdmissionPolicySpec) -> Config {
    let objective = &spec.objective;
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
    }
}

fn span(Bounds { min, max }: Bounds) -> Span<u32> {
    Span {
        min: min.unsigned_abs(),
        max: max.unsigned_abs(),
    }
}
