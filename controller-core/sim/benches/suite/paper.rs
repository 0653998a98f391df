//! The experiments of Lama and Zhou's section V, beside the figures that they report.

use std::path::Path;
use std::time::Duration;

use rayon::prelude::*;
use tailhold_core::{Stages, Strategy};
use tailhold_sim::{
    Autoscaler, Outcome, RuleBased, Scenario, Score, Simulation, Tailhold, pin_start,
};

use crate::Result;
use crate::report::{mean, table};

const RUNS: u64 = 100;
/// The paper's choice for the rule-based controller, for an error in milliseconds.
const INPUT_SCALE: f64 = 1.0 / 500.0;
const GAINS: [f64; 5] = [0.05, 0.1, 0.2, 0.35, 0.5];
const SCORES: [&str; 3] = ["Deviation", "Violation", "Replicas"];

/// Table I, with its control interval. Servers switch at once but for in the last experiment.
const SERVICE: &str = "
target: 1400ms
interval: 3m
window: 3m
scrape: 5s
timeout: 30s
balancer: roundRobin
distribution: pareto
arrivals: pareto
tiers:
  - {name: web, serviceTime: 20ms, cv: 1.456, startup: 0s, maxReplicas: 200}
  - {name: app, serviceTime: 294ms, cv: 0.163, startup: 0s, maxReplicas: 200}
  - {name: db, serviceTime: 254ms, cv: 0.1705, startup: 0s, maxReplicas: 200}
";

pub(crate) fn experiments(trace: &Path) -> Result<()> {
    let gain = stationary()?;
    let dynamic = service(&format!("{{trace: {}}}", serde_json::to_string(trace)?))?;
    let mut results = Vec::new();
    for target in (800..=1600).step_by(100) {
        let scenario = aimed(&dynamic, target)?;
        let ours = network(&scenario, Stages::default())?;
        results.push((
            target,
            ours,
            pool(&rule_based(&scenario, INPUT_SCALE, gain)?),
            scenario,
        ));
    }
    let at = |target: usize| &results[(target - 800) / 100];
    let adaptive = pool(&runs(|seed| {
        Autoscaler::Adaptive.run(&at(1400).3, 0.0, seed)
    })?);
    let rows = [
        row("neural-fuzzy", &at(1400).1, ["14%, 17%".into()]),
        row("rule-based-fuzzy", &at(1400).2, ["47%, 38%".into()]),
        row("adaptive", &adaptive, [String::new()]),
    ];
    let header = [
        &["Controller"][..],
        &SCORES,
        &["The paper's deviation, violation"],
    ]
    .concat();
    table("The paper's dynamic load, target 1400 ms", &header, &rows);

    let mut rows = Vec::new();
    for (target, ours, theirs, _) in &results {
        let [deviation, violation] = differences(ours, theirs).map(signed);
        let cells = [
            whole(theirs.deviation()),
            whole(theirs.violation()),
            deviation,
            violation,
        ];
        rows.push(row(&format!("{target} ms"), ours, cells));
    }
    let means = [0, 1].map(|score| {
        signed(mean(
            results.iter().map(|run| differences(&run.1, &run.2)[score]),
        ))
    });
    for (name, pair) in [
        ("Mean", means),
        ("The paper's mean", [0.32, 0.59].map(signed)),
    ] {
        rows.push([vec![name.into()], vec![String::new(); 5], pair.to_vec()].concat());
    }
    let theirs = [
        "Rule-based: deviation",
        "Violation",
        "PD deviation",
        "PD violation",
    ];
    table(
        "Targets: neural-fuzzy against rule-based-fuzzy",
        &[&["Target"][..], &SCORES, &theirs].concat(),
        &rows,
    );

    let mut rows = Vec::new();
    for (target, ours, usual, scenario) in [at(1000), at(1400)] {
        for scale in Autoscaler::RuleBasedFuzzy.sweep() {
            let theirs = if scale == INPUT_SCALE {
                *usual
            } else {
                pool(&rule_based(scenario, scale, gain)?)
            };
            let name = format!("{target} ms, 1/{:.0}", scale.recip());
            rows.push(row(&name, &theirs, differences(ours, &theirs).map(signed)));
        }
    }
    let header = [
        &["Target, factor"][..],
        &SCORES,
        &["PD deviation", "PD violation"],
    ]
    .concat();
    table("Input scaling factors of rule-based-fuzzy", &header, &rows);
    switching(&at(1000).3)
}

/// Returns the rule-based controller's best gain: the paper tuned it on this load too.
fn stationary() -> Result<f64> {
    let mut scenario = aimed(&service("{rate: 12, duration: 2h}")?, 1000)?;
    // The fewest servers that keep up with the load, so that the controller has work to do.
    for (tier, replicas) in scenario.tiers.iter_mut().zip([1, 4, 4]) {
        tier.replicas = Some(replicas);
    }
    let mut rows = Vec::new();
    let tried = GAINS.map(|gain| Ok((gain, rule_based(&scenario, INPUT_SCALE, gain)?)));
    let tried: Vec<_> = tried.into_iter().collect::<Result<_>>()?;
    let best = tried
        .into_iter()
        .min_by(|a, b| pool(&a.1).deviation().total_cmp(&pool(&b.1).deviation()));
    let (gain, theirs) = best.ok_or("no gain was tried")?;
    let ours = runs(|seed| Autoscaler::NeuralFuzzy.run(&scenario, 0.0, seed))?;
    for (name, outcomes) in [
        ("neural-fuzzy".into(), ours),
        (format!("rule-based-fuzzy, gain {gain}"), theirs),
    ] {
        let settling = mean(outcomes.iter().map(|outcome| {
            outcome
                .windows
                .iter()
                .take_while(|window| window.latency > 1.0)
                .count() as f64
        }));
        rows.push(row(&name, &pool(&outcomes), [format!("{settling:.1}")]));
    }
    let header = [
        &["Controller"][..],
        &SCORES,
        &["Intervals until the target is first met"],
    ]
    .concat();
    table(
        "The paper's stationary load, target 1000 ms",
        &header,
        &rows,
    );
    Ok(gain)
}

fn switching(scenario: &Scenario) -> Result<()> {
    let mut scenario = scenario.clone();
    for tier in &mut scenario.tiers {
        (tier.startup, tier.shutdown) = (Duration::from_secs(16), Duration::from_secs(8));
    }
    let plain = Stages {
        alpha: false,
        delayed_learning: false,
        ..Stages::default()
    };
    let mut rows = Vec::new();
    for seconds in [180, 15] {
        scenario.interval = Duration::from_secs(seconds);
        let (without, with) = (
            network(&scenario, plain)?,
            network(&scenario, Stages::default())?,
        );
        let gains = differences(&with, &without).map(signed);
        rows.push(row(
            &format!("{seconds} s, without"),
            &without,
            [String::new(), String::new()],
        ));
        rows.push(row(&format!("{seconds} s, with"), &with, gains));
    }
    rows.push(
        [
            vec!["The paper's, 180 s".into()],
            vec![String::new(); 3],
            [0.47, 0.66].map(signed).to_vec(),
        ]
        .concat(),
    );
    let header = [
        &["Interval, enhancements"][..],
        &SCORES,
        &["PD deviation", "PD violation"],
    ]
    .concat();
    table("The switching delay, target 1000 ms", &header, &rows);
    Ok(())
}

fn service(load: &str) -> Result<Scenario> {
    let mut scenario = Scenario::parse(&format!("load: {load}{SERVICE}"))?;
    // The paper's controllers see exact percentiles. Bounds 3% apart come close.
    scenario.buckets = Some((0..140).map(|step| 0.5 * 1.03_f64.powi(step)).collect());
    Ok(scenario)
}

fn aimed(scenario: &Scenario, milliseconds: usize) -> Result<Scenario> {
    let mut scenario = scenario.clone();
    scenario.target = Duration::from_millis(milliseconds as u64);
    let target = scenario.target.as_secs_f64();
    scenario
        .buckets
        .iter_mut()
        .for_each(|bounds| bounds.push(target));
    pin_start(&mut scenario)?;
    Ok(scenario)
}

fn network(scenario: &Scenario, stages: Stages) -> Result<Score> {
    Ok(pool(&runs(|seed| {
        Tailhold::run(scenario, Strategy::NeuralFuzzy, stages, seed)
    })?))
}

fn rule_based(scenario: &Scenario, scale: f64, gain: f64) -> Result<Vec<Outcome>> {
    runs(|seed| {
        let scaler = Box::new(RuleBased::new(scenario, scale).with_gain(gain));
        Ok(Simulation::new(scenario, scaler, seed)?.finish())
    })
}

fn runs(
    run: impl Fn(u64) -> std::result::Result<Outcome, tailhold_sim::Error> + Sync,
) -> Result<Vec<Outcome>> {
    (1..=RUNS)
        .into_par_iter()
        .map(|seed| Ok(run(seed)?))
        .collect()
}

fn pool(outcomes: &[Outcome]) -> Score {
    outcomes.iter().map(|outcome| outcome.score).sum()
}

/// Equations 21 and 22: how much worse `other` is in deviation and in violation.
fn differences(base: &Score, other: &Score) -> [f64; 2] {
    [Score::deviation, Score::violation].map(|score| score(other) / score(base) - 1.0)
}

fn row(name: &str, score: &Score, more: impl IntoIterator<Item = String>) -> Vec<String> {
    let replicas = format!("{:.1}", score.replicas());
    let cells = [
        name.into(),
        whole(score.deviation()),
        whole(score.violation()),
        replicas,
    ];
    cells.into_iter().chain(more).collect()
}

fn whole(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

fn signed(share: f64) -> String {
    format!("{:+.0}%", share * 100.0)
}
