//! Replica bounds that depend on the time.

use std::time::Duration;

use jiff::{
    Timestamp,
    civil::{Date, Time},
    tz::TimeZone,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Invalid, MAX_TIERS, Span, Tier,
    guarantee::{MAX_REPLICAS, OBJECT_NAME},
    rules,
};

const TIME_OF_DAY: &str = "^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?$";

/// Other replica bounds for part of a day.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    /// An IANA time zone, such as `Europe/Berlin`.
    #[schemars(length(min = 1, max = 64))]
    pub time_zone: String,
    /// The time of day at which the bounds begin to apply, as `"08:00"`. Allow for the pods' start-up.
    #[schemars(length(max = 8), pattern(TIME_OF_DAY))]
    pub start: String,
    /// The time of day at which they stop. If it is not after `start`, it is on the next day.
    #[schemars(length(max = 8), pattern(TIME_OF_DAY))]
    pub end: String,
    /// The days of the week on which it starts. With neither `days` nor `dates`, every day.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 7))]
    pub days: Vec<Day>,
    /// Single dates on which it starts, as `"2027-11-26"`, beside any `days`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 366),
        inner(length(max = 10), pattern("^[0-9]{4}-[0-9]{2}-[0-9]{2}$"))
    )]
    pub dates: Vec<String>,
    /// How long after `end` raised bounds take to sink back, at most 12h.
    #[serde(default = "default_release")]
    #[schemars(extend("x-kubernetes-validations" = rules::between("0s", "12h")))]
    pub release: Span,
    /// The bounds. Where schedules overlap, the highest apply.
    #[schemars(length(min = 1, max = MAX_TIERS))]
    pub tiers: Vec<ScheduledBounds>,
}

fn default_release() -> Span {
    Span(Duration::from_secs(300))
}

/// A day of the week.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

/// One tier's bounds during a schedule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::scheduled_bounds()))]
pub struct ScheduledBounds {
    /// The tier.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: String,
    /// Replaces the tier's `minReplicas`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_REPLICAS))]
    pub min_replicas: Option<i32>,
    /// Replaces the tier's `maxReplicas`, and lowers its minimum if need be.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_REPLICAS))]
    pub max_replicas: Option<i32>,
}

/// Where a schedule stands at one moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    Off,
    /// The share of the release that is still to come.
    Releasing(f64),
    On,
}

impl Schedule {
    /// The phase at `now`. An error names its field relative to the schedule.
    pub(crate) fn phase(&self, now: Timestamp) -> Result<Phase, Invalid> {
        let zone = TimeZone::get(&self.time_zone).map_err(|_| {
            let cause = format!(
                "{:?} is not an IANA time zone such as Europe/Berlin",
                self.time_zone
            );
            Invalid::new("timeZone", cause)
        })?;
        let time = |field, text: &str| text.parse::<Time>().map_err(|e| Invalid::new(field, e));
        let (start, end) = (time("start", &self.start)?, time("end", &self.end)?);
        let dates = self.dates.iter().map(|text| {
            let no_date = |_| Invalid::new("dates", format!("{text:?} is not a date"));
            text.parse::<Date>().map_err(no_date)
        });
        let dates = dates.collect::<Result<Vec<_>, _>>()?;
        let starts_on = |date: &Date| {
            let weekday = date.weekday().to_monday_zero_offset();
            (self.days.is_empty() && dates.is_empty())
                || dates.contains(date)
                || self.days.iter().any(|day| *day as i8 == weekday)
        };
        let phase_of_run = |date: Date| {
            let last_date = if end > start {
                date
            } else {
                date.tomorrow().ok()?
            };
            let from = zone.to_timestamp(date.to_datetime(start)).ok()?;
            let until = zone.to_timestamp(last_date.to_datetime(end)).ok()?;
            let past_end = now.duration_since(until).as_secs_f64();
            let release = self.release.0.as_secs_f64();
            if now < from || past_end >= release {
                None
            } else if now < until {
                Some(Phase::On)
            } else {
                Some(Phase::Releasing(1.0 - past_end / release))
            }
        };
        // A run and its release last at most a day and a half.
        let today = zone.to_datetime(now).date();
        let recent = std::iter::successors(Some(today), |date| date.yesterday().ok()).take(3);
        Ok(recent
            .filter(starts_on)
            .find_map(phase_of_run)
            .unwrap_or(Phase::Off))
    }
}

/// The fewest and the most replicas of `tier`, under schedules in the given phases.
pub(crate) fn bounds(tier: &Tier, schedules: &[Schedule], phases: &[Phase]) -> (u32, u32) {
    let (mut floor, mut ceiling) = (None, None);
    for (schedule, phase) in schedules.iter().zip(phases) {
        for scheduled in schedule.tiers.iter().filter(|b| b.name == tier.name()) {
            let raised_by = scheduled
                .min_replicas
                .map_or(0, |min| min - tier.min_replicas);
            match phase {
                Phase::On => {
                    floor = floor.max(scheduled.min_replicas);
                    ceiling = ceiling.max(scheduled.max_replicas);
                }
                Phase::Releasing(left) => {
                    let sinking =
                        |usual: i32, by: i32| usual + (f64::from(by) * left).ceil() as i32;
                    if raised_by > 0 {
                        floor = floor.max(Some(sinking(tier.min_replicas, raised_by)));
                    }
                    if let Some(max) = scheduled
                        .max_replicas
                        .filter(|max| *max > tier.max_replicas)
                    {
                        ceiling =
                            ceiling.max(Some(sinking(tier.max_replicas, max - tier.max_replicas)));
                    }
                }
                Phase::Off => {}
            }
        }
    }
    let ceiling = ceiling.unwrap_or(tier.max_replicas).max(1);
    let floor = floor.unwrap_or(tier.min_replicas).clamp(1, ceiling);
    (floor.unsigned_abs(), ceiling.unsigned_abs())
}
