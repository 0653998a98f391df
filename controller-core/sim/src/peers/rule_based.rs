//! The rule-based fuzzy controller that Lama and Zhou compare with.
//!
//! Their paper gives its input scaling but not its rules. These are the usual ones for a fuzzy PI
//! controller, where the output's term is the sum of the inputs' terms. The output is scaled by α.

use std::time::Duration;

use tailhold_core::fuzzy;

use crate::{Scaler, Scaling, Scenario, View};

/// The share of all replicas that the largest output adds or removes in the paper's interval.
const OUTPUT_GAIN: f64 = 0.5;
/// A shorter interval takes its share of the gain, as the whole would make it oscillate.
const PAPERS_INTERVAL: Duration = Duration::from_secs(180);

/// A fuzzy controller with fixed rules, on latency alone.
pub struct RuleBased {
    output_gain: f64,
    rules: [[f64; 7]; 7],
    /// Turns an error in milliseconds into an input from -1 to 1.
    input_scale: f64,
    target: f64,
    interval: Duration,
    bounds: Vec<(u32, u32)>,
    last_error: Option<f64>,
    /// The part of a replica that earlier outputs left over.
    remainder: f64,
}

impl RuleBased {
    /// `input_scale` is per millisecond of error.
    pub fn new(scenario: &Scenario, input_scale: f64) -> Self {
        let rule =
            |error: usize, change: usize| (6.0 - (error + change) as f64).clamp(-3.0, 3.0) / 3.0;
        let bounds = scenario
            .scaled_tiers()
            .map(|tier| (tier.min_replicas, tier.max_replicas));
        Self {
            rules: std::array::from_fn(|error| std::array::from_fn(|change| rule(error, change))),
            input_scale,
            output_gain: OUTPUT_GAIN,
            target: scenario.target.as_secs_f64(),
            interval: scenario.interval,
            bounds: bounds.collect(),
            last_error: None,
            remainder: 0.0,
        }
    }

    /// Sets the share of all replicas that the largest output moves in three minutes.
    pub fn with_gain(self, output_gain: f64) -> Self {
        Self {
            output_gain,
            ..self
        }
    }
}

impl Scaler for RuleBased {
    fn decide(&mut self, view: &View) -> Scaling {
        let mut counts: Vec<_> = view.replicas.iter().map(|live| live.wanted).collect();
        let (Some(latency), Some((_, usage))) = (view.percentile(), view.usage(self.interval))
        else {
            return counts.into();
        };
        let error = (self.target - latency) * 1000.0 * self.input_scale;
        let change = error - self.last_error.replace(error).unwrap_or(error);
        let output = fuzzy::alpha(error, change) * fuzzy::infer(&self.rules, error, change);
        let output_gain =
            self.output_gain * self.interval.div_duration_f64(PAPERS_INTERVAL).min(1.0);
        let step = self.remainder + output_gain * output * f64::from(counts.iter().sum::<u32>());
        self.remainder = step.fract();

        // It is told each tier's true queueing, which falls about as 1/n with n replicas.
        let gain = |tier: usize, count: u32| {
            let queued = usage[tier].present - usage[tier].occupied + 0.1 * usage[tier].serving;
            queued * f64::from(usage[tier].ready) / (f64::from(count) * f64::from(count + 1))
        };
        for _ in 0..step.abs() as u32 {
            let tiers = 0..counts.len();
            if step > 0.0 {
                let open = tiers.filter(|&tier| counts[tier] < self.bounds[tier].1);
                let best = open.max_by(|&a, &b| gain(a, counts[a]).total_cmp(&gain(b, counts[b])));
                let Some(tier) = best else { break };
                counts[tier] += 1;
            } else {
                let loss = |tier: usize| gain(tier, counts[tier] - 1);
                let spare = tiers.filter(|&tier| counts[tier] > self.bounds[tier].0);
                let Some(tier) = spare.min_by(|&a, &b| loss(a).total_cmp(&loss(b))) else {
                    break;
                };
                counts[tier] -= 1;
            }
        }
        counts.into()
    }
}
