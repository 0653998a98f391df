//! What to read for one service.

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The metrics of one service.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The name of an endpoint; `None` for the first.
    pub endpoint: Option<String>,
    /// The control period. A window covers it in whole scrapes.
    pub interval: Duration,
    /// The end-to-end histogram.
    pub latency: Latency,
    /// The scaled tiers. Requests enter at the first.
    pub tiers: Vec<TierRequest>,
    /// The histograms of callees that are only observed.
    pub dependencies: Vec<Latency>,
}

/// The metrics of one tier.
#[derive(Clone, Debug, PartialEq)]
pub struct TierRequest {
    /// Whose pods serve it.
    pub workload: Workload,
    /// With `None`, the first tier uses the end-to-end histogram, and the others use its preset
    /// if that can tell workloads apart.
    pub latency: Option<Latency>,
    /// How to tell how busy its pods are.
    pub utilization: UtilizationSource,
}

/// A scaled object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    /// Its namespace.
    pub namespace: String,
    /// Its kind, such as `Deployment`, which decides how its pods are named.
    pub kind: String,
    /// Its name.
    pub name: String,
}

/// A latency histogram. Fields that are set override the preset's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Latency {
    /// Supplies the name, the unit, the outcomes and the routes to leave out.
    pub preset: Option<Preset>,
    /// The metric's name, without `_bucket`.
    pub histogram: Option<String>,
    /// Labels that must be equal. With none, a preset selects the tier's own workload.
    pub labels: BTreeMap<String, String>,
    /// Further conditions on labels.
    pub matchers: Vec<Matcher>,
    /// With `None`: milliseconds if the name ends in `_milliseconds`, `_ms` or `_rq_time`.
    pub unit: Option<Unit>,
    /// Which requests were refused or failed.
    pub outcomes: Option<Outcomes>,
}

/// A well-known source of latency histograms.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Preset {
    /// OpenTelemetry's HTTP server conventions.
    OpenTelemetry,
    /// Istio's sidecars.
    Istio,
    /// Linkerd's proxies.
    Linkerd,
    /// Traefik.
    Traefik,
    /// Envoy and Envoy Gateway.
    Envoy,
    /// ingress-nginx.
    IngressNginx,
    /// Micrometer in Spring Boot.
    Micrometer,
    /// The gRPC server interceptors for Prometheus.
    Grpc,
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

/// A condition on one label.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Matcher {
    /// The label's name.
    pub label: String,
    /// How it is compared.
    pub operator: MatchOperator,
    /// A literal, or an RE2 expression that must match the whole value.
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

/// Which requests were refused or failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Outcomes {
    /// A counter, selected by the histogram's labels, that carries `label` in its place.
    pub counter: Option<String>,
    /// The label that holds the outcome.
    pub label: String,
    /// Values that mean "turned away for lack of capacity", as RE2 expressions such as `429`.
    pub refused: Vec<String>,
    /// Values that mean an error, such as `5..`. A value in both lists is a refusal.
    pub failed: Vec<String>,
}

/// How to tell how busy a tier's pods are.
#[derive(Clone, Debug, PartialEq)]
pub enum UtilizationSource {
    /// cAdvisor's CPU use of the busiest of these containers, each over the cores given for it:
    /// its limit, or else its request. With no containers nothing is read.
    Cpu(BTreeMap<String, f64>),
    /// A worker pool's own metrics.
    Workers {
        /// A gauge of busy workers or, if its name ends in `_total`, a counter of busy seconds.
        busy: Series,
        /// A gauge of all workers.
        capacity: Series,
    },
}

/// Some series of one metric.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    /// The metric's name.
    pub metric: String,
    /// Labels that must be equal. With none, the tier's own pods are selected.
    pub labels: BTreeMap<String, String>,
    /// Further conditions on labels.
    pub matchers: Vec<Matcher>,
}
