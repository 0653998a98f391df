//! The default recipe: a queueing model, and in each fold a network that learns its errors.
//!
//! The five folds' networks are the model, so cross-validation costs nothing more.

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
/// In mean errors of the queue. Beyond it the loss is linear, so that the fit seeks medians.
const LOSS_KNEE: f32 = 0.5;
/// How much of a network's correction may be applied. Less is better where it learned noise.
const TRUST: [f64; 5] = [0.0, 0.25, 0.5, 0.75, 1.0];
/// In standard deviations. Far from its samples, a network's correction means nothing.
const FEATURE_LIMIT: f32 = 4.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ensemble {
    pub(crate) queue: Queue,
    members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Member {
    features: [Scale; FEATURES],
    corrections: Vec<Scale>,
    network: Network,
}

impl Ensemble {
    /// Also returns the raw predictions for the folds' held-out samples, each by the one member
    /// that did not see it.
    pub(crate) fn train(folds: &[Fold], metrics: &[Metric], seed: u64) -> (Self, Vec<Vec<f64>>) {
        let (queue, parts) = Queue::fit(folds);
        let fit = |(at, (fold, queue)): (usize, (&Fold, &Queue))| {
            Member::fit(queue, &fold.training, metrics, seed.wrapping_add(at as u64))
        };
        let stages: Vec<Vec<Member>> = folds.par_iter().zip(&parts).enumerate().map(fit).collect();
        let held_out = Vec::from_iter(folds.iter().zip(&parts).enumerate().flat_map(
            |(at, (fold, queue))| {
                (fold.held_out.iter())
                    .map(move |sample| (at, sample, Basis::new(queue, sample.point)))
            },
        ));
        let candidates = (0..STAGES.len()).map(|stage| {
            let members = stages.iter().map(|fold| fold[stage].clone()).collect();
            let mut ensemble = Self {
                queue: queue.clone(),
                members,
            };
            (ensemble.calibrate(&held_out, metrics), ensemble)
        });
        let best = candidates.min_by(|a, b| a.0.total_cmp(&b.0));
        let (_, ensemble) = best.expect("there are stages");
        let predictions = held_out.iter().map(|(at, sample, basis)| {
            let encoded = ensemble.members[*at].predict(basis, metrics);
            decode(encoded, metrics, sample.point)
        });
        let predictions = predictions.collect();
        (ensemble, predictions)
    }

    pub(crate) fn predict(&self, point: Point, metrics: &[Metric]) -> Vec<f64> {
        let basis = Basis::new(&self.queue, point);
        let mut votes = [[0.0; FOLDS]; Metric::ALL.len()];
        for (at, member) in self.members.iter().enumerate() {
            for (votes, vote) in votes.iter_mut().zip(member.predict(&basis, metrics)) {
                votes[at] = vote;
            }
        }
        // Without the extremes, one network that learned noise does no harm.
        let trimmed_means = votes.into_iter().map(|mut votes| {
            votes.sort_by(f64::total_cmp);
            votes[1..FOLDS - 1].iter().sum::<f64>() / (FOLDS - 2) as f64
        });
        decode(trimmed_means, metrics, point)
    }

    pub(crate) fn is_valid(&self, outputs: usize) -> bool {
        self.queue.is_valid()
            && self.members.len() == FOLDS
            && self.members.iter().all(|member| {
                member.corrections.len() == outputs && member.network.has_shape(FEATURES, outputs)
            })
    }

    /// Scales each output's correction by the trust that held-out samples support. Returns the sum
    /// of the logs of the errors that remain.
    fn calibrate(&mut self, held_out: &[(usize, &Sample, Basis)], metrics: &[Metric]) -> f64 {
        let mut trials = vec![Vec::new(); metrics.len()];
        for (at, sample, basis) in held_out {
            for (output, (base, correction)) in self.members[*at].parts(basis, metrics).enumerate()
            {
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
    fn fit(queue: &Queue, samples: &[Sample], metrics: &[Metric], seed: u64) -> Vec<Self> {
        let bases = Vec::from_iter(samples.iter().map(|sample| Basis::new(queue, sample.point)));
        let features =
            std::array::from_fn(|row| Scale::of(bases.iter().map(|basis| basis.features[row])));
        let needed = |at: usize, metric| {
            Some(samples[at].encoded(metric)? - bases[at].encoded[metric as usize])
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
            |at, row| standardize(&features, bases[at].features)[row],
            |at, row| Some(corrections[row].standardize(needed(at, metrics[row])?)),
        );
        let network = Network::random(&batch, HIDDEN_UNITS, &mut ChaCha8Rng::seed_from_u64(seed));
        let mut member = Self {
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
    fn parts(&self, basis: &Basis, metrics: &[Metric]) -> impl Iterator<Item = (f64, f64)> {
        let input = standardize(&self.features, basis.features);
        (self
            .network
            .evaluate(&input)
            .zip(&self.corrections)
            .zip(metrics))
        .map(move |((output, scale), metric)| {
            let base = basis.encoded[*metric as usize] + scale.mean;
            (base, scale.deviation * f64::from(output))
        })
    }

    fn predict(&self, basis: &Basis, metrics: &[Metric]) -> impl Iterator<Item = f64> {
        (self.parts(basis, metrics)).map(|(base, correction)| base + correction)
    }
}

/// What a queue tells the networks about one point.
struct Basis {
    features: [f64; FEATURES],
    /// Its own estimate of each metric.
    encoded: [f64; Metric::ALL.len()],
}

impl Basis {
    fn new(queue: &Queue, point: Point) -> Self {
        let estimate = queue.estimate(point);
        Self {
            features: features(point, &estimate),
            encoded: Metric::ALL.map(|metric| metric.encode(estimate.get(metric), point.rate)),
        }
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
