//! The LearnedState resource, in which the operator keeps what it has learned.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the controller of the DelayGuarantee of the same name has learned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "tailhold.io",
    version = "v1alpha1",
    kind = "LearnedState",
    namespaced,
    doc = "What Tailhold has learned for the DelayGuarantee of the same name. The operator writes it."
)]
pub struct LearnedStateSpec {
    /// The controller's state as JSON, with its format version.
    #[schemars(length(max = 1_000_000))]
    pub state: String,
    /// The CRC-32 of `state`, in hexadecimal.
    #[schemars(length(max = 8))]
    pub checksum: String,
}
