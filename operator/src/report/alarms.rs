//! The changes of conditions that are worth an event.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::runtime::events::EventType;
use tailhold_api::find_condition;
use tokio::time::Instant;

use super::Notice;

/// A condition that flaps gives one event of each reason in this time.
const REPEAT: Duration = Duration::from_secs(300);

/// The conditions of either kind of resource, with the status at which someone should look.
const ALARMS: [(&str, &str); 7] = [
    ("Ready", "False"),
    ("TargetMet", "False"),
    ("ScalingLimited", "True"),
    ("Conflict", "True"),
    ("ObjectiveMet", "False"),
    ("Clamped", "True"),
    ("Bypassed", "True"),
];

/// When each reason was last announced.
#[derive(Default)]
pub(crate) struct Alarms(BTreeMap<String, Instant>);

impl Alarms {
    /// The alarms that `next` raises, and the end of an outage.
    pub(crate) fn raise(&mut self, previous: &[Condition], next: &[Condition]) -> Vec<Notice> {
        self.0.retain(|_, sent| sent.elapsed() < REPEAT);
        let transition = |(type_, alarming)| {
            let (before, now) = (
                find_condition(previous, type_),
                find_condition(next, type_)?,
            );
            let known = before.is_some_and(|before| before.reason == now.reason);
            let severity = match type_ {
                _ if known || self.0.contains_key(&now.reason) => return None,
                _ if now.status == alarming => EventType::Warning,
                "Ready" if before.is_some() => EventType::Normal,
                _ => return None,
            };
            self.0.insert(now.reason.clone(), Instant::now());
            Some(Notice::new(severity, &now.reason, now.message.clone()))
        };
        ALARMS.into_iter().filter_map(transition).collect()
    }
}
