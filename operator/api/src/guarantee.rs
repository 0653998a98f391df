//! The DelayGuarantee resource. Doc comments here are the descriptions in the CRD and the manual.

use std::time::Duration;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Behavior, DelayGuaranteeStatus, Latency, ScaleTargetRef, Schedule, Share, Span, Utilization,
    rules,
};

/// The most tiers, and the most dependencies, of one guarantee.
pub const MAX_TIERS: usize = 32;
pub(crate) const MAX_REPLICAS: i32 = 100_000;
/// A DNS subdomain. Names go into request paths, so this also keeps a resource in its namespace.
pub(crate) const OBJECT_NAME: &str =
    r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

/// A latency target, and the workloads that are scaled to hold it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "tailhold.io",
    version = "v1alpha1",
    kind = "DelayGuarantee",
    namespaced,
    shortname = "dg",
    category = "tailhold",
    status = "DelayGuaranteeStatus",
    derive = "PartialEq",
    doc = "Scales the tiers of a service to the fewest replicas that hold a latency target.",
    printcolumn(name = "Percentile", type_ = "number", json_path = ".spec.percentile"),
    printcolumn(name = "Target", type_ = "string", json_path = ".spec.target"),
    printcolumn(name = "Observed", type_ = "string", json_path = ".status.observed"),
    printcolumn(name = "Replicas", type_ = "string", json_path = ".status.replicas"),
    printcolumn(
        name = "Strategy",
        type_ = "string",
        json_path = ".spec.strategy",
        priority = 1
    ),
    printcolumn(
        name = "Budget left",
        type_ = "number",
        json_path = ".status.budgetLeft",
        priority = 1
    )
)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = bound_sampling, extend("x-kubernetes-validations" = rules::spec()))]
pub struct DelayGuaranteeSpec {
    /// The percentile of end-to-end latency that is guaranteed.
    #[serde(default = "default_percentile")]
    #[schemars(range(min = 50, max = 99.99))]
    pub percentile: f64,
    /// The latency that the percentile must stay within, from 1ms to 1h.
    #[schemars(extend("x-kubernetes-validations" = rules::between("1ms", "1h")))]
    pub target: Span,
    /// The share of one-minute windows that may miss the target, above 0% and at most 50%. More saves replicas.
    #[serde(default = "default_budget")]
    #[schemars(extend("x-kubernetes-validations" = rules::budget()))]
    pub violation_budget: Share,
    /// The end-to-end histogram, where requests enter.
    pub latency: Latency,
    /// The workloads to scale, callers before the tiers that they call.
    #[schemars(length(min = 1, max = MAX_TIERS), extend("x-kubernetes-validations" = rules::tiers()))]
    pub tiers: Vec<Tier>,
    /// Callees that are observed and never scaled. Their delay is not charged to the caller.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MAX_TIERS))]
    pub dependencies: Vec<Dependency>,
    /// `Adaptive` plans from a load forecast and learned delay curves. `NeuralFuzzy` acts on latency alone.
    #[serde(default)]
    pub strategy: Strategy,
    /// `Enforce` sets replicas. `Recommend` only publishes them, and can run beside an HPA.
    #[serde(default)]
    pub mode: Mode,
    /// Stops all writes to the tiers.
    #[serde(default)]
    pub suspend: bool,
    /// The time between control steps, from 1s to 10m.
    #[serde(default = "default_interval")]
    pub interval: Span,
    /// The name of one of the operator's Prometheus endpoints. By default the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prometheus: Option<String>,
    /// Other replica bounds at given times.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub schedules: Vec<Schedule>,
}

fn default_percentile() -> f64 {
    95.0
}

fn default_budget() -> Share {
    Share::ONE_PERCENT
}

pub(crate) fn default_interval() -> Span {
    Span(Duration::from_secs(15))
}

/// The limits of `interval` and `prometheus`, which both kinds of resource have.
pub(crate) fn bound_sampling(schema: &mut schemars::Schema) {
    if let Some(fields) = schema.get_mut("properties") {
        fields["interval"]["x-kubernetes-validations"] = rules::between("1s", "10m");
        fields["prometheus"]["minLength"] = 1.into();
        fields["prometheus"]["maxLength"] = 63.into();
    }
}

/// How decisions are made.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
pub enum Strategy {
    /// A load forecast and learned delay curves, corrected by the neural fuzzy network.
    #[default]
    Adaptive,
    /// Lama and Zhou's controller, on latency alone.
    NeuralFuzzy,
}

/// Whether decisions are applied.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
pub enum Mode {
    /// They are.
    #[default]
    Enforce,
    /// They are only published.
    Recommend,
}

/// One scaled workload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::tier()))]
pub struct Tier {
    /// The name used in `calls`, schedules and the status. By default the workload's. What is learned follows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: Option<String>,
    /// The workload, in this namespace. Any kind with a scale subresource will do.
    pub scale_target_ref: ScaleTargetRef,
    /// The fewest replicas.
    #[schemars(range(min = 1, max = MAX_REPLICAS))]
    pub min_replicas: i32,
    /// The most replicas.
    #[schemars(range(min = 1, max = MAX_REPLICAS))]
    pub max_replicas: i32,
    /// A floor that applies while metrics are missing. It never lowers replicas.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_REPLICAS))]
    pub fallback_replicas: Option<i32>,
    /// The tier's own histogram, which includes its callees' time. The first tier's defaults to the end-to-end one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency: Option<Latency>,
    /// The later tiers and the dependencies that this tier calls. With no `calls` anywhere, each tier calls the next, and the last calls the dependencies.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_TIERS), inner(length(max = 253)))]
    pub calls: Option<Vec<String>>,
    /// Whether the callees' times add up, or only the slowest counts.
    #[serde(default)]
    pub call_mode: CallMode,
    /// How busy the pods are. By default CPU from cAdvisor, over the limit or else the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub utilization: Option<Utilization>,
    /// Limits on the speed of change, with the meaning that the HPA gives them. None by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behavior: Option<Behavior>,
    /// How long after pods become Ready their figures are not learned from, at most 1h.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = rules::between("0s", "1h")))]
    pub warmup: Option<Span>,
    /// The relative price of a replica. By default its requests, with one core or 8 GiB costing 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.001, max = 1_000_000))]
    pub cost: Option<f64>,
}

impl Tier {
    /// The tier's name, given or default.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.scale_target_ref.name)
    }
}

/// How a tier calls its callees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CallMode {
    /// One after another.
    #[default]
    Sequential,
    /// At once.
    Parallel,
}

/// A callee that is observed and never scaled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dependency {
    /// The name used in `calls`.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: String,
    /// The histogram of the calls to it.
    pub latency: Latency,
}
