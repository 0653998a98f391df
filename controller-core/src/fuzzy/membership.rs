//! Gaussian membership functions: layer 2 of the network.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

/// A linguistic term.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Membership {
    pub(super) mean: f64,
    pub(super) width: f64,
}

impl Membership {
    /// Equation 1.
    pub(super) fn degree(self, input: f64) -> f64 {
        (-((input - self.mean) / self.width).powi(2)).exp()
    }

    /// Equation 4: intersection over union of two triangles with the Gaussians' areas.
    ///
    /// Equations 5 to 7 divide by zero at equal widths, so the intersection is integrated piece
    /// by piece instead. It is linear between the corners and the points where the sides cross.
    pub(super) fn similarity(self, other: Self) -> f64 {
        let mut corners: Vec<f64> = [self, other]
            .iter()
            .flat_map(|term| [-1.0, 0.0, 1.0].map(|side| term.mean + side * term.half_base()))
            .collect();
        corners.sort_by(f64::total_cmp);
        let lower = |x: f64| self.triangle(x).min(other.triangle(x));
        let lead = |x: f64| self.triangle(x) - other.triangle(x);
        let area = |from: f64, to: f64| (to - from) * (lower(from) + lower(to)) / 2.0;
        let intersection: f64 = corners
            .array_windows()
            .map(|&[from, to]| {
                if lead(from) * lead(to) < 0.0 {
                    let crossing = from + (to - from) * lead(from) / (lead(from) - lead(to));
                    area(from, crossing) + area(crossing, to)
                } else {
                    area(from, to)
                }
            })
            .sum();
        intersection / (self.half_base() + other.half_base() - intersection)
    }

    fn half_base(self) -> f64 {
        self.width * PI.sqrt()
    }

    fn triangle(self, input: f64) -> f64 {
        (1.0 - (input - self.mean).abs() / self.half_base()).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn term(mean: f64, width: f64) -> Membership {
        Membership { mean, width }
    }

    #[test]
    fn similarity_agrees_with_numeric_integration() {
        let first = term(0.0, 1.0);
        for mean in [-4.0, -1.5, 0.0, 0.1, 0.9, 3.0, 9.0] {
            for width in [0.1, 0.7, 1.0, 2.5] {
                let height = |term: Membership, x: f64| {
                    (1.0 - (x - term.mean).abs() / (term.width * PI.sqrt())).max(0.0)
                };
                let (mut both, mut either) = (0.0, 0.0);
                for step in -150_000..150_000 {
                    let x = f64::from(step) * 1e-4;
                    let (a, b) = (height(first, x), height(term(mean, width), x));
                    both += a.min(b);
                    either += a.max(b);
                }
                let exact = first.similarity(term(mean, width));
                assert!(
                    (exact - both / either).abs() < 1e-6,
                    "mean {mean}, width {width}"
                );
            }
        }
    }
}
