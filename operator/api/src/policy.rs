//! The AdmissionPolicy resource. Doc comments here are the descriptions in the CRD and the manual.

mod check;
mod status;
mod template;

use k8s_openapi::api::networking::v1::NetworkPolicyPeer;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    status::{AdmissionPolicyStatus, ApacheStatus},
    template::{ApachePod, agent},
};
use crate::{
    Latency, Mode, Share, Span,
    guarantee::{OBJECT_NAME, bound_sampling, default_interval},
    rules,
};

/// An objective for an Apache Deployment, and the settings that may be changed to hold it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "tailhold.io",
    version = "v1alpha1",
    kind = "AdmissionPolicy",
    namespaced,
    shortname = "ap",
    category = "tailhold",
    status = "AdmissionPolicyStatus",
    derive = "PartialEq",
    doc = "Sets Apache's worker limit and a rate limit, so that admitted requests stay fast under overload.",
    printcolumn(
        name = "Objective",
        type_ = "string",
        json_path = ".spec.objective.responseTime"
    ),
    printcolumn(name = "Observed", type_ = "string", json_path = ".status.observed"),
    printcolumn(name = "Load", type_ = "number", json_path = ".status.load"),
    printcolumn(
        name = "Limit",
        type_ = "number",
        json_path = ".status.applied.rateLimit"
    ),
    printcolumn(
        name = "Workers",
        type_ = "integer",
        json_path = ".status.applied.maxRequestWorkers"
    ),
    printcolumn(
        name = "Slowdown",
        type_ = "number",
        json_path = ".status.slowdown",
        priority = 1
    )
)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = bound_sampling)]
pub struct AdmissionPolicySpec {
    /// The Apache Deployment, in this namespace.
    pub target_ref: NameRef,
    /// What admitted requests are to get.
    pub objective: Objective,
    /// The model of one pod, as `tailhold train` wrote it.
    pub model: ModelSource,
    /// The histogram of the route's requests, measured in front of the limiter.
    pub traffic: Latency,
    /// The settings of httpd that the policy manages.
    pub apache: Apache,
    /// The limit on the rate of requests. Without it, nothing is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate_limit: Option<RateLimit>,
    /// Makes a NetworkPolicy, named as this policy, that leaves the limiter as the only way in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network_policy: Option<Isolation>,
    /// `Enforce` applies the settings. `Recommend` only publishes them, and gives the limiter its own numbers back.
    #[serde(default)]
    pub mode: Mode,
    /// Stops all writes, and leaves the settings as they are.
    #[serde(default)]
    pub suspend: bool,
    /// The time between control steps, from 1s to 10m.
    #[serde(default = "default_interval")]
    pub interval: Span,
    /// The name of one of the operator's Prometheus endpoints. By default the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prometheus: Option<String>,
}

/// An object in the same namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NameRef {
    /// Its name.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: String,
}

/// What admitted requests are to get.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Objective {
    /// The response time, from 1ms to 1h. It comes first where not every part can be met.
    #[schemars(extend("x-kubernetes-validations" = rules::between("1ms", "1h")))]
    pub response_time: Span,
    /// The percentile that it applies to: 50, 95 or 99. Without one, the mean.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = rules::only("self in [50, 95, 99]", "must be 50, 95 or 99")))]
    pub percentile: Option<i32>,
    /// The objective is reported as missed when more than this share of offered requests is refused or fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = rules::only("double(self.replace('%', '')) <= 100.0", "must be at most 100%")))]
    pub max_blocking: Option<Share>,
    /// The objective is reported as missed when this many requests a second are offered, and fewer are served.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 10_000_000))]
    pub min_throughput: Option<f64>,
}

/// Where the model is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelSource {
    /// A ConfigMap in this namespace.
    pub config_map_ref: KeyRef,
}

/// One entry of a ConfigMap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeyRef {
    /// The ConfigMap's name.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: String,
    /// The entry. It may be left out if there is only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub key: Option<String>,
}

/// The settings of httpd that the policy manages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Apache {
    /// The ConfigMap that the pods' agent reads. The policy creates and owns it.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub config_map: String,
    /// The container that runs httpd. By default the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub container: Option<String>,
    /// The bounds of `MaxRequestWorkers`, which is changed by graceful restarts.
    pub max_request_workers: Bounds,
    /// The bounds of `ListenBacklog`. Naming them allows rolling restarts of the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listen_backlog: Option<Bounds>,
}

/// The values that a setting may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = rules::only("self.min <= self.max", "max must be at least min")))]
pub struct Bounds {
    /// The lowest.
    #[schemars(range(min = 1, max = agent::MAX_SETTING))]
    pub min: i32,
    /// The highest.
    #[schemars(range(min = 1, max = agent::MAX_SETTING))]
    pub max: i32,
}

/// The limit on the rate of requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::only(
    "[has(self.traefik), has(self.envoyGateway), has(self.podFirewall)].exists_one(named, named)",
    "set one of traefik, envoyGateway and podFirewall",
)))]
pub struct RateLimit {
    /// Requests a second, for all pods together, that the limit never goes below.
    #[serde(default = "default_min_rate")]
    #[schemars(range(min = 1, max = 10_000_000))]
    pub min: f64,
    /// The proxies that each hold a share of the limit. By default, the pods that `traffic` has series from.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 10_000))]
    pub proxies: Option<i32>,
    /// Limit with Traefik.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traefik: Option<Traefik>,
    /// Limit with Envoy Gateway.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub envoy_gateway: Option<EnvoyGateway>,
    /// Limit new connections with nftables in each pod. Requests on a kept-alive connection are not limited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_firewall: Option<PodFirewall>,
}

fn default_min_rate() -> f64 {
    1.0
}

/// A limit in Traefik.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Traefik {
    /// Your Middleware in this namespace, annotated `tailhold.io/admission-policy` with this policy's name.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub middleware: String,
}

/// A limit in Envoy Gateway.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnvoyGateway {
    /// Your BackendTrafficPolicy in this namespace, annotated `tailhold.io/admission-policy` with this policy's name.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub backend_traffic_policy: String,
}

/// A limit in each pod. The agent needs `--firewall-port`, nft and NET_ADMIN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PodFirewall {}

/// Who may reach the pods.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Isolation {
    /// The proxies that hold the limit. They may reach every port.
    #[schemars(length(min = 1, max = 32))]
    pub allow_from: Vec<NetworkPolicyPeer>,
    /// Scrapers. They may reach every declared TCP port with `metrics` in its name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub metrics_from: Vec<NetworkPolicyPeer>,
}
