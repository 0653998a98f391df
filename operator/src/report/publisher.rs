//! Sends a guarantee's status, events and metrics, sparing the API server.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::{
    Api,
    api::{ApiResource, Patch},
};
use serde::{Serialize, de::IgnoredAny};
use serde_json::json;
use tailhold_api::{DelayGuaranteeStatus, Partial};
use tokio::time::Instant;
use tracing::{debug, warn};

use super::{Alarms, Notice, Outcome, status};
use crate::{
    Context,
    api_server::{Write, patch_params},
    order::{self, Kind},
    service::Order,
};

/// The time between the writes of a steady service.
pub(crate) const QUIET: Duration = Duration::from_secs(60);

pub(crate) struct Publisher {
    context: Arc<Context>,
    uid: String,
    latest: Arc<DelayGuaranteeStatus>,
    /// The latest status has news that the API server has not.
    unwritten: bool,
    last_write: Option<Instant>,
    alarms: Alarms,
}

impl Publisher {
    pub(crate) fn new(context: Arc<Context>, uid: &str, stored: DelayGuaranteeStatus) -> Self {
        Self {
            context,
            uid: uid.into(),
            latest: Arc::new(stored),
            // So that `lastStepTime` shows that this replica has taken over.
            unwritten: true,
            last_write: None,
            alarms: Alarms::default(),
        }
    }

    /// Renders a step, and publishes its metrics and events.
    pub(crate) async fn record(&mut self, order: &Order, outcome: &Outcome<'_>) {
        let (next, changes) =
            status::render(&self.latest, order.generation(), Timestamp::now(), outcome);
        debug!(
            observed = next.observed,
            load = next.load,
            replicas = next.replicas,
            reason = next.reason,
            "stepped"
        );
        let transitions = self.alarms.raise(&self.latest.conditions, &next.conditions);
        self.unwritten |= status::is_news(&self.latest, &next);
        self.latest = Arc::new(next);
        self.context.telemetry.show(order, self.latest.clone());
        if let Some(problem) = outcome.as_ref().ok().and_then(|step| step.problem.as_ref()) {
            self.context.telemetry.count_gap(problem.cause);
        }

        for notice in changes.iter().map(Notice::of_change).chain(transitions) {
            notice.publish(&self.context, order).await;
        }
    }

    /// Whether a minute has passed with no write. The caller then makes one.
    pub(crate) fn take_quiet_turn(&mut self, now: Instant) -> bool {
        self.last_write
            .as_mut()
            .filter(|last| now - **last >= QUIET)
            .map(|last| *last = now)
            .is_some()
    }

    pub(crate) async fn write_if_changed(&mut self, order: &Order, now: Instant) {
        if self.unwritten {
            self.write(order, now).await;
        }
    }

    pub(crate) async fn write(&mut self, order: &Order, now: Instant) {
        self.unwritten = !write_status(&self.context, order, &*self.latest).await;
        self.last_write = Some(now);
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        self.context.telemetry.forget(&self.uid);
    }
}

/// Whether it was written. The UID keeps it from a namesake of a deleted resource.
pub(crate) async fn write_status<K: Kind>(
    context: &Context,
    order: &order::Order<K>,
    status: &impl Serialize,
) -> bool {
    // Encoded in its turn, so that a backlog holds no copies.
    let call = async {
        let (client, resource) = (context.api.client.clone(), ApiResource::erase::<K>(&()));
        let api = Api::<Partial<IgnoredAny>>::namespaced_with(client, order.namespace(), &resource);
        let patch = Patch::Merge(json!({"metadata": {"uid": order.uid()}, "status": status}));
        api.patch_status(order.name(), &patch_params(), &patch)
            .await
    };
    let result = context.api.write(Write::Status, call).await;
    result
        .inspect_err(|error| warn!(%error, "cannot write the status"))
        .is_ok()
}
