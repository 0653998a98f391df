//! The scores of a simulation.

use serde::{Serialize, Serializer};
use tailhold_sim::{Autoscaler, Score};

use crate::output::table;

/// A peer counts as tuned if its violation is within this.
pub(super) const ALLOWED_VIOLATION: f64 = 0.01;
pub(super) const HEADER: [&str; 6] = [
    "CONTROLLER",
    "VIOLATION",
    "DEVIATION",
    "REPLICAS",
    "OVER FLOOR",
    "CHANGES/H",
];

#[derive(Serialize)]
pub(super) struct Summary {
    pub(super) floor: f64,
    pub(super) runs: Vec<Run>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Run {
    #[serde(serialize_with = "name")]
    pub(super) controller: Autoscaler,
    pub(super) setting: Option<f64>,
    pub(super) violation: f64,
    deviation: f64,
    pub(super) replicas: f64,
    changes_per_hour: f64,
}

fn name<S: Serializer>(controller: &Autoscaler, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(controller)
}

impl Run {
    pub(super) fn new(controller: Autoscaler, setting: Option<f64>, score: &Score) -> Self {
        Self {
            controller,
            setting,
            violation: score.violation(),
            deviation: score.deviation(),
            replicas: score.replicas(),
            changes_per_hour: score.changes_per_hour(),
        }
    }

    pub(super) fn label(&self) -> String {
        self.controller.describe(self.setting.unwrap_or_default())
    }

    pub(super) fn cells(&self, floor: f64) -> [String; 6] {
        [
            self.label(),
            format!("{:.1}%", self.violation * 100.0),
            format!("{:.0}%", self.deviation * 100.0),
            format!("{:.1}", self.replicas),
            format!("{:.2}", self.replicas / floor),
            format!("{:.0}", self.changes_per_hour),
        ]
    }
}

impl Summary {
    /// Each controller's cheapest run within the allowed violation, or else its safest.
    pub(super) fn best_runs(&self) -> impl Iterator<Item = &Run> {
        let sweeps = self.runs.chunk_by(|a, b| a.controller == b.controller);
        sweeps.filter_map(best)
    }

    /// The best of the autoscalers that clusters run today.
    pub(super) fn best_peer(&self) -> Option<&Run> {
        best(
            self.runs
                .iter()
                .filter(|run| Autoscaler::STOCK.contains(&run.controller)),
        )
    }

    pub(super) fn conclusion(&self) -> String {
        let mut text = format!(
            "The floor, the fewest replicas that could hold the target, is {:.1} on average.",
            self.floor
        );
        let Some(peer) = self.best_peer() else {
            return text;
        };
        if peer.violation > ALLOWED_VIOLATION {
            return text + "\nNo stock autoscaler that ran stays within 1% violation.";
        }
        text += &format!(
            "\nIn hindsight, the cheapest stock autoscaler within 1% violation is {}.",
            peer.label()
        );
        for ours in self.runs.iter().filter(|run| run.controller.is_tailhold()) {
            text += &format!(
                "\n{} uses {:.2} times its replicas, with {:.1}% violation against {:.1}%.",
                ours.controller,
                ours.replicas / peer.replicas,
                ours.violation * 100.0,
                peer.violation * 100.0,
            );
        }
        text
    }

    pub(super) fn text(&self) -> String {
        let rows = self.runs.iter().map(|run| run.cells(self.floor));
        format!("{}\n\n{}", table(HEADER, rows), self.conclusion())
    }
}

fn best<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Option<&'a Run> {
    let excess = |run: &Run| run.violation.max(ALLOWED_VIOLATION);
    runs.into_iter().min_by(|a, b| {
        excess(a)
            .total_cmp(&excess(b))
            .then(a.replicas.total_cmp(&b.replicas))
    })
}
