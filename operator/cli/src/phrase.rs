//! Figures and states of a guarantee, in words.

use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use tailhold_api::{DelayGuarantee, latency_text};
use tailhold_core::Percentile;

/// The operator refreshes a status at least once a minute, or once a step if that is longer.
const STATUS_PERIOD: Duration = Duration::from_secs(60);

/// `shop/checkout: p95 within 300ms, Enforce`.
pub(crate) fn title(guarantee: &DelayGuarantee) -> String {
    let spec = &guarantee.spec;
    let suspended = if spec.suspend { ", suspended" } else { "" };
    let namespace = guarantee.namespace().map(|namespace| namespace + "/");
    format!(
        "{}{}: p{} within {}, {}{suspended}",
        namespace.unwrap_or_default(),
        guarantee.name_any(),
        spec.percentile,
        spec.target,
        spec.mode
    )
}

pub(crate) fn rate(per_second: f64) -> String {
    let decimals = usize::from(per_second < 99.95);
    format!("{per_second:.decimals$}/s")
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// `412ms`, or `above 5.00s` beyond the histogram's top bound.
pub(crate) fn observed(percentile: Percentile) -> String {
    let above = if percentile.is_clipped() {
        "above "
    } else {
        ""
    };
    format!("{above}{}", latency_text(percentile.value))
}

/// To the second within the first minutes, and to the minute after that.
pub(crate) fn ago(time: Timestamp, now: Timestamp) -> String {
    let seconds = now.duration_since(time).as_secs().max(0).unsigned_abs();
    let rounded = if seconds < 600 {
        seconds
    } else {
        seconds / 60 * 60
    };
    format!(
        "{} ago",
        humantime::format_duration(Duration::from_secs(rounded))
    )
}

/// Why the status cannot be trusted, and the conditions that ask for attention.
pub(crate) fn concerns(guarantee: &DelayGuarantee, now: Timestamp) -> Vec<String> {
    let Some(status) = guarantee
        .status
        .as_ref()
        .filter(|status| status.observed_generation > 0)
    else {
        return vec![
            "No operator has acted on it yet. If that lasts, `tailhold check` looks for one."
                .into(),
        ];
    };
    let patience = 3 * STATUS_PERIOD.max(guarantee.spec.interval.0);
    let last_step = status.last_step_time.as_ref().map(|time| time.0);
    let outdated = last_step.filter(|time| now.duration_since(*time).unsigned_abs() > patience);
    let mut concerns = Vec::from_iter(outdated.map(|time| {
        format!(
            "The last step was {}; check that the operator runs.",
            ago(time, now)
        )
    }));
    if Some(status.observed_generation) != guarantee.metadata.generation {
        concerns.push(
            "This describes an earlier version of the spec; an edit takes effect at the next step."
                .into(),
        );
    }
    let mut unusual = Vec::from_iter(status.conditions.iter().filter(|c| is_unusual(c)));
    // Ready and Stalled repeat the message of the condition that causes them.
    unusual.sort_by_key(|condition| matches!(&*condition.type_, "Ready" | "Stalled"));
    let distinct = unusual.into_iter().unique_by(|c| &c.message);
    concerns.extend(
        distinct.map(|c| format!("{}={} ({}): {}", c.type_, c.status, c.reason, c.message)),
    );
    concerns
}

/// A true `MetricsAvailable` with another reason than the plain one carries a warning.
fn is_unusual(condition: &Condition) -> bool {
    match &*condition.type_ {
        "Ready" | "TargetMet" => condition.status != "True",
        "MetricsAvailable" => condition.status != "True" || condition.reason != "MetricsAvailable",
        _ => condition.status == "True",
    }
}

#[cfg(test)]
mod tests {
    use tailhold_core::Histogram;

    use super::*;

    #[test]
    fn a_percentile_beyond_the_top_bound_is_said_to_be_above_it() {
        let histogram = Histogram::from_cumulative([(5.0, 80.0), (f64::INFINITY, 100.0)], 300.0);
        let said = [0.4, 0.95].map(|quantile| observed(histogram.percentile(quantile).unwrap()));
        assert_eq!(said, ["2.50s", "above 5.00s"]);
    }
}
