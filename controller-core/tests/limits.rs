//! One tier behind a rate limit that follows its Ready pods, as an AdmissionPolicy sets it.
//!
//! A pod is full at 55 requests a second, is allowed 40, and takes two steps to start.

use std::time::Duration;

use tailhold_core::{
    Config, Controller, Histogram, Metrics, Observation, Replicas, Tier, TierMetrics, Utilization,
};

const STEP: Duration = Duration::from_secs(15);
const CAPACITY: f64 = 55.0;
const ALLOWED: f64 = 40.0;

/// What one step showed.
struct Step {
    wanted: u32,
    refused: f64,
}

fn metrics(served: f64, refused: f64, pods: f64) -> Metrics {
    let count = served * STEP.as_secs_f64();
    let shares = [(0.1, 0.5), (0.2, 0.98), (0.3, 1.0), (f64::INFINITY, 1.0)];
    let buckets = shares.map(|(bound, share)| (bound, share * count));
    Metrics {
        window: STEP,
        age: Duration::ZERO,
        partial: false,
        latency: Histogram::from_cumulative(buckets, 0.1 * count),
        refused: refused * STEP.as_secs_f64(),
        failed: 0.0,
        tiers: vec![TierMetrics {
            utilization: Some(Utilization::Workers(served / pods / CAPACITY)),
            ..TierMetrics::default()
        }],
        dependencies: Vec::new(),
    }
}

/// `load` gives, for a step, the requests a second that pods could serve and those always refused.
fn run(steps: usize, load: impl Fn(usize) -> (f64, f64)) -> Vec<Step> {
    let tiers = vec![Tier::new("apache", 2, 200)];
    let mut controller = Controller::new(Config::new(Duration::from_millis(300), tiers));
    let mut wishes = [2; 3];
    let step = |step: usize| {
        let ready = wishes.into_iter().min().unwrap_or(0);
        let (offered, banned) = load(step);
        let served = offered.min(ALLOWED * f64::from(ready));
        let refused = offered - served + banned;
        let observation = Observation {
            metrics: Ok(metrics(served, refused, ready.into())),
            replicas: vec![Replicas {
                ready,
                ..Replicas::steady(wishes[2])
            }],
        };
        let wanted = controller.step(STEP * step as u32, &observation).tiers[0].replicas;
        wishes = [wishes[1], wishes[2], wanted];
        Step { wanted, refused }
    };
    (0..steps).map(step).collect()
}

#[test]
fn the_first_refusals_bring_all_the_pods_that_the_load_needs() {
    for onset in [3, 40] {
        let steps = run(60, |step| (if step < onset { 50.0 } else { 210.0 }, 0.0));
        assert!(
            (6..=8).contains(&steps[onset].wanted),
            "{}",
            steps[onset].wanted
        );
        assert!(steps.iter().all(|step| step.wanted <= 8));
    }
}

#[test]
fn a_limit_is_not_run_into_again() {
    let steps = run(1000, |step| (if step < 40 { 50.0 } else { 1000.0 }, 0.0));
    assert!(steps[60..].iter().all(|step| step.refused == 0.0));
    assert!(
        (25..=29).contains(&steps[999].wanted),
        "{}",
        steps[999].wanted
    );
}

#[test]
fn a_window_in_which_pods_joined_does_not_raise_the_limit() {
    // Pods here serve the whole of the window in which they first show as Ready.
    let steps = run(200, |step| (if step < 40 { 50.0 } else { 205.0 }, 0.0));
    assert!(steps[45..].iter().all(|step| step.refused == 0.0));
}

#[test]
fn refusals_of_one_greedy_client_teach_no_limit() {
    let banned = |step| if (40..43).contains(&step) { 100.0 } else { 0.0 };
    let steps = run(200, |step| (50.0, banned(step)));
    assert_eq!(steps[199].wanted, steps[39].wanted);
}
