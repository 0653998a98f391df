//! The predictor through its public interface.

mod model_file;
mod samples;
mod solving;
mod training;

use std::sync::LazyLock;

use tailhold_predictor::{EXAMPLE_SAMPLES, Model, Options, Point, Recipe, Sample, train};

const HEADER: &str =
    "max_request_workers,listen_backlog,arrival_rate,throughput,response_time,blocking";

/// Of the built-in example, which completes at most 320 requests a second.
static ENSEMBLE: LazyLock<Model> = LazyLock::new(|| fit(&read(EXAMPLE_SAMPLES), Recipe::Ensemble));
static PAPER: LazyLock<Model> = LazyLock::new(|| fit(&read(EXAMPLE_SAMPLES)[..40], Recipe::Paper));

fn read(csv: &str) -> Vec<Sample> {
    Sample::read_all(csv.as_bytes()).expect("valid samples")
}

fn fit(samples: &[Sample], recipe: Recipe) -> Model {
    let options = Options {
        recipe,
        ..Options::default()
    };
    train(samples, options).expect("enough samples").model
}

fn point(workers: u32, backlog: u32, rate: f64) -> Point {
    Point {
        workers,
        backlog,
        rate,
    }
}
