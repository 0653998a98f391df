//! A simulation as a page of charts.

use itertools::Itertools;
use rayon::prelude::*;
use tailhold_sim::{Autoscaler, Outcome, Scenario};

use super::summary::{ALLOWED_VIOLATION, HEADER, Run, Summary};
use crate::report::{Axis, Chart, Page, Series, Style};

const WIDE: (u32, u32) = (1200, 260);
const GREY: usize = 7;
/// A longer series keeps the highest of each few points.
const MOST_POINTS: usize = 1500;
/// A logarithmic axis has no zero, so lower violation is drawn here, in percent.
const LEAST_VIOLATION: f64 = 0.05;
/// Dearer runs would squeeze the others into a corner.
const MOST_COST: f64 = 4.0;

pub(super) fn render(
    name: &str,
    scenario: &Scenario,
    summary: &Summary,
    seed: u64,
) -> anyhow::Result<Page> {
    let mut page = Page::new(format!("Simulation of {name}"));
    let target = humantime::format_duration(scenario.target);
    page.paragraph(&format!(
        "The target is p{} within {target}. Seed {seed}. {}",
        scenario.percentile,
        summary.conclusion()
    ));
    let rows = summary
        .best_runs()
        .map(|run| run.cells(summary.floor).into());
    page.table(&HEADER, rows.collect());

    // Scores do not keep their timelines, so the few runs that are drawn are played again.
    let peer = summary.best_peer().or_else(|| {
        summary
            .best_runs()
            .find(|run| !run.controller.is_tailhold())
    });
    let ours = summary
        .runs
        .iter()
        .filter(|run| run.controller.is_tailhold());
    let drawn: Vec<_> = peer.into_iter().chain(ours).collect();
    let replay = |run: &&Run| {
        run.controller
            .run(scenario, run.setting.unwrap_or_default(), seed)
    };
    let outcomes: Vec<_> = drawn.par_iter().map(replay).collect::<Result<_, _>>()?;
    let runs: Vec<_> = drawn.into_iter().zip(outcomes).collect();
    page.heading("Over time");
    for chart in timelines(scenario, &runs)? {
        page.charts(&[chart])?;
    }
    if summary.runs.len() > 1 {
        page.heading("Cost against violation");
        page.paragraph(&format!(
            "Each dot is one setting; lower and further left is better. Violation under {LEAST_VIOLATION}% is drawn \
             at that value. Peers over {MOST_COST} times the floor are in the table only."
        ));
        page.charts(&[trade_off(summary)])?;
        page.table(
            &HEADER,
            summary
                .runs
                .iter()
                .map(|run| run.cells(summary.floor).into())
                .collect(),
        );
    }
    Ok(page)
}

fn timelines(scenario: &Scenario, runs: &[(&Run, Outcome)]) -> anyhow::Result<Vec<Chart>> {
    let curve = scenario.load.curve()?;
    let end = curve.seconds();
    let (unit, seconds) = if end < 7200.0 {
        ("minutes", 60.0)
    } else {
        ("hours", 3600.0)
    };
    let line = |name: String, color: usize, points: Vec<(f64, f64)>| Series {
        name,
        style: Style::Line,
        color,
        points: points
            .into_iter()
            .map(|(time, value)| (time / seconds, value))
            .collect(),
    };
    let chart = |title: String, y: Axis, series: Vec<Series>| Chart {
        title,
        size: WIDE,
        x: Axis::linear(unit),
        y,
        series,
    };
    let of_each_run = |points: &dyn Fn(&Outcome) -> Vec<(f64, f64)>| -> Vec<Series> {
        runs.iter()
            .map(|(run, outcome)| line(run.label(), color(run.controller), points(outcome)))
            .collect()
    };

    let times = (0..=end as u32).map(f64::from);
    let load = line(
        "offered".into(),
        GREY,
        peaks(times.map(|time| (time, curve.rate(time))).collect()),
    );
    let target = scenario.target.as_secs_f64() * 1000.0;
    let mut latency = of_each_run(&|outcome| {
        peaks(
            outcome
                .windows
                .iter()
                .map(|window| (window.end, window.latency * 1000.0))
                .collect(),
        )
    });
    latency.push(line(
        "target".into(),
        GREY,
        vec![(0.0, target), (end, target)],
    ));
    let mut charts = vec![
        chart("Load".into(), Axis::linear("requests a second"), vec![load]),
        chart(
            format!("Latency, p{}", scenario.percentile),
            Axis::log("milliseconds"),
            latency,
        ),
    ];
    charts.extend(scenario.scaled_tiers().enumerate().map(|(index, tier)| {
        let series = of_each_run(&|outcome| staircase(outcome, index, end));
        chart(
            format!("Replicas of {}", tier.name),
            Axis::linear("replicas"),
            series,
        )
    }));
    Ok(charts)
}

fn trade_off(summary: &Summary) -> Chart {
    let place = |run: &Run| {
        (
            run.replicas / summary.floor,
            (run.violation * 100.0).max(LEAST_VIOLATION),
        )
    };
    let shown = |run: &&Run| run.controller.is_tailhold() || place(run).0 <= MOST_COST;
    let allowed = ALLOWED_VIOLATION * 100.0;
    let costs = summary.runs.iter().filter(shown).map(|run| place(run).0);
    let (cheapest, dearest) = costs.minmax().into_option().unwrap_or((1.0, 1.0));
    let mut series = vec![Series {
        name: "1% violation".into(),
        style: Style::Line,
        color: GREY,
        points: vec![(cheapest, allowed), (dearest, allowed)],
    }];
    // Tailhold's strategies come first in the runs, and are drawn last.
    series.extend(
        summary
            .runs
            .chunk_by(|a, b| a.controller == b.controller)
            .rev()
            .map(|sweep| Series {
                name: sweep[0].controller.to_string(),
                style: Style::Markers,
                color: color(sweep[0].controller),
                points: sweep.iter().filter(shown).map(place).collect(),
            }),
    );
    Chart {
        title: "Every run".into(),
        size: (1200, 480),
        x: Axis::log("replicas over the floor"),
        y: Axis::log("violation, %"),
        series,
    }
}

fn color(controller: Autoscaler) -> usize {
    match controller {
        Autoscaler::Adaptive => 0,
        Autoscaler::HpaCpu => 1,
        Autoscaler::HpaLatency => 2,
        Autoscaler::Knative => 3,
        Autoscaler::KedaRate => 4,
        Autoscaler::NeuralFuzzy => 5,
        Autoscaler::RuleBasedFuzzy => 6,
    }
}

fn peaks(points: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    let groups = points.chunks(points.len().div_ceil(MOST_POINTS).max(1));
    groups
        .filter_map(|group| group.iter().copied().max_by(|a, b| a.1.total_cmp(&b.1)))
        .collect()
}

/// The corners of a tier's wanted replicas over time.
fn staircase(outcome: &Outcome, tier: usize, end: f64) -> Vec<(f64, f64)> {
    let counts = outcome
        .steps
        .iter()
        .map(|step| (step.time, f64::from(step.replicas[tier].wanted)));
    let changes = counts.dedup_by(|a, b| a.1 == b.1).chain([(end, 0.0)]);
    let corners = changes
        .tuple_windows()
        .flat_map(|((from, count), (to, _))| [(from, count), (to, count)]);
    peaks(corners.collect())
}
