//! Metrics are missing or coarse.

use std::time::Duration;

use tailhold_core::{
    Bucket, Config, Controller, Gap, Histogram, Metrics, Reason, Strategy, Timing, Utilization,
    Verdict,
};
use tailhold_sim::{Point, Scenario, Tailhold, floor};

use super::{APP, CALM, DB, ONSET, Run, WEB, change, minutes, plateaus, shop};

/// Leaves `share` of a tier's requests in the metrics. The entry's histogram is the end-to-end one.
fn keep_share(metrics: &mut Metrics, tier: usize, share: f64) {
    if let Some(timing) = &mut metrics.tiers[tier].timing {
        (timing.count, timing.sum) = (timing.count * share, timing.sum * share);
    }
    if tier == WEB {
        let scaled = |bucket: &Bucket| Bucket {
            count: bucket.count * share,
            ..*bucket
        };
        let buckets = metrics.latency.buckets().iter().map(scaled).collect();
        metrics.latency = Histogram::new(buckets, metrics.latency.sum() * share);
    }
}

#[test]
fn a_value_that_cannot_be_real_causes_no_action_and_no_learning() {
    let scenario = shop(30.0);
    let spoiled = ONSET..23.0;
    let absent = Run::tampered(&scenario, |minute, seen| {
        if spoiled.contains(&minute) {
            seen.metrics = Err(Gap::Invalid);
        }
    });
    let faults: [fn(&mut Metrics, f64); 4] = [
        |metrics, value| keep_share(metrics, WEB, value),
        |metrics, value| metrics.refused = value,
        |metrics, value| {
            metrics.tiers[APP].timing = Some(Timing {
                count: 1.0,
                sum: value,
            })
        },
        |metrics, value| metrics.tiers[DB].utilization = Some(Utilization::Cpu(value)),
    ];
    for (fault, value) in faults
        .into_iter()
        .flat_map(|fault| [f64::NAN, f64::INFINITY, -1.0].map(|value| (fault, value)))
    {
        let run = Run::tampered(&scenario, |minute, seen| {
            if let (true, Ok(metrics)) = (spoiled.contains(&minute), &mut seen.metrics) {
                fault(metrics, value);
            }
        });
        assert!(run.holds(spoiled.clone()));
        assert!(run.outcome == absent.outcome, "{value} left a trace");
    }
}

#[test]
fn flat_counters_after_a_peak_step_down_to_the_minimum() {
    let mut scenario = shop(55.0);
    plateaus(&mut scenario, 400.0, &[(ONSET, 0.0)]);
    let run = Run::of(&scenario);
    assert_eq!(run.most_in_all(50.0..55.0), 3);
    assert_eq!(run.before(55.0).verdict, Verdict::Idle);
}

#[test]
fn series_that_vanish_at_peak_hold_the_replicas_and_say_so() {
    let run = Run::tampered(&shop(30.0), |minute, seen| {
        if (ONSET..22.0).contains(&minute) {
            seen.metrics = Err(Gap::NoSeries);
        }
    });
    assert!(run.holds(ONSET..22.0));
    for decision in run.decisions(ONSET..22.0) {
        assert_eq!(decision.verdict, Verdict::Unknown(Gap::NoSeries));
        assert_eq!(decision.tiers[APP].reason, Reason::MetricsMissing);
    }
    assert_eq!(run.misses(ONSET..30.0), 0);
}

#[test]
fn the_fallback_is_a_floor_and_never_a_ceiling() {
    for (start, expected) in [(20, 20), (3, 6)] {
        let mut scenario = shop(20.0);
        scenario.tiers[APP].replicas = Some(start);
        let mut config = Tailhold::config(&scenario);
        config.tiers[APP].fallback_replicas = Some(6);
        let mut controller = Controller::new(config);
        let run = Run::driven(&scenario, |_, view| {
            let mut seen = view.observation();
            seen.metrics = Err(Gap::Unreachable);
            controller.step(view.now, &seen).into()
        });
        assert_eq!(
            (run.fewest(APP, 2.0..20.0), run.most(APP, 0.0..20.0)),
            (expected, expected)
        );
    }
}

#[test]
fn after_an_outage_scale_in_waits_for_a_whole_window() {
    let mut scenario = shop(70.0);
    plateaus(&mut scenario, 400.0, &[(ONSET, 80.0)]);
    let run = Run::tampered(&scenario, |minute, seen| {
        if (ONSET..40.0).contains(&minute) {
            seen.metrics = Err(Gap::Unreachable);
        }
    });
    // The fourth step after it completes a minute of data.
    assert!(run.never_shrinks(ONSET..40.75));
    assert!(
        2 * run.most(APP, 65.0..70.0) <= run.fewest(APP, CALM),
        "it never scaled in"
    );
}

#[test]
fn counters_that_keep_resetting_are_not_less_load() {
    let run = Run::tampered(&shop(50.0), |minute, seen| {
        if let (true, Ok(metrics)) = ((ONSET..40.0).contains(&minute), &mut seen.metrics) {
            metrics.partial = true;
            [WEB, APP, DB]
                .into_iter()
                .for_each(|tier| keep_share(metrics, tier, 0.2));
        }
    });
    assert!(run.never_shrinks(ONSET..40.75));
    assert_eq!(run.misses(ONSET..50.0), 0);
}

#[test]
fn the_target_is_never_met_on_a_guess_from_a_wide_or_clipped_bucket() {
    for buckets in [vec![0.1, 0.25, 0.5, 1.0], vec![0.1, 0.25]] {
        let mut scenario = shop(45.0);
        scenario.buckets = Some(buckets);
        // The true p95 is now above the target, but interpolation or clipping can put it below.
        change(&mut scenario, ONSET, "web").extra_delay = Some(Duration::from_millis(190));
        let run = Run::of(&scenario);
        assert!(run.misses(22.0..45.0) > 20);
        assert!(
            run.decisions(22.0..45.0)
                .all(|decision| decision.verdict != Verdict::Met)
        );
        assert!(
            run.decisions(22.0..45.0)
                .any(|decision| decision.verdict == Verdict::Unresolved)
        );
        assert!(
            run.most_in_all(ONSET..45.0) <= 3 * run.most_in_all(CALM),
            "it ran away"
        );
    }
}

#[test]
fn a_scrape_every_minute_needs_no_setting() {
    let mut scenario = shop(120.0);
    scenario.scrape = minutes(1.0);
    scenario.load.rate = None;
    let swell = [(ONSET, 100.0), (50.0, 400.0), (70.0, 400.0), (100.0, 100.0)];
    scenario.load.points = swell
        .map(|(minute, rate)| Point {
            at: minutes(minute),
            rate,
        })
        .into();
    let run = Run::of(&scenario);
    assert!(run.misses(0.0..120.0) <= 2);
    assert!(run.outcome.score.replicas() <= 1.5 * floor(&scenario).unwrap());
}

#[test]
fn pods_that_are_not_scraped_are_not_less_load() {
    for tier in [WEB, APP] {
        let mut scenario = shop(60.0);
        plateaus(&mut scenario, 400.0, &[]);
        let run = Run::tampered(&scenario, |minute, seen| {
            if let (true, Ok(metrics)) = (minute >= ONSET, &mut seen.metrics) {
                let ready = seen.replicas[tier].ready;
                metrics.tiers[tier].scraped = Some(ready / 2);
                keep_share(metrics, tier, f64::from(ready / 2) / f64::from(ready));
            }
        });
        assert!(
            run.fewest(APP, ONSET..60.0) + 1 >= run.fewest(APP, CALM),
            "it scaled in"
        );
        assert!(
            run.most_in_all(ONSET..60.0) <= run.most_in_all(CALM) + 2,
            "it scaled out"
        );
        assert_eq!(run.misses(ONSET..60.0), 0);
        run.assert_capacity_kept(APP, 60.0);
    }
}

/// A fourfold step at minute `onset`, while one tier's windows start a share `lag` too early.
fn skewed_step(strategy: Strategy, lagging: usize, lag: f64, onset: f64) -> Run {
    let yaml = "{load: {rate: 10, duration: 6m}, target: 750ms, interval: 5s, scrape: 1s,
        signals: {workers: true}, tiers: [
        {name: web, serviceTime: 10ms, cv: 0.5, workers: 4, startup: 10s, replicas: 1},
        {name: app, serviceTime: 150ms, cv: 0.5, workers: 2, startup: 10s, replicas: 2, maxReplicas: 12},
        {name: db, serviceTime: 20ms, cv: 0.5, workers: 4, startup: 10s, replicas: 1}]}";
    let mut scenario = Scenario::parse(yaml).expect("a valid scenario");
    plateaus(&mut scenario, 10.0, &[(onset, 40.0), (onset + 1.5, 10.0)]);
    let mut controller = Controller::new(Config {
        strategy,
        ..Tailhold::config(&scenario)
    });
    let mut before: Option<Timing> = None;
    Run::driven(&scenario, |_, view| {
        let mut seen = view.observation();
        if let Some(timing) = seen
            .metrics
            .as_mut()
            .ok()
            .and_then(|metrics| metrics.tiers[lagging].timing.as_mut())
        {
            let earlier = before.replace(*timing).unwrap_or(*timing);
            timing.count += lag * (earlier.count - timing.count);
            timing.sum += lag * (earlier.sum - timing.sum);
        }
        controller.step(view.now, &seen).into()
    })
}

fn assert_only_app_scales_out_and_in(strategy: Strategy) {
    for lagging in [WEB, APP, DB] {
        for lag in [0.1, 0.3, 0.5] {
            for onset in [0.8, 0.82, 0.85, 0.87, 1.0, 1.23] {
                let run = skewed_step(strategy, lagging, lag, onset);
                let case = format!("tier {lagging} lags by {lag}, at {onset}");
                let most = [WEB, APP, DB].map(|tier| run.most(tier, 0.0..6.0));
                assert!(matches!(most, [1, 4..=12, 1]), "{most:?}: {case}");
                assert!(
                    run.fewest(APP, onset + 1.5..onset + 4.5) <= most[APP] / 2 + 1,
                    "{case}"
                );
            }
        }
    }
}

#[test]
fn scrapes_at_different_instants_do_not_make_an_idle_caller_grow() {
    assert_only_app_scales_out_and_in(Strategy::Adaptive);
}

#[test]
fn nor_do_they_under_the_papers_controller() {
    assert_only_app_scales_out_and_in(Strategy::NeuralFuzzy);
}

#[test]
fn traffic_that_ends_in_an_overload_steps_down_to_the_minimum() {
    let mut scenario = shop(55.0);
    plateaus(&mut scenario, 200.0, &[(ONSET, 700.0), (ONSET + 0.6, 0.0)]);
    assert_eq!(Run::of(&scenario).most_in_all(50.0..55.0), 3);
}

#[test]
fn cpu_use_above_the_request_costs_about_what_no_cpu_signal_does() {
    let replicas = |utilization: bool| {
        let mut scenario = shop(60.0);
        scenario.signals.utilization = utilization;
        // The pods have no limit, and start at about their request: a third of what they can use.
        for (tier, replicas) in scenario.tiers.iter_mut().zip([4, 18, 6]) {
            (tier.cpu_share, tier.replicas) = (3.0, Some(replicas));
        }
        Run::of(&scenario).outcome.score.replicas()
    };
    let (with, without) = (replicas(true), replicas(false));
    assert!(with < 1.1 * without, "{with} against {without}");
}
