//! Which series in Prometheus describe a service. Doc comments here are the descriptions in the CRDs.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Preset;

const METRIC_NAME: &str = "^[a-zA-Z_:][a-zA-Z0-9_:.]*$";
const LABEL_NAME: &str = "^_?[a-zA-Z][a-zA-Z0-9_.]*$";
const LONGEST_LABEL_NAME: usize = 128;

/// A latency histogram.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = bound_selection, extend("x-kubernetes-validations" = [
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
    pub labels: BTreeMap<String, String>,
    /// Not-equal and regular-expression selectors, beside `labels`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matchers: Vec<Matcher>,
    /// The histogram's unit. By default the preset's, or what the name ends in, or seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<Unit>,
    /// How to tell refused and failed requests. They stay out of the percentile and count as misses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcomes: Option<Outcomes>,
}

/// The unit of a histogram's bounds and sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Unit {
    /// Seconds.
    Seconds,
    /// Milliseconds.
    Milliseconds,
}

/// A selector on one label.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Matcher {
    /// The label.
    #[schemars(length(max = LONGEST_LABEL_NAME), pattern(LABEL_NAME))]
    pub label: String,
    /// PromQL's operator. Quote it in YAML.
    pub operator: MatchOperator,
    /// The value, or a regular expression that must match the whole of it.
    #[schemars(length(max = 1024))]
    pub value: String,
}

/// How a label is compared.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display,
)]
pub enum MatchOperator {
    /// The label equals the value.
    #[serde(rename = "=")]
    #[strum(serialize = "=")]
    Equal,
    /// The label differs from the value.
    #[serde(rename = "!=")]
    #[strum(serialize = "!=")]
    NotEqual,
    /// The label matches the regular expression.
    #[serde(rename = "=~")]
    #[strum(serialize = "=~")]
    Matches,
    /// The label does not match the regular expression.
    #[serde(rename = "!~")]
    #[strum(serialize = "!~")]
    NotMatches,
}

/// How to tell refused and failed requests from served ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Outcomes {
    /// The label that holds a request's outcome, such as `code`.
    #[schemars(length(max = LONGEST_LABEL_NAME), pattern(LABEL_NAME))]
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

/// Some series of one metric.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = bound_selection)]
pub struct Series {
    /// The metric's name.
    #[schemars(length(max = 253), pattern(METRIC_NAME))]
    pub metric: String,
    /// Labels that the series must have. With none, the tier's own pods are selected.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Not-equal and regular-expression selectors, beside `labels`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matchers: Vec<Matcher>,
}

/// The limits of `labels` and `matchers`.
fn bound_selection(schema: &mut schemars::Schema) {
    if let Some(fields) = schema.get_mut("properties") {
        fields["labels"]["additionalProperties"] = json!({"type": "string", "maxLength": 1024});
        fields["labels"]["maxProperties"] = 32.into();
        fields["matchers"]["maxItems"] = 32.into();
    }
}

/// Whether `name` may be a key of `labels`. The schema cannot bound the keys of a map.
pub fn is_label_name(name: &str) -> bool {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(LABEL_NAME).expect("the pattern is constant"));
    name.len() <= LONGEST_LABEL_NAME && PATTERN.is_match(name)
}
