//! Turns the violation budget into safety margins, and steers them by the minutes that miss.

use serde::{Deserialize, Serialize};

use super::{forecast::Forecast, link::Noise};
use crate::{Config, ledger::Minute, smoothing::Mean};

/// The share of the budget that the plan means to spend. The rest is for surprises.
const SPENT: f64 = 0.58;
/// Chances of exceeding each margin, in budgets. They are above 1 because whole replicas, held
/// peaks and queues that absorb a short excess all add room that the margins do not count.
const LOAD_RISK: f64 = 1.4;
const NOISE_RISK: f64 = 5.0;
/// Margins widen by this share for each minute of debt, which stays within these limits.
const STEERING: f64 = 0.11;
const DEBT: (f64, f64) = (-4.0, 10.0);
/// Margins shrink with this power of the load.
const THRIFT: f64 = 0.1;

/// How far the plan stays from the edge.
pub(super) struct Margins {
    /// By tier, the logarithm of planned over expected load.
    pub(super) load: Vec<f64>,
    /// The percentile to plan for, as a share of the target.
    pub(super) aim: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Risk {
    /// Minutes missed beyond those planned for. Margins widen with it.
    pub(super) debt: f64,
    /// The logarithm of how steeply the percentile rises with load, near the target.
    elasticity: Mean,
}

impl Risk {
    pub(super) fn score(&mut self, config: &Config, minute: Minute) {
        let planned = SPENT * config.violation_budget;
        self.debt = (self.debt + f64::from(minute.pressure > 1.0) - planned).clamp(DEBT.0, DEBT.1);
    }

    pub(super) fn note_elasticity(&mut self, elasticity: f64, seconds: f64) {
        if elasticity.is_finite() {
            self.elasticity
                .add(elasticity.clamp(0.3, 20.0).ln(), seconds, 600.0);
        }
    }

    /// Independent errors add as squares, so the plan is made for their likeliest joint failure:
    /// the design point of the first-order reliability method.
    pub(super) fn margins(
        &self,
        config: &Config,
        forecasts: &[Forecast],
        noise: Noise,
        relative_load: f64,
    ) -> Margins {
        let caution =
            (1.0 + STEERING * self.debt * (0.01 / config.violation_budget).min(1.0)).max(0.5);
        // A minute counts the same at any load, but a margin is cheaper when load is low.
        let caution = caution * relative_load.clamp(0.25, 4.0).powf(-THRIFT);
        let deviations = normal_quantile((NOISE_RISK * config.violation_budget).clamp(1e-5, 0.45));
        let elasticity = self.elasticity.or(1.0).exp();
        let in_latency = deviations * noise.in_latency / elasticity;
        let in_load = |forecast: &Forecast| forecast.margin.hypot(deviations * noise.in_load);
        let mean = forecasts.iter().map(in_load).sum::<f64>() / forecasts.len() as f64;
        let whole = mean.hypot(in_latency).max(1e-9);
        Margins {
            load: forecasts
                .iter()
                .map(|forecast| (caution * in_load(forecast) * mean / whole).min(1.2))
                .collect(),
            aim: (-caution * elasticity * in_latency * in_latency / whole).exp(),
        }
    }
}

/// The normal deviate that is exceeded with a chance of at most a half (Abramowitz and Stegun 26.2.22).
fn normal_quantile(chance: f64) -> f64 {
    let t = (-2.0 * chance.ln()).sqrt();
    t - (2.30753 + 0.27061 * t) / (1.0 + 0.99229 * t + 0.04481 * t * t)
}

/// The accepted chance that load exceeds its margin.
pub(super) fn of_load(config: &Config) -> f64 {
    (LOAD_RISK * config.violation_budget).clamp(1e-5, 0.45)
}
