//! A perceptron with one tanh hidden layer and linear outputs, and its backpropagation.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, ArrayView2, Axis, Zip, aview1};
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

/// Samples handled at once, so that their activations stay in the processor's cache.
const BLOCK: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Network {
    inputs: usize,
    hidden: usize,
    outputs: usize,
    /// A row for each hidden unit, then for each output. Each row ends with its bias.
    #[serde(with = "plain_list")]
    pub(crate) weights: Array1<f32>,
}

/// What a network is to learn, with a column for each sample.
pub(crate) struct Batch {
    /// The last row is all ones, for the biases.
    inputs: Array2<f32>,
    targets: Array2<f32>,
    /// 1 where the target was measured, else 0.
    known: Array2<f32>,
}

impl Batch {
    pub(crate) fn new(
        (samples, inputs, outputs): (usize, usize, usize),
        input: impl Fn(usize, usize) -> f32,
        target: impl Fn(usize, usize) -> Option<f32>,
    ) -> Self {
        let targets = Array2::from_shape_fn((outputs, samples), |(row, at)| target(at, row));
        Self {
            inputs: Array2::from_shape_fn((inputs + 1, samples), |(row, at)| {
                if row < inputs { input(at, row) } else { 1.0 }
            }),
            known: targets.mapv(|target| f32::from(target.is_some())),
            targets: targets.mapv(Option::unwrap_or_default),
        }
    }
}

/// The pseudo-Huber loss: half the squared error up to about `knee`, and linear beyond it.
#[derive(Clone, Copy)]
pub(crate) struct Loss {
    pub(crate) knee: f32,
    /// Weight of half the squared weights, against the loss summed over samples.
    pub(crate) decay: f32,
}

impl Loss {
    pub(crate) const SQUARED: Self = Self {
        knee: f32::INFINITY,
        decay: 0.0,
    };

    /// Sums the loss of `errors`, and replaces each with its derivative.
    fn differentiate(self, errors: &mut Array2<f32>) -> f32 {
        let sharpness = self.knee.recip();
        let stretch = errors.mapv(|error| (1.0 + (error * sharpness).powi(2)).sqrt());
        let losses = Zip::from(&*errors)
            .and(&stretch)
            .map_collect(|error, stretch| error * error / (1.0 + stretch));
        *errors /= &stretch;
        losses.sum()
    }
}

impl Network {
    pub(crate) fn random(batch: &Batch, hidden: usize, random: &mut impl Rng) -> Self {
        let (inputs, outputs) = (batch.inputs.nrows() - 1, batch.targets.nrows());
        // Variance 1 / fan-in for hidden units; outputs start near the mean.
        let layers = [
            (hidden * (inputs + 1), (3.0 / inputs as f32).sqrt()),
            (outputs * (hidden + 1), 0.1),
        ];
        let weights = (layers.into_iter())
            .flat_map(|(count, bound)| std::iter::repeat_n(bound, count))
            .map(|bound| random.random_range(-bound..bound))
            .collect();
        Self {
            inputs,
            hidden,
            outputs,
            weights,
        }
    }

    pub(crate) fn hidden_units(&self) -> usize {
        self.hidden
    }

    /// Whether a network from a file has these sizes, and the weights to go with them.
    pub(crate) fn has_shape(&self, inputs: usize, outputs: usize) -> bool {
        (self.inputs, self.outputs) == (inputs, outputs)
            && self.hidden < self.weights.len()
            && self.weights.len() == self.hidden * (inputs + 1) + outputs * (self.hidden + 1)
    }

    /// The outputs for one sample.
    pub(crate) fn evaluate(&self, input: &[f32]) -> impl Iterator<Item = f32> + use<'_> {
        let unit = |row: &[f32], input: &[f32]| {
            aview1(&row[..input.len()]).dot(&aview1(input)) + row[input.len()]
        };
        let (first, second) = self.layers(&self.weights);
        let mut hidden: Vec<f32> = (first.chunks_exact(self.inputs + 1))
            .map(|row| unit(row, input))
            .collect();
        hidden.iter_mut().for_each(|sum| *sum = tanh(*sum));
        (second.chunks_exact(self.hidden + 1)).map(move |row| unit(row, &hidden))
    }

    /// The mean loss that this network would have with `weights`, and its gradient.
    pub(crate) fn loss(
        &self,
        weights: &Array1<f32>,
        batch: &Batch,
        loss: Loss,
    ) -> (f64, Array1<f32>) {
        let (first, second) = self.layers(weights);
        let (first, second) = (matrix(first, self.hidden), matrix(second, self.outputs));
        let mut first_gradient = &first * loss.decay;
        let mut second_gradient = &second * loss.decay;
        let mut total = f64::from(loss.decay * weights.dot(weights) / 2.0);
        let samples = batch.inputs.ncols();
        let [inputs, targets, known] = [&batch.inputs, &batch.targets, &batch.known]
            .map(|all| all.axis_chunks_iter(Axis(1), BLOCK));
        for ((inputs, targets), known) in inputs.zip(targets).zip(known) {
            let mut hidden = Array2::ones((self.hidden + 1, inputs.ncols()));
            let (mut units, _bias) = hidden.view_mut().split_at(Axis(0), self.hidden);
            general_mat_mul(1.0, &first, &inputs, 0.0, &mut units);
            units.mapv_inplace(tanh);

            let mut errors = second.dot(&hidden) - targets;
            errors *= &known;
            total += f64::from(loss.differentiate(&mut errors));

            general_mat_mul(1.0, &errors, &hidden.t(), 1.0, &mut second_gradient);
            let mut blame = Array2::zeros(hidden.raw_dim());
            general_mat_mul(1.0, &second.t(), &errors, 0.0, &mut blame);
            blame.zip_mut_with(&hidden, |blame, unit| *blame *= 1.0 - unit * unit);
            let (blame, _bias) = blame.view().split_at(Axis(0), self.hidden);
            general_mat_mul(1.0, &blame, &inputs.t(), 1.0, &mut first_gradient);
        }
        let gradient: Array1<f32> = first_gradient.into_iter().chain(second_gradient).collect();
        (total / samples as f64, gradient / samples as f32)
    }

    fn layers<'a>(&self, weights: &'a Array1<f32>) -> (&'a [f32], &'a [f32]) {
        let weights = weights.as_slice().expect("an owned vector is contiguous");
        weights.split_at(self.hidden * (self.inputs + 1))
    }
}

fn matrix(values: &[f32], rows: usize) -> ArrayView2<'_, f32> {
    ArrayView2::from_shape((rows, values.len() / rows), values).expect("the rows are whole")
}

/// Lambert's continued fraction, within 1e-4. Unlike the library's tanh, it vectorises.
fn tanh(x: f32) -> f32 {
    let x = x.clamp(-4.97, 4.97);
    let square = x * x;
    x * (135_135.0 + square * (17_325.0 + square * (378.0 + square)))
        / (135_135.0 + square * (62_370.0 + square * (3150.0 + square * 28.0)))
}

/// Keeps ndarray's own layout out of the model file.
mod plain_list {
    use ndarray::Array1;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(list: &Array1<f32>, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(list)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Array1<f32>, D::Error> {
        Vec::deserialize(from).map(Array1::from)
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    /// More than one block, with some targets missing.
    const SAMPLES: usize = BLOCK + 44;

    fn input(at: usize, row: usize) -> f32 {
        ((at * (row + 2)) as f32).sin()
    }

    fn target(at: usize, row: usize) -> Option<f32> {
        (at % 7 != row).then(|| 1.0 + input(at, row) * input(at, 2))
    }

    fn fixture() -> (Network, Batch) {
        let batch = Batch::new((SAMPLES, 3, 2), input, target);
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut network = Network::random(&batch, 5, &mut random);
        network.weights *= 2.0;
        (network, batch)
    }

    #[test]
    fn backpropagation_agrees_with_finite_differences() {
        let (network, batch) = fixture();
        let robust = Loss {
            knee: 0.5,
            decay: 3.0,
        };
        for loss in [Loss::SQUARED, robust] {
            let (_, gradient) = network.loss(&network.weights, &batch, loss);
            for (at, slope) in gradient.iter().enumerate() {
                let moved = |step: f32| {
                    let mut weights = network.weights.clone();
                    weights[at] += step;
                    network.loss(&weights, &batch, loss).0
                };
                let numeric = (moved(0.01) - moved(-0.01)) / 0.02;
                assert!((numeric - f64::from(*slope)).abs() < 1e-4, "weight {at}");
            }
        }
    }

    #[test]
    fn training_and_prediction_compute_the_same_outputs_and_skip_missing_targets() {
        let (network, batch) = fixture();
        let mut total = 0.0;
        for at in 0..SAMPLES {
            let inputs = [0, 1, 2].map(|row| input(at, row));
            for (row, output) in network.evaluate(&inputs).enumerate() {
                total += target(at, row).map_or(0.0, |target| (output - target).powi(2) / 2.0);
            }
        }
        let (loss, _) = network.loss(&network.weights, &batch, Loss::SQUARED);
        assert!((loss - f64::from(total) / SAMPLES as f64).abs() < 1e-4);
    }

    #[test]
    fn the_activation_is_tanh() {
        for x in (-1000..=1000).map(|step| step as f32 / 50.0) {
            assert!((tanh(x) - x.tanh()).abs() < 1e-4, "{x}");
        }
    }
}
