//! Fits the formula by Levenberg-Marquardt, with a loss that outliers cannot pull far.

use ndarray::{Array1, Array2};

use super::{
    CAPACITY, CURVES, HORIZON, ONSET, OUTSIDE_WAIT, PARAMETERS, Parameters, Queue, RESERVE,
    SERVICE_TIME, TIMEOUT, TIMEOUT_SPREAD, WASTE, coefficient, estimate,
};
use crate::accuracy::median;
use crate::{Metric, Sample};

/// Encoded errors of about these sizes are noise, for each of [`Metric::REQUIRED`].
const NOISE: [f64; 3] = [0.04, 0.08, 0.04];
/// Samples and steps: for each starting guess, and then for the best of them.
const AUDITION: (usize, usize) = (200, 12);
const REFINEMENT: (usize, usize) = (1000, 15);

/// A pull on a weighted sum of coefficients, which decides what the samples leave open.
struct Prior {
    terms: Vec<(usize, f64)>,
    target: f64,
}

impl Prior {
    fn error(&self, queue: &Queue) -> f64 {
        let terms = self.terms.iter();
        let sum: f64 = terms
            .map(|(at, weight)| weight * queue.coefficients[*at])
            .sum();
        sum - self.target
    }
}

impl Queue {
    /// `samples` must be in random order, and not empty.
    pub(crate) fn fit(samples: &[Sample]) -> Self {
        let improve = |queue: Self, (count, steps): (usize, usize), priors: &[Prior]| {
            queue.descend(&samples[..count.min(samples.len())], priors, steps)
        };
        // Whether the server thrashes, and whether its queues had time to fill.
        let guesses = [(0.0, 300.0), (0.7, 300.0), (0.0, 5.0), (0.7, 5.0)]
            .map(|(reserve, horizon)| Self::guess(samples, reserve, horizon));
        let priors = guesses[0].priors();
        let auditions = guesses.map(|guess| improve(guess, AUDITION, &priors));
        let best = auditions.into_iter().min_by(|a, b| a.1.total_cmp(&b.1));
        improve(best.expect("there are guesses").0, REFINEMENT, &priors).0
    }

    fn guess(samples: &[Sample], reserve: f64, horizon: f64) -> Self {
        let knots = knots(samples);
        let mut coefficients = vec![0.0; coefficient(0, knots.len())];
        let times = |samples: &[Sample]| -> Vec<f64> {
            let times = samples.iter().filter_map(|s| s.get(Metric::ResponseTime));
            times.map(f64::ln).collect()
        };
        let mut all_times = times(samples);
        all_times.sort_by(f64::total_cmp);
        let fast = all_times.get(all_times.len() / 20).copied().unwrap_or(0.0);
        let slowest = all_times.last().copied().unwrap_or(0.0);
        let mut peak = f64::MIN;
        for (knot, at) in knots.iter().enumerate() {
            let mut near = samples.to_vec();
            let distance = |sample: &Sample| (f64::from(sample.point.workers).ln() - at).abs();
            near.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
            near.truncate((samples.len() / knots.len()).max(8));
            let capacity = guess_capacity(&near).ln();
            peak = peak.max(capacity);
            coefficients[coefficient(CAPACITY, knot)] = capacity;
            coefficients[coefficient(SERVICE_TIME, knot)] = fast;
            coefficients[coefficient(RESERVE, knot)] = reserve * (peak - capacity);
        }
        for (parameter, value) in [
            (ONSET, -2.5),
            (TIMEOUT, slowest + 0.1),
            (TIMEOUT_SPREAD, -1.5),
            (WASTE, -1.0),
            (OUTSIDE_WAIT, fast),
            (HORIZON, horizon.ln()),
        ] {
            coefficients[coefficient(parameter, 0)] = value;
        }
        Self {
            knots,
            coefficients,
        }
    }

    /// Constants stay near this guess, and curves smooth, unless the samples say otherwise.
    fn priors(&self) -> Vec<Prior> {
        let mut priors = Vec::new();
        for parameter in CURVES..PARAMETERS {
            let at = coefficient(parameter, 0);
            let wide_open = matches!(parameter, TIMEOUT | OUTSIDE_WAIT | HORIZON | WASTE);
            let weight = if wide_open { 0.2 } else { 1.0 };
            priors.push(Prior {
                terms: vec![(at, weight)],
                target: weight * self.coefficients[at],
            });
        }
        let mut to_zero = |curve: usize, first: usize, weights: &[f64]| {
            let knots = (first..).map(|knot| coefficient(curve, knot));
            priors.push(Prior {
                terms: knots.zip(weights.iter().copied()).collect(),
                target: 0.0,
            });
        };
        for knot in 0..self.knots.len() {
            to_zero(RESERVE, knot, &[1.0]);
        }
        for (knot, _) in self.knots.windows(2).enumerate() {
            to_zero(CAPACITY, knot, &[-1.0, 1.0]);
            to_zero(SERVICE_TIME, knot, &[-15.0, 15.0]);
            to_zero(RESERVE, knot, &[-3.0, 3.0]);
        }
        for (knot, three) in self.knots.windows(3).enumerate() {
            let [left, right] = [three[1] - three[0], three[2] - three[1]].map(|gap| 2.0 / gap);
            to_zero(CAPACITY, knot, &[left, -left - right, right]);
        }
        priors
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
                (next.coefficients.iter_mut().zip(step)).for_each(|(value, step)| *value -= step);
                let next_loss = next.loss(samples, priors);
                damping *= if next_loss < loss { 0.3 } else { 6.0 };
                (next_loss < loss).then_some((next, next_loss))
            });
            let Some(better) = better else { break };
            (self, loss) = better;
        }
        (self, loss)
    }

    /// Cauchy's loss over the samples, and squares over the priors.
    fn loss(&self, samples: &[Sample], priors: &[Prior]) -> f64 {
        let misfit = (samples.iter())
            .flat_map(|sample| errors(&self.parameters(sample.point.workers), sample))
            .map(|error| error.powi(2).ln_1p());
        let strain = priors.iter().map(|prior| prior.error(self).powi(2));
        misfit.chain(strain).sum::<f64>() / 2.0
    }

    /// The Gauss-Newton curvature of the loss, and its gradient.
    fn linearize(&self, samples: &[Sample], priors: &[Prior]) -> (Array2<f64>, Array1<f64>) {
        const NUDGE: f64 = 1e-6;
        let rows = samples.len() * NOISE.len() + priors.len();
        let mut slopes = Array2::zeros((rows, self.coefficients.len()));
        let mut misfits = Vec::with_capacity(rows);
        for sample in samples {
            let parameters = self.parameters(sample.point.workers);
            let knots = self.neighbours(sample.point.workers);
            let here = errors(&parameters, sample);
            let nudged: [_; PARAMETERS] = std::array::from_fn(|parameter| {
                let mut parameters = parameters;
                parameters[parameter] += NUDGE;
                errors(&parameters, sample)
            });
            for (output, error) in here.into_iter().enumerate() {
                let weight = (1.0 + error * error).sqrt().recip();
                for (parameter, nudged) in nudged.iter().enumerate() {
                    let slope = weight * (nudged[output] - error) / NUDGE;
                    for (knot, share) in knots {
                        slopes[(misfits.len(), coefficient(parameter, knot))] += share * slope;
                    }
                }
                misfits.push(weight * error);
            }
        }
        for prior in priors {
            for (coefficient, weight) in &prior.terms {
                slopes[(misfits.len(), *coefficient)] = *weight;
            }
            misfits.push(prior.error(self));
        }
        (slopes.t().dot(&slopes), Array1::from(misfits).dot(&slopes))
    }
}

/// In units of noise. What was not measured has no error.
fn errors(parameters: &Parameters, sample: &Sample) -> [f64; 3] {
    let estimate = estimate(parameters, sample.point);
    std::array::from_fn(|output| {
        let metric = Metric::REQUIRED[output];
        sample.encoded(metric).map_or(0.0, |measured| {
            (estimate.encoded(metric, sample.point.rate) - measured) / NOISE[output]
        })
    })
}

/// Spread evenly over the measured worker limits, and denser with more samples.
fn knots(samples: &[Sample]) -> Vec<f64> {
    let mut workers: Vec<u32> = samples.iter().map(|sample| sample.point.workers).collect();
    workers.sort_unstable();
    let gaps = (samples.len().isqrt() * 3 / 4).clamp(2, 19);
    let mut knots: Vec<u32> = (0..=gaps)
        .map(|knot| workers[knot * (workers.len() - 1) / gaps])
        .collect();
    knots.dedup();
    knots.into_iter().map(|knot| f64::from(knot).ln()).collect()
}

/// What overloaded samples completed, or somewhat more than any did if none was overloaded.
fn guess_capacity(samples: &[Sample]) -> f64 {
    let shares = (samples.iter()).filter_map(|s| Some((s.get(Metric::Throughput)?, s.point.rate)));
    let overloaded = (shares.clone()).filter(|(done, rate)| (0.1..0.85).contains(&(done / rate)));
    let highest = shares.map(|(done, _)| done).fold(1e-3, f64::max);
    median(overloaded.map(|(done, _)| done)).unwrap_or(1.2 * highest)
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
        let queue = Queue::guess(&samples, 0.7, 5.0);
        let priors = Queue::guess(&samples, 0.0, 300.0).priors();
        let (_, gradient) = queue.linearize(&samples, &priors);
        for (at, slope) in gradient.iter().enumerate() {
            let moved = |step: f64| {
                let mut queue = queue.clone();
                queue.coefficients[at] += step;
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
