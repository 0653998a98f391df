//! What the schema of an AdmissionPolicy cannot check.

use tailhold_metrics::Preset;

use super::AdmissionPolicySpec;
use crate::{Invalid, validate::check_latency};

impl AdmissionPolicySpec {
    /// Checks what a schema cannot.
    pub fn check(&self) -> Result<(), Invalid> {
        let traffic = &self.traffic;
        check_latency(traffic).map_err(|invalid| invalid.within("spec.traffic"))?;
        let in_front = ["router", "entrypoint"]
            .iter()
            .any(|label| traffic.labels.contains_key(*label));
        if traffic.preset == Some(Preset::Traefik) && traffic.histogram.is_none() && !in_front {
            return Err(Invalid::new(
                "spec.traffic.labels",
                "name a router or an entrypoint, as Traefik's service metrics never see a refused request",
            ));
        }
        if self.apache.config_map == self.model.config_map_ref.name {
            let cause = "must differ from the model's ConfigMap, as the policy owns this one";
            return Err(Invalid::new("spec.apache.configMap", cause));
        }
        Ok(())
    }
}
