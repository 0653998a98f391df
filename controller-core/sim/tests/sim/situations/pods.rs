//! Pods, rollouts, and other writers.

use tailhold_core::{Controller, Guard, Reason, Replicas, Utilization, Verdict};
use tailhold_sim::{Scaling, Tailhold};

use super::{APP, CALM, ONSET, Run, change, minutes, plateaus, shop};

#[test]
fn a_rollout_at_steady_load_changes_nothing_and_teaches_nothing() {
    let mut scenario = shop(30.0);
    (
        scenario.tiers[APP].cold_for,
        scenario.tiers[APP].cold_factor,
    ) = (minutes(0.5), 1.3);
    change(&mut scenario, ONSET, "app").rollout = true;
    let run = Run::of(&scenario);
    let rolling = run
        .steps(ONSET..30.0)
        .iter()
        .filter(|step| step.replicas[APP].rolling_out);
    let end = ONSET + rolling.count() as f64 / 4.0;
    assert!(run.holds(ONSET..end + 1.0));
    assert_eq!(run.capacity(APP, end), run.capacity(APP, ONSET));
}

#[test]
fn a_canary_with_little_traffic_changes_nothing_and_teaches_nothing() {
    let run = Run::tampered(&shop(50.0), |minute, seen| {
        if let (true, Ok(metrics)) = (minute >= ONSET, &mut seen.metrics) {
            let (live, app) = (&mut seen.replicas[APP], &mut metrics.tiers[APP]);
            if let Some(Utilization::Cpu(level)) = &mut app.utilization {
                *level *= f64::from(live.ready) / f64::from(live.ready + 2);
            }
            (live.ready, live.rolling_out) = (live.ready + 2, true);
            app.scraped = Some(live.ready);
        }
    });
    assert_eq!(
        run.fewest(APP, ONSET..50.0),
        run.before(ONSET).tiers[APP].replicas
    );
    assert_eq!(
        run.most(APP, ONSET..50.0),
        run.before(ONSET).tiers[APP].replicas
    );
    assert_eq!(run.capacity(APP, 50.0), run.capacity(APP, ONSET));
}

#[test]
fn a_real_overload_scales_out_during_a_rollout() {
    let mut scenario = shop(35.0);
    plateaus(&mut scenario, 200.0, &[(22.0, 450.0)]);
    let run = Run::tampered(&scenario, |minute, seen| {
        seen.replicas[APP].rolling_out = minute >= ONSET
    });
    assert_eq!(run.misses(27.0..35.0), 0);
}

#[test]
fn slow_cold_pods_count_while_on_the_way_and_are_not_blamed() {
    let mut scenario = shop(60.0);
    let app = &mut scenario.tiers[APP];
    (app.startup, app.cold_for, app.cold_factor) = (minutes(2.0), minutes(1.0), 3.0);
    plateaus(&mut scenario, 200.0, &[(ONSET, 400.0)]);
    let run = Run::of(&scenario);
    // Thirteen pods hold the new load.
    assert!(
        run.most(APP, ONSET..60.0) <= 26,
        "it asked again for pods on the way"
    );
    assert!(
        !run.decisions(ONSET..60.0)
            .any(|decision| matches!(decision.verdict, Verdict::Unreachable { .. }))
    );
    assert_eq!(run.misses(27.0..60.0), 0);
    assert!(run.most(APP, 55.0..60.0) <= 16, "replicas stay");
    run.assert_capacity_kept(APP, 40.0);
}

#[test]
fn a_quota_is_named_and_does_not_wind_the_count_up() {
    let mut scenario = shop(75.0);
    scenario.tiers[APP].quota = Some(6);
    plateaus(&mut scenario, 120.0, &[(ONSET, 380.0), (45.0, 80.0)]);
    let run = Run::of(&scenario);
    assert!(
        run.decisions(32.0..45.0)
            .all(|decision| decision.tiers[APP].guard == Some(Guard::NoRoom))
    );
    assert!(
        run.most(APP, ONSET..75.0) <= 24,
        "it asked for over twice the need"
    );
    assert!(
        run.most(APP, 32.0..45.0) <= run.before(32.0).tiers[APP].replicas,
        "it keeps asking"
    );
    assert!(run.most(APP, 70.0..75.0) <= 4, "it does not shrink");
}

#[test]
fn pods_that_are_not_ready_never_lower_the_count() {
    let mut scenario = shop(40.0);
    plateaus(&mut scenario, 300.0, &[]);
    scenario.tiers[APP].replicas = Some(10);
    change(&mut scenario, 1.0, "app").ready_at_most = Some(5);
    change(&mut scenario, ONSET, "app").ready_at_most = Some(0);
    assert!(Run::of(&scenario).fewest(APP, 1.0..40.0) >= 10);
}

#[test]
fn after_a_suspension_it_resumes_from_the_count_set_by_hand() {
    let scenario = shop(70.0);
    let mut controller = Controller::new(Tailhold::config(&scenario));
    let run = Run::driven(&scenario, |minute, view| {
        let suspended = (ONSET..30.0).contains(&minute);
        let mut seen = view.observation();
        seen.replicas
            .iter_mut()
            .for_each(|live| live.advisory = suspended);
        let mut scaling = Scaling::from(controller.step(view.now, &seen));
        if suspended {
            scaling.replicas = view.replicas.iter().map(|live| live.wanted).collect();
            scaling.replicas[APP] = 20;
        }
        scaling
    });
    assert_eq!(run.before(30.1).tiers[APP].previous, 20);
    assert!(run.most(APP, 30.0..70.0) <= 20);
    assert!(
        run.most(APP, 65.0..70.0) <= run.most(APP, CALM) + 1,
        "replicas stay"
    );
    assert_eq!(run.misses(ONSET..70.0), 0);
}

#[test]
fn a_tool_that_keeps_resetting_replicas_teaches_nothing() {
    let scenario = shop(50.0);
    let mut controller = Controller::new(Tailhold::config(&scenario));
    let run = Run::driven(&scenario, |minute, view| {
        let mut seen = view.observation();
        let is_contested = (ONSET..30.0).contains(&minute);
        seen.replicas[APP].contested = is_contested;
        let mut scaling = Scaling::from(controller.step(view.now, &seen));
        if is_contested && view.now.as_secs().is_multiple_of(30) {
            scaling.replicas[APP] = 2;
        }
        scaling
    });
    assert!(run.misses(ONSET..30.0) >= 8, "the resets did no harm");
    run.assert_capacity_kept(APP, 30.0);
    assert_eq!(run.misses(34.0..50.0), 0);
    assert!(
        run.most_in_all(40.0..50.0) <= run.most_in_all(CALM) + 1,
        "margins widened"
    );
}

#[test]
fn a_tier_at_zero_is_in_maintenance() {
    let mut scenario = shop(35.0);
    change(&mut scenario, ONSET, "app").ready_at_most = Some(0);
    let run = Run::tampered(&scenario, |minute, seen| {
        if minute >= ONSET {
            seen.replicas[APP] = Replicas::steady(0);
        }
    });
    for decision in run.decisions(ONSET..35.0) {
        let app = decision.tiers[APP];
        assert_eq!((app.replicas, app.guard), (0, Some(Guard::Maintenance)));
    }
    assert!(
        run.most_in_all(ONSET..35.0) <= run.most_in_all(CALM),
        "the other tiers grew"
    );
}

#[test]
fn advice_beside_another_autoscaler_is_learned_from_the_replicas_that_ran() {
    let mut scenario = shop(90.0);
    plateaus(&mut scenario, 200.0, &[(30.0, 300.0)]);
    let mut controller = Controller::new(Tailhold::config(&scenario));
    let run = Run::driven(&scenario, |minute, view| {
        let mut seen = view.observation();
        seen.replicas
            .iter_mut()
            .for_each(|live| live.advisory = true);
        Scaling {
            // What an HPA at 40% runs.
            replicas: if minute < 30.5 {
                vec![3, 13, 4]
            } else {
                vec![4, 19, 6]
            },
            decision: Some(controller.step(view.now, &seen)),
        }
    });
    for decision in run.decisions(60.0..90.0) {
        let app = decision.tiers[APP];
        // Nine pods are the fewest that hold the target.
        assert!(
            (9..19).contains(&app.replicas),
            "the advice is {}",
            app.replicas
        );
        assert_eq!(app.reason, Reason::SpareCapacity);
    }
    assert!(
        (25.0..=50.0).contains(&run.capacity(APP, 90.0)),
        "{}",
        run.capacity(APP, 90.0)
    );
}
