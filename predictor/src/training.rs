//! From samples to a model.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::ensemble::Ensemble;
use crate::model::Estimator;
use crate::paper::Perceptron;
use crate::{Accuracy, Conditions, Metric, Model, Prediction, Range, Sample, Summary, folds};

/// With fewer, cross-validation has too little to learn from or to judge by.
const MIN_POINTS: usize = 20;
const MAX_SAMPLES: usize = 100_000;

/// How a model is fitted.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum Recipe {
    /// Five networks, which correct a fitted queueing model.
    #[default]
    Ensemble,
    /// One network, trained as Aid, Loudini and Hidouci describe.
    Paper,
}

/// The choices of one training run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// How to fit.
    pub recipe: Recipe,
    /// Decides the folds and the starting weights.
    pub seed: u64,
    /// Recorded in the model.
    pub conditions: Conditions,
}

/// A model and the evidence for it.
#[derive(Debug)]
pub struct Training {
    /// The result.
    pub model: Model,
    /// Every sample, with what was predicted for it by a fit that had not seen its point.
    pub held_out: Vec<(Sample, Prediction)>,
}

/// Why samples give no model.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum TrainError {
    #[error("{0} samples are more than the limit of {MAX_SAMPLES}")]
    TooManySamples(usize),
    #[error(
        "{column} is measured at {points} distinct points, but training needs {MIN_POINTS} or more"
    )]
    TooFewPoints { column: &'static str, points: usize },
    #[error("throughput is 0 in every sample")]
    NothingServed,
}

/// Fits and cross-validates a model. The same samples, in any order, give the same model.
pub fn train(samples: &[Sample], options: Options) -> Result<Training, TrainError> {
    if samples.len() > MAX_SAMPLES {
        return Err(TrainError::TooManySamples(samples.len()));
    }
    let points = folds::by_point(samples);
    let metrics = measured_metrics(&points)?;
    let folds = folds::split(points, &mut ChaCha8Rng::seed_from_u64(options.seed));
    let (estimator, raw) = match options.recipe {
        Recipe::Ensemble => {
            let (ensemble, raw) = Ensemble::train(&folds, &metrics, options.seed);
            (Estimator::Ensemble(ensemble), raw)
        }
        Recipe::Paper => {
            let (perceptron, raw) = Perceptron::train(&folds, &metrics, options.seed);
            (Estimator::Paper(perceptron), raw)
        }
    };
    let samples: Vec<Sample> = folds.into_iter().flat_map(|fold| fold.held_out).collect();
    let predictions: Vec<Prediction> = (samples.iter().zip(raw))
        .map(|(sample, raw)| Prediction::physical(&metrics, &raw, sample.point.rate))
        .collect();
    let (range, held_out_error) = Range::of(samples.iter().map(|sample| sample.point))
        .zip(Accuracy::of(&samples, |at, metric| {
            predictions[at].get(metric)
        }))
        .ok_or(TrainError::NothingServed)?;
    let summary = Summary {
        samples: samples.len(),
        outputs: metrics,
        range,
        held_out_error,
        conditions: options.conditions,
    };
    Ok(Training {
        model: Model { summary, estimator },
        held_out: samples.into_iter().zip(predictions).collect(),
    })
}

fn measured_metrics(points: &[Vec<Sample>]) -> Result<Vec<Metric>, TrainError> {
    let mut metrics = Vec::new();
    for metric in Metric::ALL {
        let measured = |repeats: &&Vec<Sample>| repeats.iter().any(|s| s.get(metric).is_some());
        match points.iter().filter(measured).count() {
            0 if Metric::PERCENTILES.contains(&metric) => {}
            MIN_POINTS.. => metrics.push(metric),
            points => {
                let column = metric.column();
                return Err(TrainError::TooFewPoints { column, points });
            }
        }
    }
    Ok(metrics)
}
