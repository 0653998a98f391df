//! Weighs a grid of delay curves against the operating points, by Bayes' rule.
//!
//! The grid spans capacity, sharpness, and whether calls block. For each cell the delay is linear
//! in the base and in k, so those two come from weighted least squares.

use serde::{Deserialize, Serialize};

use super::{
    points::{AGING, Point},
    shape::{Shape, congestion},
};
use crate::Utilization;

/// Capacity is tried from 2% above the highest load seen to 40 times it, finest at the low end.
const LEAST_HEADROOM: f64 = 0.02;
const HEADROOM_STEP: f64 = 0.2;
const HEADROOMS: i32 = 39;
const SHARPNESSES: u8 = 4;
/// Deviation of ln k around what queueing theory gives for the number of workers.
const K_SPREAD: f64 = 1.2;
/// Theory has k = V / workers, where V is the variability of arrivals and service. This is a usual V.
const VARIABILITY: f64 = 0.4;
/// The chance that the true curve is worse than the worst.
const WORST: f64 = 0.05;
/// Ranks within this share of each other are as good as equal.
const NEAR: f64 = 0.3;
/// The error of even the best curve, as shares of the delay and of the wait.
const MISFIT: (f64, f64) = (0.015, 0.1);
/// The prior odds that a pod is full just when its CPU is.
const CPU_BOUND: f64 = 0.6;
/// Even scrapes at one instant leave this much, as requests straddle a window's ends.
const LEAST_SKEW: f64 = 6e-5;

/// What is known of one station.
pub(super) struct Evidence<'a> {
    pub(super) now: f64,
    pub(super) points: &'a [Point],
    /// A load at which it was full.
    pub(super) cliff: Option<Point>,
    /// How stale the cliff is: above 1, it may be tried again.
    pub(super) doubt: f64,
    /// Utilization for each request a second on a replica.
    pub(super) usage: Option<Utilization>,
    /// The usual time in callees.
    pub(super) callees: f64,
    /// How many times more its delay varies than sampling explains.
    pub(super) noise: f64,
    pub(super) skew: f64,
    /// Curves are ranked by the load at which they reach this wait.
    pub(super) tolerable_wait: f64,
    pub(super) previous: Option<Shape>,
}

/// The curves that stand for all that remain plausible.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fit {
    pub(crate) likely: Shape,
    /// Almost surely on the safe side.
    pub(crate) worst: Shape,
}

/// The variance of a point's mean delay that comes from its number of requests, and from `skew`.
pub(super) fn sampling_variance(point: &Point, shape: Option<Shape>, skew: f64) -> f64 {
    let base = shape.map_or(point.delay, |shape| shape.base);
    let utilization = shape
        .map_or(0.5, |shape| point.load / shape.capacity(point.callees))
        .min(0.95);
    // Waits are correlated over a busy period, whose length grows as 1 / (1 - ρ)².
    let wait = (point.delay - base).max(0.0) / (1.0 - utilization);
    (point.delay.powi(2) + 6.0 * wait * wait) / point.requests
        + point.callees.powi(2) * (LEAST_SKEW + 2.0 * skew) / point.seconds
}

impl Evidence<'_> {
    pub(super) fn fit(&self) -> Option<Fit> {
        let lowest = self.points.iter().map(|point| point.delay).reduce(f64::min);
        let service = self
            .previous
            .map(|shape| shape.base)
            .into_iter()
            .chain(lowest.map(|delay| 1.5 * delay))
            .reduce(f64::min);
        let service = service.filter(|_| lowest.is_some()).or(self
            .cliff
            .map(|cliff| (1.0 / cliff.load).min(self.tolerable_wait)))?;
        let mut cells = Vec::with_capacity(2 * HEADROOMS as usize * usize::from(SHARPNESSES));
        for is_blocking in [false, true] {
            if !is_blocking || self.callees > 0.0 {
                let form = Shape {
                    base: service,
                    service,
                    is_blocking,
                    workers: 1.0,
                    k: 1.0,
                    sharpness: 0,
                };
                self.score_cells(form, &mut cells);
            }
        }

        let best = cells.iter().map(|(score, _)| *score).reduce(f64::max)?;
        let mut ranked: Vec<(f64, f64, Shape)> = (cells.into_iter())
            .filter(|(score, _)| *score > best - 7.0)
            .map(|(score, shape)| {
                (
                    shape.load_at(self.tolerable_wait, self.callees),
                    (score - best).exp(),
                    shape,
                )
            })
            .collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let total: f64 = ranked.iter().map(|cell| cell.1).sum();
        // The likeliest of the curves near a rank, so that the plan does not jump with each fit.
        let at = |share: f64| {
            let [from, to] = [1.0 - NEAR, 1.0 + NEAR].map(|edge| edge * share * total);
            let mut below = 0.0;
            let near = ranked.iter().filter(|cell| {
                below += cell.1;
                below >= from && below - cell.1 <= to
            });
            near.max_by(|a, b| a.1.total_cmp(&b.1)).map(|cell| cell.2)
        };
        Some(Fit {
            likely: at(0.5)?,
            worst: at(WORST)?,
        })
    }

    /// Adds the log posterior and the best curve of each cell that blocks, or not, as `form` does.
    fn score_cells(&self, form: Shape, cells: &mut Vec<(f64, Shape)>) {
        // Busy workers, by Little's law.
        let busy = |point: &Point| point.load * form.hold(point.callees);
        let cliff = self.cliff.as_ref().map(busy);
        let rows: Vec<Row> = (self.points.iter())
            .filter(|point| {
                cliff.is_none_or(|cliff| self.doubt > 1.0 || busy(point) <= 1.02 * cliff)
            })
            .map(|point| Row {
                busy: busy(point),
                hold: form.hold(point.callees),
                delay: point.delay,
                weight: 1.0 / self.variance(point, form.service),
                is_firm: point.requests >= 100.0,
            })
            .collect();
        let contradicted = (self.points.len() - rows.len()) as f64;
        let firm = rows.iter().map(|row| {
            if row.is_firm {
                row.busy
            } else {
                0.7 * row.busy
            }
        });
        let Some(highest) = firm.reduce(f64::max).or(cliff.map(|cliff| 0.25 * cliff)) else {
            return;
        };

        for step in 0..HEADROOMS {
            let headroom = LEAST_HEADROOM * (HEADROOM_STEP * f64::from(step)).exp();
            let workers = highest * (1.0 + headroom);
            let width = HEADROOM_STEP * headroom / (1.0 + headroom);
            let full = cliff.map_or(0.0, |cliff| {
                let beyond = (workers / cliff).ln() - 0.04;
                if beyond > 0.0 {
                    -0.5 * (beyond / (0.04 + 0.04 * self.doubt * self.doubt)).powi(2)
                } else {
                    beyond
                }
            });
            let prior = width.ln() + full - 2.0 * contradicted
                + self.usage_prior(Shape { workers, ..form }, width);
            for sharpness in 0..SHARPNESSES {
                let (score, shape) = solve(
                    Shape {
                        workers,
                        sharpness,
                        ..form
                    },
                    &rows,
                );
                if (prior + score).is_finite() {
                    cells.push((prior + score, shape));
                }
            }
        }
    }

    fn variance(&self, point: &Point, base: f64) -> f64 {
        // A point that came out low by chance is no more exact than one on the curve.
        let expected = self
            .previous
            .map_or(0.0, |shape| shape.delay(point.load, point.callees));
        let point = &Point {
            delay: expected.max(point.delay).min(2.0 * point.delay),
            ..*point
        };
        // No curve of this family is exact, and what was true hours ago is less so now.
        let misfit = MISFIT.0 * point.delay + MISFIT.1 * (point.delay - base).max(0.0);
        let aging = 1.0 + (self.now - point.at).abs() / AGING;
        (misfit * aging).powi(2) + self.noise * sampling_variance(point, self.previous, self.skew)
    }

    /// The log prior of a capacity, from the utilization that a full replica would show.
    fn usage_prior(&self, shape: Shape, width: f64) -> f64 {
        let Some(usage) = self.usage else { return 0.0 };
        // A worker that waits for a callee is busy, but burns no CPU.
        let waiting = if matches!(usage, Utilization::Workers(_)) {
            self.callees
        } else {
            0.0
        };
        let level = (usage.level() * shape.capacity(waiting)).ln();
        let highest = (usage.level() * shape.capacity(self.callees)).ln();
        let spread = (width / 2.0).max(0.025);
        let at_one = (-0.5 * (level / spread).powi(2)).exp() / (2.5 * spread);
        match usage {
            Utilization::Workers(_) => (at_one + 0.005 * (-5.0 * level.max(0.0)).exp()).ln(),
            // A pod may be full at any CPU level. With no limit, that can be many times its request.
            Utilization::Cpu(_) => (CPU_BOUND * at_one + 0.25 * (-highest.max(0.0)).exp()).ln(),
        }
    }
}

/// A point, as one form of curve sees it.
struct Row {
    busy: f64,
    hold: f64,
    delay: f64,
    weight: f64,
    is_firm: bool,
}

/// The best base and k for a cell, and the cell's log likelihood times its prior.
fn solve(cell: Shape, rows: &[Row]) -> (f64, Shape) {
    // delay = base + k × z. A weak extra row holds the base where there are no points.
    let weight = 1e-3 / cell.service.powi(2);
    let (mut w, mut wz, mut wzz, mut wd, mut wdz, mut wdd) =
        (weight, 0.0, 0.0, weight * cell.service, 0.0, 1e-3);
    for row in rows {
        let z = row.hold * congestion(row.busy / cell.workers, cell.sharpness);
        w += row.weight;
        wz += row.weight * z;
        wzz += row.weight * z * z;
        wd += row.weight * row.delay;
        wdz += row.weight * row.delay * z;
        wdd += row.weight * row.delay * row.delay;
    }
    let usual = if cell.is_blocking {
        VARIABILITY / cell.workers.max(1.0)
    } else {
        usual_k(cell, wd / w, wz / w)
    };
    let stiffness = 1.0 / (K_SPREAD * usual).powi(2);
    let precision = wzz - wz * wz / w + stiffness;
    let k = ((wdz - wd * wz / w + stiffness * usual) / precision).max(0.01 * usual);
    let k = k.min(0.98 * wd / wz.max(1e-300));
    let base = (wd - k * wz) / w;
    let misfit =
        wdd - 2.0 * (base * wd + k * wdz) + base * base * w + 2.0 * base * k * wz + k * k * wzz;

    let rebase = if cell.is_blocking {
        1.0
    } else {
        base / cell.service
    };
    let workers = (cell.workers * rebase).ln();
    let k_error = ((k / rebase).ln() + workers.max(0.0) - VARIABILITY.ln()) / K_SPREAD;
    // Even service times and a good balancer can cut waiting almost to nothing.
    let k_error = if k_error < 0.0 {
        k_error / 1.5
    } else {
        k_error
    };
    let k_freedom = (1.0 / (precision.sqrt() * k)).min(K_SPREAD).ln();
    // Few pods serve less than one request at a time, and large pools are rarer than small ones.
    let size = if workers < -0.2 {
        3.0 * (workers + 0.2)
    } else {
        -0.3 * workers.max(0.0)
    };
    // Theory has γ = √(2 (workers + 1)) - 1; a good balancer makes the knee sharper still.
    let sharpness_error = f64::from(cell.sharpness) - (0.5 + 0.8 * workers.max(0.0)).min(3.0);
    let score =
        size + k_freedom - 0.5 * (misfit + k_error * k_error + sharpness_error * sharpness_error);
    (score, Shape { base, k, ..cell })
}

/// The k of theory, where the mean delay `delay` is base + k × `z`.
fn usual_k(cell: Shape, delay: f64, z: f64) -> f64 {
    let mut base = cell.service;
    let mut k = 0.0;
    for _ in 0..2 {
        let rebase = base / cell.service;
        k = VARIABILITY * rebase / (cell.workers * rebase).max(1.0);
        base = delay / (1.0 + k * z / base);
    }
    k
}
