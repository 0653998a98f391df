//! Comparisons as tables, with a row for each scenario.

use crate::case::{Case, Comparison};
use crate::report::{cell, percent, ratio, table};
use crate::tuning::Peer;

pub(crate) fn overview(cases: &[Case], title: &str, results: &[Comparison]) {
    let row = |(case, result): (&Case, &Comparison)| {
        let Comparison { floor, peer, ours } = result;
        vec![
            case.name.clone(),
            format!("{floor:.1}"),
            cell(ours, *floor),
            peer_name(peer),
            cell(&peer.score, *floor),
            ratio(result.cost_ratio()),
            ratio(result.waste_ratio()),
            format!(
                "{:.0}, {:.0}",
                ours.changes_per_hour(),
                peer.score.changes_per_hour()
            ),
        ]
    };
    let header = [
        "Scenario",
        "Floor",
        "Tailhold: violation, cost",
        "Tuned peer",
        "Peer: violation, cost",
        "Replicas over the peer's",
        "Waste ratio",
        "Changes an hour: ours, the peer's",
    ];
    table(
        title,
        &header,
        &cases.iter().zip(results).map(row).collect::<Vec<_>>(),
    );
}

pub(crate) fn grid(cases: &[Case], title: &str, columns: &[(String, Vec<Comparison>)]) {
    let cell = |result: &Comparison| {
        let violation = percent(result.ours.violation());
        match result.cost_ratio() {
            Some(ratio) => format!("{violation}, {ratio:.2}"),
            None => format!(
                "{violation} (best peer {})",
                percent(result.peer.score.violation())
            ),
        }
    };
    let mut header = vec!["Scenario"];
    let mut rows: Vec<_> = cases.iter().map(|case| vec![case.name.clone()]).collect();
    for (name, results) in columns {
        header.push(name);
        rows.iter_mut()
            .zip(results)
            .for_each(|(row, result)| row.push(cell(result)));
    }
    table(title, &header, &rows);
}

pub(crate) fn peer_name(peer: &Peer) -> String {
    if peer.is_tuned() {
        peer.name.clone()
    } else {
        format!("none; safest is {}", peer.name)
    }
}
