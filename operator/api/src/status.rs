//! What the operator reports.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The changes that the status remembers.
pub const HISTORY_LENGTH: usize = 10;

/// The types of condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
pub enum ConditionType {
    /// The control loop works. A missed target does not make it false.
    Ready,
    /// The percentile is within the target.
    TargetMet,
    /// Prometheus has what the resource names.
    MetricsAvailable,
    /// A tier cannot have the replicas that it needs.
    ScalingLimited,
    /// Something else sets a tier's replicas.
    Conflict,
    /// Nothing happens until a person acts.
    Stalled,
}

/// The latest step. Figures are refreshed once a minute, and at once when replicas or conditions change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(transform = no_field_defaults)]
pub struct DelayGuaranteeStatus {
    /// The generation of the spec that this status describes; -1 before the first step.
    pub observed_generation: i64,
    /// Ready, TargetMet, MetricsAvailable, ScalingLimited, Conflict and Stalled.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// When the step was made.
    pub last_step_time: Option<Time>,
    /// The observed percentile, as text.
    pub observed: Option<String>,
    /// The observed percentile, in seconds.
    pub observed_seconds: Option<f64>,
    /// Each tier's replicas, as text. An arrow points to advice that was not applied.
    pub replicas: Option<String>,
    /// What best explains the step, in one word.
    pub reason: Option<String>,
    /// Offered requests a second.
    pub load: Option<f64>,
    /// Requests a second that the plan provides for.
    pub planned_load: Option<f64>,
    /// The share of the violation budget that is left, over about a day. Negative once overspent.
    pub budget_left: Option<f64>,
    /// One entry for each tier.
    pub tiers: Vec<TierStatus>,
    /// The latest changes of replicas, or of advice, newest first.
    pub history: Vec<Change>,
}

/// Leaves one default: kstatus takes a resource with no `observedGeneration` to be up to date.
pub(crate) fn no_field_defaults(schema: &mut schemars::Schema) {
    let fields = schema.get_mut("properties").and_then(|p| p.as_object_mut());
    for (name, field) in fields.into_iter().flatten() {
        if name == "observedGeneration" {
            field["default"] = (-1).into();
        } else if let Some(field) = field.as_object_mut() {
            field.remove("default");
        }
    }
}

impl DelayGuaranteeStatus {
    /// The condition of this type, if it is reported.
    pub fn condition(&self, type_: ConditionType) -> Option<&Condition> {
        find_condition(&self.conditions, type_.into())
    }
}

/// The condition of this type among those of any resource.
pub fn find_condition<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

/// One tier at the latest step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TierStatus {
    /// The tier.
    pub name: String,
    /// The replicas that the workload asks for.
    pub replicas: i64,
    /// Its pods that are Ready.
    pub ready_replicas: i64,
    /// The replicas that were decided on, whether applied or only advised.
    pub desired_replicas: i64,
    /// The lower bound in force, schedules included.
    pub min_replicas: i64,
    /// The upper bound in force, schedules included.
    pub max_replicas: i64,
    /// Why the strategy wants what it does.
    pub reason: String,
    /// The guard that overrode the strategy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<String>,
    /// Learned requests a second at which one replica is full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<f64>,
    /// The tier's own share of the mean end-to-end delay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delay_share: Option<f64>,
}

/// A change of one tier's replicas, or of the advice for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    /// When it was decided.
    pub time: Time,
    /// The tier.
    pub tier: String,
    /// The replicas before.
    pub from: i64,
    /// The replicas decided on.
    pub to: i64,
    /// What the strategy wanted, before the guards.
    pub wanted: i64,
    /// False for advice.
    pub applied: bool,
    /// Why the strategy wanted that.
    pub reason: String,
    /// The guard that overrode the strategy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<String>,
    /// The percentile at the time, in seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_seconds: Option<f64>,
    /// Offered requests a second at the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load: Option<f64>,
    /// Requests a second that the plan provided for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planned_load: Option<f64>,
}
