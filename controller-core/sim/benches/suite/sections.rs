//! Tailhold against the tuned peers, over a folder of scenarios.

use std::path::Path;

use rayon::prelude::*;
use tailhold_core::Stages;
use tailhold_sim::Autoscaler;

use crate::Result;
use crate::case::{Case, Comparison, Variant};
use crate::report::{Report, cell, mean, percent, table};
use crate::tables::{grid, overview, peer_name};
use crate::tuning::{self, ALLOWED_VIOLATION};

pub(crate) struct Suite {
    pub(crate) cases: Vec<Case>,
}

impl Suite {
    pub(crate) fn load(folder: &Path) -> Result<Self> {
        let entries = folder
            .read_dir()
            .map_err(|error| format!("{}: {error}", folder.display()))?;
        let mut paths: Vec<_> = entries
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<_>>()?;
        paths.retain(|path| {
            path.extension()
                .is_some_and(|extension| extension == "yaml")
        });
        paths.sort();
        if paths.is_empty() {
            return Err(format!("{} holds no .yaml file", folder.display()).into());
        }
        let cases = paths
            .iter()
            .map(|path| Case::load(path))
            .collect::<Result<_>>()?;
        Ok(Self { cases })
    }

    /// The floor and the tuned peer under each change that can affect them. Tailhold does not run.
    pub(crate) fn peers(&self) -> Result<()> {
        use Variant::{Blocking, FromOne, NoBucket, Plain, SlowScrapes};
        for variant in [Plain, NoBucket, SlowScrapes, FromOne, Blocking] {
            let rows = self.each(|case| {
                let scenario = case.scenario(variant)?;
                let (floor, peer) = (tuning::floor(&scenario)?, tuning::best_peer(&scenario)?);
                Ok(vec![
                    case.name.clone(),
                    format!("{floor:.2}"),
                    peer_name(&peer),
                    cell(&peer.score, floor),
                    format!("{:.2}", peer.score.replicas()),
                    format!("{:.0}", peer.score.changes_per_hour()),
                ])
            })?;
            let header = [
                "Scenario",
                "Floor",
                "Tuned peer",
                "Violation, cost",
                "Replicas",
                "Changes an hour",
            ];
            table(&format!("Tuned peers, {variant}"), &header, &rows);
        }
        Ok(())
    }

    pub(crate) fn examples(&self) -> Result<()> {
        overview(
            &self.cases,
            "Made-up scenarios",
            &self.compare(Variant::Plain, Stages::default())?,
        );
        Ok(())
    }

    pub(crate) fn main(&self, report: &mut Report) -> Result<()> {
        let results = self.compare(Variant::Plain, Stages::default())?;
        overview(&self.cases, "The suite", &results);
        let violates = |result: &Comparison| {
            result.peer.is_tuned() && result.ours.violation() > ALLOWED_VIOLATION
        };
        let misses = self.names_where(&results, violates);
        report.require_each(
            "Violation, wherever a tuned peer exists",
            "within 1%",
            &misses,
        );
        let restless = |result: &Comparison| {
            result.ours.changes_per_hour() > (2.0 * result.peer.score.changes_per_hour()).max(24.0)
        };
        let misses = self.names_where(&results, restless);
        report.require_each(
            "Replica changes an hour",
            "at most 24, or twice the peer's",
            &misses,
        );

        let worst = results
            .iter()
            .filter_map(Comparison::cost_ratio)
            .fold(f64::NAN, f64::max);
        let what = "Replicas over the tuned peer's, worst scenario";
        report.require(what, "at most 1.05", format!("{worst:.3}"), worst <= 1.05);
        let waste = waste_ratio(&results);
        report.require(
            "Waste ratio",
            "at least 1.25",
            format!("{waste:.2}"),
            waste >= 1.25,
        );

        let (violation, cost) = means(&results);
        let (threshold, hpa_violation, hpa_cost) = self.nearest_hpa(&results, cost)?;
        let times = hpa_violation / violation;
        let measured = format!(
            "{times:.1}: {} at {hpa_cost:.2} times the floor ({}) against {} at {cost:.2}",
            percent(hpa_violation),
            Autoscaler::HpaCpu.describe(threshold),
            percent(violation),
        );
        report.require(
            "The HPA's violation over ours, at the nearest cost",
            "at least 5",
            measured,
            hpa_violation >= 5.0 * violation,
        );
        report.headline = Some(format!(
            "Waste ratio against the peer tuned in hindsight: {waste:.2}"
        ));
        Ok(())
    }

    pub(crate) fn variants(&self, report: &mut Report) -> Result<()> {
        let mut columns = Vec::new();
        for variant in Variant::ONE_CHANGE {
            let results = self.compare(variant, Stages::default())?;
            let falls_short = |result: &Comparison| {
                result.ours.violation() > result.peer.score.violation().max(0.02)
                    || result.cost_ratio().is_some_and(|ratio| ratio > 1.15)
            };
            let must = "within 2% or the best peer, at 1.15 times the tuned peer's cost";
            report.require_each(
                &format!("With {variant}"),
                must,
                &self.names_where(&results, falls_short),
            );
            columns.push((variant.to_string(), results));
        }
        grid(
            &self.cases,
            "One change each: violation, and replicas over the tuned peer's",
            &columns,
        );
        Ok(())
    }

    pub(crate) fn blind(&self, report: &mut Report) -> Result<()> {
        let results = self.compare(Variant::Blind, Stages::default())?;
        let title = format!("With {}", Variant::Blind);
        let misses = self.names_where(&results, |result| result.ours.violation() > 0.05);
        report.require_each(&title, "within 5%", &misses);
        overview(&self.cases, &title, &results);
        Ok(())
    }

    pub(crate) fn ablation(&self) -> Result<()> {
        let all = Stages::default();
        let mut rows = Vec::new();
        for (name, stages) in [
            ("Everything", all),
            (
                "No forecast",
                Stages {
                    forecast: false,
                    ..all
                },
            ),
            (
                "No curves",
                Stages {
                    curves: false,
                    ..all
                },
            ),
            (
                "No network",
                Stages {
                    network: false,
                    ..all
                },
            ),
            (
                "No α",
                Stages {
                    alpha: false,
                    ..all
                },
            ),
        ] {
            let results = self.compare(Variant::Plain, stages)?;
            let (violation, cost) = means(&results);
            let within = results
                .iter()
                .filter(|result| result.ours.violation() <= ALLOWED_VIOLATION);
            rows.push(vec![
                name.into(),
                percent(violation),
                format!("{} of {}", within.count(), results.len()),
                format!("{cost:.3}"),
                format!("{:.2}", waste_ratio(&results)),
                format!(
                    "{:.0}",
                    mean(results.iter().map(|result| result.ours.changes_per_hour()))
                ),
            ]);
        }
        let header = [
            "Stages",
            "Mean violation",
            "Within 1%",
            "Mean cost",
            "Waste ratio",
            "Changes an hour",
        ];
        table("Ablation", &header, &rows);
        Ok(())
    }

    fn each<T: Send>(&self, run: impl Fn(&Case) -> Result<T> + Send + Sync) -> Result<Vec<T>> {
        self.cases.par_iter().with_max_len(1).map(run).collect()
    }

    fn compare(&self, variant: Variant, stages: Stages) -> Result<Vec<Comparison>> {
        self.each(|case| case.compare(variant, stages))
    }

    fn names_where(
        &self,
        results: &[Comparison],
        test: impl Fn(&Comparison) -> bool,
    ) -> Vec<String> {
        let cases = self
            .cases
            .iter()
            .zip(results)
            .filter(|(_, result)| test(result));
        cases.map(|(case, _)| case.name.clone()).collect()
    }

    /// The one threshold whose mean cost is nearest to `cost`, with its mean violation and cost.
    fn nearest_hpa(&self, results: &[Comparison], cost: f64) -> Result<(f64, f64, f64)> {
        let at = |threshold: f64| -> Result<_> {
            let run = |case: &Case| {
                tuning::pooled(
                    Autoscaler::HpaCpu,
                    &case.scenario(Variant::Plain)?,
                    threshold,
                )
            };
            let scores = self.each(run)?;
            let costs = scores
                .iter()
                .zip(results)
                .map(|(score, result)| score.replicas() / result.floor);
            Ok((
                threshold,
                mean(scores.iter().map(|score| score.violation())),
                mean(costs),
            ))
        };
        // Cost falls as the threshold rises, so bisection finds the two on either side.
        let sweep = Autoscaler::HpaCpu.sweep();
        let (mut low, mut high) = (0, sweep.len() - 1);
        while high - low > 1 {
            let middle = low.midpoint(high);
            *(if at(sweep[middle])?.2 > cost {
                &mut low
            } else {
                &mut high
            }) = middle;
        }
        let (dearer, cheaper) = (at(sweep[low])?, at(sweep[high])?);
        Ok(if dearer.2 - cost <= cost - cheaper.2 {
            dearer
        } else {
            cheaper
        })
    }
}

/// Our mean violation, and our mean replicas over the floor.
fn means(results: &[Comparison]) -> (f64, f64) {
    (
        mean(results.iter().map(|result| result.ours.violation())),
        mean(
            results
                .iter()
                .map(|result| result.ours.replicas() / result.floor),
        ),
    )
}

/// The geometric mean over the scenarios that have a tuned peer.
fn waste_ratio(results: &[Comparison]) -> f64 {
    mean(
        results
            .iter()
            .filter_map(Comparison::waste_ratio)
            .map(f64::ln),
    )
    .exp()
}
