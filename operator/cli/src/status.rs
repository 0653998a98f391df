//! `tailhold status`.

use itertools::Itertools;
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};
use tailhold_api::{DelayGuarantee, TierStatus};

use crate::{
    cluster::Applied,
    output::{Output, table},
    phrase::{self, percent, rate},
};

pub(crate) fn run(applied: Applied, output: Output) -> anyhow::Result<()> {
    let guarantees = applied.load()?;
    let now = Timestamp::now();
    let reports = guarantees.iter().map(|guarantee| report(guarantee, now));
    output.print(&json!({"guarantees": reports.collect_vec()}), |_| {
        guarantees
            .iter()
            .map(|guarantee| screen(guarantee, now))
            .join("\n\n")
    })
}

fn report(guarantee: &DelayGuarantee, now: Timestamp) -> Value {
    let (spec, status) = (
        &guarantee.spec,
        guarantee.status.clone().unwrap_or_default(),
    );
    json!({
        "name": guarantee.name_any(),
        "namespace": guarantee.namespace(),
        "mode": spec.mode,
        "suspend": spec.suspend,
        "percentile": spec.percentile,
        "target": spec.target.0.as_secs_f64(),
        "observed": status.observed_seconds,
        "budgetLeft": status.budget_left,
        "load": status.load,
        "plannedLoad": status.planned_load,
        "lastStepTime": status.last_step_time,
        "tiers": status.tiers,
        "conditions": status.conditions,
        "concerns": phrase::concerns(guarantee, now),
    })
}

fn screen(guarantee: &DelayGuarantee, now: Timestamp) -> String {
    let status = guarantee.status.clone().unwrap_or_default();
    let figures = [
        ("Observed", status.observed),
        ("load", status.load.map(rate)),
        ("planned for", status.planned_load.map(rate)),
        ("budget left", status.budget_left.map(percent)),
        (
            "as of",
            status.last_step_time.map(|time| phrase::ago(time.0, now)),
        ),
    ];
    let known = figures
        .into_iter()
        .filter_map(|(name, figure)| Some(format!("{name} {}", figure?)));
    let mut lines = vec![phrase::title(guarantee), known.format(", ").to_string()];
    if !status.tiers.is_empty() {
        let header = [
            "TIER", "READY", "DESIRED", "BOUNDS", "CAPACITY", "DELAY", "REASON",
        ];
        lines.push(table(header, status.tiers.iter().map(row)));
    }
    lines.extend(phrase::concerns(guarantee, now));
    lines.retain(|line| !line.is_empty());
    lines.join("\n")
}

fn row(tier: &TierStatus) -> [String; 7] {
    let or_dash = |figure: Option<String>| figure.unwrap_or("-".into());
    [
        tier.name.clone(),
        format!("{}/{}", tier.ready_replicas, tier.replicas),
        tier.desired_replicas.to_string(),
        format!("{}-{}", tier.min_replicas, tier.max_replicas),
        or_dash(tier.capacity.map(rate)),
        or_dash(tier.delay_share.map(percent)),
        [&tier.reason]
            .into_iter()
            .chain(&tier.guard)
            .join(", held by "),
    ]
}
