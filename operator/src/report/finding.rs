//! Conditions before they are dated, and those that both kinds of resource have.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use tailhold_api::Mode;

use super::{Fault, brief};

/// A condition, before it is dated.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Finding {
    pub(crate) holds: Option<bool>,
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}

impl Finding {
    /// The transition time moves only when the status differs from that of `previous`.
    pub(crate) fn dated(
        self,
        type_: &str,
        previous: Option<&Condition>,
        generation: i64,
        now: Timestamp,
    ) -> Condition {
        let status = self
            .holds
            .map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let unchanged = previous.filter(|condition| condition.status == status);
        Condition {
            type_: type_.into(),
            status: status.into(),
            reason: self.reason.into(),
            message: brief(self.message),
            observed_generation: Some(generation),
            last_transition_time: unchanged.map_or(Time(now), |c| c.last_transition_time.clone()),
        }
    }
}

pub(crate) fn finding(
    holds: impl Into<Option<bool>>,
    reason: &'static str,
    message: impl Into<String>,
) -> Finding {
    Finding {
        holds: holds.into(),
        reason,
        message: message.into(),
    }
}

/// True with the first reason and every message, or false if there is none.
pub(crate) fn summarize(
    cases: impl Iterator<Item = (&'static str, String)>,
    otherwise: &'static str,
) -> Finding {
    let (reasons, messages): (Vec<_>, Vec<_>) = cases.unzip();
    finding(
        !reasons.is_empty(),
        reasons.first().unwrap_or(&otherwise),
        messages.join("; "),
    )
}

/// Ready and Stalled. `working` is asked only if there is no fault.
pub(crate) fn readiness(fault: Option<Fault>, working: impl FnOnce() -> Finding) -> [Finding; 2] {
    let ready = fault.as_ref().map_or_else(working, |fault| {
        finding(false, fault.reason, &fault.message)
    });
    let stalled = match fault.filter(|fault| fault.stalled) {
        Some(fault) => finding(true, fault.reason, fault.message),
        None => finding(false, "NotStalled", ""),
    };
    [ready, stalled]
}

/// Ready, for a loop that sets some `things` to hold a `goal`.
pub(crate) fn working(mode: Mode, suspend: bool, things: &str, goal: &str) -> Finding {
    let (reason, fate) = match mode {
        _ if suspend => ("Suspended", "left alone while suspend is true".into()),
        Mode::Recommend => ("Recommending", "advised, not set".into()),
        Mode::Enforce => ("Enforcing", format!("set to hold the {goal}")),
    };
    finding(true, reason, format!("{things} are {fate}"))
}
