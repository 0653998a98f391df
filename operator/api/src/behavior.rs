//! Limits on the speed of change, shaped like the HPA's.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailhold_core as core;

/// Limits on the speed of change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Behavior {
    /// Limits on adding replicas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale_up: Option<ScalingRules>,
    /// Limits on removing replicas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale_down: Option<ScalingRules>,
}

/// The limits in one direction.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScalingRules {
    /// A change must have been wanted throughout this many seconds.
    #[serde(default)]
    #[schemars(range(min = 0, max = 3600))]
    pub stabilization_window_seconds: i32,
    /// Whether the policy that allows most or least applies, or no change is made in this direction.
    #[serde(default)]
    pub select_policy: SelectPolicy,
    /// How much may change in a period.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub policies: Vec<ScalingPolicy>,
}

/// Which of several policies applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SelectPolicy {
    /// The one that allows most.
    #[default]
    Max,
    /// The one that allows least.
    Min,
    /// No change in this direction.
    Disabled,
}

/// The most that may change within a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScalingPolicy {
    /// What `value` counts.
    #[serde(rename = "type")]
    pub unit: PolicyUnit,
    /// The size of the change.
    #[schemars(range(min = 1, max = 100_000))]
    pub value: i32,
    /// The period that changes are summed over.
    #[schemars(range(min = 1, max = 1800))]
    pub period_seconds: i32,
}

/// What a policy counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PolicyUnit {
    /// Replicas.
    Pods,
    /// Percent of the replicas at the start of the period.
    Percent,
}

impl From<&Behavior> for core::Behavior {
    fn from(behavior: &Behavior) -> Self {
        let rules =
            |rules: &Option<ScalingRules>| rules.as_ref().map(Into::into).unwrap_or_default();
        Self {
            scale_up: rules(&behavior.scale_up),
            scale_down: rules(&behavior.scale_down),
        }
    }
}

impl From<&ScalingRules> for core::Rules {
    fn from(rules: &ScalingRules) -> Self {
        let seconds = |count: i32| Duration::from_secs(count.unsigned_abs().into());
        let policy = |policy: &ScalingPolicy| core::Policy {
            unit: match policy.unit {
                PolicyUnit::Pods => core::PolicyUnit::Pods,
                PolicyUnit::Percent => core::PolicyUnit::Percent,
            },
            value: policy.value.unsigned_abs(),
            period: seconds(policy.period_seconds),
        };
        Self {
            stabilization: seconds(rules.stabilization_window_seconds),
            select: match rules.select_policy {
                SelectPolicy::Max => core::Select::Max,
                SelectPolicy::Min => core::Select::Min,
                SelectPolicy::Disabled => core::Select::Disabled,
            },
            policies: rules.policies.iter().map(policy).collect(),
        }
    }
}
