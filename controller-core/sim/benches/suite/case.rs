//! A scenario of a suite, and the one-change variants of it.

use std::path::Path;
use std::time::Duration;

use rayon::prelude::*;
use tailhold_core::{Stages, Strategy};
use tailhold_sim::{Scenario, Score, Tailhold, pin_start};

use crate::Result;
use crate::tuning::{self, Peer, SEEDS};

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub(crate) enum Variant {
    #[strum(to_string = "as written")]
    Plain,
    #[strum(to_string = "cpuShare 0.3")]
    LowCpu,
    #[strum(to_string = "no utilization")]
    NoUtilization,
    #[strum(to_string = "no bucket at the target")]
    NoBucket,
    #[strum(to_string = "60 s scrapes")]
    SlowScrapes,
    #[strum(to_string = "start from one replica")]
    FromOne,
    #[strum(to_string = "blocking calls")]
    Blocking,
    #[strum(to_string = "neither utilization nor tier latency")]
    Blind,
}

impl Variant {
    pub(crate) const ONE_CHANGE: [Self; 6] = [
        Self::LowCpu,
        Self::NoUtilization,
        Self::NoBucket,
        Self::SlowScrapes,
        Self::FromOne,
        Self::Blocking,
    ];

    fn apply(self, scenario: &mut Scenario) {
        let tiers = scenario.tiers.iter_mut().filter(|tier| !tier.dependency);
        match self {
            Self::Plain => {}
            Self::LowCpu => tiers.for_each(|tier| tier.cpu_share = 0.3),
            Self::NoUtilization => scenario.signals.utilization = false,
            Self::NoBucket => scenario.drop_target_bucket(),
            Self::SlowScrapes => scenario.scrape = Duration::from_secs(60),
            Self::FromOne => tiers.for_each(|tier| tier.replicas = Some(1)),
            Self::Blocking => tiers.for_each(|tier| tier.blocking = true),
            Self::Blind => {
                (scenario.signals.utilization, scenario.signals.tier_latency) = (false, false)
            }
        }
    }
}

pub(crate) struct Case {
    pub(crate) name: String,
    scenario: Scenario,
}

/// Tailhold beside the best peer and the floor, with the seeds pooled.
pub(crate) struct Comparison {
    pub(crate) floor: f64,
    pub(crate) peer: Peer,
    pub(crate) ours: Score,
}

impl Case {
    pub(crate) fn load(path: &Path) -> Result<Self> {
        Ok(Self {
            name: path.file_stem().unwrap_or_default().display().to_string(),
            scenario: Scenario::load(path)?,
        })
    }

    pub(crate) fn scenario(&self, variant: Variant) -> Result<Scenario> {
        let mut scenario = self.scenario.clone();
        variant.apply(&mut scenario);
        pin_start(&mut scenario)?;
        Ok(scenario)
    }

    pub(crate) fn compare(&self, variant: Variant, stages: Stages) -> Result<Comparison> {
        let scenario = self.scenario(variant)?;
        let run = |&seed| Ok(Tailhold::run(&scenario, Strategy::Adaptive, stages, seed)?.score);
        let scores: Vec<_> = SEEDS.par_iter().map(run).collect::<Result<_>>()?;
        Ok(Comparison {
            floor: tuning::floor(&scenario)?,
            peer: tuning::best_peer(&scenario)?,
            ours: scores.into_iter().sum(),
        })
    }
}

impl Comparison {
    /// Our replicas over the tuned peer's, if there is one.
    pub(crate) fn cost_ratio(&self) -> Option<f64> {
        self.peer
            .is_tuned()
            .then(|| self.ours.replicas() / self.peer.score.replicas())
    }

    /// The tuned peer's waste over ours. Waste under 1% counts as 1%, the floor's own accuracy.
    pub(crate) fn waste_ratio(&self) -> Option<f64> {
        let waste = |score: &Score| (score.replicas() / self.floor - 1.0).max(0.01);
        self.peer
            .is_tuned()
            .then(|| waste(&self.peer.score) / waste(&self.ours))
    }
}
