//! From a resource to the controller's configuration.

use jiff::Timestamp;
use tailhold_core::{self as core, Callee};

use crate::{CallMode, DelayGuaranteeSpec, Invalid, Strategy, Workload, schedule};

impl DelayGuaranteeSpec {
    /// The configuration in force at `now`. `workloads` are in the order of the tiers, and give their costs.
    pub fn config(&self, now: Timestamp, workloads: &[Workload]) -> Result<core::Config, Invalid> {
        let phases = self.schedules.iter().enumerate().map(|(index, schedule)| {
            let within = format!("spec.schedules[{index}]");
            schedule
                .phase(now)
                .map_err(|invalid| invalid.within(&within))
        });
        let phases = phases.collect::<Result<Vec<_>, _>>()?;
        let costs = self.costs(workloads);
        let mut tiers = Vec::with_capacity(self.tiers.len());
        for (index, (tier, cost)) in self.tiers.iter().zip(costs).enumerate() {
            let (min, max) = schedule::bounds(tier, &self.schedules, &phases);
            tiers.push(core::Tier {
                fallback_replicas: tier.fallback_replicas.map(|n| n.unsigned_abs().min(max)),
                cost,
                calls: self.callees(index)?,
                call_mode: match tier.call_mode {
                    CallMode::Sequential => core::CallMode::Sequential,
                    CallMode::Parallel => core::CallMode::Parallel,
                },
                behavior: tier.behavior.as_ref().map(Into::into).unwrap_or_default(),
                warmup: tier.warmup.unwrap_or_default().0,
                ..core::Tier::new(tier.name(), min, max)
            });
        }
        Ok(core::Config {
            quantile: self.percentile / 100.0,
            violation_budget: self.violation_budget.fraction(),
            strategy: match self.strategy {
                Strategy::Adaptive => core::Strategy::Adaptive,
                Strategy::NeuralFuzzy => core::Strategy::NeuralFuzzy,
            },
            interval: self.interval.0,
            ..core::Config::new(self.target.0, tiers)
        })
    }

    fn callees(&self, caller: usize) -> Result<Vec<Callee>, Invalid> {
        if self.tiers.iter().all(|tier| tier.calls.is_none()) {
            return Ok(if caller + 1 < self.tiers.len() {
                vec![Callee::Tier(caller + 1)]
            } else {
                (0..self.dependencies.len())
                    .map(Callee::Dependency)
                    .collect()
            });
        }
        let mut callees = Vec::new();
        for name in self.tiers[caller].calls.iter().flatten() {
            let tier = self.tiers.iter().position(|tier| tier.name() == name);
            let dependency = self.dependencies.iter().position(|d| d.name == *name);
            let later_tier = tier.filter(|index| *index > caller).map(Callee::Tier);
            let callee = later_tier
                .or(dependency.map(Callee::Dependency))
                .ok_or_else(|| {
                    let cause = format!("{name:?} is neither a later tier nor a dependency");
                    Invalid::new(format!("spec.tiers[{caller}].calls"), cause)
                })?;
            if !callees.contains(&callee) {
                callees.push(callee);
            }
        }
        Ok(callees)
    }

    /// A tier with neither a cost nor requests is priced like the average of the others.
    fn costs(&self, workloads: &[Workload]) -> Vec<f64> {
        let tiers = self.tiers.iter().enumerate();
        let costs: Vec<_> = tiers
            .map(|(index, tier)| tier.cost.or_else(|| workloads.get(index)?.cost()))
            .collect();
        let usual = match costs.iter().flatten().count() {
            0 => 1.0,
            known => costs.iter().flatten().sum::<f64>() / known as f64,
        };
        costs.iter().map(|cost| cost.unwrap_or(usual)).collect()
    }
}
