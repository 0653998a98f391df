//! The metrics of each guarantee, read from its latest status so that they end with it.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use prometheus_client::{collector::Collector, encoding::DescriptorEncoder, metrics::MetricType};
use tailhold_api::{DelayGuaranteeStatus, TierStatus};

use crate::service::Order;

/// A name, its help text, and how to read it.
type Reading<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

const OF_GUARANTEE: [Reading<Shown>; 5] = [
    ("tailhold_target_seconds", "The latency target", |g| {
        g.target
    }),
    (
        "tailhold_observed_seconds",
        "The observed percentile",
        |g| g.status.observed_seconds,
    ),
    ("tailhold_load_requests_per_second", "Offered load", |g| {
        g.status.load
    }),
    (
        "tailhold_planned_requests_per_second",
        "The load that is planned for",
        |g| g.status.planned_load,
    ),
    (
        "tailhold_budget_left_ratio",
        "The share of the violation budget that is left",
        |g| g.status.budget_left,
    ),
];

const OF_TIER: [Reading<TierStatus>; 6] = [
    (
        "tailhold_tier_replicas",
        "Replicas that the workload asks for",
        |t| Some(t.replicas as f64),
    ),
    ("tailhold_tier_ready_replicas", "Pods that are Ready", |t| {
        Some(t.ready_replicas as f64)
    }),
    (
        "tailhold_tier_desired_replicas",
        "Replicas decided on, applied or not",
        |t| Some(t.desired_replicas as f64),
    ),
    (
        "tailhold_tier_max_replicas",
        "The upper bound in force",
        |t| Some(t.max_replicas as f64),
    ),
    (
        "tailhold_tier_capacity_requests_per_second",
        "The learned load that fills a replica",
        |t| t.capacity,
    ),
    (
        "tailhold_tier_delay_ratio",
        "The tier's share of the end-to-end delay",
        |t| t.delay_share,
    ),
];

#[derive(Debug)]
struct Shown {
    namespace: String,
    name: String,
    target: Option<f64>,
    steps: u64,
    status: Arc<DelayGuaranteeStatus>,
}

impl Shown {
    /// Not `namespace`, which Prometheus gives to the namespace of the operator's pod.
    fn labels(&self) -> [(&str, &str); 2] {
        [
            ("guarantee_namespace", &self.namespace),
            ("guarantee", &self.name),
        ]
    }

    fn labels_and<'a>(&'a self, label: (&'a str, &'a str)) -> [(&'a str, &'a str); 3] {
        let [namespace, name] = self.labels();
        [namespace, name, label]
    }
}

/// By UID.
#[derive(Clone, Debug, Default)]
pub(super) struct Guarantees(Arc<Mutex<BTreeMap<String, Shown>>>);

impl Guarantees {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, Shown>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn show(&self, order: &Order, status: Arc<DelayGuaranteeStatus>) {
        let mut all = self.lock();
        let shown = Shown {
            namespace: order.namespace().into(),
            name: order.name().into(),
            target: order
                .resource
                .as_ref()
                .ok()
                .map(|g| g.spec.target.0.as_secs_f64()),
            steps: all.get(order.uid()).map_or(0, |shown| shown.steps) + 1,
            status,
        };
        all.insert(order.uid().into(), shown);
    }

    pub(super) fn forget(&self, uid: &str) {
        self.lock().remove(uid);
    }
}

impl Collector for Guarantees {
    fn encode(&self, mut page: DescriptorEncoder) -> fmt::Result {
        let all = self.lock();
        let mut metric =
            page.encode_descriptor("tailhold_steps", "Control steps", None, MetricType::Counter)?;
        for shown in all.values() {
            let labels = shown.labels();
            metric
                .encode_family(&labels)?
                .encode_counter::<[(&str, &str); 0], _, u64>(&shown.steps, None)?;
        }
        for (name, help, read) in OF_GUARANTEE {
            let mut metric = page.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (shown, value) in all.values().filter_map(|shown| Some((shown, read(shown)?))) {
                metric
                    .encode_family(&shown.labels())?
                    .encode_gauge(&value)?;
            }
        }
        for (name, help, read) in OF_TIER {
            let mut metric = page.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for shown in all.values() {
                for (tier, value) in shown
                    .status
                    .tiers
                    .iter()
                    .filter_map(|tier| Some((tier, read(tier)?)))
                {
                    metric
                        .encode_family(&shown.labels_and(("tier", &tier.name)))?
                        .encode_gauge(&value)?;
                }
            }
        }
        let help = "1 while a condition is True, 0 while it is False, absent while it is Unknown";
        let mut metric =
            page.encode_descriptor("tailhold_condition", help, None, MetricType::Gauge)?;
        for shown in all.values() {
            for condition in shown
                .status
                .conditions
                .iter()
                .filter(|c| c.status != "Unknown")
            {
                let labels = shown.labels_and(("condition", &condition.type_));
                metric
                    .encode_family(&labels)?
                    .encode_gauge(&i64::from(condition.status == "True"))?;
            }
        }
        Ok(())
    }
}
