//! Random times with a mean of one, read from tabulated inverse distributions.

use std::sync::LazyLock;

use crate::Distribution;

const CELL_BITS: u32 = 11;
const CELLS: usize = 1 << CELL_BITS;
/// Each level divides the top cell of the one before, so the tail is followed to 2⁻³³.
const LEVELS: usize = 3;

/// Standard normal deviates at the middle of every cell.
static NORMAL: LazyLock<Vec<f64>> = LazyLock::new(|| tails().map(normal_deviate).collect());

#[derive(Clone)]
pub(crate) struct Sampler {
    table: Box<[f32; CELLS * LEVELS]>,
}

impl Sampler {
    pub(crate) fn new(distribution: Distribution, cv: f64) -> Self {
        let values: Vec<f64> = match distribution {
            Distribution::Exponential => tails().map(|tail| -tail.ln()).collect(),
            Distribution::Lognormal => {
                let sigma = (cv * cv).ln_1p().sqrt();
                NORMAL.iter().map(|z| (sigma * z).exp()).collect()
            }
            Distribution::Pareto => {
                // From cv² = 1 / (shape (shape - 2)).
                let shape = 1.0 + (1.0 + 1.0 / (cv * cv)).sqrt();
                tails().map(|tail| tail.powf(-1.0 / shape)).collect()
            }
        };
        let mean = values
            .chunks(CELLS)
            .rev()
            .fold(values[values.len() - 1], |top, level| {
                (level[..CELLS - 1].iter().sum::<f64>() + top) / CELLS as f64
            });
        Self {
            table: Box::new(std::array::from_fn(|cell| (values[cell] / mean) as f32)),
        }
    }

    /// The time that these random bits stand for.
    #[inline]
    pub(crate) fn draw(&self, mut bits: u64) -> f64 {
        for level in 0..LEVELS {
            let cell = bits as usize % CELLS;
            if cell < CELLS - 1 {
                return f64::from(self.table[level * CELLS + cell]);
            }
            bits >>= CELL_BITS;
        }
        f64::from(self.table[CELLS * LEVELS - 1])
    }
}

/// The chance of exceeding the middle of each cell.
fn tails() -> impl Iterator<Item = f64> {
    (0..CELLS * LEVELS).map(|index| {
        let cells_above = (CELLS - index % CELLS) as f64 - 0.5;
        cells_above / (CELLS as f64).powi((index / CELLS + 1) as i32)
    })
}

/// The value that a standard normal variable exceeds with chance `tail`, by bisection.
fn normal_deviate(tail: f64) -> f64 {
    (0..30).fold(0.0, |z: f64, round| {
        let beyond = libm::erfc(z / std::f64::consts::SQRT_2) / 2.0;
        z + (4.0 / f64::from(1 << round)).copysign(beyond - tail)
    })
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn draws_have_a_mean_of_one_and_the_given_spread() {
        for (distribution, cv) in [
            (Distribution::Lognormal, 0.0),
            (Distribution::Lognormal, 0.8),
            (Distribution::Exponential, 1.0),
            (Distribution::Pareto, 0.0),
            (Distribution::Pareto, 0.3),
        ] {
            let sampler = Sampler::new(distribution, cv);
            let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(1);
            let draws: Vec<_> = (0..1_000_000)
                .map(|_| sampler.draw(random.next_u64()))
                .collect();
            let mean = draws.iter().sum::<f64>() / 1e6;
            let spread = (draws.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / 1e6).sqrt();
            assert!((mean - 1.0).abs() < 0.004, "{distribution:?}: mean {mean}");
            assert!(
                (spread - cv).abs() < 0.01,
                "{distribution:?}: spread {spread}"
            );
        }
    }
}
