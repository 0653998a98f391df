//! Backtests of histories whose true service is known, since the simulator made them.

use std::time::Duration;

use serde_json::json;
use tailhold_metrics::Record;
use tailhold_sim::{Autoscaler, Scenario, Simulation, View};

use super::{pace::Pace, past::Past, report::Report};

const STEP: Duration = Duration::from_secs(15);

fn service(more: &str) -> Scenario {
    let yaml = format!(
        "load:
           points: [{{at: 0s, rate: 40}}, {{at: 30m, rate: 160}}, {{at: 60m, rate: 40}}]
           repeat: true
           duration: 2h
         \ntarget: 500ms
         \ntiers:
           - {{name: web, serviceTime: 30ms, cv: 0.5, workers: 2, maxReplicas: 100}}
           - {{name: app, serviceTime: 90ms, cv: 0.5, workers: 4, maxReplicas: 100}}
         \n{more}"
    );
    Scenario::parse(&yaml).unwrap()
}

/// What Prometheus would hold after the service ran under an HPA that aims for half-busy pods.
fn history(scenario: &Scenario) -> Past {
    let schedule = Autoscaler::HpaCpu.run(scenario, 0.5, 7).unwrap().steps;
    let (mut schedule, mut records) = (schedule.iter(), Vec::new());
    let recorder = |view: &View| {
        records.extend(view.observation().metrics.map(|metrics| Record {
            at: view.now,
            metrics,
            pods: view.replicas.iter().map(|live| Some(live.ready)).collect(),
        }));
        let replicas = &schedule.next().unwrap().replicas;
        Vec::from_iter(replicas.iter().map(|live| live.wanted)).into()
    };
    Simulation::new(scenario, Box::new(recorder), 7)
        .unwrap()
        .finish();
    let tiers = ["web", "app"].map(
        |name| json!({"scaleTargetRef": {"name": name}, "minReplicas": 1, "maxReplicas": 100}),
    );
    let spec = json!({"target": "500ms", "latency": {"preset": "istio"}, "tiers": tiers});
    let spec = serde_json::from_value(spec).unwrap();
    Past::new(spec, Vec::new(), vec![2 * STEP; 2], records, STEP, STEP).unwrap()
}

#[test]
fn the_replicas_of_tailhold_on_the_true_service_are_predicted_within_15_percent() {
    for signals in ["", "signals: {workers: true}"] {
        let scenario = service(signals);
        let report = Report::new(&history(&scenario), 1, None).unwrap();
        let truth = Autoscaler::Adaptive.run(&scenario, 0.0, 7).unwrap().score;
        let ratio = report.tailhold.replica_hours / (truth.replica_seconds / 3600.0);
        println!("{report}\nratio {ratio}");
        assert!(report.fit.trusted && report.saving.is_some(), "{report}");
        assert!((0.85..=1.15).contains(&ratio), "{ratio}\n{report}");
    }
}

#[test]
fn no_saving_is_promised_where_the_model_cannot_reproduce_the_history() {
    let changes = "changes:
       - {at: 40m, tier: app, extraDelay: 250ms}
       - {at: 80m, tier: app, extraDelay: 900ms}";
    let report = Report::new(&history(&service(changes)), 1, None).unwrap();
    assert_eq!(
        (report.fit.trusted, report.saving),
        (false, None),
        "{report}"
    );
    assert!(report.to_string().contains("too poor a fit"));
}

#[test]
fn a_short_history_is_called_a_rough_guide() {
    let mut scenario = service("");
    scenario.load.duration = Some(Duration::from_secs(600));
    let report = Report::new(&history(&scenario), 1, None).unwrap();
    assert!(report.to_string().contains("a rough guide"), "{report}");
}

#[test]
fn a_part_of_each_period_gives_the_result_of_all_of_it() {
    let mut scenario = service("");
    scenario.load.peak = Some(800.0);
    let past = history(&scenario);
    let [all, part] = [Pace::FULL, Pace(10)].map(|pace| Report::new(&past, 1, Some(pace)).unwrap());
    let ratio = part.tailhold.replica_hours / all.tailhold.replica_hours;
    let misses = part.tailhold.violation - all.tailhold.violation;
    println!("{all}\n{part}");
    assert!(part.fit.trusted, "{part}");
    assert!(
        (0.95..=1.05).contains(&ratio) && misses.abs() < 0.02,
        "{all}\n{part}"
    );
}

#[test]
fn a_cut_scenario_can_be_played_whatever_its_scrape_interval() {
    for scrape in [2, 15, 60] {
        let mut scenario = service("");
        scenario.scrape = Duration::from_secs(scrape);
        scenario.load.peak = Some(5000.0);
        scenario.load.duration = Some(Duration::from_secs(7 * 24 * 3600));
        let pace = Pace::of(&scenario, 0.1).unwrap();
        assert_ne!(pace, Pace::FULL);
        pace.shorten(&mut scenario);
        scenario.validate().unwrap();
    }
}

#[test]
fn only_a_long_history_of_many_quick_requests_is_cut() {
    for (load, latency, factor) in [
        ("{rate: 200, duration: 1d}", 0.2, 1),
        ("{rate: 200, duration: 7d}", 0.2, 5),
        ("{rate: 2000, duration: 7d}", 0.2, 10),
        ("{rate: 2000, duration: 7d}", 2.0, 1),
        ("{rate: 50, duration: 31d}", 0.2, 1),
    ] {
        let yaml =
            format!("{{load: {load}, target: 9s, tiers: [{{name: web, serviceTime: 1ms}}]}}");
        let pace = Pace::of(&Scenario::parse(&yaml).unwrap(), latency).unwrap();
        assert_eq!(pace, Pace(factor), "{load} {latency}");
    }
}
