use proptest::prelude::*;
use tailhold_predictor::{
    Accuracy, EXAMPLE_SAMPLES, MAX_INPUT, Metric, Options, Recipe, Sample, TrainError, train,
};

use crate::{ENSEMBLE, HEADER, PAPER, fit, point, read};

/// A server that no queue describes: its knee is round, and a longer backlog costs capacity.
fn smooth_server(count: u32, offset: f64, noise: f64) -> Vec<Sample> {
    let mut csv = format!("{HEADER}\n");
    for at in 0..count {
        let spread = |prime: f64| ((f64::from(at) + offset) * prime.sqrt()).fract();
        let [workers, backlog, rate] = [2.0, 3.0, 5.0].map(|p| (25.0 + 400.0 * spread(p)).round());
        let capacity = 380.0 * workers / (workers + 40.0) * (1.0 - backlog / 3000.0);
        let overload = (rate / capacity).powi(5);
        let served = (1.0 + overload).powf(-0.2);
        let time = 0.02 + 0.0002 * workers + backlog / capacity * overload / (1.0 + overload);
        let noisy = |value: f64, prime: f64| value * (1.0 + noise * (2.0 * spread(prime) - 1.0));
        let (throughput, time) = (noisy(rate * served, 7.0), noisy(time, 11.0));
        let blocking = noisy(1.0 - served, 13.0);
        csv += &format!("{workers},{backlog},{rate},{throughput},{time},{blocking}\n");
    }
    read(&csv)
}

fn error_on_new_points(recipe: Recipe) -> Accuracy {
    let model = fit(&smooth_server(150, 0.0, 0.05), recipe);
    let truth = smooth_server(100, 0.37, 0.0);
    let predicted = |at: usize, metric| model.predict(truth[at].point).get(metric);
    Accuracy::of(&truth, predicted).expect("samples to compare")
}

#[test]
fn the_default_meets_its_targets_on_a_server_that_is_no_queue() {
    let error = error_on_new_points(Recipe::default());
    assert!(error.throughput < 0.03, "{error:?}");
    assert!(error.response_time < 0.1, "{error:?}");
    assert!(error.blocking < 0.02, "{error:?}");
}

#[test]
fn the_papers_recipe_learns_throughput_and_blocking() {
    let error = error_on_new_points(Recipe::Paper);
    assert!(
        error.throughput < 0.05 && error.blocking < 0.02,
        "{error:?}"
    );
    assert!((10..=34).contains(&PAPER.hidden_units()));
}

#[test]
fn the_default_meets_its_targets_on_the_example() {
    let error = ENSEMBLE.summary().held_out_error;
    assert!(
        error.throughput < 0.03 && error.blocking < 0.02,
        "{error:?}"
    );
    assert!(
        error.response_time < 0.1 && error.p95.unwrap() < 0.1,
        "{error:?}"
    );
}

#[test]
fn held_out_error_does_not_hide_noise_even_where_rows_are_repeated() {
    let noisy = smooth_server(40, 0.0, 0.5).repeat(5);
    let error = fit(&noisy, Recipe::Ensemble).summary().held_out_error;
    assert!(error.response_time > 0.15, "{error:?}");
}

#[test]
fn the_order_of_rows_changes_nothing() {
    let mut samples = read(EXAMPLE_SAMPLES);
    samples.reverse();
    assert_eq!(fit(&samples, Recipe::Ensemble), *ENSEMBLE);
}

#[test]
fn one_setting_that_was_never_overloaded_is_learned() {
    let rows = (1..=20).map(|rate| format!("\n64,511,{rate},{rate},0.05,0"));
    let samples = read(&(HEADER.to_owned() + &rows.collect::<String>()));
    let predicted = fit(&samples, Recipe::Ensemble).predict(point(64, 511, 10.5));
    assert!(
        (predicted.response_time - 0.05).abs() < 1e-3,
        "{predicted:?}"
    );
    assert!(predicted.throughput > 10.4 && predicted.blocking < 1e-3);
    assert_eq!(predicted.p95, None);
}

#[test]
fn too_few_points_are_refused() {
    let error = train(&smooth_server(19, 0.0, 0.0).repeat(2), Options::default()).unwrap_err();
    let (column, points) = ("throughput", 19);
    assert_eq!(error, TrainError::TooFewPoints { column, points });
}

proptest! {
    #[test]
    fn predictions_are_physical_however_far_from_the_samples(
        workers in prop_oneof![1..500_u32, 1..MAX_INPUT],
        backlog in prop_oneof![0..600_u32, 0..MAX_INPUT],
        exponent in -6.0..7.0,
    ) {
        let rate = 10_f64.powf(exponent);
        for model in [&*ENSEMBLE, &*PAPER] {
            let predicted = model.predict(point(workers, backlog, rate));
            prop_assert!((0.0..=rate).contains(&predicted.throughput));
            prop_assert!((0.0..=1.0).contains(&predicted.blocking));
            prop_assert!(predicted.response_time > 0.0 && predicted.response_time.is_finite());
            let percentiles = Metric::PERCENTILES.map(|metric| predicted.get(metric).unwrap());
            prop_assert!(percentiles[0] > 0.0 && percentiles.is_sorted());
        }
    }
}
