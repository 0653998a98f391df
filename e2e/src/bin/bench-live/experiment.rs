//! The shop, the load and the autoscalers to compare, with what the simulator expects of each.

use std::fmt;
use std::fs;

use anyhow::{Context, Result, ensure};
use humantime::format_duration;
use serde_json::Value;
use tailhold_e2e::{Shop, Tier};
use tailhold_sim::{Autoscaler, Scenario, Score, pin_start};

use crate::Args;

/// A short run has few windows, so the simulator pools this many seeds.
pub(crate) const SEEDS: u64 = 20;
const VIOLATION_BUDGET: f64 = 0.01;
/// Within these minutes the generator's log stays small, and a run outlasts its pods' start.
const MINUTES: std::ops::RangeInclusive<u64> = 3..=360;

pub(crate) struct Experiment {
    pub(crate) shop: Shop,
    pub(crate) quantile: f64,
    /// One for each second.
    pub(crate) rates: Vec<f64>,
    /// Tailhold is the first.
    pub(crate) entrants: Vec<Entrant>,
}

pub(crate) struct Entrant {
    pub(crate) scaler: Scaler,
    /// Whether this is the threshold that hindsight picks in the simulator.
    pub(crate) best: bool,
    pub(crate) simulated: Score,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scaler {
    Tailhold,
    /// With its threshold in percent.
    Hpa(u32),
}

impl fmt::Display for Scaler {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tailhold => write!(formatter, "tailhold"),
            Self::Hpa(percent) => write!(formatter, "hpa-{percent}"),
        }
    }
}

impl Experiment {
    pub(crate) fn design(args: &Args) -> Result<Self> {
        let seconds = args.duration.as_secs();
        ensure!(
            seconds.is_multiple_of(60) && MINUTES.contains(&(seconds / 60)),
            "the duration must be a whole number of minutes from {} to {}",
            MINUTES.start(),
            MINUTES.end()
        );
        let mut scenario = write_scenario(args)?;
        pin_start(&mut scenario)?;
        let curve = scenario.load.curve()?;
        Ok(Self {
            shop: shop(&scenario)?,
            quantile: scenario.quantile(),
            rates: (0..seconds)
                .map(|second| curve.rate(second as f64 + 0.5))
                .collect(),
            entrants: entrants(&scenario)?,
        })
    }
}

/// Leaves a file that `tailhold simulate` can run again.
fn write_scenario(args: &Args) -> Result<Scenario> {
    let trace = args
        .trace
        .canonicalize()
        .with_context(|| args.trace.display().to_string())?;
    let mut scenario: Value = serde_saphyr::from_str(include_str!("../../../live.yaml"))?;
    scenario["load"]["trace"] = serde_json::to_value(trace)?;
    scenario["load"]["start"] = format_duration(args.start).to_string().into();
    scenario["load"]["duration"] = format_duration(args.duration).to_string().into();
    let path = args.out.join("scenario.yaml");
    fs::write(&path, serde_saphyr::to_string(&scenario)?)?;
    Ok(Scenario::load(&path)?)
}

fn shop(scenario: &Scenario) -> Result<Shop> {
    let tier = |tier: &tailhold_sim::Tier| {
        Ok(Tier {
            name: tier.name.clone(),
            service_time: tier.service_time,
            cv: tier.cv,
            workers: tier.workers,
            startup: tier.startup,
            replicas: tier
                .replicas
                .context("the simulator chose no starting replicas")?,
            min_replicas: tier.min_replicas,
            max_replicas: tier.max_replicas,
            cpu_limit: None,
        })
    };
    Ok(Shop {
        tiers: scenario.tiers.iter().map(tier).collect::<Result<_>>()?,
        target: scenario.target,
        interval: scenario.interval,
        scrape: scenario.scrape,
    })
}

fn entrants(scenario: &Scenario) -> Result<Vec<Entrant>> {
    let enter = |scaler| {
        let (autoscaler, setting) = match scaler {
            Scaler::Tailhold => (Autoscaler::Adaptive, 0.0),
            Scaler::Hpa(percent) => (Autoscaler::HpaCpu, f64::from(percent) / 100.0),
        };
        let runs = (1..=SEEDS).map(|seed| Ok(autoscaler.run(scenario, setting, seed)?.score));
        Ok(Entrant {
            scaler,
            best: false,
            simulated: runs.sum::<Result<Score>>()?,
        })
    };
    let sweep = Autoscaler::HpaCpu.sweep().into_iter();
    let sweep = sweep.map(|setting| enter(Scaler::Hpa((setting * 100.0).round() as u32)));
    let mut entrants = sweep.collect::<Result<Vec<_>>>()?;
    // The cheapest within the budget or, if none is, the one that misses least.
    let rank = |score: &Score| (score.violation().max(VIOLATION_BUDGET), score.replicas());
    let best = entrants.iter_mut().reduce(|a, b| {
        if rank(&b.simulated) < rank(&a.simulated) {
            b
        } else {
            a
        }
    });
    best.context("the sweep is empty")?.best = true;
    entrants.retain(|entrant| entrant.best || matches!(entrant.scaler, Scaler::Hpa(50 | 70)));
    entrants.insert(0, enter(Scaler::Tailhold)?);
    Ok(entrants)
}
