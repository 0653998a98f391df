//! From a resource to what is asked of Prometheus.

use tailhold_metrics::{self as metrics, Request, TierRequest, UtilizationSource};

use crate::{Container, DelayGuaranteeSpec, Latency, Matcher, Series, Tier, Workload};

impl DelayGuaranteeSpec {
    /// What to read at each step. `workloads` are in the order of the tiers, and give their CPU.
    pub fn request(&self, namespace: &str, workloads: &[Workload]) -> Request {
        let tier_request = |(index, tier): (usize, &Tier)| TierRequest {
            workload: metrics::Workload {
                namespace: namespace.to_owned(),
                kind: tier.scale_target_ref.kind.clone(),
                name: tier.scale_target_ref.name.clone(),
            },
            latency: tier.latency.as_ref().map(Into::into),
            utilization: utilization(tier, workloads.get(index).map_or(&[], |w| &w.containers)),
        };
        Request {
            endpoint: self.prometheus.clone(),
            interval: self.interval.0,
            latency: (&self.latency).into(),
            tiers: self.tiers.iter().enumerate().map(tier_request).collect(),
            dependencies: self
                .dependencies
                .iter()
                .map(|d| (&d.latency).into())
                .collect(),
        }
    }
}

fn utilization(tier: &Tier, containers: &[Container]) -> UtilizationSource {
    let given = tier.utilization.clone().unwrap_or_default();
    if let Some((busy, capacity)) = given.busy.zip(given.capacity) {
        return UtilizationSource::Workers {
            busy: busy.into(),
            capacity: capacity.into(),
        };
    }
    let cores = containers
        .iter()
        .filter(|c| given.container.as_ref().is_none_or(|name| *name == c.name))
        .filter_map(|c| Some((c.name.clone(), c.cpu_limit.or(c.cpu_request)?)));
    UtilizationSource::Cpu(cores.collect())
}

impl From<&Latency> for metrics::Latency {
    fn from(latency: &Latency) -> Self {
        let latency = latency.clone();
        Self {
            preset: latency.preset,
            histogram: latency.histogram,
            labels: latency.labels,
            matchers: latency.matchers.into_iter().map(Into::into).collect(),
            unit: latency.unit,
            outcomes: latency.outcomes.map(|outcomes| metrics::Outcomes {
                counter: outcomes.counter,
                label: outcomes.label,
                refused: outcomes.refused,
                failed: outcomes.failed,
            }),
        }
    }
}

impl From<Series> for metrics::Series {
    fn from(
        Series {
            metric,
            labels,
            matchers,
        }: Series,
    ) -> Self {
        let matchers = matchers.into_iter().map(Into::into).collect();
        Self {
            metric,
            labels,
            matchers,
        }
    }
}

impl From<Matcher> for metrics::Matcher {
    fn from(
        Matcher {
            label,
            operator,
            value,
        }: Matcher,
    ) -> Self {
        Self {
            label,
            operator,
            value,
        }
    }
}
