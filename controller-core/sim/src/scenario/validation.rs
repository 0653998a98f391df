//! The limits of a scenario.

use std::ops::RangeInclusive;
use std::time::Duration;

use humantime::format_duration;

use super::{Change, Scenario, Tier};
use crate::Error;
use crate::error::require;

const MOST_TIERS: usize = 32;
const MOST_REPLICAS: u32 = 10_000;
const MOST_CALLS: f64 = 1e10;
/// Bounds memory: in an overload, every call of one timeout's length waits somewhere.
const MOST_WAITING_CALLS: f64 = 2e7;
/// Bounds memory: a scored window keeps each latency.
const MOST_IN_WINDOW: f64 = 1e8;
const MICROSECOND: Duration = Duration::from_micros(1);
const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);

impl Scenario {
    /// Checks every value. Reading a scenario and running one both do.
    pub fn validate(&self) -> Result<(), Error> {
        within("percentile", self.percentile, 50.0..=99.99)?;
        lasts("target", self.target, MICROSECOND..=HOUR)?;
        lasts("timeout", self.timeout, MICROSECOND..=HOUR)?;
        require(
            self.timeout > self.target,
            "timeout",
            "must be longer than the target",
        )?;
        lasts("interval", self.interval, SECOND..=HOUR)?;
        lasts("window", self.window, SECOND..=HOUR)?;
        lasts("scrape", self.scrape, SECOND..=HOUR)?;
        let bounds = self.bounds();
        require(
            (1..=1000).contains(&bounds.len()),
            "buckets",
            "needs 1 to 1000 bounds",
        )?;
        let positive = bounds.iter().all(|bound| bound.is_finite() && *bound > 0.0);
        require(positive, "buckets", "must be finite and above 0")?;
        require(
            self.load.clients != Some(0),
            "load.clients",
            "must be at least 1",
        )?;

        let cause = format!("needs 1 to {MOST_TIERS} tiers");
        require((1..=MOST_TIERS).contains(&self.tiers.len()), "tiers", cause)?;
        for (index, tier) in self.tiers.iter().enumerate() {
            self.validate_tier(index, tier)?;
        }
        self.validate_calls()?;
        require(self.changes.len() <= 100, "changes", "may hold at most 100")?;
        for (index, change) in self.changes.iter().enumerate() {
            self.validate_change(index, change)?;
        }
        self.validate_size()
    }

    fn validate_tier(&self, index: usize, tier: &Tier) -> Result<(), Error> {
        let key = |name: &str| format!("tiers[{index}].{name}");
        let unique = self.position(&tier.name) == Some(index);
        require(
            unique,
            key("name"),
            format!("{:?} is used twice", tier.name),
        )?;
        lasts(key("serviceTime"), tier.service_time, MICROSECOND..=HOUR)?;
        lasts(key("startup"), tier.startup, Duration::ZERO..=HOUR)?;
        lasts(key("shutdown"), tier.shutdown, Duration::ZERO..=HOUR)?;
        lasts(key("coldFor"), tier.cold_for, Duration::ZERO..=HOUR)?;
        within(key("cv"), tier.cv, 0.0..=10.0)?;
        within(key("workers"), tier.workers, 1..=100_000)?;
        within(key("cpuShare"), tier.cpu_share, 0.001..=10.0)?;
        within(key("visits"), tier.visits, 0.001..=100.0)?;
        within(key("coldFactor"), tier.cold_factor, 1.0..=100.0)?;
        within(key("maxReplicas"), tier.max_replicas, 1..=MOST_REPLICAS)?;
        within(key("minReplicas"), tier.min_replicas, 1..=tier.max_replicas)?;
        if let Some(replicas) = tier.replicas {
            within(key("replicas"), replicas, 1..=MOST_REPLICAS)?;
        }
        within(key("quota"), tier.quota.unwrap_or(1), 1..=MOST_REPLICAS)?;
        let sized = !tier.dependency || tier.replicas.is_some();
        require(sized, key("replicas"), "is needed for a dependency")?;
        let mut callees = tier.calls.iter().flatten();
        let few = callees.clone().count() <= MOST_TIERS;
        require(
            few,
            key("calls"),
            format!("may name at most {MOST_TIERS} tiers"),
        )?;
        callees.try_for_each(|name| self.require_tier(key("calls"), name))
    }

    fn validate_calls(&self) -> Result<(), Error> {
        let entry = &self.tiers[0];
        let cause = "does not apply to the tier where requests enter";
        require(entry.visits == 1.0, "tiers[0].visits", cause)?;
        require(!entry.dependency, "tiers[0].dependency", cause)?;
        require(
            self.call_order().len() == self.tiers.len(),
            "tiers",
            "the calls form a cycle",
        )?;
        for (index, calls) in self.calls_per_request().into_iter().enumerate() {
            let place = format!("tiers[{index}]");
            let tier = &self.tiers[index];
            require(
                calls > 0.0,
                &place,
                format!("no tier calls {:?}", tier.name),
            )?;
            require(
                calls <= 1000.0,
                &place,
                "gets over 1000 calls for each request",
            )?;
            let leaf = !tier.dependency || self.callees(index).is_empty();
            require(leaf, &place, "a dependency cannot call other tiers")?;
        }
        Ok(())
    }

    fn validate_change(&self, index: usize, change: &Change) -> Result<(), Error> {
        let key = |name: &str| format!("changes[{index}].{name}");
        self.require_tier(key("tier"), &change.tier)?;
        let factor = change.service_time_factor.unwrap_or(1.0);
        within(key("serviceTimeFactor"), factor, 0.001..=1000.0)?;
        let delay = change.extra_delay.unwrap_or_default();
        lasts(key("extraDelay"), delay, Duration::ZERO..=HOUR)?;
        [
            ("delayedShare", change.delayed_share),
            ("refusedShare", change.refused_share),
            ("failedShare", change.failed_share),
        ]
        .into_iter()
        .try_for_each(|(name, share)| within(key(name), share.unwrap_or(0.0), 0.0..=1.0))
    }

    fn validate_size(&self) -> Result<(), Error> {
        let curve = self.load.curve()?;
        let fan_out: f64 = self.calls_per_request().iter().sum();
        let cause = "makes over 10 billion calls; shorten it or lower the rate";
        require(curve.requests() * fan_out <= MOST_CALLS, "load", cause)?;
        let waiting = curve.peak() * fan_out * self.timeout.as_secs_f64();
        let cause = "lets over 20 million calls wait at the peak rate";
        require(waiting <= MOST_WAITING_CALLS, "timeout", cause)?;
        let scored = curve.peak() * self.window.as_secs_f64();
        let cause = "holds over 100 million requests at the peak rate";
        require(scored <= MOST_IN_WINDOW, "window", cause)
    }

    fn require_tier(&self, place: String, name: &str) -> Result<(), Error> {
        require(
            self.position(name).is_some(),
            place,
            format!("there is no tier {name:?}"),
        )
    }
}

fn within<T: PartialOrd + std::fmt::Display>(
    place: impl ToString,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), Error> {
    let cause = format!(
        "must be from {} to {}, not {value}",
        range.start(),
        range.end()
    );
    require(range.contains(&value), place, cause)
}

fn lasts(
    place: impl ToString,
    value: Duration,
    range: RangeInclusive<Duration>,
) -> Result<(), Error> {
    let [low, high, given] = [*range.start(), *range.end(), value].map(format_duration);
    let cause = format!("must be from {low} to {high}, not {given}");
    require(range.contains(&value), place, cause)
}
