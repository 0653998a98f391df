//! Kubernetes' own HPA.

use serde_json::json;
use tailhold_e2e::{Shop, list};

/// One HPA for each tier, with stock behaviour.
pub(crate) fn autoscalers(shop: &Shop, percent: u32) -> String {
    list(shop.tiers.iter().map(|tier| {
        let target = json!({"type": "Utilization", "averageUtilization": percent});
        json!({
            "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": tier.name},
            "spec": {
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": tier.name},
                "minReplicas": tier.min_replicas,
                "maxReplicas": tier.max_replicas,
                "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
            },
        })
    }))
}
