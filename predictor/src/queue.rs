//! A queueing model with fitted parameters: the first estimate, which a network then corrects.
//!
//! Response time leaps where arrivals pass capacity. A network needs thousands of samples to place
//! that edge, while a model that already has one needs only to be told where it is. Beyond the edge
//! a sample is no steady state, so the model follows a measurement through time from an idle server.

mod fit;
mod fluid;

use serde::{Deserialize, Serialize};

pub(crate) use self::fluid::Estimate;

/// The parameters that hold at every concurrency.
#[derive(Clone, Copy, strum::VariantArray)]
enum Constant {
    /// Of arrivals and service together. It is 1 where both are exponential.
    Variability,
    /// Seconds after which clients give up.
    Timeout,
    /// The range of log times over which requests miss the timeout, if they only work.
    WorkSpread,
    /// The same, if they only wait.
    WaitSpread,
    /// How far the log of a percentile is above that of the mean, per normal deviate, for work.
    WorkTail,
    /// The same, for waiting.
    WaitTail,
    /// The queue places that one unit of backlog gives.
    BacklogWorth,
    /// The backlog beyond which more gives nothing, as with the kernel's `somaxconn`.
    BacklogCap,
    /// Seconds of work that can wait outside a full backlog, as in a proxy.
    OutsideWait,
    /// Seconds that a request loses if it gets in at a later try.
    Retry,
    /// The odds that a worker takes a request past the queue, as on a kept-alive connection.
    Overtaking,
    /// Added to those odds, divided by the worker limit.
    OvertakingFew,
    /// Seconds of load before the measurement.
    WarmUp,
    /// Seconds of the measurement.
    Window,
    /// The factor by which a limit of one worker slows the server. It fades with more.
    CostOfFew,
    /// The same for the highest limit, as idle workers hold memory. It fades linearly.
    CostOfMany,
    /// The same, fading with the cube.
    CostOfMost,
}

const CONSTANTS: usize = <Constant as strum::VariantArray>::VARIANTS.len();

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Queue {
    /// Ascending numbers of busy workers, between which the time of a request is linear.
    knots: Vec<f64>,
    /// Each [`Constant`], then the seconds that a request takes at each knot. All are positive.
    parameters: Vec<f64>,
}

impl Queue {
    pub(crate) fn is_valid(&self) -> bool {
        !self.knots.is_empty()
            && self.knots.is_sorted_by(|a, b| a < b)
            && self.parameters.len() == CONSTANTS + self.knots.len()
            && (self.knots.iter().chain(&self.parameters)).all(|value| *value > 0.0)
    }

    /// The fewest workers with which the server completes nearly the most that it can.
    pub(crate) fn knee(&self) -> f64 {
        const NEARLY: f64 = 0.95;
        let rate = |workers: f64| self.speed(workers) * workers / self.time(workers);
        let mut knots = self.knots.iter().copied();
        let most = knots.clone().map(rate).fold(0.0, f64::max);
        let knee = knots.find(|workers| rate(*workers) >= NEARLY * most);
        knee.unwrap_or(f64::INFINITY)
    }

    fn get(&self, constant: Constant) -> f64 {
        self.parameters[constant as usize]
    }

    fn times(&self) -> &[f64] {
        &self.parameters[CONSTANTS..]
    }

    /// The seconds that a request takes among `busy` workers. Past the last knot, more gain nothing.
    fn time(&self, busy: f64) -> f64 {
        let (knots, times) = (&self.knots, self.times());
        let right = knots.partition_point(|knot| *knot <= busy);
        let Some(left) = right.checked_sub(1) else {
            return times[0];
        };
        let slope = match knots.get(right) {
            Some(knot) => (times[right] - times[left]) / (knot - knots[left]),
            None => times[left] / knots[left],
        };
        times[left] + slope * (busy - knots[left])
    }

    /// The factor that a worker limit has on speed, however many workers are busy.
    fn speed(&self, workers: f64) -> f64 {
        let share = (workers / self.knots[self.knots.len() - 1]).min(1.0);
        let cost = self.get(Constant::CostOfFew).ln() / workers
            + self.get(Constant::CostOfMany).ln() * share
            + self.get(Constant::CostOfMost).ln() * share.powi(3);
        (-cost).exp()
    }

    /// The most requests a second that up to `workers` complete, at a speed of 1.
    fn peak(&self, workers: f64) -> f64 {
        (self.knots.iter().zip(self.times()))
            .take_while(|(busy, _)| **busy < workers)
            .map(|(busy, time)| busy / time)
            .fold(workers / self.time(workers), f64::max)
    }
}
