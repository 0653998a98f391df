//! Backtests of histories whose true service is known, since the simulator made them.

use std::time::Duration;

use serde_json::json;
use tailhold_metrics::Record;
use tailhold_sim::{Autoscaler, Scenario, Simulation, View};

use super::{past::Past, report::Report};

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
        let report = Report::new(&history(&scenario), 1).unwrap();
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
    let report = Report::new(&history(&service(changes)), 1).unwrap();
    assert_eq!(
        (report.fit.trusted, report.saving),
        (false, None),
        "{report}"
    );
    assert!(report.to_string().contains("too poor a fit"));
}
