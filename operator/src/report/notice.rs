//! Kubernetes events, each of which is also logged.

use k8s_openapi::{api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::Condition};
use kube::{
    Resource,
    runtime::events::{Event, EventType, Recorder},
};
use tailhold_api::{Change, ConditionType, DelayGuarantee, DelayGuaranteeStatus};
use tailhold_core::{Guard, Reason};
use tracing::{info, warn};

use super::brief;
use crate::{Context, api_server::Write, service::Order};

/// The conditions that are worth an event, with the status at which someone should look.
const ALARMS: [(ConditionType, &str); 4] = [
    (ConditionType::Ready, "False"),
    (ConditionType::TargetMet, "False"),
    (ConditionType::ScalingLimited, "True"),
    (ConditionType::Conflict, "True"),
];

#[derive(Debug, PartialEq)]
pub(crate) struct Notice {
    type_: EventType,
    pub(super) reason: String,
    pub(super) note: String,
}

impl Notice {
    pub(crate) fn new(type_: EventType, reason: &str, note: String) -> Self {
        Self {
            type_,
            reason: reason.into(),
            note: brief(note),
        }
    }

    pub(super) fn of_change(change: &Change) -> Self {
        let Change { tier, from, to, .. } = change;
        let reason = change.reason.parse().map(Reason::describe).ok();
        let guard = change
            .guard
            .as_ref()
            .and_then(|guard| guard.parse().map(Guard::describe).ok());
        // A guard that moves the count on its own is the whole reason.
        let reason = reason.filter(|_| change.wanted != *from);
        let why = reason
            .into_iter()
            .chain(guard)
            .collect::<Vec<_>>()
            .join(", and ");
        let (kind, verb) = if change.applied {
            ("Scaled", "Scaled")
        } else {
            ("Recommended", "Would scale")
        };
        Self::new(
            EventType::Normal,
            kind,
            format!("{verb} {tier} from {from} to {to}: {why}"),
        )
    }

    /// The alarms that `next` raises, and the end of an outage.
    pub(super) fn of_transitions(
        previous: &DelayGuaranteeStatus,
        next: &DelayGuaranteeStatus,
    ) -> Vec<Self> {
        let notice = |type_, condition: &Condition| {
            Self::new(type_, &condition.reason, condition.message.clone())
        };
        let transition = |(type_, alarming): (ConditionType, &str)| {
            let (before, now) = (previous.condition(type_), next.condition(type_)?);
            if before.is_some_and(|before| before.reason == now.reason) {
                None
            } else if now.status == alarming {
                Some(notice(EventType::Warning, now))
            } else {
                (type_ == ConditionType::Ready && before.is_some())
                    .then(|| notice(EventType::Normal, now))
            }
        };
        ALARMS.into_iter().filter_map(transition).collect()
    }

    /// A failure to publish is logged, and no more.
    pub(crate) async fn publish(self, context: &Context, order: &Order) {
        let regarding = ObjectReference {
            api_version: Some(DelayGuarantee::api_version(&()).into()),
            kind: Some(DelayGuarantee::kind(&()).into()),
            namespace: Some(order.namespace().into()),
            name: Some(order.name().into()),
            uid: Some(order.uid().into()),
            ..ObjectReference::default()
        };
        self.publish_on(context, &regarding).await;
    }

    pub(crate) async fn publish_on(self, context: &Context, regarding: &ObjectReference) {
        match self.type_ {
            EventType::Normal => info!(reason = self.reason, "{}", self.note),
            EventType::Warning => warn!(reason = self.reason, "{}", self.note),
        }
        let event = Event {
            type_: self.type_,
            reason: self.reason,
            note: Some(self.note),
            action: "Step".into(),
            secondary: None,
        };
        // A recorder that is kept would fold events of one reason into the first, and repeat its note.
        let recorder = Recorder::new(context.api.client.clone(), context.api.reporter.clone());
        if let Err(error) = context
            .api
            .write(Write::Event, recorder.publish(&event, regarding))
            .await
        {
            warn!(%error, "cannot publish an event");
        }
    }
}
