//! Which series in Prometheus describe a service.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tailhold_metrics::{MatchOperator, Preset, Unit};

const METRIC_NAME: &str = "^[a-zA-Z_:][a-zA-Z0-9_:.]*$";
const LABEL_NAME: &str = "^_?[a-zA-Z][a-zA-Z0-9_.]*$";

/// A latency histogram.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.histogram) || has(self.preset)", "message": "set histogram or preset"},
]))]
pub struct Latency {
    /// A known source of metrics. It supplies the histogram, unit and outcomes, and leaves out health routes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preset: Option<Preset>,
    /// The name of a classic or native histogram, without `_bucket`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(METRIC_NAME))]
    pub histogram: Option<String>,
    /// Labels that the series must have. With none, a preset selects the tier's own workload.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(transform = bound_labels)]
    pub labels: BTreeMap<String, String>,
    /// Not-equal and regular-expression selectors, beside `labels`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub matchers: Vec<Matcher>,
    /// The histogram's unit. By default the preset's, or what the name ends in, or seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<Unit>,
    /// How to tell refused and failed requests. They stay out of the percentile and count as misses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcomes: Option<Outcomes>,
}

/// A selector on one label.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Matcher {
    /// The label.
    #[schemars(length(max = 128), pattern(LABEL_NAME))]
    pub label: String,
    /// PromQL's operator. Quote it in YAML.
    pub operator: MatchOperator,
    /// The value, or a regular expression that must match the whole of it.
    #[schemars(length(max = 1024))]
    pub value: String,
}

/// How to tell refused and failed requests from served ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Outcomes {
    /// The label that holds a request's outcome, such as `code`.
    #[schemars(length(max = 128), pattern(LABEL_NAME))]
    pub label: String,
    /// A counter that has this label, where the histogram does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(METRIC_NAME))]
    pub counter: Option<String>,
    /// Regular expressions for the values that mean no capacity, such as `429`. Refusals count as demand.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(min = 1, max = 128)))]
    pub refused: Vec<String>,
    /// Regular expressions for the values that mean an error, such as `5..`. Rising failures forbid scale-in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32), inner(length(min = 1, max = 128)))]
    pub failed: Vec<String>,
}

/// How busy a tier's pods are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.busy) == has(self.capacity)", "message": "busy and capacity go together"},
    {"rule": "!(has(self.container) && has(self.busy))", "message": "set container, or busy and capacity, not both"},
]))]
pub struct Utilization {
    /// The container whose CPU counts. By default the busiest.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub container: Option<String>,
    /// A worker pool's gauge of busy workers or, if the name ends in `_total`, its counter of busy seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy: Option<Series>,
    /// The pool's gauge of all its workers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<Series>,
}

/// Some series of one metric.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Series {
    /// The metric's name.
    #[schemars(length(max = 253), pattern(METRIC_NAME))]
    pub metric: String,
    /// Labels that the series must have. With none, the tier's own pods are selected.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(transform = bound_labels)]
    pub labels: BTreeMap<String, String>,
    /// Not-equal and regular-expression selectors, beside `labels`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub matchers: Vec<Matcher>,
}

fn bound_labels(schema: &mut schemars::Schema) {
    let values: Value = json!({"type": "string", "maxLength": 1024});
    schema.insert("additionalProperties".into(), values);
    schema.insert("maxProperties".into(), 32.into());
}

/// Whether `name` may be a key of `labels`. The schema cannot bound the keys of a map.
pub(crate) fn is_label_name(name: &str) -> bool {
    let body = name.strip_prefix('_').unwrap_or(name);
    name.len() <= 128
        && body.starts_with(|c: char| c.is_ascii_alphabetic())
        && body
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '.')
}
