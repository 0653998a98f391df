//! `tailhold explain`.

use itertools::Itertools;
use jiff::Timestamp;
use kube::ResourceExt;
use serde::Serialize;
use tailhold_api::{Change, DelayGuarantee, TierStatus, latency_text};
use tailhold_core::{Guard, Reason};

use crate::{
    cluster::Applied,
    output::Output,
    phrase::{self, rate},
};

#[derive(Serialize)]
struct Report {
    guarantees: Vec<Account>,
}

#[derive(Serialize)]
struct Account {
    name: String,
    namespace: Option<String>,
    #[serde(skip)]
    title: String,
    now: Vec<String>,
    changes: Vec<Explained>,
}

#[derive(Serialize)]
struct Explained {
    #[serde(flatten)]
    change: Change,
    explanation: String,
}

pub(crate) fn run(applied: Applied, output: Output) -> anyhow::Result<()> {
    let guarantees = applied.load()?;
    let now = Timestamp::now();
    let guarantees = guarantees.iter().map(|g| account(g, now)).collect();
    output.print(&Report { guarantees }, |report| {
        report
            .guarantees
            .iter()
            .map(|account| text(account, now))
            .join("\n\n")
    })
}

fn account(guarantee: &DelayGuarantee, now: Timestamp) -> Account {
    let status = guarantee.status.clone().unwrap_or_default();
    let plan = status.load.zip(status.planned_load).map(|(load, planned)| {
        format!(
            "Load is {}. The plan is for {}: the forecast for when new pods would be Ready, with a margin.",
            rate(load),
            rate(planned)
        )
    });
    let changes = status.history.into_iter().map(|change| Explained {
        explanation: past(&change, guarantee.spec.percentile),
        change,
    });
    Account {
        name: guarantee.name_any(),
        namespace: guarantee.namespace(),
        title: phrase::title(guarantee),
        now: status
            .tiers
            .iter()
            .map(present)
            .chain(plan)
            .chain(phrase::concerns(guarantee, now))
            .collect(),
        changes: changes.collect(),
    }
}

fn text(account: &Account, now: Timestamp) -> String {
    let changes = account.changes.iter().map(|explained| {
        format!(
            "{}: {}",
            phrase::ago(explained.change.time.0, now),
            explained.explanation
        )
    });
    let none = account.changes.is_empty().then(|| "None so far.".into());
    format!(
        "{}\n\nNow\n  {}\n\nLatest changes\n  {}",
        account.title,
        account.now.join("\n  "),
        changes.chain(none).format("\n  ")
    )
}

fn present(tier: &TierStatus) -> String {
    let (name, replicas, why) = (&tier.name, tier.replicas, reason(&tier.reason));
    let state = match tier.desired_replicas {
        desired if desired == replicas => format!("{name} is at {replicas}"),
        desired => format!("{name} is at {replicas} and should be at {desired}"),
    };
    match tier.guard.as_deref().map(guard) {
        Some(limit) => format!("{state}: {why}, but {limit}."),
        None => format!("{state}: {why}."),
    }
}

fn past(change: &Change, percentile: f64) -> String {
    let Change {
        tier,
        from,
        to,
        wanted,
        ..
    } = change;
    let verb = match (change.applied, to.cmp(from)) {
        (false, std::cmp::Ordering::Equal) => format!("advised keeping {tier} at {to}"),
        (false, _) => format!("advised taking {tier} from {from} to {to}"),
        (true, _) => format!("took {tier} from {from} to {to}"),
    };
    let why = reason(&change.reason);
    let decision = match change.guard.as_deref().map(guard) {
        None => format!("Tailhold {verb}, because {why}."),
        Some(limit) => format!("Tailhold {verb}. It wanted {wanted}, because {why}, but {limit}."),
    };
    let figures = [
        change
            .observed_seconds
            .map(|s| format!("p{percentile} was {}", latency_text(s))),
        change.load.map(|load| format!("load was {}", rate(load))),
        change
            .planned_load
            .map(|load| format!("the plan was for {}", rate(load))),
    ];
    match figures.into_iter().flatten().join(", ") {
        figures if figures.is_empty() => decision,
        figures => format!("{decision} At the time {figures}."),
    }
}

/// A word from a newer operator is shown as it is.
fn reason(word: &str) -> &str {
    word.parse()
        .map_or(word, |reason: Reason| reason.describe())
}

fn guard(word: &str) -> &str {
    word.parse().map_or(word, |guard: Guard| guard.describe())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_limited_change_names_its_reason_its_limit_and_its_figures() {
        let change = serde_json::from_value(json!({
            "time": "2030-01-01T00:00:00Z", "tier": "app", "from": 12, "to": 15, "wanted": 20,
            "applied": true, "reason": "Saturated", "guard": "MaxReplicas",
            "observedSeconds": 0.82, "load": 240.0,
        }));
        let expected = format!(
            "Tailhold took app from 12 to 15. It wanted 20, because {}, but {}. \
             At the time p95 was 820ms, load was 240/s.",
            Reason::Saturated.describe(),
            Guard::MaxReplicas.describe()
        );
        assert_eq!(past(&change.unwrap(), 95.0), expected);
    }
}
