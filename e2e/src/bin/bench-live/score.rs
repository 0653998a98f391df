//! Misses and cost, measured and simulated.

use std::time::Duration;

use anyhow::{Context, Result};
use comfy_table::{Table, presets::ASCII_MARKDOWN};
use serde::Serialize;

use crate::copy::SAMPLE_SECONDS;
use crate::experiment::{Entrant, Experiment, SEEDS};

const MOST_MISSED_MINUTES: usize = 1;
const SIMULATOR_TOLERANCE: f64 = 0.1;
const BACKTEST_TOLERANCE: f64 = 0.15;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Measured {
    #[serde(flatten)]
    expected: Expected,
    missed_minutes: usize,
    replica_minutes: f64,
    /// Tailhold's replica-minutes, as `tailhold backtest` predicts them from an HPA's history.
    pub(crate) backtest: Option<f64>,
    /// For each minute, in seconds. A minute with no requests has none.
    pub(crate) percentiles: Vec<Option<f64>>,
    /// The total of all tiers at each sample.
    #[serde(skip)]
    pub(crate) replicas: Vec<u32>,
}

/// Means over the simulator's seeds.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Expected {
    name: String,
    simulated_missed_minutes: f64,
    simulated_replica_minutes: f64,
}

impl From<&Entrant> for Expected {
    fn from(entrant: &Entrant) -> Self {
        Self {
            name: format!(
                "{}{}",
                entrant.scaler,
                if entrant.best {
                    " (simulator's best)"
                } else {
                    ""
                }
            ),
            simulated_missed_minutes: entrant.simulated.missed as f64 / SEEDS as f64,
            simulated_replica_minutes: entrant.simulated.replica_seconds / 60.0 / SEEDS as f64,
        }
    }
}

impl Measured {
    pub(crate) fn new(
        entrant: &Entrant,
        target: Duration,
        percentiles: Vec<Option<f64>>,
        replicas: Vec<u32>,
    ) -> Self {
        let missed = percentiles
            .iter()
            .flatten()
            .filter(|latency| **latency > target.as_secs_f64());
        Self {
            expected: entrant.into(),
            missed_minutes: missed.count(),
            replica_minutes: f64::from(replicas.iter().sum::<u32>()) * SAMPLE_SECONDS as f64 / 60.0,
            backtest: None,
            percentiles,
            replicas,
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.expected.name
    }

    fn simulator_error(&self) -> f64 {
        self.expected.simulated_replica_minutes / self.replica_minutes - 1.0
    }
}

fn markdown<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Table {
    let mut table = Table::new();
    table
        .load_style(ASCII_MARKDOWN)
        .set_header(header)
        .add_rows(rows);
    table
}

pub(crate) fn expectations(experiment: &Experiment) -> Table {
    let rows = experiment.entrants.iter().map(Expected::from).map(|row| {
        [
            row.name,
            format!("{:.1}", row.simulated_missed_minutes),
            format!("{:.1}", row.simulated_replica_minutes),
        ]
    });
    markdown(["Simulated", "Minutes missed", "Replica-minutes"], rows)
}

pub(crate) fn table(scores: &[Measured]) -> Table {
    let rows = scores.iter().map(|score| {
        [
            score.expected.name.clone(),
            format!("{} of {}", score.missed_minutes, score.percentiles.len()),
            format!("{:.1}", score.expected.simulated_missed_minutes),
            format!("{:.1}", score.replica_minutes),
            format!(
                "{:.1} ({:+.1}%)",
                score.expected.simulated_replica_minutes,
                100.0 * score.simulator_error()
            ),
            score
                .backtest
                .map(|minutes| format!("{minutes:.1}"))
                .unwrap_or_default(),
        ]
    });
    markdown(
        [
            "Autoscaler",
            "Minutes missed",
            "Simulated",
            "Replica-minutes",
            "Simulated",
            "Backtest of Tailhold",
        ],
        rows,
    )
}

/// The headline, and whether the run reached what it must. Tailhold's score is the first.
pub(crate) fn verdict(scores: &[Measured]) -> Result<(String, bool)> {
    let (ours, peers) = scores.split_first().context("nothing was measured")?;
    let equals = peers
        .iter()
        .filter(|peer| peer.missed_minutes <= ours.missed_minutes);
    let rival = equals.min_by(|a, b| a.replica_minutes.total_cmp(&b.replica_minutes));
    let error = scores
        .iter()
        .map(|score| score.simulator_error().abs())
        .fold(0.0, f64::max);
    let backtest_error = (peers.iter())
        .map(|peer| peer.backtest.unwrap_or(f64::INFINITY) / ours.replica_minutes - 1.0)
        .fold(0.0, |worst, error| error.abs().max(worst));
    let passed = ours.missed_minutes <= MOST_MISSED_MINUTES
        && rival.is_none_or(|rival| ours.replica_minutes <= rival.replica_minutes)
        && error <= SIMULATOR_TOLERANCE
        && backtest_error <= BACKTEST_TOLERANCE;
    let comparison = match rival {
        Some(rival) => format!(
            "at {:.2} times the cost of {}, the cheapest HPA that did as well",
            ours.replica_minutes / rival.replica_minutes,
            rival.expected.name
        ),
        None => "and no HPA did as well".into(),
    };
    let headline = format!(
        "{}: Tailhold missed {} of {} minutes, {comparison}. The simulator's costs are within {:.1}%, and the backtests within {:.1}%.",
        if passed { "PASS" } else { "FAIL" },
        ours.missed_minutes,
        ours.percentiles.len(),
        100.0 * error,
        100.0 * backtest_error
    );
    Ok((headline, passed))
}

#[cfg(test)]
mod tests {
    use super::{Expected, Measured, verdict};

    /// Each run is its missed minutes, its cost, and the simulator's cost.
    fn passes(runs: &[(usize, f64, f64)]) -> bool {
        passes_with(runs, Some(runs[0].1))
    }

    fn passes_with(runs: &[(usize, f64, f64)], backtest: Option<f64>) -> bool {
        let measured = |&(missed_minutes, replica_minutes, simulated_replica_minutes)| Measured {
            expected: Expected {
                name: String::new(),
                simulated_missed_minutes: 0.0,
                simulated_replica_minutes,
            },
            missed_minutes,
            replica_minutes,
            backtest,
            percentiles: Vec::new(),
            replicas: Vec::new(),
        };
        verdict(&runs.iter().map(measured).collect::<Vec<_>>())
            .unwrap()
            .1
    }

    #[test]
    fn a_cheaper_hpa_wins_only_if_it_does_as_well() {
        assert!(passes(&[
            (1, 100.0, 100.0),
            (2, 80.0, 80.0),
            (0, 120.0, 120.0)
        ]));
        assert!(!passes(&[
            (1, 100.0, 100.0),
            (1, 99.0, 99.0),
            (0, 120.0, 120.0)
        ]));
    }

    #[test]
    fn two_missed_minutes_fail_whatever_the_peers_did() {
        assert!(!passes(&[(2, 100.0, 100.0), (9, 200.0, 200.0)]));
    }

    #[test]
    fn a_simulated_cost_that_is_over_a_tenth_off_fails() {
        assert!(!passes(&[(0, 100.0, 100.0), (0, 120.0, 105.0)]));
    }

    #[test]
    fn a_backtest_that_is_missing_or_far_off_fails() {
        let runs = [(0, 100.0, 100.0), (0, 120.0, 120.0)];
        let verdicts = [Some(114.0), Some(84.0), None].map(|backtest| passes_with(&runs, backtest));
        assert_eq!(verdicts, [true, false, false]);
    }
}
