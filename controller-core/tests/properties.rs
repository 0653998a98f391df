//! What holds for any observations, however senseless.

use std::time::Duration;

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;
use tailhold_core::{
    CallMode, Callee, Config, Controller, Decision, Gap, Histogram, Metrics, Observation, Replicas,
    State, Strategy as Kind, Tier, TierMetrics, Timing, Utilization,
};

const TIERS: usize = 3;
const INTERVAL: Duration = Duration::from_secs(15);

fn config() -> impl Strategy<Value = Config> {
    let bounds = [(1..5_u32, 0..200_u32), (1..5, 0..200), (1..5, 0..200)];
    (bounds, any::<[bool; 3]>(), 0.5..0.9999_f64).prop_map(
        |(bounds, [paper, parallel, fallback], quantile)| {
            let calls = [
                vec![Callee::Tier(1), Callee::Tier(2)],
                vec![Callee::Tier(2)],
                vec![Callee::Dependency(0)],
            ];
            let tiers = bounds.into_iter().zip(calls).enumerate().map(
                |(index, ((least, range), calls))| Tier {
                    calls,
                    call_mode: if parallel {
                        CallMode::Parallel
                    } else {
                        CallMode::Sequential
                    },
                    fallback_replicas: fallback.then_some(6),
                    ..Tier::new(format!("tier{index}"), least, least + range)
                },
            );
            Config {
                quantile,
                strategy: if paper {
                    Kind::NeuralFuzzy
                } else {
                    Kind::Adaptive
                },
                ..Config::new(Duration::from_millis(300), tiers.collect())
            }
        },
    )
}

/// Mostly near `usual`, and sometimes nothing or anything.
fn amount(usual: f64) -> impl Strategy<Value = f64> {
    prop_oneof![
        200 => (-1.5..1.5_f64).prop_map(move |power| usual * power.exp()),
        10 => Just(0.0),
        10 => (-30.0..30.0_f64).prop_map(f64::exp),
        1 => prop::sample::select(vec![f64::NAN, f64::INFINITY, f64::MAX, -1.0]),
    ]
}

fn timing() -> impl Strategy<Value = Option<Timing>> {
    let timing = (amount(1000.0), amount(0.1)).prop_map(|(count, mean)| Timing {
        count,
        sum: count * mean,
    });
    prop::option::weighted(0.95, timing)
}

fn metrics() -> impl Strategy<Value = Result<Metrics, Gap>> {
    let level = prop_oneof![
        amount(0.4).prop_map(Utilization::Cpu),
        amount(0.4).prop_map(Utilization::Workers)
    ];
    let tier = (
        timing(),
        prop::option::of(level),
        prop::option::weighted(0.05, 0..50_u32),
    )
        .prop_map(|(timing, utilization, scraped)| TierMetrics {
            timing,
            timing_lost: false,
            utilization,
            scraped,
        });
    let counts = (amount(1000.0), amount(0.04), amount(0.1));
    let rejected = (amount(3.0), amount(1.0));
    let timing_of_window = (1..70_u64, 0..30_u64, prop::bool::weighted(0.03));
    let metrics = (
        counts,
        rejected,
        timing_of_window,
        prop::collection::vec(tier, TIERS),
        timing(),
    );
    let metrics = metrics.prop_map(
        |((quick, slow, mean), (refused, failed), (window, age, partial), tiers, dependency)| {
            let all = quick * (1.0 + slow);
            Metrics {
                window: Duration::from_secs(window),
                age: Duration::from_secs(age),
                partial,
                latency: Histogram::from_cumulative(
                    [(0.1, quick / 2.0), (0.3, quick), (f64::INFINITY, all)],
                    all * mean,
                ),
                refused,
                failed,
                tiers,
                dependencies: vec![dependency],
            }
        },
    );
    prop::option::weighted(0.95, metrics).prop_map(|metrics| metrics.ok_or(Gap::Unreachable))
}

/// Each step's metrics, and how many of each tier's pods are not Ready.
type Script = Vec<(Result<Metrics, Gap>, [u32; TIERS])>;

fn script() -> impl Strategy<Value = Script> {
    let missing = || prop_oneof![9 => Just(0), 1 => 0..300_u32];
    prop::collection::vec((metrics(), [missing(), missing(), missing()]), 1..120)
}

/// Plays a script in a cluster that applies every decision. `between` runs before each step.
fn play(
    config: &Config,
    script: &Script,
    mut between: impl FnMut(&mut Controller),
) -> Vec<Decision> {
    let mut controller = Controller::new(config.clone());
    let mut wanted: Vec<u32> = config
        .tiers
        .iter()
        .map(|tier| tier.max_replicas.min(10))
        .collect();
    let step = |(step, (metrics, missing)): (u32, &(Result<Metrics, Gap>, [u32; TIERS]))| {
        between(&mut controller);
        let replicas = wanted
            .iter()
            .zip(missing)
            .map(|(&wanted, &missing)| Replicas {
                ready: wanted.saturating_sub(missing),
                ..Replicas::steady(wanted)
            });
        let observation = Observation {
            metrics: metrics.clone(),
            replicas: replicas.collect(),
        };
        let decision = controller.step(
            Duration::from_secs(1_800_000_000) + INTERVAL * step,
            &observation,
        );
        wanted = decision.tiers.iter().map(|tier| tier.replicas).collect();
        decision
    };
    (0..).zip(script).map(step).collect()
}

/// Puts `value` in the place of every `nth` fraction.
fn damage(state: &mut Value, seen: &mut usize, nth: usize, value: f64) {
    match state {
        Value::Number(number) if number.is_f64() => {
            *seen += 1;
            if seen.is_multiple_of(nth) {
                *state = value.into();
            }
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| damage(item, seen, nth, value)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| damage(field, seen, nth, value)),
        _ => {}
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 12,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    })]

    #[test]
    fn replicas_stay_within_bounds_and_never_shrink_on_missing_data(config in config(), script in script()) {
        for (decision, (metrics, _)) in play(&config, &script, |_| {}).iter().zip(&script) {
            let is_missing = metrics.as_ref().map_or(true, |metrics| metrics.partial || !metrics.latency.is_valid());
            for (tier, bounds) in decision.tiers.iter().zip(&config.tiers) {
                prop_assert!((bounds.min_replicas..=bounds.max_replicas).contains(&tier.replicas));
                prop_assert!(!is_missing || tier.replicas >= tier.previous);
                prop_assert!([tier.capacity, tier.delay_share].into_iter().flatten().all(f64::is_finite));
            }
            let figures = [decision.load, decision.planned_load, Some(decision.budget_left)];
            prop_assert!(figures.into_iter().flatten().all(f64::is_finite));
        }
    }

    #[test]
    fn state_stays_finite_and_small_and_saving_it_changes_no_decision(config in config(), script in script()) {
        let reloaded = play(&config, &script, |controller| {
            // JSON turns a number that is not finite into null, which then does not load.
            let stored = serde_json::to_string(&controller.save()).unwrap();
            assert!(stored.len() < 96 * 1024, "{} bytes", stored.len());
            let state: State = serde_json::from_str(&stored).unwrap();
            assert!(state == controller.save());
            *controller = Controller::restore(config.clone(), state);
        });
        let unbroken = play(&config, &script, |_| {});
        prop_assert!(reloaded == unbroken);
    }

    #[test]
    fn damaged_numbers_in_the_state_keep_replicas_within_bounds(
        config in config(),
        script in script(),
        nth in 2..40_usize,
        value in prop::sample::select(vec![0.0, -1.0, 1e-30, 1e30, -1e30]),
    ) {
        let mut step = 0;
        let decisions = play(&config, &script, |controller| {
            step += 1;
            if step == script.len() / 2 {
                let mut state = serde_json::to_value(controller.save()).unwrap();
                damage(&mut state, &mut 0, nth, value);
                *controller = Controller::restore(config.clone(), serde_json::from_value(state).unwrap());
            }
        });
        for (tier, bounds) in decisions.iter().flat_map(|decision| decision.tiers.iter().zip(&config.tiers)) {
            prop_assert!((bounds.min_replicas..=bounds.max_replicas).contains(&tier.replicas));
        }
    }
}

#[test]
fn state_of_an_unknown_version_is_refused() {
    let mut state = serde_json::to_value(State::default()).unwrap();
    assert!(serde_json::from_value::<State>(state.clone()).is_ok());
    state["version"] = "2".into();
    assert!(serde_json::from_value::<State>(state).is_err());
}
