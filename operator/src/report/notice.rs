//! Kubernetes events, each of which is also logged.

use kube::runtime::events::{Event, EventType, Recorder};
use tailhold_api::Change;
use tailhold_core::{Guard, Reason};
use tracing::{info, warn};

use super::brief;
use crate::{
    Context,
    api_server::Write,
    order::{Kind, Order},
};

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

    /// A failure to publish is logged, and no more.
    pub(crate) async fn publish(self, context: &Context, order: &Order<impl Kind>) {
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
            .write(Write::Event, recorder.publish(&event, &order.reference()))
            .await
        {
            warn!(%error, "cannot publish an event");
        }
    }
}
