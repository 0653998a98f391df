//! Requests a second over time.

use std::path::PathBuf;
use std::time::Duration;

use humantime::format_duration;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde::Deserialize;

use crate::error::require;
use crate::sampler::Sampler;
use crate::{Distribution, Error};

const LONGEST: Duration = Duration::from_secs(90 * 24 * 3600);
const HIGHEST_RATE: f64 = 100_000.0;
const MOST_POINTS: f64 = 1e7;

/// Where the request rate comes from: one of `rate`, `trace` and `points`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Load {
    /// A steady rate.
    pub rate: Option<f64>,
    /// A file of recorded rates.
    pub trace: Option<PathBuf>,
    /// Rates that are joined by straight lines. Two at one time make a step.
    pub points: Vec<Point>,
    /// Whether the points start over after the last one.
    pub repeat: bool,
    /// Where the run starts, after the first sample.
    #[serde(with = "humantime_serde")]
    pub start: Duration,
    /// The length of the run; by default until the last sample.
    #[serde(with = "humantime_serde")]
    pub duration: Option<Duration>,
    /// Scales the rates, so that the highest in the run is this.
    pub peak: Option<f64>,
    /// The coefficient of variation of a factor that is drawn for each minute, alike for all seeds.
    pub noise: f64,
    /// A fixed number of clients, who each wait for an answer before they ask again.
    pub clients: Option<u32>,
    /// What the trace holds: seconds since its first sample, and the rate.
    #[serde(skip)]
    pub(super) recorded: Vec<(f64, f64)>,
}

/// The rate at one time.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Point {
    /// The time since the start.
    #[serde(with = "humantime_serde")]
    pub at: Duration,
    /// Requests a second.
    pub rate: f64,
}

/// The rate over a run, as straight lines between points.
#[derive(Clone, Debug)]
pub struct Curve {
    /// Never empty, and in order of time.
    points: Vec<(f64, f64)>,
}

impl Load {
    /// The rate over the run.
    pub fn curve(&self) -> Result<Curve, Error> {
        let source = self.source()?;
        let start = self.start.as_secs_f64();
        let last = source.seconds();
        let end = match self.duration {
            Some(duration) => start + duration.as_secs_f64(),
            None => {
                require(
                    self.rate.is_none(),
                    "load.duration",
                    "is needed with a steady rate",
                )?;
                require(start < last, "load.start", "is not before the last sample")?;
                last
            }
        };
        let length_fits = (1.0..=LONGEST.as_secs_f64()).contains(&(end - start));
        require(length_fits, "load.duration", "must be from 1s to 90 days")?;
        if self.trace.is_some() {
            // The last sample stands for one more step.
            let covered = last + last / (source.points.len() - 1).max(1) as f64;
            let length = format_duration(Duration::from_secs(covered as u64));
            let cause = format!("start and duration reach past the trace, which is {length} long");
            require(end <= covered + 1.0, "load", cause)?;
        }
        let source = if self.repeat {
            source.repeated(end)?
        } else {
            source
        };
        let mut curve = source.stretch(start, end);
        require(
            (0.0..=2.0).contains(&self.noise),
            "load.noise",
            "must be from 0 to 2",
        )?;
        if self.noise > 0.0 {
            curve = curve.with_noise(self.noise);
        }
        let highest = curve.peak();
        require(
            highest > 0.0,
            "load",
            "has no requests in the chosen stretch",
        )?;
        let peak = self.peak.unwrap_or(highest);
        let cause =
            format!("the peak must be above 0 and at most {HIGHEST_RATE} requests a second");
        require(peak > 0.0 && peak <= HIGHEST_RATE, "load", cause)?;
        for (_, rate) in &mut curve.points {
            *rate *= peak / highest;
        }
        Ok(curve)
    }

    fn source(&self) -> Result<Curve, Error> {
        let given = |point: &Point| (point.at.as_secs_f64(), point.rate);
        let points = match (self.rate, &self.recorded[..], &self.points[..]) {
            (Some(rate), [], []) => vec![(0.0, rate)],
            (None, [_, ..], []) => self.recorded.clone(),
            (None, [], [_, ..]) => self.points.iter().map(given).collect(),
            _ => {
                return Err(Error::invalid(
                    "load",
                    "needs exactly one of rate, trace and points",
                ));
            }
        };
        let in_order = points.is_sorted_by_key(|&(time, _)| time);
        require(in_order, "load.points", "must be in order of time")?;
        let amounts = points
            .iter()
            .all(|&(_, rate)| rate.is_finite() && rate >= 0.0);
        require(
            amounts,
            "load",
            "a rate must be a number that is not negative",
        )?;
        Ok(Curve { points })
    }
}

impl Curve {
    /// The length of the run.
    pub fn seconds(&self) -> f64 {
        self.points.last().map_or(0.0, |&(time, _)| time)
    }

    /// The highest rate.
    pub fn peak(&self) -> f64 {
        self.points
            .iter()
            .map(|&(_, rate)| rate)
            .fold(0.0, f64::max)
    }

    /// The expected number of requests.
    pub fn requests(&self) -> f64 {
        let area = |pair: &[(f64, f64)]| (pair[1].0 - pair[0].0) * (pair[0].1 + pair[1].1) / 2.0;
        self.points.windows(2).map(area).sum()
    }

    /// Requests a second at `time`. It is level before the first point and after the last.
    pub fn rate(&self, time: f64) -> f64 {
        let next = self.points.partition_point(|&(at, _)| at <= time);
        let (from, from_rate) = self.points[next.saturating_sub(1)];
        match self.points.get(next) {
            Some(&(to, to_rate)) if to > from => {
                from_rate + (to_rate - from_rate) * (time - from) / (to - from)
            }
            _ => from_rate,
        }
    }

    fn repeated(&self, end: f64) -> Result<Self, Error> {
        let period = self.seconds();
        let laps = (end / period).ceil();
        let fits = laps * self.points.len() as f64 <= MOST_POINTS;
        require(fits, "load.repeat", "needs points that span more time")?;
        let lap = |lap| {
            let shifted = move |&(time, rate)| (time + f64::from(lap) * period, rate);
            self.points.iter().map(shifted)
        };
        let points = (0..laps as u32).flat_map(lap).collect();
        Ok(Self { points })
    }

    fn stretch(&self, start: f64, end: f64) -> Self {
        let inside = self.points.iter().copied();
        let points = std::iter::once((start, self.rate(start)))
            .chain(inside.filter(|&(time, _)| start < time && time < end))
            .chain([(end, self.rate(end.next_down()))])
            .map(|(time, rate)| (time - start, rate))
            .collect();
        Self { points }
    }

    fn with_noise(&self, cv: f64) -> Self {
        let sampler = Sampler::new(Distribution::Lognormal, cv);
        let mut random = Pcg64Mcg::seed_from_u64(0);
        let minutes = (0..=(self.seconds() / 60.0) as u32).map(|minute| f64::from(minute) * 60.0);
        let factors = minutes.map(|time| (time, sampler.draw(random.next_u64())));
        let factors = Self {
            points: factors.collect(),
        };
        let mut points = self.points.clone();
        points.extend(
            factors
                .points
                .iter()
                .map(|&(time, _)| (time, self.rate(time))),
        );
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (time, rate) in &mut points {
            *rate *= factors.rate(*time);
        }
        Self { points }
    }
}
