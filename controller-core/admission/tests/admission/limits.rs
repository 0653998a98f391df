//! The rate limit: situations 31 and 34.

use tailhold_admission::{Clamp, Controller, Memory, Traffic, Verdict};
use tailhold_core::Histogram;

use crate::rig::{Rig, total};

fn flooded(pods: usize) -> Rig {
    let mut rig = Rig::new(pods);
    rig.run(4);
    rig.offered = Some(150.0 * pods as f64);
    rig.run(8);
    rig
}

#[test]
fn a_flood_is_shed_down_to_what_the_pods_serve_in_time() {
    let mut rig = flooded(2);
    let decision = rig.step();
    assert_eq!(decision.verdict, Verdict::Shedding);
    assert!(
        rig.p95() <= 0.3 && (70.0..105.0).contains(&total(&decision)),
        "{decision:?}"
    );
}

#[test]
fn the_bucket_is_small_only_during_a_flood() {
    let mut rig = flooded(1);
    assert!(rig.step().limit.unwrap().share(1).burst <= 4);
    rig.offered = Some(35.0);
    assert!(rig.step().limit.unwrap().share(1).burst >= 16);
}

#[test]
fn the_total_stays_as_proxies_go_from_two_to_five() {
    let mut rig = flooded(2);
    let before = rig.step().limit.unwrap();
    rig.proxies = 5;
    let after = rig.step().limit.unwrap();
    let held = 5.0 * after.share(after.proxies.unwrap()).rate;
    assert!(
        (held / before.total - 1.0).abs() < 0.03,
        "{held} after {before:?}"
    );
}

#[test]
fn a_proxy_that_misses_a_scrape_keeps_its_share() {
    let mut rig = flooded(2);
    rig.distort = |traffic| (traffic.partial, traffic.proxies) = (true, Some(1));
    assert_eq!(rig.step().limit.unwrap().proxies, Some(2));
}

#[test]
fn the_limit_follows_each_ready_pod_and_learns_nothing_from_the_change() {
    let mut rig = flooded(2);
    let (each, known) = (total(&rig.step()) / 2.0, rig.controller.memory().slowdown);
    for pods in 3..=6 {
        rig.fleet.pods.push(rig.fleet.pods[0]);
        assert_eq!(total(&rig.step()), each * f64::from(pods));
    }
    assert_eq!(rig.controller.memory().slowdown, known);
}

#[test]
fn feedback_corrects_for_pods_that_are_40_percent_slower_and_lets_go_again() {
    let mut rig = flooded(2);
    let usual = total(&rig.step());
    rig.slowdown = 1.4;
    assert_eq!(rig.step().verdict, Verdict::TooSlow);
    let decision = rig.run(6);
    assert!(
        rig.p95() <= 0.3 && total(&decision) > 0.35 * usual,
        "{} with {decision:?}",
        rig.p95()
    );
    rig.run(10);
    let learned = rig.controller.memory().slowdown.unwrap();
    assert!((1.3..1.5).contains(&learned), "{learned}");

    rig.slowdown = 1.0;
    assert!(total(&rig.run(12)) > 0.93 * usual);
}

#[test]
fn a_queue_from_too_many_admitted_is_drained_and_teaches_nothing() {
    let mut rig = flooded(1);
    let (usual, known) = (total(&rig.step()), rig.controller.memory().slowdown);
    // Fifty answers a second, each after 8 s.
    rig.distort =
        |traffic| traffic.latency = Histogram::from_cumulative([(5.0, 0.0), (10.0, 750.0)], 6000.0);
    let decision = rig.run(5);
    assert!(total(&decision) <= 0.5 * usual && decision.clamps.contains(&Clamp::Draining));
    assert_eq!(rig.controller.memory().slowdown, known);
    rig.distort = |_| {};
    assert!(total(&rig.step()) > 0.9 * usual);
}

#[test]
fn time_spent_waiting_in_the_limiter_does_not_lower_the_limit() {
    let mut rig = flooded(1);
    let usual = total(&rig.step());
    (rig.proxies, rig.config.limiter_patience, rig.offered) = (6, 0.5, Some(400.0));
    assert!((total(&rig.run(30)) / usual - 1.0).abs() < 0.08);
}

#[test]
fn the_last_good_settings_stay_without_a_model_or_metrics_and_through_a_restart() {
    let mut rig = flooded(2);
    rig.offered = None;
    let good = rig.step();
    assert_eq!(good.verdict, Verdict::MetricsMissing);
    assert_eq!(rig.run(20), good);
    rig.model = None;
    rig.controller = Controller::new(rig.controller.memory());
    let kept = rig.run(20);
    assert_eq!((kept.workers, kept.limit), (good.workers, good.limit));
}

#[test]
fn nothing_is_set_before_there_has_been_a_model() {
    let mut rig = Rig::new(2);
    rig.model = None;
    let decision = rig.run(3);
    assert_eq!((decision.workers, decision.limit), (None, None));
}

#[test]
fn numbers_that_cannot_be_right_teach_nothing() {
    let distortions: [fn(&mut Traffic); 3] = [
        |traffic| traffic.refused = f64::NAN,
        |traffic| traffic.failed = -1.0,
        |traffic| traffic.latency = Histogram::from_cumulative([(1.0, 500.0)], f64::INFINITY),
    ];
    for distort in distortions {
        let mut rig = flooded(1);
        let known = rig.controller.memory().slowdown;
        (rig.distort, rig.slowdown) = (distort, 2.0);
        assert_eq!(rig.run(3).verdict, Verdict::MetricsMissing);
        assert_eq!(rig.controller.memory().slowdown, known);
    }
    let damaged = Memory {
        workers: Some(0),
        pod_limit: Some(0.0),
        slowdown: Some(f64::NAN),
        ..Memory::default()
    };
    assert_eq!(Controller::new(damaged).memory(), Memory::default());
}

#[test]
fn the_limit_never_falls_below_its_minimum() {
    let mut rig = flooded(1);
    (rig.slowdown, rig.config.min_rate) = (20.0, 20.0);
    let decision = rig.run(20);
    assert_eq!(total(&decision), 20.0);
    assert!(decision.clamps.contains(&Clamp::MinimumRate));

    let mut rig = flooded(3);
    rig.fleet.pods.clear();
    assert!(total(&rig.step()) > 30.0);
}
