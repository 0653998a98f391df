//! Workers and backlog: situations 32 and 33.

use tailhold_admission::{Clamp, Probes, processes, realisable};
use tailhold_predictor::{Mpm, Span};

use crate::rig::{MEBIBYTE, Rig};

#[test]
fn every_worker_count_rounds_a_little_to_one_that_apache_runs_exactly() {
    for asked in 1..=20_000 {
        let workers = realisable(asked);
        assert!(
            workers <= asked && f64::from(workers) >= 0.92 * f64::from(asked),
            "{asked}"
        );
        assert_eq!(workers / processes(workers) * processes(workers), workers);
        assert_eq!(realisable(workers), workers);
    }
}

#[test]
fn a_wobble_causes_no_reload_and_no_rollout() {
    let mut rig = Rig::new(3);
    rig.config.backlog = Some(Span { min: 16, max: 512 });
    let (settled, restarts) = (rig.run(20), rig.restarts);
    for step in 0..300 {
        let wobble = 1.0 + 0.03 * f64::from(step % 3 - 1);
        (rig.slowdown, rig.config.response_time) = (wobble, 0.3 * wobble);
        rig.offered = Some(if step % 50 < 25 { 50.0 } else { 400.0 } * wobble);
        let decision = rig.step();
        assert_eq!(
            (decision.workers, decision.backlog),
            (settled.workers, settled.backlog)
        );
    }
    assert_eq!(rig.restarts, restarts);
}

#[test]
fn workers_are_clamped_and_the_cause_is_named() {
    let free = Rig::new(2).run(2).workers.unwrap();
    assert!((6..=24).contains(&free), "{free}");
    type Case = (fn(&mut Rig), u32, Clamp);
    let cases: [Case; 6] = [
        (
            |rig| rig.pods().take(1).for_each(|pod| pod.max_workers = 4),
            4,
            Clamp::ServerLimit,
        ),
        (
            |rig| {
                rig.config.workers.min = 100;
                rig.pods().for_each(|pod| pod.max_workers = 30);
            },
            30,
            Clamp::ServerLimit,
        ),
        (
            |rig| rig.fleet.memory_limit = Some(128.0 * MEBIBYTE),
            5,
            Clamp::Memory,
        ),
        (|rig| rig.config.workers.max = 3, 3, Clamp::PolicyBounds),
        (
            |rig| {
                rig.fleet.probes = Some(Probes {
                    count: 59,
                    timeout: 1.0,
                })
            },
            60,
            Clamp::Probes,
        ),
        (
            |rig| rig.config.workers = Span { min: 1, max: 1 },
            1,
            Clamp::OutsideTrainingRange,
        ),
    ];
    for (change, workers, clamp) in cases {
        let mut rig = Rig::new(2);
        rig.run(2);
        change(&mut rig);
        rig.offered = None;
        let decision = rig.run(2);
        let within = if clamp == Clamp::Probes {
            workers..=256
        } else {
            workers..=workers
        };
        assert!(
            within.contains(&decision.workers.unwrap()) && decision.clamps.contains(&clamp),
            "{decision:?}"
        );
    }
}

#[test]
fn probes_are_answered_within_their_timeout_whatever_the_objective() {
    let mut rig = Rig::new(1);
    (rig.config.response_time, rig.offered) = (5.0, Some(150.0));
    rig.fleet.probes = Some(Probes {
        count: 1,
        timeout: 0.25,
    });
    assert!(rig.run(10).clamps.contains(&Clamp::Probes));
    assert!(rig.p95() <= 0.25, "{}", rig.p95());
}

#[test]
fn a_model_that_does_not_apply_is_named() {
    let mut rig = Rig::new(1);
    rig.pods().for_each(|pod| pod.mpm = Mpm::Prefork);
    rig.config.response_time = 0.01;
    let clamps = rig.run(2).clamps;
    assert!(
        clamps.contains(&Clamp::OtherMpm) && clamps.contains(&Clamp::ObjectiveUnreachable),
        "{clamps:?}"
    );
}

#[test]
fn only_what_every_pod_confirms_counts_as_confirmed() {
    let mut rig = Rig::new(3);
    assert!(rig.fleet.confirmed().is_some());
    rig.pods().take(1).for_each(|pod| pod.running.workers = 9);
    assert_eq!(rig.fleet.confirmed(), None);
    rig.fleet.pods[0] = None;
    assert_eq!(rig.fleet.confirmed(), None);
}

#[test]
fn a_backlog_waits_for_light_load_stays_within_somaxconn_and_changes_once_an_hour() {
    let mut rig = Rig::new(2);
    rig.config.backlog = Some(Span { min: 200, max: 400 });
    rig.pods().for_each(|pod| pod.somaxconn = 128);
    for offered in [Some(300.0), None] {
        rig.offered = offered;
        assert!(rig.run(30).clamps.contains(&Clamp::RestartDeferred));
    }
    assert_eq!(rig.restarts, 0);

    rig.offered = Some(20.0);
    let decision = rig.run(10);
    assert_eq!((rig.restarts, decision.backlog), (1, Some(128)));
    assert!(decision.clamps.contains(&Clamp::Somaxconn));

    rig.config.backlog = Some(Span { min: 16, max: 16 });
    rig.run(230);
    assert_eq!(rig.restarts, 1);
    assert_eq!((rig.run(10).backlog, rig.restarts), (Some(16), 2));
}

#[test]
fn pods_are_not_restarted_unless_the_policy_names_a_backlog_and_they_can_roll() {
    let mut rig = Rig::new(2);
    assert_eq!(rig.run(30).backlog, None);
    (rig.config.backlog, rig.fleet.can_roll) = (Some(Span { min: 16, max: 16 }), false);
    rig.run(30);
    assert_eq!(rig.restarts, 0);
}
