//! Tailhold's Kubernetes resources, their validation, and what they need to know of a cluster.

#![expect(
    clippy::duplicated_attributes,
    reason = "printer columns share their types"
)]

mod behavior;
mod claim;
mod config;
mod crd;
mod guarantee;
mod learned;
mod partial;
mod policy;
mod request;
mod rules;
mod schedule;
mod settings;
mod status;
mod structure;
mod target;
mod units;
mod utilization;
mod validate;
mod workload;

pub use behavior::{Behavior, PolicyUnit, ScalingPolicy, ScalingRules, SelectPolicy};
pub use claim::{Claim, Scaler, ScalerObject};
pub use crd::{SCHEMA_POINTER, definitions, guarantee_definition, policy_definition};
pub use guarantee::{
    CallMode, DelayGuarantee, DelayGuaranteeSpec, Dependency, MAX_TIERS, Mode, Strategy, Tier,
};
pub use learned::{LearnedState, LearnedStateSpec};
pub use partial::Partial;
pub use policy::{
    AdmissionPolicy, AdmissionPolicySpec, AdmissionPolicyStatus, Apache, ApachePod, ApacheStatus,
    Bounds, EnvoyGateway, Isolation, KeyRef, ModelSource, NameRef, Objective, PodFirewall,
    RateLimit, Traefik, agent,
};
pub use schedule::{Day, Schedule, ScheduledBounds};
pub use settings::Settings;
pub use status::{
    Change, ConditionType, DelayGuaranteeStatus, HISTORY_LENGTH, TierStatus, find_condition,
};
pub use tailhold_metrics::{Latency, MatchOperator, Matcher, Outcomes, Preset, Series, Unit};
pub use target::ScaleTargetRef;
pub use units::{Share, Span, UnitError, latency_text};
pub use utilization::Utilization;
pub use validate::{Invalid, validate, validate_policy};
pub use workload::{Container, Workload, WorkloadError, WorkloadObject};
