//! The operator's settings file, which the chart keeps in a ConfigMap.

use serde::Deserialize;
use tailhold_metrics::EndpointConfig;

/// What the operator is told beyond its flags.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The stores that resources may name. The first is the default.
    pub endpoints: Vec<EndpointConfig>,
}

impl Settings {
    /// The file's key in the ConfigMap.
    pub const KEY: &str = "settings.yaml";
}
