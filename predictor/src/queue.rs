//! A queueing formula with fitted parameters: the first estimate, which a network then corrects.
//!
//! Response time leaps where arrivals pass capacity. A network needs thousands of samples to place
//! that edge, while a formula that already has one needs only to be told where it is.

mod fit;

use serde::{Deserialize, Serialize};

use crate::{Metric, Point};

/// How many of the parameters, the first ones, vary with the worker limit.
const CURVES: usize = 3;
const PARAMETERS: usize = 11;

/// The formula's parameters at one worker limit. Any real values are valid.
type Parameters = [f64; PARAMETERS];

/// Log of the requests a second that a saturated server completes.
const CAPACITY: usize = 0;
/// Log of the seconds that a request takes on an idle server.
const SERVICE_TIME: usize = 1;
/// Log of how much more a server can take before it starts thrashing than after.
const RESERVE: usize = 2;
/// Log of the range of log rates over which thrashing sets in.
const ONSET: usize = 3;
/// Log of the variability of arrivals and service, which is 1 where both are exponential.
const VARIABILITY: usize = 4;
/// Log of the seconds after which clients give up.
const TIMEOUT: usize = 5;
/// Log of the range of log times over which they do.
const TIMEOUT_SPREAD: usize = 6;
/// Logit of the share of work that is lost on clients that have given up.
const WASTE: usize = 7;
/// Log of the seconds that requests wait outside a full backlog, as in TCP's retries.
const OUTSIDE_WAIT: usize = 8;
/// Log of the queue places that one unit of backlog gives.
const BACKLOG_WORTH: usize = 9;
/// Log of the seconds that the queue had to grow before it was measured.
const HORIZON: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Queue {
    /// Ascending logs of the worker limits between which the curves are linear.
    knots: Vec<f64>,
    /// The constant parameters, then the curves' values knot by knot.
    coefficients: Vec<f64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    /// Log of arrivals over capacity.
    pub(crate) load: f64,
    pub(crate) throughput: f64,
    pub(crate) response_time: f64,
    pub(crate) blocking: f64,
    /// The share of the response time that is not waiting.
    pub(crate) service_share: f64,
}

impl Estimate {
    /// On the metric's own scale. The mean stands in for percentiles.
    pub(crate) fn encoded(&self, metric: Metric, arrival_rate: f64) -> f64 {
        let value = match metric {
            Metric::Throughput => self.throughput,
            Metric::Blocking => self.blocking,
            _ => self.response_time,
        };
        metric.encode(value, arrival_rate)
    }
}

impl Queue {
    pub(crate) fn estimate(&self, point: Point) -> Estimate {
        estimate(&self.parameters(point.workers), point)
    }

    pub(crate) fn is_valid(&self) -> bool {
        !self.knots.is_empty()
            && self.knots.is_sorted_by(|a, b| a < b)
            && self.coefficients.len() == coefficient(0, self.knots.len())
    }

    fn parameters(&self, workers: u32) -> Parameters {
        let knots = self.neighbours(workers);
        std::array::from_fn(|parameter| {
            let [left, right] =
                knots.map(|(knot, share)| share * self.coefficients[coefficient(parameter, knot)]);
            left + right
        })
    }

    /// The knots on either side, with their shares. Beyond the outer knots the curves are level.
    fn neighbours(&self, workers: u32) -> [(usize, f64); 2] {
        let at = f64::from(workers).ln();
        let above = self.knots.partition_point(|knot| *knot <= at);
        let (left, right) = (above.saturating_sub(1), above.min(self.knots.len() - 1));
        let along = match self.knots[right] - self.knots[left] {
            0.0 => 0.0,
            width => (at - self.knots[left]) / width,
        };
        [(left, 1.0 - along), (right, along)]
    }
}

/// Where a parameter's value at a knot is kept. A constant has one place for all knots.
fn coefficient(parameter: usize, knot: usize) -> usize {
    match parameter.checked_sub(CURVES) {
        Some(constant) => constant,
        None => PARAMETERS - CURVES + knot * CURVES + parameter,
    }
}

/// A diffusion approximation of the G/G/c/K queue. The queue's length has a density that is
/// exponential between an empty server and a full backlog, rising if the server is overloaded.
fn estimate(parameters: &Parameters, point: Point) -> Estimate {
    let positive = |parameter: usize| parameters[parameter].clamp(-20.0, 20.0).exp();
    let [workers, backlog, rate] = point.values();
    let (service_time, variability) = (positive(SERVICE_TIME), positive(VARIABILITY));

    let saturated_load = rate.ln() - parameters[CAPACITY];
    let calm = logistic((parameters[RESERVE] - saturated_load) / positive(ONSET));
    let load = (saturated_load - calm * parameters[RESERVE]).clamp(-20.0, 20.0);
    let capacity = rate * (-load).exp();

    // Requests beyond those that run at full speed wait, inside a worker or in the backlog.
    let servers = (capacity * service_time).min(workers);
    let room = (workers - servers)
        + (backlog + 0.5) * positive(BACKLOG_WORTH)
        + capacity * positive(OUTSIDE_WAIT);
    let horizon = positive(HORIZON);
    let drift = (rate - capacity).max(0.0) * horizon;
    let reach = drift + 2.0 * (capacity * horizon * variability).sqrt();
    let filled = 1.0 / (1.0 + (room / reach).powi(4));
    let places = room * filled.sqrt().sqrt();

    // Sakasegawa's chance of waiting, load^idle, is that of this many places below zero.
    let idle = (2.0 * (servers + 1.0)).sqrt() - 1.0;
    let tilt = load / variability;
    let waiting = mass(tilt, places, places + idle) * places * centre(tilt * places);
    let unbounded = service_time + waiting / capacity;
    let overflow = mass(load, 1.0, (places + idle) / variability + 1.0);

    let spread = positive(TIMEOUT_SPREAD);
    let lateness = (unbounded.ln() - parameters[TIMEOUT]) / spread;
    let late = logistic(lateness);
    let wasted = late * logistic(parameters[WASTE]);
    let refused = overflow * (filled + (1.0 - filled) * late);
    let softplus = lateness.max(0.0) + (-lateness.abs()).exp().ln_1p();
    Estimate {
        load,
        throughput: rate * (1.0 - overflow) * (1.0 - wasted),
        response_time: unbounded * (-spread * softplus).max(-20.0).exp(),
        blocking: (1.0 - (1.0 - refused) * (1.0 - wasted)).clamp(0.0, 1.0),
        service_share: service_time / unbounded,
    }
}

/// The share in the top `part` of a density e^(tilt x) over a stretch of length `whole`.
fn mass(tilt: f64, part: f64, whole: f64) -> f64 {
    if tilt.abs() < 1e-12 {
        return part / whole;
    }
    let share = (-tilt.abs() * part).exp_m1() / (-tilt.abs() * whole).exp_m1();
    share * (tilt.min(0.0) * (whole - part)).exp()
}

/// The mean of a density e^(tilt x) over 0 to 1.
fn centre(tilt: f64) -> f64 {
    if tilt.abs() < 1e-3 {
        return 0.5 + tilt / 12.0;
    }
    -1.0 / (-tilt).exp_m1() - 1.0 / tilt
}

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One worker that completes 100 requests a second, with room for 50 more.
    fn single_server(rate: f64) -> Estimate {
        let mut parameters = [0.0; PARAMETERS];
        parameters[CAPACITY] = 100_f64.ln();
        parameters[SERVICE_TIME] = 0.01_f64.ln();
        (parameters[TIMEOUT], parameters[HORIZON]) = (20.0, 20.0);
        parameters[OUTSIDE_WAIT] = -20.0;
        let point = Point {
            workers: 1,
            backlog: 50,
            rate,
        };
        estimate(&parameters, point)
    }

    #[test]
    fn a_single_server_is_close_to_the_exact_finite_queue() {
        for rate in [10.0, 80.0, 100.0, 110.0, 300.0_f64] {
            let states: Vec<f64> = (0..=51).map(|n| (rate / 100.0).powi(n)).collect();
            let total: f64 = states.iter().sum();
            let blocking = states[51] / total;
            let present: f64 = (states.iter().zip(0..))
                .map(|(p, n)| p * f64::from(n))
                .sum();
            let response_time = present / total / (rate * (1.0 - blocking));

            let estimate = single_server(rate);
            assert!((estimate.blocking - blocking).abs() < 1e-3, "{estimate:?}");
            let error = estimate.response_time / response_time - 1.0;
            assert!(error.abs() < 0.1, "{rate}: {error}");
        }
    }
}
