//! Latency misleads.

use std::ops::Range;
use std::time::Duration;

use tailhold_core::{Guard, Verdict};
use tailhold_sim::Scenario;

use super::{APP, CALM, DB, ONSET, Run, WEB, change, minutes, plateaus, shop};

/// How many times its replicas a trial may take a service to.
const TRIAL_BOUND: u32 = 3;

#[track_caller]
fn assert_one_trial_then_unreachable(run: &Run, best_possible: Range<f64>) {
    let before = run.most_in_all(CALM);
    assert!(
        run.most_in_all(ONSET..60.0) <= TRIAL_BOUND * before,
        "the trial is not bounded"
    );
    assert!(
        run.most_in_all(40.0..60.0) <= before + 1,
        "useless replicas stay, or come again"
    );
    for decision in run.decisions(40.0..60.0) {
        let named = matches!(decision.verdict, Verdict::Unreachable { best } if best_possible.contains(&best));
        assert!(named, "{:?}", decision.verdict);
    }
}

#[test]
fn slow_requests_at_low_utilization_get_one_bounded_trial() {
    let mut scenario = shop(60.0);
    change(&mut scenario, ONSET, "app").extra_delay = Some(Duration::from_millis(400));
    assert_one_trial_then_unreachable(&Run::of(&scenario), 0.45..0.76);
}

#[test]
fn a_release_that_is_too_slow_for_the_target_gets_one_bounded_trial() {
    let mut scenario = shop(60.0);
    (
        scenario.tiers[APP].workers,
        scenario.tiers[APP].min_replicas,
    ) = (200, 2);
    change(&mut scenario, ONSET, "app").service_time_factor = Some(8.0);
    assert_one_trial_then_unreachable(&Run::of(&scenario), 0.7..1.01);
}

#[test]
fn streams_in_the_histogram_get_one_bounded_trial() {
    let mut scenario = shop(60.0);
    scenario.timeout = minutes(2.0);
    let streams = change(&mut scenario, ONSET, "web");
    (streams.extra_delay, streams.delayed_share) = (Some(minutes(1.0)), Some(0.08));
    assert_one_trial_then_unreachable(&Run::of(&scenario), 10.0..f64::INFINITY);
}

fn assert_rides_out_a_slow_dependency(blocking: bool) {
    let mut scenario = shop(60.0);
    scenario.tiers[APP].blocking = blocking;
    let db = &mut scenario.tiers[DB];
    (db.dependency, db.replicas, db.workers) = (true, Some(1), 1000);
    change(&mut scenario, ONSET, "db").extra_delay = Some(Duration::from_secs(2));
    change(&mut scenario, 30.0, "db").extra_delay = Some(Duration::ZERO);
    let run = Run::of(&scenario);
    assert!(
        run.most_in_all(ONSET..60.0) <= TRIAL_BOUND * run.most_in_all(CALM),
        "it ran away"
    );
    for tier in [WEB, APP] {
        assert!(
            run.fewest(tier, ONSET..31.0) >= run.fewest(tier, CALM),
            "it scaled in"
        );
    }
    assert_eq!(run.misses(32.0..60.0), 0, "recovery is slow");
    run.assert_capacity_kept(APP, 35.0);
    assert!(
        run.most_in_all(50.0..60.0) <= run.most_in_all(CALM) + 1,
        "replicas stay"
    );
}

#[test]
fn a_slow_dependency_is_ridden_out() {
    assert_rides_out_a_slow_dependency(false);
}

#[test]
fn a_slow_dependency_that_blocks_workers_and_lowers_cpu_is_ridden_out() {
    assert_rides_out_a_slow_dependency(true);
}

fn assert_fast_errors_are_not_success(scenario: &Scenario) {
    let run = Run::of(scenario);
    assert!(
        run.decisions(21.0..60.0)
            .all(|decision| decision.verdict != Verdict::Met)
    );
    for tier in [WEB, APP, DB] {
        assert!(
            run.fewest(tier, ONSET..60.0) >= run.fewest(tier, CALM),
            "it scaled in"
        );
    }
    assert!(
        run.most_in_all(ONSET..60.0) <= TRIAL_BOUND * run.most_in_all(CALM),
        "it ran away"
    );
}

#[test]
fn fast_refusals_are_not_success() {
    let mut scenario = shop(60.0);
    change(&mut scenario, ONSET, "web").refused_share = Some(0.4);
    assert_fast_errors_are_not_success(&scenario);
}

#[test]
fn fast_failures_are_not_success() {
    let mut scenario = shop(60.0);
    change(&mut scenario, ONSET, "web").failed_share = Some(0.4);
    assert_fast_errors_are_not_success(&scenario);
}

#[test]
fn refusals_that_replicas_would_end_count_as_demand() {
    let mut scenario = shop(45.0);
    // So short a queue keeps admitted requests within the target.
    scenario.tiers[APP].queue_limit = Some(3);
    plateaus(&mut scenario, 200.0, &[(ONSET, 500.0)]);
    assert_eq!(Run::of(&scenario).misses(26.0..45.0), 0);
}

fn assert_only_the_saturated_tier_grows(worker_metrics: bool) {
    let mut scenario = shop(40.0);
    scenario.signals.workers = worker_metrics;
    let web = &mut scenario.tiers[WEB];
    (web.blocking, web.workers, web.min_replicas) = (true, 64, 2);
    change(&mut scenario, ONSET, "app").service_time_factor = Some(1.8);
    let run = Run::of(&scenario);
    assert!(run.fewest(APP, 25.0..40.0) >= 10);
    assert_eq!(run.most(WEB, ONSET..40.0), run.most(WEB, CALM));
    assert_eq!(run.misses(26.0..40.0), 0);
}

#[test]
fn only_the_saturated_tier_grows_on_cpu() {
    assert_only_the_saturated_tier_grows(false);
}

#[test]
fn only_the_saturated_tier_grows_though_its_callers_workers_are_busy() {
    assert_only_the_saturated_tier_grows(true);
}

#[test]
fn it_scales_out_when_waiting_clients_flatten_the_throughput() {
    let mut scenario = shop(45.0);
    plateaus(&mut scenario, 200.0, &[(ONSET, 1000.0)]);
    scenario.load.clients = Some(300);
    let run = Run::of(&scenario);
    assert!(run.fewest(APP, 30.0..45.0) >= 2 * run.most(APP, CALM));
    assert_eq!(run.misses(30.0..45.0), 0);
}

#[test]
fn a_twofold_overload_ends_as_soon_at_300_replicas_as_at_3() {
    let runs = [3, 300].map(|replicas| {
        let mut scenario = shop(18.0);
        scenario.window = Duration::from_secs(15);
        scenario.tiers = vec![scenario.tiers[APP].clone()];
        let app = &mut scenario.tiers[0];
        (
            app.workers,
            app.replicas,
            app.min_replicas,
            app.max_replicas,
        ) = (1, Some(replicas), replicas, 2000);
        let capacity = 20.0 * f64::from(replicas);
        plateaus(&mut scenario, 0.3 * capacity, &[(10.0, 2.0 * capacity)]);
        Run::of(&scenario)
    });
    let [small, large] = runs.each_ref().map(|run| run.misses(10.0..18.0));
    assert!(
        (1..=16).contains(&small) && (1..=16).contains(&large),
        "{small} and {large} quarter minutes"
    );
    assert!(
        small.abs_diff(large) <= 4,
        "{small} and {large} quarter minutes"
    );
}

#[test]
fn a_capped_tier_names_its_limit_and_no_other_grows_instead() {
    let mut scenario = shop(50.0);
    plateaus(&mut scenario, 400.0, &[]);
    scenario.tiers[APP].max_replicas = 15;
    change(&mut scenario, ONSET, "app").service_time_factor = Some(1.6);
    let run = Run::of(&scenario);
    for decision in run.decisions(24.0..50.0) {
        let app = decision.tiers[APP];
        assert_eq!((app.replicas, app.guard), (15, Some(Guard::MaxReplicas)));
    }
    for tier in [WEB, DB] {
        assert!(
            run.most(tier, ONSET..50.0) <= run.most(tier, CALM),
            "tier {tier} grew"
        );
    }
}
