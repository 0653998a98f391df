//! Sends a policy's status, events and metrics, sparing the API server.

use std::{collections::BTreeMap, sync::Arc};

use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, ObjectMeta, Patch},
    runtime::events::EventType,
};
use serde::de::IgnoredAny;
use serde_json::json;
use tailhold_admission::Memory;
use tailhold_api::{AdmissionPolicy, AdmissionPolicyStatus, Partial};
use tokio::time::Instant;
use tracing::{debug, warn};

use super::{Order, Step, status};
use crate::{
    Context,
    api_server::{Write, patch_params},
    report::{Fault, Notice, QUIET, REPEAT},
};

/// The conditions that are worth an event, with the status at which someone should look.
const ALARMS: [(&str, &str); 4] = [
    ("Ready", "False"),
    ("ObjectiveMet", "False"),
    ("Clamped", "True"),
    ("Bypassed", "True"),
];

pub(super) struct Publisher {
    context: Arc<Context>,
    policy: Partial<IgnoredAny>,
    latest: AdmissionPolicyStatus,
    /// `None` while the API server lacks news.
    written: Option<Instant>,
    last_alarms: BTreeMap<String, Instant>,
}

impl Publisher {
    pub(super) fn new(
        context: Arc<Context>,
        metadata: ObjectMeta,
        stored: AdmissionPolicyStatus,
    ) -> Self {
        Self {
            context,
            policy: Partial {
                metadata,
                body: IgnoredAny,
            },
            latest: stored,
            written: None,
            last_alarms: BTreeMap::new(),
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
        let mut notices = self.alarms(&next);
        notices.extend(changes(
            &self.latest,
            &next,
            outcome.as_ref().is_ok_and(|step| step.restarted),
        ));
        let news = is_news(&self.latest, &next);
        self.context
            .telemetry
            .policies
            .show(&self.policy.metadata, &next);
        self.latest = next;

        let resource = ApiResource::erase::<AdmissionPolicy>(&());
        if news || self.written.is_none_or(|at| at.elapsed() >= QUIET) {
            let (server, namespace) = (
                &self.context.api,
                self.policy.namespace().unwrap_or_default(),
            );
            let api = Api::<Partial<IgnoredAny>>::namespaced_with(
                server.client.clone(),
                &namespace,
                &resource,
            );
            let patch = Patch::Merge(
                json!({"metadata": {"uid": self.policy.uid()}, "status": self.latest}),
            );
            let (name, params) = (self.policy.name_any(), patch_params());
            let result = server
                .write(Write::Status, api.patch_status(&name, &params, &patch))
                .await;
            let result = result.inspect_err(|error| warn!(%error, "cannot write the status"));
            self.written = result.is_ok().then(Instant::now);
        }
        for notice in notices {
            notice
                .publish_on(&self.context, &self.policy.object_ref(&resource))
                .await;
        }
    }

    fn alarms(&mut self, next: &AdmissionPolicyStatus) -> Vec<Notice> {
        self.last_alarms.retain(|_, sent| sent.elapsed() < REPEAT);
        let raise = |(type_, alarming)| {
            let now = status::condition(next, type_).filter(|now| now.status == alarming)?;
            let known =
                status::condition(&self.latest, type_).is_some_and(|old| old.reason == now.reason);
            if known || self.last_alarms.contains_key(&now.reason) {
                return None;
            }
            self.last_alarms.insert(now.reason.clone(), Instant::now());
            Some(Notice::new(
                EventType::Warning,
                &now.reason,
                now.message.clone(),
            ))
        };
        ALARMS.into_iter().filter_map(raise).collect()
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        self.context
            .telemetry
            .policies
            .forget(&self.policy.metadata);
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
