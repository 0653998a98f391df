//! This simulator beside one that was written independently of it.

use rayon::prelude::*;
use tailhold_sim::Autoscaler;

use crate::case::{Case, Variant};
use crate::report::{Report, table};
use crate::{Result, tuning};

/// Its floor for each scenario, and the HPA's replicas over that floor at 50% and at 70%.
const FIGURES: [(&str, f64, f64, f64); 11] = [
    ("paper-worldcup", 13.8, 1.80, 1.31),
    ("pool-alibaba", 16.9, 1.89, 1.36),
    ("pool-alibaba-drift", 17.8, 1.86, 1.34),
    ("pool-clarknet", 10.9, 2.22, 1.60),
    ("pool-worldcup", 16.1, 1.91, 1.38),
    ("shop-azure", 14.7, 1.56, 1.13),
    ("shop-clarknet", 13.0, 1.67, 1.21),
    ("shop-twitter", 16.1, 1.55, 1.08),
    ("shop-wikipedia", 19.7, 1.37, 0.99),
    ("shop-wikipedia-drift", 23.3, 1.26, 0.92),
    ("shop-worldcup", 19.9, 1.39, 1.00),
];

pub(crate) fn compare(cases: &[Case], report: &mut Report) -> Result<()> {
    let known = cases.par_iter().filter_map(|case| {
        let figures = FIGURES.iter().find(|(name, ..)| *name == case.name)?;
        Some((case, *figures))
    });
    let measure = |(case, (name, floor, at_50, at_70)): (&Case, (&str, f64, f64, f64))| {
        let scenario = case.scenario(Variant::Plain)?;
        let against =
            |ours: f64, theirs: f64| format!("{ours:.1} ({:+.1}%)", 100.0 * (ours / theirs - 1.0));
        let ours = tuning::floor(&scenario)?;
        let mut agrees = (ours / floor - 1.0).abs() <= 0.07;
        let mut row = vec![name.to_owned(), against(ours, floor)];
        for (threshold, cost) in [(0.5, at_50), (0.7, at_70)] {
            let score = tuning::pooled(Autoscaler::HpaCpu, &scenario, threshold)?;
            agrees &= (score.replicas() / (cost * floor) - 1.0).abs() <= 0.05;
            row.push(against(score.replicas(), cost * floor));
            row.push(format!("{:.1}%", 100.0 * score.violation()));
        }
        Ok((row, agrees))
    };
    let results: Vec<_> = known.map(measure).collect::<Result<_>>()?;
    if !results.is_empty() {
        let misses: Vec<_> = results
            .iter()
            .filter(|(_, agrees)| !agrees)
            .map(|(row, _)| row[0].clone())
            .collect();
        let must = "floor within 7%, the HPA's cost within 5%";
        report.require_each("Agreement with an independent simulator", must, &misses);
        let header = [
            "Scenario",
            "Floor",
            "HPA 50%: replicas",
            "Violation",
            "HPA 70%: replicas",
            "Violation",
        ];
        let rows: Vec<_> = results.into_iter().map(|(row, _)| row).collect();
        table(
            "The floor and the HPA, with the difference from an independent simulator",
            &header,
            &rows,
        );
    }
    Ok(())
}
