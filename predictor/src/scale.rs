//! Standardisation of a network's inputs and outputs.

use serde::{Deserialize, Serialize};

use crate::accuracy::mean;

/// Maps a quantity to mean 0 and standard deviation 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scale {
    pub(crate) mean: f64,
    pub(crate) deviation: f64,
}

impl Scale {
    pub(crate) fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        let centre = mean(values.clone()).unwrap_or_default();
        let variance = mean(values.map(|value| (value - centre).powi(2))).unwrap_or_default();
        Self {
            mean: centre,
            deviation: variance.sqrt(),
        }
    }

    pub(crate) fn standardize(&self, value: f64) -> f32 {
        // Nothing can be learned from a quantity that never varied.
        if self.deviation < 1e-9 {
            return 0.0;
        }
        ((value - self.mean) / self.deviation) as f32
    }

    pub(crate) fn restore(&self, standard: f32) -> f64 {
        self.mean + self.deviation * f64::from(standard)
    }
}
