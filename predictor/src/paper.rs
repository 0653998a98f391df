//! The recipe of Aid, Loudini and Hidouci, "An Admission Control Mechanism for Web Servers using
//! Neural Network", section 3.3.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::descent::adaptive_momentum;
use crate::folds::Fold;
use crate::network::{Batch, Loss, Network};
use crate::scale::Scale;
use crate::{Metric, Point, Sample};

const HIDDEN_UNITS: [usize; 7] = [10, 14, 18, 22, 26, 30, 34];
const STARTS: u64 = 5;

/// One network from standardised inputs to standardised outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Perceptron {
    inputs: [Scale; 3],
    outputs: Vec<Scale>,
    pub(crate) network: Network,
}

impl Perceptron {
    /// Also returns the raw predictions for the folds' held-out samples.
    pub(crate) fn train(folds: &[Fold], metrics: &[Metric], seed: u64) -> (Self, Vec<Vec<f64>>) {
        let cross_validate = |hidden: usize| {
            let (errors, predictions): (Vec<f64>, Vec<Vec<Vec<f64>>>) = (folds.par_iter())
                .map(|fold| {
                    let fitted = Self::fit(&fold.training, metrics, hidden, seed);
                    let held_out = fold.held_out.iter().map(|one| fitted.predict(one.point));
                    (fitted.error(&fold.held_out, metrics), held_out.collect())
                })
                .unzip();
            (errors.iter().sum(), (hidden, predictions.concat()))
        };
        let (hidden, held_out) = lowest(HIDDEN_UNITS.into_par_iter().map(cross_validate));
        let all: Vec<Sample> = folds.iter().flat_map(|f| &f.held_out).copied().collect();
        let starts = (0..STARTS).into_par_iter().map(|start| {
            let fitted = Self::fit(&all, metrics, hidden, seed.wrapping_add(start));
            (fitted.error(&all, metrics), fitted)
        });
        (lowest(starts), held_out)
    }

    pub(crate) fn predict(&self, point: Point) -> Vec<f64> {
        let values = point.values();
        let input = [0, 1, 2].map(|row| self.inputs[row].standardize(values[row]));
        (self.network.evaluate(&input).zip(&self.outputs))
            .map(|(output, scale)| scale.restore(output))
            .collect()
    }

    pub(crate) fn is_valid(&self, outputs: usize) -> bool {
        self.outputs.len() == outputs && self.network.has_shape(self.inputs.len(), outputs)
    }

    fn fit(samples: &[Sample], metrics: &[Metric], hidden: usize, seed: u64) -> Self {
        let inputs = [0, 1, 2].map(|row| Scale::of(samples.iter().map(|s| s.point.values()[row])));
        let outputs: Vec<Scale> = (metrics.iter())
            .map(|metric| Scale::of(samples.iter().filter_map(|sample| sample.get(*metric))))
            .collect();
        let batch = batch(samples, metrics, &inputs, &outputs);
        let mut network = Network::random(&batch, hidden, &mut ChaCha8Rng::seed_from_u64(seed));
        network.weights = adaptive_momentum(network.weights.clone(), |weights| {
            network.loss(weights, &batch, Loss::SQUARED)
        });
        Self {
            inputs,
            outputs,
            network,
        }
    }

    fn error(&self, samples: &[Sample], metrics: &[Metric]) -> f64 {
        let batch = batch(samples, metrics, &self.inputs, &self.outputs);
        (self.network)
            .loss(&self.network.weights, &batch, Loss::SQUARED)
            .0
    }
}

fn batch(samples: &[Sample], metrics: &[Metric], inputs: &[Scale], outputs: &[Scale]) -> Batch {
    Batch::new(
        (samples.len(), inputs.len(), outputs.len()),
        |at, row| inputs[row].standardize(samples[at].point.values()[row]),
        |at, row| Some(outputs[row].standardize(samples[at].get(metrics[row])?)),
    )
}

fn lowest<T: Send>(candidates: impl ParallelIterator<Item = (f64, T)>) -> T {
    let best = candidates.min_by(|a, b| a.0.total_cmp(&b.0));
    best.expect("the lists of candidates are constants").1
}
