//! A trained model of one pod.

use serde::{Deserialize, Serialize};

use crate::ensemble::{self, Ensemble};
use crate::paper::Perceptron;
use crate::{Accuracy, Metric, Point, Prediction, Range, Recipe};

/// Predicts how one pod performs.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) summary: Summary,
    pub(crate) estimator: Estimator,
}

/// What a model was trained on, and how well it did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// How many samples there were.
    pub samples: usize,
    /// What the model predicts.
    pub outputs: Vec<Metric>,
    /// The inputs that the samples spanned.
    pub range: Range,
    /// From five-fold cross-validation. It includes the samples' own noise.
    pub held_out_error: Accuracy,
    /// How the server was set up.
    pub conditions: Conditions,
}

/// Facts about the measured server. They say where a model applies, and change no prediction.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Conditions {
    /// Apache's multi-processing module.
    pub mpm: Option<Mpm>,
    /// Whether `KeepAlive` was on.
    pub keep_alive: Option<bool>,
    /// Seconds after which the load generator counted a request as blocked.
    pub client_timeout: Option<f64>,
    /// Bytes that each worker used.
    pub memory_per_worker: Option<u64>,
}

/// One of Apache's multi-processing modules.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mpm {
    /// A process for each connection.
    Prefork,
    /// A thread for each connection.
    Worker,
    /// A thread for each request.
    Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Estimator {
    Ensemble(Ensemble),
    Paper(Perceptron),
}

impl Model {
    /// The expected performance at `point`, which may lie outside [`Summary::range`].
    pub fn predict(&self, point: Point) -> Prediction {
        let metrics = &self.summary.outputs;
        let raw = match &self.estimator {
            Estimator::Ensemble(ensemble) => ensemble.predict(point, metrics),
            Estimator::Paper(perceptron) => perceptron.predict(point),
        };
        Prediction::physical(metrics, &raw, point.rate)
    }

    /// What it was trained on, and how well it did.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// How it was fitted.
    pub fn recipe(&self) -> Recipe {
        match self.estimator {
            Estimator::Ensemble(_) => Recipe::Ensemble,
            Estimator::Paper(_) => Recipe::Paper,
        }
    }

    /// The size of the hidden layer in each of its networks.
    pub fn hidden_units(&self) -> usize {
        match &self.estimator {
            Estimator::Ensemble(_) => ensemble::HIDDEN_UNITS,
            Estimator::Paper(perceptron) => perceptron.network.hidden_units(),
        }
    }

    /// The workers past which throughput stops rising, if the recipe tells.
    pub(crate) fn knee(&self) -> Option<f64> {
        match &self.estimator {
            Estimator::Ensemble(ensemble) => Some(ensemble.queue.knee()),
            Estimator::Paper(_) => None,
        }
    }

    /// Whether the parts of a model from a file fit together.
    pub(crate) fn is_valid(&self) -> bool {
        let outputs = &self.summary.outputs;
        outputs.starts_with(&Metric::REQUIRED)
            && outputs.is_sorted_by(|a, b| (*a as usize) < *b as usize)
            && self.summary.range.is_valid()
            && match &self.estimator {
                Estimator::Ensemble(ensemble) => ensemble.is_valid(outputs.len()),
                Estimator::Paper(perceptron) => perceptron.is_valid(outputs.len()),
            }
    }
}
