//! What the operator reports of an AdmissionPolicy.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::status::no_field_defaults;

/// The latest step. Figures are refreshed once a minute, and at once when settings or conditions change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(transform = no_field_defaults)]
pub struct AdmissionPolicyStatus {
    /// The generation of the spec that this status describes; -1 before the first step.
    pub observed_generation: i64,
    /// Ready, ObjectiveMet, MetricsAvailable, Clamped, Bypassed and Stalled.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// When the step was made.
    pub last_step_time: Option<Time>,
    /// What best explains the step, in one word.
    pub reason: Option<String>,
    /// The objective's mean or percentile among admitted requests, as text.
    pub observed: Option<String>,
    /// The same in seconds.
    pub observed_seconds: Option<f64>,
    /// Offered requests a second.
    pub load: Option<f64>,
    /// The share of them that was refused or failed.
    pub blocking: Option<f64>,
    /// What was decided on, whether applied or only advised.
    pub desired: ApacheStatus,
    /// What every Ready pod confirms that it runs, and the limit that the limiter was given.
    pub applied: ApacheStatus,
    /// The pods that are Ready.
    pub ready_pods: i64,
    /// Those among them that confirm the desired worker limit.
    pub confirmed_pods: i64,
    /// Requests a second that one pod can take within the objective.
    pub pod_rate_limit: Option<f64>,
    /// The proxies that `traffic` has series from.
    pub proxies: Option<i64>,
    /// How many times as long the pods take as the model says, learned from measured latency.
    pub slowdown: Option<f64>,
}

/// A set of settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApacheStatus {
    /// `MaxRequestWorkers` of each pod.
    pub max_request_workers: Option<i64>,
    /// `ListenBacklog` of each pod.
    pub listen_backlog: Option<i64>,
    /// Requests a second, for all pods together.
    pub rate_limit: Option<f64>,
}
