//! The default recipe: in each fold, a queueing formula and a network that learns its errors.
//!
//! The five folds' fits are the model, so cross-validation costs nothing more.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::accuracy::{mean, median};
use crate::descent::lbfgs;
use crate::folds::{FOLDS, Fold};
use crate::network::{Batch, Loss, Network};
use crate::queue::{Estimate, Queue};
use crate::scale::Scale;
use crate::{Metric, Point, Sample};

pub(crate) const HIDDEN_UNITS: usize = 24;
const FEATURES: usize = 8;
/// Weight decay and steps. Each stage goes on from the last, and cross-validation picks one.
const STAGES: [(f32, usize); 4] = [(0.1, 200), (0.4, 50), (1.5, 50), (5.0, 50)];
/// In mean errors of the formula. Beyond it the loss is linear, so that the fit seeks medians.
const LOSS_KNEE: f32 = 0.5;
/// How much of a network's correction may be applied. Less is better where it learned noise.
const TRUST: [f64; 5] = [0.0, 0.25, 0.5, 0.75, 1.0];
/// In standard deviations. Far from its samples, a network's correction means nothing.
const FEATURE_LIMIT: f32 = 4.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ensemble {
    members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Member {
    queue: Queue,
    features: [Scale; FEATURES],
    corrections: Vec<Scale>,
    network: Network,
}

impl Ensemble {
    /// Also returns the raw predictions for the folds' held-out samples, each by the one member
    /// that did not see it.
    pub(crate) fn train(folds: &[Fold], metrics: &[Metric], seed: u64) -> (Self, Vec<Vec<f64>>) {
        let stages: Vec<Vec<Member>> = (folds.par_iter().enumerate())
            .map(|(at, fold)| Member::fit(&fold.training, metrics, seed.wrapping_add(at as u64)))
            .collect();
        let candidates = (0..STAGES.len()).map(|stage| {
            let members = stages.iter().map(|fold| fold[stage].clone()).collect();
            let mut ensemble = Self { members };
            (ensemble.calibrate(folds, metrics), ensemble)
        });
        let best = candidates.min_by(|a, b| a.0.total_cmp(&b.0));
        let (_, ensemble) = best.expect("there are stages");
        let held_out = (ensemble.held_out(folds))
            .map(|(member, sample)| {
                let encoded = member.predict(sample.point, metrics);
                decode(encoded, metrics, sample.point)
            })
            .collect();
        (ensemble, held_out)
    }

    pub(crate) fn predict(&self, point: Point, metrics: &[Metric]) -> Vec<f64> {
        let mut votes = [[0.0; FOLDS]; 6];
        for (at, member) in self.members.iter().enumerate() {
            for (votes, vote) in votes.iter_mut().zip(member.predict(point, metrics)) {
                votes[at] = vote;
            }
        }
        // Without the extremes, one member that misplaced the edge of overload does no harm.
        let trimmed_means = votes.into_iter().map(|mut votes| {
            votes.sort_by(f64::total_cmp);
            votes[1..FOLDS - 1].iter().sum::<f64>() / (FOLDS - 2) as f64
        });
        decode(trimmed_means, metrics, point)
    }

    pub(crate) fn is_valid(&self, outputs: usize) -> bool {
        self.members.len() == FOLDS
            && self.members.iter().all(|member| {
                member.queue.is_valid()
                    && member.corrections.len() == outputs
                    && member.network.has_shape(FEATURES, outputs)
            })
    }

    fn held_out<'a>(&'a self, folds: &'a [Fold]) -> impl Iterator<Item = (&'a Member, &'a Sample)> {
        (self.members.iter().zip(folds))
            .flat_map(|(member, fold)| fold.held_out.iter().map(move |sample| (member, sample)))
    }

    /// Scales each output's correction by the trust that held-out samples support. Returns the sum
    /// of the logs of the errors that remain.
    fn calibrate(&mut self, folds: &[Fold], metrics: &[Metric]) -> f64 {
        let mut trials = vec![Vec::new(); metrics.len()];
        for (member, sample) in self.held_out(folds) {
            for (output, (base, correction)) in member.parts(sample.point, metrics).enumerate() {
                let needed = sample.encoded(metrics[output]).map(|value| value - base);
                trials[output].extend(needed.map(|needed| (needed, correction)));
            }
        }
        let mut total = 0.0;
        for (output, trials) in trials.iter().enumerate() {
            let errors = TRUST.map(|trust| {
                let errors = trials
                    .iter()
                    .map(|(needed, made)| (needed - trust * made).abs());
                (mean(errors).unwrap_or_default(), trust)
            });
            let best = errors.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
            let (error, trust) = best.unwrap_or_default();
            for member in &mut self.members {
                member.corrections[output].deviation *= trust;
            }
            total += (error + 1e-3).ln();
        }
        total
    }
}

impl Member {
    /// The member after each of [`STAGES`].
    fn fit(samples: &[Sample], metrics: &[Metric], seed: u64) -> Vec<Self> {
        let queue = Queue::fit(samples);
        let estimates: Vec<Estimate> = samples.iter().map(|s| queue.estimate(s.point)).collect();
        let inputs: Vec<_> = (samples.iter().zip(&estimates))
            .map(|(sample, estimate)| features(sample.point, estimate))
            .collect();
        let features = std::array::from_fn(|row| Scale::of(inputs.iter().map(|all| all[row])));
        let needed = |at: usize, metric| {
            let base = estimates[at].encoded(metric, samples[at].point.rate);
            Some(samples[at].encoded(metric)? - base)
        };
        let corrections: Vec<Scale> = (metrics.iter())
            .map(|metric| {
                let needed = (0..samples.len()).filter_map(|at| needed(at, *metric));
                let centre = median(needed.clone()).unwrap_or_default();
                let deviation = mean(needed.map(|value| (value - centre).abs()));
                Scale {
                    mean: centre,
                    deviation: deviation.unwrap_or_default(),
                }
            })
            .collect();
        let batch = Batch::new(
            (samples.len(), FEATURES, metrics.len()),
            |at, row| standardize(&features, inputs[at])[row],
            |at, row| Some(corrections[row].standardize(needed(at, metrics[row])?)),
        );
        let network = Network::random(&batch, HIDDEN_UNITS, &mut ChaCha8Rng::seed_from_u64(seed));
        let mut member = Self {
            queue,
            features,
            corrections,
            network,
        };
        let stages = STAGES.map(|(decay, steps)| {
            let loss = Loss {
                knee: LOSS_KNEE,
                decay,
            };
            let network = &mut member.network;
            network.weights = lbfgs(network.weights.clone(), steps, |weights| {
                network.loss(weights, &batch, loss)
            });
            member.clone()
        });
        stages.into()
    }

    /// For each metric, the encoded estimate and the network's correction to it.
    fn parts(&self, point: Point, metrics: &[Metric]) -> impl Iterator<Item = (f64, f64)> {
        let estimate = self.queue.estimate(point);
        let input = standardize(&self.features, features(point, &estimate));
        (self
            .network
            .evaluate(&input)
            .zip(&self.corrections)
            .zip(metrics))
        .map(move |((output, scale), metric)| {
            let base = estimate.encoded(*metric, point.rate) + scale.mean;
            (base, scale.deviation * f64::from(output))
        })
    }

    fn predict(&self, point: Point, metrics: &[Metric]) -> impl Iterator<Item = f64> {
        (self.parts(point, metrics)).map(|(base, correction)| base + correction)
    }
}

fn features(point: Point, estimate: &Estimate) -> [f64; FEATURES] {
    let [workers, backlog, rate] = point.values();
    [
        workers.ln(),
        (backlog + 1.0).ln(),
        rate.ln(),
        estimate.load,
        // Magnifies the stretch around capacity.
        estimate.load / (0.1 + estimate.load.abs()),
        estimate.response_time.ln(),
        estimate.blocking.sqrt(),
        estimate.service_share,
    ]
}

fn standardize(scales: &[Scale; FEATURES], features: [f64; FEATURES]) -> [f32; FEATURES] {
    std::array::from_fn(|row| {
        (scales[row].standardize(features[row])).clamp(-FEATURE_LIMIT, FEATURE_LIMIT)
    })
}

fn decode(encoded: impl Iterator<Item = f64>, metrics: &[Metric], point: Point) -> Vec<f64> {
    (encoded.zip(metrics))
        .map(|(value, metric)| metric.decode(value, point.rate))
        .collect()
}
