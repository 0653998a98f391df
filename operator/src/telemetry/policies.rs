//! The metrics of each AdmissionPolicy. A figure that is not known has no series.

use std::sync::atomic::AtomicU64;

use kube::api::ObjectMeta;
use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};
use tailhold_api::{AdmissionPolicyStatus, find_condition};

/// A name, its help text, and how to read it.
type Reading = (
    &'static str,
    &'static str,
    fn(&AdmissionPolicyStatus) -> Option<f64>,
);
type Labels = [(&'static str, String); 2];

const READINGS: [Reading; 7] = [
    ("ready", "1 while the policy's loop works", |status| {
        let ready = find_condition(&status.conditions, "Ready")?;
        Some(u8::from(ready.status == "True").into())
    }),
    ("load_requests_per_second", "Offered load", |status| {
        status.load
    }),
    (
        "limit_requests_per_second",
        "The total limit in force",
        |status| status.applied.rate_limit,
    ),
    (
        "blocking_ratio",
        "The share of requests that is refused or fails",
        |status| status.blocking,
    ),
    (
        "observed_seconds",
        "The objective's mean or percentile",
        |status| status.observed_seconds,
    ),
    (
        "workers",
        "The MaxRequestWorkers that every Ready pod confirms",
        |status| {
            status
                .applied
                .max_request_workers
                .map(|workers| workers as f64)
        },
    ),
    (
        "slowdown_ratio",
        "The pods' times over the model's",
        |status| status.slowdown,
    ),
];

#[derive(Default)]
pub(crate) struct Policies([Family<Labels, Gauge<f64, AtomicU64>>; READINGS.len()]);

impl Policies {
    pub(super) fn register(&self, registry: &mut Registry) {
        let registry = registry.sub_registry_with_prefix("admission");
        for ((name, help, _), family) in READINGS.iter().zip(&self.0) {
            registry.register(*name, *help, family.clone());
        }
    }

    pub(crate) fn show(&self, policy: &ObjectMeta, status: &AdmissionPolicyStatus) {
        let labels = labels(policy);
        for ((.., read), family) in READINGS.iter().zip(&self.0) {
            match read(status) {
                Some(value) => _ = family.get_or_create(&labels).set(value),
                None => _ = family.remove(&labels),
            }
        }
    }

    pub(crate) fn forget(&self, policy: &ObjectMeta) {
        self.show(policy, &AdmissionPolicyStatus::default());
    }
}

fn labels(policy: &ObjectMeta) -> Labels {
    [
        ("policy_namespace", &policy.namespace),
        ("policy", &policy.name),
    ]
    .map(|(label, value)| (label, value.clone().unwrap_or_default()))
}
