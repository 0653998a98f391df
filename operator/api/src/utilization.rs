//! Where a tier's utilization is read from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Series;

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
