//! Lama and Zhou's self-learning neural fuzzy controller, and its α scaler.
//!
//! Equation numbers are those of "Autonomic Provisioning with Self-Adaptive Neural Fuzzy Control
//! for End-to-end Delay Guarantee". Errors are shares of the target, so that one set of constants
//! serves every service.

mod alpha;
mod membership;
mod network;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

pub use alpha::{alpha, infer};
use network::{Firing, Inputs, Network};

use crate::Stages;

/// Actions kept for delayed learning. A longer switching time credits the oldest.
const MAX_UNCREDITED: usize = 16;

/// The network in its control loop: errors go in, and adjustments of capacity come out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Regulator {
    network: Network,
    last_error: Option<f64>,
    /// Past actions whose effect has not been measured yet, with their times.
    uncredited: VecDeque<(f64, Firing)>,
}

impl Regulator {
    /// The relative change of capacity for `error`, which is (target - measured) / target.
    ///
    /// `switching` is the time in seconds that an action takes to show in the measurement.
    pub(crate) fn adjust(&mut self, now: f64, error: f64, switching: f64, stages: Stages) -> f64 {
        // Latency has no upper limit, and a backlog says no more at ten targets than at two.
        let error = error.clamp(-1.0, 1.0);
        let change = (error - self.last_error.replace(error).unwrap_or(error)).clamp(-1.0, 1.0);
        let inputs: Inputs = [error, change];

        let delay = if stages.delayed_learning {
            switching
        } else {
            0.0
        };
        let due = self
            .uncredited
            .iter()
            .take_while(|(at, _)| now - at >= delay)
            .count();
        let due = due.max(usize::from(self.uncredited.len() >= MAX_UNCREDITED));
        if let Some((_, cause)) = self.uncredited.drain(..due).next_back() {
            // Equation 18 with its sign turned, as more servers lower the delay.
            self.network.learn(&cause, -(error + change));
        }

        self.network.grow(inputs);
        let firing = self.network.fire(inputs);
        let gain = if stages.alpha {
            alpha(error, change)
        } else {
            1.0
        };
        // Neighbouring rules overlap, but nothing is added while latency is low and not rising.
        let most = if error > 0.0 && error + change > 0.0 {
            0.0
        } else {
            f64::MAX
        };
        let output = (gain * firing.output()).min(most);
        self.uncredited.push_back((now, firing));
        output
    }

    /// Forgets the last error and the pending actions, after a break in the measurements.
    pub(crate) fn interrupt(&mut self) {
        self.last_error = None;
        self.uncredited.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outputs(stages: Stages, error: f64) -> Vec<f64> {
        let mut regulator = Regulator::default();
        (0..6)
            .map(|step| regulator.adjust(15.0 * f64::from(step), error, 45.0, stages))
            .collect()
    }

    #[test]
    fn a_lasting_error_strengthens_the_action_only_after_the_switching_time() {
        let outputs = outputs(Stages::default(), -0.4);
        assert!(outputs[0] > 0.0);
        assert_eq!(outputs[0], outputs[2]);
        assert!(outputs[3] > outputs[2]);
    }

    #[test]
    fn without_the_enhancement_learning_starts_at_once() {
        let stages = Stages {
            delayed_learning: false,
            ..Stages::default()
        };
        let outputs = outputs(stages, -0.4);
        assert!(outputs[1] > outputs[0]);
    }

    #[test]
    fn low_latency_removes_capacity() {
        assert!(
            outputs(Stages::default(), 0.4)
                .iter()
                .all(|output| *output < 0.0)
        );
    }
}
