//! The operator's own metrics.

mod guarantees;
mod policies;

use std::{fmt, sync::Arc, time::Duration};

use prometheus_client::{
    encoding::text,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram, info::Info},
    registry::{Registry, Unit},
};
use strum::IntoEnumIterator;
use tailhold_api::DelayGuaranteeStatus;
use tailhold_metrics::Cause;

use self::{guarantees::Guarantees, policies::Policies};
use crate::{api_server::Write, service::Order};

const SECONDS: [f64; 10] = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0];

type Label = (&'static str, &'static str);

pub(crate) struct Telemetry {
    registry: Registry,
    pub(crate) leader: Gauge,
    lag: Histogram,
    duration: Histogram,
    writes: Family<[Label; 2], Counter>,
    gaps: Family<[Label; 1], Counter>,
    guarantees: Guarantees,
    pub(crate) policies: Policies,
}

impl Default for Telemetry {
    fn default() -> Self {
        let mut this = Self {
            registry: Registry::default(),
            leader: Gauge::default(),
            lag: Histogram::new(SECONDS),
            duration: Histogram::new(SECONDS),
            writes: Family::default(),
            gaps: Family::default(),
            guarantees: Guarantees::default(),
            policies: Policies::default(),
        };
        this.registry
            .register_collector(Box::new(this.guarantees.clone()));
        let own = this.registry.sub_registry_with_prefix("tailhold");
        this.policies.register(own);
        own.register(
            "build",
            "The operator's version",
            Info::new([("version", env!("CARGO_PKG_VERSION"))]),
        );
        own.register("leader", "1 on the replica that leads", this.leader.clone());
        own.register_with_unit(
            "step_lag",
            "How late steps start",
            Unit::Seconds,
            this.lag.clone(),
        );
        own.register_with_unit(
            "step_duration",
            "From a step's start until its replicas are set",
            Unit::Seconds,
            this.duration.clone(),
        );
        own.register(
            "api_writes",
            "Writes to the API server, the lease aside",
            this.writes.clone(),
        );
        own.register(
            "metric_gaps",
            "Steps that had no metrics",
            this.gaps.clone(),
        );
        // A counter that appears at 1 shows no increase.
        for what in Write::iter() {
            [true, false]
                .into_iter()
                .for_each(|ok| _ = this.writes.get_or_create(&write_labels(what, ok)));
        }
        Cause::iter().for_each(|cause| _ = this.gaps.get_or_create(&[("cause", cause.into())]));
        this
    }
}

fn write_labels(what: Write, ok: bool) -> [Label; 2] {
    [
        ("kind", what.into()),
        ("result", if ok { "ok" } else { "error" }),
    ]
}

impl Telemetry {
    pub(crate) fn encode(&self) -> Result<String, fmt::Error> {
        let mut page = String::new();
        text::encode(&mut page, &self.registry).map(|()| page)
    }

    pub(crate) fn time_step(&self, lag: Duration, duration: Duration) {
        self.lag.observe(lag.as_secs_f64());
        self.duration.observe(duration.as_secs_f64());
    }

    pub(crate) fn count_write(&self, what: Write, ok: bool) {
        self.writes.get_or_create(&write_labels(what, ok)).inc();
    }

    pub(crate) fn count_gap(&self, cause: Cause) {
        self.gaps.get_or_create(&[("cause", cause.into())]).inc();
    }

    /// Counts a step, and exports its status until the next.
    pub(crate) fn show(&self, order: &Order, status: Arc<DelayGuaranteeStatus>) {
        self.guarantees.show(order, status);
    }

    pub(crate) fn forget(&self, uid: &str) {
        self.guarantees.forget(uid);
    }
}
