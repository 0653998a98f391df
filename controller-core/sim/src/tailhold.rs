//! Tailhold's own controller as a scaler.

use tailhold_core::{Callee, Config, Controller, Stages, Strategy, Tier};

use crate::{Error, Outcome, Scaler, Scaling, Scenario, Simulation, View};

/// The controller that the operator runs, given only what the operator would give it.
pub struct Tailhold(Controller);

impl Tailhold {
    /// What a user would write in a DelayGuarantee for this service, and nothing that they would
    /// have to measure.
    pub fn config(scenario: &Scenario) -> Config {
        let callee = |index: usize| {
            let dependency = scenario.tiers[index].dependency;
            let earlier = scenario.tiers[..index].iter();
            let rank = earlier.filter(|tier| tier.dependency == dependency).count();
            if dependency {
                Callee::Dependency(rank)
            } else {
                Callee::Tier(rank)
            }
        };
        let scaled = scenario
            .tiers
            .iter()
            .enumerate()
            .filter(|(_, tier)| !tier.dependency);
        let tiers = scaled.map(|(index, tier)| Tier {
            calls: scenario.callees(index).into_iter().map(callee).collect(),
            call_mode: tier.call_mode,
            ..Tier::new(&tier.name, tier.min_replicas, tier.max_replicas)
        });
        Config {
            quantile: scenario.quantile(),
            interval: scenario.interval,
            ..Config::new(scenario.target, tiers.collect())
        }
    }

    /// A controller that has learned nothing yet.
    pub fn new(scenario: &Scenario, strategy: Strategy, stages: Stages) -> Self {
        let config = Config {
            strategy,
            stages,
            ..Self::config(scenario)
        };
        Self(Controller::new(config))
    }

    /// Plays the whole scenario.
    pub fn run(
        scenario: &Scenario,
        strategy: Strategy,
        stages: Stages,
        seed: u64,
    ) -> Result<Outcome, Error> {
        let scaler = Box::new(Self::new(scenario, strategy, stages));
        Ok(Simulation::new(scenario, scaler, seed)?.finish())
    }
}

impl Scaler for Tailhold {
    fn decide(&mut self, view: &View) -> Scaling {
        self.0.step(view.now, &view.observation()).into()
    }
}
