//! The simulated service against queueing theory, and against what its keys promise.

use tailhold_core::{Metrics, Utilization};
use tailhold_sim::{Autoscaler, Balancer, Outcome, Scenario, Simulation, View, floor};

/// Runs with the starting replicas throughout, and keeps what monitoring showed at each step.
fn hold(yaml: &str) -> (Outcome, Vec<Metrics>) {
    let scenario = Scenario::parse(yaml).expect("a valid scenario");
    let mut seen = Vec::new();
    let scaler = |view: &View| {
        seen.extend(view.observation().metrics);
        view.replicas
            .iter()
            .map(|live| live.wanted)
            .collect::<Vec<_>>()
            .into()
    };
    let outcome = Simulation::new(&scenario, Box::new(scaler), 1)
        .expect("a valid scenario")
        .finish();
    (outcome, seen)
}

fn mean(values: impl Iterator<Item = f64> + Clone) -> f64 {
    values.clone().sum::<f64>() / values.count() as f64
}

fn mean_latency(seen: &[Metrics], tier: usize) -> f64 {
    let timings = seen.iter().filter_map(|metrics| metrics.tiers[tier].timing);
    mean(timings.clone().map(|timing| timing.sum)) / mean(timings.map(|timing| timing.count))
}

fn mean_utilization(seen: &[Metrics], tier: usize) -> f64 {
    let signals = seen
        .iter()
        .filter_map(|metrics| metrics.tiers[tier].utilization);
    mean(signals.map(|(Utilization::Cpu(share) | Utilization::Workers(share))| share))
}

#[track_caller]
fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!(
        (value / expected - 1.0).abs() <= tolerance,
        "{value} is not within {tolerance} of {expected}"
    );
}

#[test]
fn one_pod_of_several_workers_is_an_mmc_queue() {
    // The pipeline plays the small pods, and events the large one.
    for (workers, rate) in [(1, 70.0), (4, 300.0), (40, 3600.0)] {
        let (outcome, seen) = hold(&format!(
            "{{load: {{rate: {rate}, duration: {seconds}s}}, window: 1h, target: 1s, distribution: exponential,
              tiers: [{{name: a, serviceTime: 10ms, workers: {workers}, replicas: 1}}]}}",
            seconds = (2e6 / rate) as u32
        ));
        let (served, offered, servers) = (100.0, rate / 100.0, f64::from(workers));
        let erlang_b = (1..=workers).fold(1.0, |b, k| offered * b / (f64::from(k) + offered * b));
        let waits = erlang_b / (1.0 - offered / servers * (1.0 - erlang_b));
        let drain = servers * served - rate;
        assert_near(mean_latency(&seen, 0), 1.0 / served + waits / drain, 0.02);
        assert_near(mean_utilization(&seen, 0), offered / servers, 0.005);
        // A response time is a service time, plus an exponential wait for those who wait.
        let p95 = mean(outcome.windows.iter().map(|window| window.latency));
        let both =
            (drain * (-served * p95).exp() - served * (-drain * p95).exp()) / (drain - served);
        let both = if both.is_finite() {
            both
        } else {
            (1.0 + served * p95) * (-served * p95).exp()
        };
        assert_near(
            (1.0 - waits) * (-served * p95).exp() + waits * both,
            0.05,
            0.06,
        );
    }
}

#[test]
fn randomly_balanced_tiers_are_a_jackson_network() {
    let (_, seen) = hold(
        "{load: {rate: 200, duration: 1h}, target: 1s, distribution: exponential, tiers: [
          {name: a, serviceTime: 10ms, replicas: 4}, {name: b, serviceTime: 30ms, replicas: 10}]}",
    );
    assert_near(mean_latency(&seen, 1), 0.03 / (1.0 - 0.6), 0.02);
    assert_near(
        mean_latency(&seen, 0),
        0.01 / (1.0 - 0.5) + 0.03 / (1.0 - 0.6),
        0.02,
    );
}

#[test]
fn the_floor_is_what_theory_gives_for_mm1_pods() {
    // The p95 of M/M/1 is ln 20 / (μ - λ), so a pod may take 10 a second: 9.5 pods' worth.
    let yaml = "{load: {rate: 95, duration: 1h}, target: 300ms, distribution: exponential,
                 tiers: [{name: a, serviceTime: 50ms}]}";
    assert_near(floor(&Scenario::parse(yaml).unwrap()).unwrap(), 10.0, 1e-9);
}

#[test]
fn the_pipeline_and_events_give_the_same_run() {
    let mut scenario = Scenario::parse(
        "{load: {points: [{at: 0s, rate: 20}, {at: 5m, rate: 20}, {at: 5m, rate: 200}, {at: 20m, rate: 10}]},
          target: 600ms, timeout: 3s, tiers: [
            {name: a, serviceTime: 10ms, replicas: 1},
            {name: b, serviceTime: 200ms, workers: 4, replicas: 2, coldFor: 20s},
            {name: c, serviceTime: 80ms, workers: 12, cv: 2, replicas: 1}],
          changes: [{at: 10m, tier: b, serviceTimeFactor: 1.3, rollout: true}]}",
    )
    .unwrap();
    for balancer in [
        Balancer::Random,
        Balancer::RoundRobin,
        Balancer::LeastLoaded,
    ] {
        for autoscaler in [Autoscaler::HpaCpu, Autoscaler::Knative] {
            scenario.balancer = balancer;
            // A limit that is never reached changes nothing but the engine.
            let [pipeline, events] = [None, Some(1_000_000)].map(|limit| {
                scenario.tiers[0].queue_limit = limit;
                autoscaler.run(&scenario, 0.65, 1).unwrap()
            });
            assert!(
                pipeline.windows.iter().any(|window| window.latency == 3.0),
                "no overload"
            );
            assert_eq!(pipeline, events, "{balancer:?} under {autoscaler}");
        }
    }
}

#[test]
fn a_seed_fixes_the_run() {
    let yaml =
        "{load: {rate: 50, duration: 10m}, target: 1s, tiers: [{name: a, serviceTime: 50ms}]}";
    let scenario = Scenario::parse(yaml).unwrap();
    let [first, again, other] =
        [1, 1, 2].map(|seed| Autoscaler::Adaptive.run(&scenario, 0.0, seed).unwrap());
    assert_eq!(first, again);
    assert_ne!(first.windows, other.windows);
}

#[test]
fn sequential_calls_add_up_and_parallel_ones_overlap() {
    for (mode, expected) in [
        ("Sequential", 0.01 + 3.0 * 0.02 + 0.5 * 0.1),
        ("Parallel", 0.01 + 0.5 * 0.02 + 0.5 * 0.1),
    ] {
        let (_, seen) = hold(&format!(
            "{{load: {{rate: 50, duration: 20m}}, target: 1s, tiers: [
              {{name: a, serviceTime: 10ms, cv: 0, workers: 99, replicas: 1, calls: [b, c], callMode: {mode}}},
              {{name: b, serviceTime: 20ms, cv: 0, workers: 99, replicas: 1, visits: 3}},
              {{name: c, serviceTime: 100ms, cv: 0, workers: 99, replicas: 1, visits: 0.5}}]}}"
        ));
        assert_near(mean_latency(&seen, 0), expected, 0.01);
        assert_near(
            mean(
                seen.iter()
                    .map(|metrics| metrics.tiers[1].timing.unwrap().count),
            ),
            2250.0,
            0.02,
        );
    }
}

#[test]
fn a_blocked_worker_is_busy_but_burns_no_cpu() {
    for (workers, expected) in [(true, 10.0 * 0.11 / 8.0), (false, 10.0 * 0.01 / 8.0 * 0.5)] {
        let (_, seen) = hold(&format!(
            "{{load: {{rate: 10, duration: 1h}}, target: 1s, signals: {{workers: {workers}}}, tiers: [
              {{name: a, serviceTime: 10ms, workers: 8, replicas: 1, blocking: true, cpuShare: 0.5}},
              {{name: b, serviceTime: 100ms, workers: 50, replicas: 1}}]}}"
        ));
        assert_near(mean_utilization(&seen, 0), expected, 0.03);
    }
}

#[test]
fn in_an_overload_requests_count_as_slow_as_the_timeout() {
    let (outcome, seen) = hold(
        "{load: {rate: 40, duration: 5m}, target: 1s, tiers: [{name: a, serviceTime: 50ms, replicas: 1}]}",
    );
    assert!(outcome.windows.iter().all(|window| window.latency == 10.0));
    assert_near(outcome.score.deviation(), 9.0, 1e-6);
    assert_near(mean_latency(&seen[3..], 0), 10.0, 0.005);
}

#[test]
fn clients_that_wait_flatten_the_throughput() {
    let (_, seen) = hold(
        "{load: {rate: 100, duration: 20m, clients: 50}, target: 1s, tiers: [{name: a, serviceTime: 50ms, replicas: 1}]}",
    );
    assert_near(
        mean(seen.iter().map(|metrics| metrics.latency.count())),
        20.0 * 15.0,
        0.03,
    );
    // The interactive response time law: clients / throughput - think time.
    assert_near(mean_latency(&seen, 0), 50.0 / 20.0 - 0.5, 0.03);
}

#[test]
fn refusals_stay_out_of_the_histogram_but_miss_the_target() {
    let (outcome, seen) = hold(
        "{load: {rate: 100, duration: 10m}, target: 1s, changes: [{at: 0s, tier: b, refusedShare: 0.3, failedShare: 0.1}],
          tiers: [{name: a, serviceTime: 1ms, replicas: 1}, {name: b, serviceTime: 1ms, replicas: 1}]}",
    );
    assert_near(
        mean(seen.iter().map(|metrics| metrics.refused)),
        450.0,
        0.03,
    );
    assert_near(mean(seen.iter().map(|metrics| metrics.failed)), 150.0, 0.05);
    assert_near(
        mean(seen.iter().map(|metrics| metrics.latency.count())),
        900.0,
        0.03,
    );
    assert_eq!(outcome.score.violation(), 1.0);
}

#[test]
fn data_is_half_a_scrape_old_on_average() {
    for scrape in [15.0, 60.0] {
        let (_, seen) = hold(&format!(
            "{{load: {{rate: 1, duration: 1h}}, target: 1s, scrape: {scrape}s, tiers: [{{name: a, serviceTime: 1ms}}]}}"
        ));
        assert!(
            seen.iter()
                .all(|metrics| metrics.window.as_secs_f64() == scrape)
        );
        assert_near(
            mean(seen.iter().map(|metrics| metrics.age.as_secs_f64())),
            scrape / 2.0,
            0.01,
        );
    }
}

#[test]
fn sparse_windows_merge_until_five_requests_lie_beyond_the_percentile() {
    let (outcome, _) = hold(
        "{load: {rate: 1, duration: 2h}, percentile: 99, target: 1s, tiers: [{name: a, serviceTime: 1ms}]}",
    );
    assert_eq!(
        outcome.score.windows, 13,
        "each needs 500 requests, which take nine minutes"
    );
}

#[test]
fn pods_are_paid_for_while_they_start_and_leave() {
    let yaml = "{load: {rate: 1, duration: 300s}, target: 1s,
                 tiers: [{name: a, serviceTime: 1ms, replicas: 1, startup: 40s, shutdown: 10s}]}";
    let scenario = Scenario::parse(yaml).unwrap();
    let scaler = |view: &View| vec![if view.now.as_secs() < 120 { 3 } else { 1 }].into();
    let outcome = Simulation::new(&scenario, Box::new(scaler), 1)
        .unwrap()
        .finish();
    let ready: Vec<_> = outcome
        .steps
        .iter()
        .map(|step| step.replicas[0].ready)
        .collect();
    assert_eq!(ready[..9], [1, 1, 1, 3, 3, 3, 3, 1, 1]);
    assert_near(
        outcome.score.replica_seconds,
        300.0 + 2.0 * (130.0 - 15.0),
        1e-9,
    );
    assert_eq!(outcome.score.changes, 2);
}

#[test]
fn a_rollout_replaces_a_quarter_of_the_pods_at_a_time() {
    let (outcome, _) = hold(
        "{load: {rate: 1, duration: 300s}, target: 1s, changes: [{at: 50s, tier: a, rollout: true}],
          tiers: [{name: a, serviceTime: 1ms, replicas: 8}]}",
    );
    assert_eq!(
        outcome
            .steps
            .iter()
            .filter(|step| step.replicas[0].rolling_out)
            .count(),
        8
    );
    assert!(outcome.steps.iter().all(|step| step.replicas[0].ready == 8));
    assert_near(
        outcome.score.replica_seconds,
        8.0 * 300.0 + 2.0 * 120.0,
        1e-9,
    );
}
