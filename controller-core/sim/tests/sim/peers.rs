//! The peers follow their documented rules.

use tailhold_sim::{Autoscaler, Outcome, Scenario};

/// One tier whose pods serve 40 requests a second. The load steps at ten minutes.
fn step(autoscaler: Autoscaler, setting: f64, replicas: u32, before: u32, after: u32) -> Outcome {
    let yaml = format!(
        "{{target: 500ms, balancer: leastLoaded,
          load: {{duration: 30m, points: [{{at: 10m, rate: {before}}}, {{at: 10m, rate: {after}}}]}},
          tiers: [{{name: a, serviceTime: 100ms, cv: 0.3, workers: 4, replicas: {replicas}, startup: 60s}}]}}"
    );
    let scenario = Scenario::parse(&yaml).expect("a valid scenario");
    autoscaler
        .run(&scenario, setting, 1)
        .expect("a valid scenario")
}

/// The wanted replicas after the last decision up to `seconds`.
fn wanted(outcome: &Outcome, seconds: u32) -> u32 {
    let steps = outcome
        .steps
        .partition_point(|step| step.time <= f64::from(seconds));
    outcome.steps[steps - 1].replicas[0].wanted
}

#[test]
fn an_hpa_ignores_an_error_within_its_tolerance() {
    for autoscaler in [Autoscaler::HpaCpu, Autoscaler::KedaRate] {
        assert_eq!(
            step(autoscaler, 0.5, 50, 960, 1040).score.changes,
            0,
            "{autoscaler}"
        );
    }
}

#[test]
fn an_hpa_scales_down_only_after_five_minutes() {
    let outcome = step(Autoscaler::HpaCpu, 0.5, 50, 1000, 190);
    assert_eq!(wanted(&outcome, 885), 50);
    assert_eq!(wanted(&outcome, 930), 10);
}

#[test]
fn an_hpa_counts_starting_pods_as_idle() {
    // Ten full pods ask for twenty, and for no more until those are Ready.
    let outcome = step(Autoscaler::HpaCpu, 0.5, 10, 190, 2000);
    assert_eq!((wanted(&outcome, 630), wanted(&outcome, 660)), (20, 20));
    assert!(wanted(&outcome, 1500) >= 91);
}

#[test]
fn keda_grows_by_at_most_four_pods_or_double_in_a_period() {
    let outcome = step(Autoscaler::KedaRate, 0.5, 1, 10, 2000);
    assert_eq!(
        [615, 630, 645, 660].map(|time| wanted(&outcome, time)),
        [5, 10, 20, 40]
    );
}

#[test]
fn knative_panics_within_seconds_and_then_forbids_scale_in() {
    let outcome = step(Autoscaler::Knative, 0.5, 10, 190, 600);
    assert!(wanted(&outcome, 616) >= 20);
    assert!((616..690).all(|time| wanted(&outcome, time + 1) >= wanted(&outcome, time)));
    assert!((29..=34).contains(&wanted(&outcome, 1700)));
}

#[test]
fn an_hpa_on_latency_follows_the_load_both_ways() {
    assert!(wanted(&step(Autoscaler::HpaLatency, 0.7, 10, 300, 900), 800) > 22);
    assert!(wanted(&step(Autoscaler::HpaLatency, 0.7, 40, 30, 30), 1790) <= 10);
}

#[test]
fn the_rule_based_controller_follows_the_load_both_ways() {
    let overloaded = step(Autoscaler::RuleBasedFuzzy, 0.004, 10, 300, 900);
    assert!(
        overloaded
            .steps
            .iter()
            .any(|step| step.replicas[0].wanted > 22)
    );
    assert!(wanted(&step(Autoscaler::RuleBasedFuzzy, 0.004, 40, 30, 30), 1790) <= 10);
}
