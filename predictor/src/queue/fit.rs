//! Fits the logs of the parameters by Levenberg-Marquardt, with a loss that outliers cannot pull far.

use ndarray::{Array1, Array2};
use rayon::prelude::*;
use strum::VariantArray;

use super::{CONSTANTS, Constant, Queue};
use crate::folds::Fold;
use crate::{Metric, Sample};

/// What is fitted, each with the size of an error that is only noise.
const NOISE: [(Metric, f64); 4] = [
    (Metric::Throughput, 0.04),
    (Metric::ResponseTime, 0.08),
    (Metric::Blocking, 0.02),
    (Metric::P95, 0.16),
];
/// Cauchy's loss is about the square of errors up to the root of this.
const OUTLIER: f64 = 3.0;
/// Samples and steps: for each starting guess, and then for the best of them.
const AUDITION: (usize, usize) = (120, 12);
const REFINEMENT: (usize, usize) = (400, 20);
/// Steps in which a fit forgets the samples that a fold holds out.
const FOLD_STEPS: usize = 5;
/// The weight against bends in the log of time over the log of concurrency.
const SMOOTHNESS: f64 = 3.0;
/// The greatest ratio of neighbouring knots.
const WIDEST_GAP: f64 = 1.8;

/// A pull on a weighted sum of the logs of parameters, which decides what the samples leave open.
struct Prior {
    terms: Vec<(usize, f64)>,
    target: f64,
}

impl Prior {
    fn error(&self, queue: &Queue) -> f64 {
        let terms = self.terms.iter();
        let sum: f64 = terms
            .map(|(at, weight)| weight * queue.parameters[*at].ln())
            .sum();
        sum - self.target
    }
}

impl Queue {
    /// The fit to all samples, and for each fold that fit carried on without its held-out samples.
    pub(crate) fn fit(folds: &[Fold]) -> (Self, Vec<Self>) {
        let all = [&folds[0].training[..], &folds[0].held_out].concat();
        let first = |count: usize| &all[..count.min(all.len())];
        // Whether the server thrashes, and whether its queues had time to fill.
        let shapes = [(0.0, 1.0), (1.0, 1.0), (0.0, 4.0), (1.0, 4.0)];
        let mut guesses =
            Vec::from(shapes.map(|(thrashing, warm_up)| Self::guess(&all, thrashing, warm_up)));
        guesses.extend([&guesses[0], &guesses[3]].map(Self::without_retries));
        let priors = guesses[0].priors();
        let auditions = (guesses.into_par_iter())
            .map(|guess| guess.descend(first(AUDITION.0), &priors, AUDITION.1));
        let best = auditions.min_by(|a, b| a.1.total_cmp(&b.1));
        let (best, _) = best.expect("there are guesses");
        let (whole, _) = best.descend(first(REFINEMENT.0), &priors, REFINEMENT.1);
        let without = |fold: &Fold| {
            let mut samples = first(REFINEMENT.0).to_vec();
            samples.retain(|sample| !fold.held_out.contains(sample));
            whole.clone().descend(&samples, &priors, FOLD_STEPS).0
        };
        let parts = folds.par_iter().map(without).collect();
        (whole, parts)
    }

    fn without_retries(&self) -> Self {
        let mut queue = self.clone();
        for constant in [
            Constant::Retry,
            Constant::Overtaking,
            Constant::OvertakingFew,
        ] {
            queue.parameters[constant as usize] *= 0.01;
        }
        queue
    }

    /// `warm_up` is in timeouts.
    fn guess(samples: &[Sample], thrashing: f64, warm_up: f64) -> Self {
        let quantile = |metric, share: f64| {
            let mut values = Vec::from_iter(samples.iter().filter_map(|sample| sample.get(metric)));
            values.sort_by(f64::total_cmp);
            let at = (share * (values.len() as f64 - 1.0)).round() as usize;
            values.get(at).map_or(1.0, |value| value.max(1e-6))
        };
        let fast = quantile(Metric::ResponseTime, 0.05);
        let timeout = 1.1 * quantile(Metric::ResponseTime, 1.0);
        let peak = quantile(Metric::Throughput, 1.0);
        let backlogs = samples.iter().map(|sample| sample.point.backlog);
        let constants = Constant::VARIANTS.iter().map(|constant| match constant {
            Constant::Variability => 0.7,
            Constant::Timeout => timeout,
            Constant::WorkSpread => 0.2,
            Constant::WaitSpread | Constant::Overtaking => 0.15,
            Constant::WorkTail => 0.4,
            Constant::WaitTail | Constant::OvertakingFew => 0.5,
            Constant::BacklogCap => backlogs
                .clone()
                .max()
                .map_or(1.0, |most| f64::from(most) + 1.0),
            Constant::OutsideWait => fast,
            Constant::WarmUp => warm_up * timeout,
            Constant::Window => 2.5 * timeout,
            // TCP tries again after a second.
            Constant::Retry => 1.0,
            Constant::BacklogWorth
            | Constant::CostOfFew
            | Constant::CostOfMany
            | Constant::CostOfMost => 1.0,
        });
        let knots = knots(samples);
        let times = knots.iter().map(|busy| {
            let crowding = busy / (peak * fast);
            fast * (1.0 + crowding.powi(4)).powf(0.25) * (1.0 + thrashing * crowding / 10.0)
        });
        let parameters = constants.chain(times).collect();
        Self { knots, parameters }
    }

    /// Constants stay near this guess, and the curve smooth, unless the samples say otherwise.
    fn priors(&self) -> Vec<Prior> {
        use Constant::{
            CostOfFew, CostOfMany, CostOfMost, OutsideWait, OvertakingFew, Retry, Timeout, WarmUp,
        };
        let constants = Constant::VARIANTS.iter().map(|&constant| {
            let weight = match constant {
                Timeout | OutsideWait | WarmUp | Retry | OvertakingFew => 0.4,
                CostOfFew | CostOfMany | CostOfMost => 5.0,
                _ => 1.0,
            };
            Prior {
                terms: vec![(constant as usize, weight)],
                target: weight * self.get(constant).ln(),
            }
        });
        let bends = (self.knots.windows(3).zip(CONSTANTS..)).map(|(three, first)| {
            let [left, right] =
                [three[1] / three[0], three[2] / three[1]].map(|gap| SMOOTHNESS / gap.ln());
            Prior {
                terms: (first..).zip([left, -left - right, right]).collect(),
                target: 0.0,
            }
        });
        constants.chain(bends).collect()
    }

    /// Returns the better fit with its loss.
    fn descend(mut self, samples: &[Sample], priors: &[Prior], steps: usize) -> (Self, f64) {
        let mut loss = self.loss(samples, priors);
        let mut damping = 10.0;
        for _ in 0..steps {
            let (curvature, gradient) = self.linearize(samples, priors);
            let better = (0..8).find_map(|_| {
                let damped = &curvature + &(Array2::<f64>::eye(gradient.len()) * damping);
                let mut next = self.clone();
                let step = solve_positive_definite(damped, gradient.clone());
                for (value, step) in next.parameters.iter_mut().zip(step) {
                    *value = (*value * (-step).exp()).clamp(1e-9, 1e9);
                }
                let next_loss = next.loss(samples, priors);
                damping *= if next_loss < loss { 0.3 } else { 6.0 };
                (next_loss < loss).then_some((next, next_loss))
            });
            let Some(better) = better else { break };
            (self, loss) = better;
        }
        (self, loss)
    }

    /// In units of noise. What was not measured has no error.
    fn errors(&self, samples: &[Sample], priors: &[Prior]) -> Array1<f64> {
        let misfits = samples.iter().flat_map(|sample| {
            let estimate = self.estimate(sample.point);
            NOISE.map(|(metric, noise)| {
                let scaled = |value| scale(metric, value, sample.point.rate) / noise;
                let measured = sample.get(metric).map(scaled);
                measured.map_or(0.0, |measured| scaled(estimate.get(metric)) - measured)
            })
        });
        misfits
            .chain(priors.iter().map(|prior| prior.error(self)))
            .collect()
    }

    fn loss(&self, samples: &[Sample], priors: &[Prior]) -> f64 {
        let errors = self.errors(samples, priors);
        errors.mapv(|error| (error * error / OUTLIER).ln_1p()).sum() * OUTLIER / 2.0
    }

    /// The Gauss-Newton curvature of the loss, and its gradient.
    fn linearize(&self, samples: &[Sample], priors: &[Prior]) -> (Array2<f64>, Array1<f64>) {
        const NUDGE: f64 = 1e-6;
        let here = self.errors(samples, priors);
        let weights = here.mapv(|error| (1.0 + error * error / OUTLIER).sqrt().recip());
        let mut slopes = Array2::zeros((self.parameters.len(), here.len()));
        for (at, mut row) in slopes.rows_mut().into_iter().enumerate() {
            let mut nudged = self.clone();
            nudged.parameters[at] *= NUDGE.exp();
            row.assign(&((nudged.errors(samples, priors) - &here) * &weights / NUDGE));
        }
        (slopes.dot(&slopes.t()), slopes.dot(&(here * weights)))
    }
}

/// The metric's own scale, kept off its steep ends. There a few stray answers would outweigh the
/// place of the edge, and the network can learn them.
fn scale(metric: Metric, value: f64, rate: f64) -> f64 {
    let value = match metric {
        Metric::Throughput => value + 0.18 * rate,
        Metric::Blocking => 0.03 + 0.94 * value,
        _ => value,
    };
    metric.encode(value, rate)
}

/// Spread evenly over the measured worker limits, denser with more samples, and down to 1.
fn knots(samples: &[Sample]) -> Vec<f64> {
    let mut workers: Vec<u32> = samples.iter().map(|sample| sample.point.workers).collect();
    workers.sort_unstable();
    let gaps = (samples.len().isqrt() * 3 / 4).clamp(2, 14);
    let mut knots = vec![1.0];
    for knot in 0..=gaps {
        let next = f64::from(workers[knot * (workers.len() - 1) / gaps]);
        let ratio: f64 = next / knots[knots.len() - 1];
        let parts = ratio.log(WIDEST_GAP).ceil();
        let between = (0..parts as u32).rev();
        knots.extend(between.map(|part| next / ratio.powf(f64::from(part) / parts)));
    }
    knots
}

/// Gauss-Jordan elimination, which needs no pivoting for such a matrix.
fn solve_positive_definite(mut matrix: Array2<f64>, mut values: Array1<f64>) -> Array1<f64> {
    for pivot in 0..values.len() {
        let pivot_row = matrix.row(pivot).to_owned();
        for row in (0..values.len()).filter(|row| *row != pivot) {
            let factor = matrix[(row, pivot)] / pivot_row[pivot];
            matrix.row_mut(row).scaled_add(-factor, &pivot_row);
            values[row] -= factor * values[pivot];
        }
    }
    values / matrix.diag()
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn the_gradient_agrees_with_finite_differences_of_the_loss() {
        let samples = Sample::read_all(crate::EXAMPLE_SAMPLES.as_bytes()).unwrap();
        let queue = Queue::guess(&samples, 1.0, 1.0);
        let priors = Queue::guess(&samples, 0.0, 4.0).priors();
        let (_, gradient) = queue.linearize(&samples, &priors);
        for (at, slope) in gradient.iter().enumerate() {
            let moved = |step: f64| {
                let mut queue = queue.clone();
                queue.parameters[at] *= step.exp();
                queue.loss(&samples, &priors)
            };
            let numeric = (moved(1e-6) - moved(-1e-6)) / 2e-6;
            assert!((numeric - slope).abs() < 0.01 * (1.0 + slope.abs()), "{at}");
        }
    }

    #[test]
    fn a_linear_system_is_solved() {
        let matrix = array![[4.0, 1.0, 2.0], [1.0, 3.0, 0.0], [2.0, 0.0, 5.0]];
        let expected = array![1.0, -2.0, 3.0];
        let found = solve_positive_definite(matrix.clone(), matrix.dot(&expected));
        assert!((found - expected).iter().all(|error| error.abs() < 1e-12));
    }
}
