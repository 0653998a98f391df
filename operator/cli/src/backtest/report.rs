//! What really ran beside what Tailhold would have run, and whether to believe the latter.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use serde::Serialize;
use tailhold_api::latency_text;

use super::{
    minutes::Minutes,
    pace::Pace,
    past::Past,
    replay::{Model, recorded},
};
use crate::{
    output::table,
    phrase::{percent, rate},
};

/// The median error of a minute's latency beyond which the model is not believed.
const LARGEST_ERROR: f64 = 0.2;
/// Likewise for the share of minutes that miss the target.
const LARGEST_VIOLATION_ERROR: f64 = 0.05;
/// Fewer seconds hold little of a service's range of load, and a controller's first steps weigh much.
const SHORT_HISTORY: f64 = 3600.0;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    from: Timestamp,
    to: Timestamp,
    /// The history that was replayed, without its gaps.
    seconds: f64,
    /// The share of its requests that was simulated under Tailhold.
    simulated_share: f64,
    pub(super) actual: Outcome,
    pub(super) tailhold: Outcome,
    pub(super) fit: Fit,
    /// The share of replica-hours saved. Absent unless the fit is trusted.
    pub(super) saving: Option<f64>,
    pub(super) tiers: Vec<Tier>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Outcome {
    pub(super) replica_hours: f64,
    missed_minutes: f64,
    pub(super) violation: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Fit {
    pub(super) trusted: bool,
    pub(super) latency_error: f64,
    /// Those of the model, given the pods that really ran.
    missed_minutes: f64,
    cv: f64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tier {
    name: String,
    actual_replicas: f64,
    tailhold_replicas: f64,
    service_time: f64,
    workers: u32,
    pub(super) capacity: f64,
    startup: f64,
}

impl Report {
    pub(super) fn new(past: &Past, seed: u64, pace: Option<Pace>) -> anyhow::Result<Self> {
        let (steps, config) = (&past.steps, &past.config);
        let model = Model::fit(past, seed, pace)?;
        let (replayed, advised) =
            rayon::join(|| model.as_recorded(steps), || model.under_tailhold());
        let (replayed, advised, recorded) = (replayed?, advised?, recorded(steps, past.step));

        let tiers =
            config
                .tiers
                .iter()
                .zip(&model.pools)
                .enumerate()
                .map(|(index, (tier, pool))| Tier {
                    name: tier.name.clone(),
                    actual_replicas: steps
                        .iter()
                        .map(|step| f64::from(step.pods[index]))
                        .sum::<f64>()
                        / steps.len() as f64,
                    tailhold_replicas: advised.replicas[index],
                    service_time: pool.service_time,
                    workers: pool.workers,
                    capacity: pool.capacity,
                    startup: past.startups[index].as_secs_f64(),
                });
        let tiers = Vec::from_iter(tiers);
        let seconds = past.step.as_secs_f64() * steps.len() as f64;
        let outcome = |minutes: &Minutes, replicas: fn(&Tier) -> f64| {
            let violation = minutes.violation(config);
            Outcome {
                replica_hours: tiers.iter().map(replicas).sum::<f64>() * seconds / 3600.0,
                missed_minutes: (violation * seconds / 60.0).round(),
                violation,
            }
        };
        let actual = outcome(&recorded, |tier| tier.actual_replicas);
        let modelled = outcome(&replayed.minutes, |tier| tier.actual_replicas);
        let tailhold = outcome(&advised.minutes, |tier| tier.tailhold_replicas);
        let latency_error = replayed.minutes.difference(&recorded, config.quantile);
        // In a short history, one minute more or less is chance.
        let same_misses = (modelled.violation - actual.violation).abs() <= LARGEST_VIOLATION_ERROR
            || (modelled.missed_minutes - actual.missed_minutes).abs() <= 1.0;
        let trusted = latency_error <= LARGEST_ERROR && same_misses;
        Ok(Self {
            from: steps[0].at - past.step,
            to: steps[steps.len() - 1].at,
            seconds,
            simulated_share: f64::from(advised.pace.0).recip(),
            saving: trusted.then(|| 1.0 - tailhold.replica_hours / actual.replica_hours),
            fit: Fit {
                trusted,
                latency_error,
                missed_minutes: modelled.missed_minutes,
                cv: model.spread,
            },
            actual,
            tailhold,
            tiers,
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let length = humantime::format_duration(Duration::from_secs_f64(self.seconds));
        writeln!(
            f,
            "Replayed {length} of history, from {} to {}.",
            self.from, self.to
        )?;
        if self.simulated_share < 1.0 {
            let share = percent(self.simulated_share);
            writeln!(
                f,
                "{share} of each control period was simulated; --exact simulates all."
            )?;
        }
        writeln!(f)?;
        let outcomes =
            [("what ran", &self.actual), ("Tailhold", &self.tailhold)].map(|(name, outcome)| {
                let missed = format!(
                    "{} ({:.1}%)",
                    outcome.missed_minutes,
                    outcome.violation * 100.0
                );
                [name.into(), format!("{:.2}", outcome.replica_hours), missed]
            });
        writeln!(
            f,
            "{}\n",
            table(["", "REPLICA-HOURS", "MISSED MINUTES"], outcomes)
        )?;
        let tiers = self.tiers.iter().map(|tier| {
            [
                tier.name.clone(),
                format!("{:.1}", tier.actual_replicas),
                format!("{:.1}", tier.tailhold_replicas),
                latency_text(tier.service_time),
                rate(tier.capacity),
                format!("{:.0}s", tier.startup),
            ]
        });
        let header = [
            "TIER",
            "RAN",
            "TAILHOLD",
            "SERVICE TIME",
            "CAPACITY",
            "START-UP",
        ];
        writeln!(f, "{}\n", table(header, tiers))?;
        writeln!(
            f,
            "Given the pods that ran, the model's latency is typically {} off, and it misses {} against {}.",
            percent(self.fit.latency_error),
            minutes(self.fit.missed_minutes),
            self.actual.missed_minutes
        )?;
        let Some(saving) = self.saving else {
            return write!(
                f,
                "That is too poor a fit to promise anything. Run in Recommend mode and compare instead."
            );
        };
        write!(
            f,
            "Tailhold would use {} replica-hours, and miss {} in place of {}.",
            comparison(saving),
            minutes(self.tailhold.missed_minutes),
            self.actual.missed_minutes
        )?;
        if self.seconds < SHORT_HISTORY {
            write!(
                f,
                "\nUnder an hour of history is a rough guide only, as Tailhold starts the replay knowing nothing."
            )?;
        }
        Ok(())
    }
}

fn comparison(saving: f64) -> String {
    match saving {
        ..-0.005 => format!("{} more", percent(-saving)),
        ..=0.005 => "as many".into(),
        _ => format!("{} fewer", percent(saving)),
    }
}

fn minutes(count: f64) -> String {
    format!("{count} minute{}", if count == 1.0 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_verdict_has_no_saving_of_zero_and_no_plural_of_one() {
        assert_eq!(
            [-0.56, -0.004, 0.0, 0.2].map(comparison),
            ["56% more", "as many", "as many", "20% fewer"]
        );
        assert_eq!([0.0, 1.0].map(minutes), ["0 minutes", "1 minute"]);
    }
}
