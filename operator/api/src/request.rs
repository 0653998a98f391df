//! From a resource to what is asked of Prometheus.

use tailhold_metrics::{self as metrics, Request, TierRequest, UtilizationSource};

use crate::{Container, DelayGuaranteeSpec, Tier, Workload};

impl DelayGuaranteeSpec {
    /// What to read at each step. `workloads` are in the order of the tiers, and give their CPU.
    pub fn request(&self, namespace: &str, workloads: &[Workload]) -> Request {
        let tier_request = |(index, tier): (usize, &Tier)| TierRequest {
            workload: metrics::Workload {
                namespace: namespace.to_owned(),
                kind: tier.scale_target_ref.kind.clone(),
                name: tier.scale_target_ref.name.clone(),
            },
            latency: tier.latency.clone(),
            utilization: utilization(tier, workloads.get(index).map_or(&[], |w| &w.containers)),
        };
        Request {
            endpoint: self.prometheus.clone(),
            interval: self.interval.0,
            latency: self.latency.clone(),
            tiers: self.tiers.iter().enumerate().map(tier_request).collect(),
            dependencies: self
                .dependencies
                .iter()
                .map(|d| d.latency.clone())
                .collect(),
        }
    }
}

fn utilization(tier: &Tier, containers: &[Container]) -> UtilizationSource {
    let given = tier.utilization.clone().unwrap_or_default();
    if let Some((busy, capacity)) = given.busy.zip(given.capacity) {
        return UtilizationSource::Workers { busy, capacity };
    }
    let cores = containers
        .iter()
        .filter(|c| given.container.as_ref().is_none_or(|name| *name == c.name))
        .filter_map(|c| Some((c.name.clone(), c.cpu_limit.or(c.cpu_request)?)));
    UtilizationSource::Cpu(cores.collect())
}
