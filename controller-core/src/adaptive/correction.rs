//! The neural fuzzy feedback stage: adds capacity while latency is high, whatever the curves say.

use serde::{Deserialize, Serialize};

use super::service::Service;
use crate::{controller::Moment, fuzzy::Regulator};

/// The most that it adds, as a logarithm.
const MAX_BOOST: f64 = 2.3;
/// What it gives back each second at the least. Where even an idle service is near the target, the
/// error stays small however many replicas there are, and the network alone would keep them.
const SLOWEST_RELEASE: f64 = 0.1 / 60.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Correction {
    regulator: Regulator,
    /// By station, the logarithm of the factor by which its load is overstated to the planner.
    pub(super) boosts: Vec<f64>,
}

impl Correction {
    pub(super) fn adjust(&mut self, moment: &Moment, service: &Service) {
        let Moment {
            now,
            config,
            reading,
            standing,
            pods,
        } = *moment;
        let is_idle = !standing.is_slow() && self.boosts.iter().all(|boost| *boost == 0.0);
        if is_idle {
            return self.interrupt();
        }
        let error = 1.0 - standing.pressure.unwrap_or(0.0);
        let output = self
            .regulator
            .adjust(now, error, moment.switching_time(), config.stages);
        if !standing.is_slow() {
            let change = output.min(-SLOWEST_RELEASE * reading.fresh);
            for boost in &mut self.boosts {
                *boost = (*boost + change).max(0.0);
            }
            return;
        }
        // Pods that are on their way, or too new to show, are the answer to this error already.
        let unseen = reading.end - reading.window - 2.0 * reading.mean;
        if pods
            .iter()
            .any(|pods| pods.is_starting(now) || pods.joined_since(unseen))
        {
            return;
        }

        // The blame goes where requests wait.
        let waits = service.waits(moment);
        let longest = waits.iter().copied().fold(1e-9, f64::max);
        for (boost, wait) in self.boosts.iter_mut().zip(waits) {
            *boost = (*boost + output.max(0.0) * wait / longest).min(MAX_BOOST);
        }
    }

    pub(super) fn interrupt(&mut self) {
        self.regulator.interrupt();
    }
}
