//! The reference to a scaled workload.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::guarantee::OBJECT_NAME;

/// A workload in the same namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScaleTargetRef {
    /// The workload's API group and version.
    #[serde(default = "default_api_version")]
    #[schemars(length(max = 253), pattern(r"^([a-z0-9][-a-z0-9.]*/)?[a-z0-9]+$"))]
    pub api_version: String,
    /// The workload's kind.
    #[serde(default = "default_kind")]
    #[schemars(length(max = 63), pattern("^[A-Z][A-Za-z0-9]*$"))]
    pub kind: String,
    /// The workload's name.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: String,
}

fn default_api_version() -> String {
    "apps/v1".into()
}

fn default_kind() -> String {
    "Deployment".into()
}

impl ScaleTargetRef {
    /// The Deployment of this name.
    pub fn deployment(name: impl Into<String>) -> Self {
        Self {
            api_version: default_api_version(),
            kind: default_kind(),
            name: name.into(),
        }
    }

    /// The API group, empty for the core group, and the version.
    pub fn group_version(&self) -> (&str, &str) {
        let version = &self.api_version;
        version.split_once('/').unwrap_or(("", version))
    }

    /// Whether both name one object, perhaps through different versions of its API.
    pub fn is_same(&self, other: &Self) -> bool {
        self.name == other.name
            && self.kind == other.kind
            && self.group_version().0 == other.group_version().0
    }
}

impl fmt::Display for ScaleTargetRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}
