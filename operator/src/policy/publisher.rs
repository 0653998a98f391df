//! Sends a policy's status, events and metrics, sparing the API server.

use std::sync::Arc;

use kube::{api::ObjectMeta, runtime::events::EventType};
use tailhold_admission::Memory;
use tailhold_api::AdmissionPolicyStatus;
use tokio::time::Instant;
use tracing::debug;

use super::{Order, Step, status};
use crate::{
    Context,
    report::{Alarms, Fault, Notice, QUIET, write_status},
};

pub(super) struct Publisher {
    context: Arc<Context>,
    metadata: ObjectMeta,
    latest: AdmissionPolicyStatus,
    /// `None` while the API server lacks news.
    written: Option<Instant>,
    alarms: Alarms,
}

impl Publisher {
    pub(super) fn new(
        context: Arc<Context>,
        metadata: ObjectMeta,
        stored: AdmissionPolicyStatus,
    ) -> Self {
        Self {
            context,
            metadata,
            latest: stored,
            written: None,
            alarms: Alarms::default(),
        }
    }

    pub(super) async fn publish(
        &mut self,
        order: &Order,
        outcome: &Result<Step, Fault>,
        memory: Memory,
    ) {
        let next = status::render(&self.latest, order, outcome, memory);
        debug!(
            next.observed,
            next.load, next.desired.rate_limit, next.slowdown, next.reason, "stepped"
        );
        let mut notices = self.alarms.raise(&self.latest.conditions, &next.conditions);
        notices.extend(changes(
            &self.latest,
            &next,
            outcome.as_ref().is_ok_and(|step| step.restarted),
        ));
        let news = is_news(&self.latest, &next);
        self.context.telemetry.policies.show(&self.metadata, &next);
        self.latest = next;

        if news || self.written.is_none_or(|at| at.elapsed() >= QUIET) {
            let written = write_status(&self.context, order, &self.latest).await;
            self.written = written.then(Instant::now);
        }
        for notice in notices {
            notice.publish(&self.context, order).await;
        }
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        self.context.telemetry.policies.forget(&self.metadata);
    }
}

/// The limit moves too often for events, and is a metric.
fn changes(
    previous: &AdmissionPolicyStatus,
    next: &AdmissionPolicyStatus,
    restarted: bool,
) -> Vec<Notice> {
    let workers = next.applied.max_request_workers;
    let reloaded = workers.filter(|_| {
        workers == next.desired.max_request_workers
            && workers != previous.applied.max_request_workers
    });
    let reloaded = reloaded.map(|workers| {
        (
            "WorkersConfirmed",
            format!("Every Ready pod runs MaxRequestWorkers {workers}"),
        )
    });
    let backlog = next.desired.listen_backlog.filter(|_| restarted);
    let restarted = backlog.map(|backlog| {
        (
            "Restarted",
            format!("Started a rolling update for ListenBacklog {backlog}"),
        )
    });
    let notice = |(reason, note)| Notice::new(EventType::Normal, reason, note);
    reloaded.into_iter().chain(restarted).map(notice).collect()
}

/// Whether `next` says something that should not wait for the refresh of the figures.
fn is_news(previous: &AdmissionPolicyStatus, next: &AdmissionPolicyStatus) -> bool {
    let gist = |status: &AdmissionPolicyStatus| {
        let reasons = Vec::from_iter(
            status
                .conditions
                .iter()
                .map(|condition| condition.reason.clone()),
        );
        let pods = (status.ready_pods, status.confirmed_pods, status.proxies);
        (
            status.observed_generation,
            status.desired,
            status.applied,
            pods,
            reasons,
        )
    };
    gist(previous) != gist(next)
}
