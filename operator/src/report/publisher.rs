//! Sends a guarantee's status, events and metrics, sparing the API server.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::{Api, api::Patch};
use serde::de::IgnoredAny;
use serde_json::json;
use tailhold_api::{DelayGuaranteeStatus, Partial, Scaler};
use tokio::time::Instant;
use tracing::{debug, warn};

use super::{Notice, Outcome, status};
use crate::{
    Context,
    api_server::{Write, patch_params},
    service::Order,
};

/// The time between the writes of a steady service.
pub(crate) const QUIET: Duration = Duration::from_secs(60);
/// A condition that flaps gives one event of each reason in this time.
pub(crate) const REPEAT: Duration = Duration::from_secs(300);

pub(crate) struct Publisher {
    context: Arc<Context>,
    uid: String,
    latest: Arc<DelayGuaranteeStatus>,
    /// The latest status has news that the API server has not.
    unwritten: bool,
    last_write: Option<Instant>,
    last_notices: BTreeMap<String, Instant>,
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
            last_notices: BTreeMap::new(),
        }
    }

    /// Renders a step, and publishes its metrics and events.
    pub(crate) async fn record(&mut self, order: &Order, outcome: &Outcome<'_>) {
        let generation = order.metadata.generation.unwrap_or_default();
        let (next, changes) = status::render(&self.latest, generation, Timestamp::now(), outcome);
        debug!(
            observed = next.observed,
            load = next.load,
            replicas = next.replicas,
            reason = next.reason,
            "stepped"
        );
        let mut transitions = Notice::of_transitions(&self.latest, &next);
        self.unwritten |= status::is_news(&self.latest, &next);
        self.latest = Arc::new(next);
        self.context.telemetry.show(order, self.latest.clone());
        if let Some(problem) = outcome.as_ref().ok().and_then(|step| step.problem.as_ref()) {
            self.context.telemetry.count_gap(problem.cause);
        }

        self.last_notices.retain(|_, sent| sent.elapsed() < REPEAT);
        transitions.retain(|notice| {
            let fresh = !self.last_notices.contains_key(&notice.reason);
            self.last_notices
                .entry(notice.reason.clone())
                .or_insert_with(Instant::now);
            fresh
        });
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
        let server = &self.context.api;
        let resource = Scaler::DelayGuarantee.resource();
        let api = Api::<Partial<IgnoredAny>>::namespaced_with(
            server.client.clone(),
            order.namespace(),
            &resource,
        );
        let call = async {
            let patch =
                Patch::Merge(json!({"metadata": {"uid": self.uid}, "status": *self.latest}));
            api.patch_status(order.name(), &patch_params(), &patch)
                .await
        };
        let result = server.write(Write::Status, call).await;
        self.unwritten = result
            .inspect_err(|error| warn!(%error, "cannot write the status"))
            .is_err();
        self.last_write = Some(now);
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        self.context.telemetry.forget(&self.uid);
    }
}
