//! The model's inputs: two settings and a load.

use serde::{Deserialize, Serialize};
use tailhold_table::{Column, Error, Row, Table};

/// The largest worker count, backlog or arrival rate that is accepted.
pub const MAX_INPUT: u32 = 10_000_000;

/// A server's settings under one load.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Point {
    /// Apache's `MaxRequestWorkers`, at least 1.
    pub workers: u32,
    /// Apache's `ListenBacklog`.
    pub backlog: u32,
    /// Requests that reach the server in a second, above 0.
    pub rate: f64,
}

impl Point {
    /// The columns of a points file.
    pub const COLUMNS: [&str; 3] = ["max_request_workers", "listen_backlog", "arrival_rate"];

    /// Reads a CSV file of points.
    pub fn read_all(bytes: &[u8]) -> Result<Vec<Self>, Error> {
        let table = Table::parse(bytes, &Self::COLUMNS)?;
        let columns = Self::columns(&table)?;
        table.rows().map(|row| Self::read(row, columns)).collect()
    }

    /// Accepts an arrival rate, or says what it must be.
    pub fn check_rate(rate: f64) -> Result<f64, String> {
        if (1e-6..=f64::from(MAX_INPUT)).contains(&rate) {
            Ok(rate)
        } else {
            Err(format!("must be above 0 and at most {MAX_INPUT}"))
        }
    }

    /// The inputs in the order of [`Self::COLUMNS`].
    pub fn values(&self) -> [f64; 3] {
        [self.workers.into(), self.backlog.into(), self.rate]
    }

    pub(crate) fn columns(table: &Table) -> Result<[Column; 3], Error> {
        let [workers, backlog, rate] = Self::COLUMNS.map(|name| table.column(name));
        Ok([workers?, backlog?, rate?])
    }

    pub(crate) fn read(row: Row, [workers, backlog, rate]: [Column; 3]) -> Result<Self, Error> {
        let count = |column, least: u32| {
            let value = row.number(column)?;
            if value.fract() == 0.0 && (least.into()..=MAX_INPUT.into()).contains(&value) {
                Ok(value as u32)
            } else {
                let cause = format!("must be a whole number from {least} to {MAX_INPUT}");
                Err(row.invalid(column, cause))
            }
        };
        Ok(Self {
            workers: count(workers, 1)?,
            backlog: count(backlog, 0)?,
            rate: Self::check_rate(row.number(rate)?).map_err(|cause| row.invalid(rate, cause))?,
        })
    }
}

/// The values from `min` to `max`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span<T> {
    /// The lowest value.
    pub min: T,
    /// The highest value.
    pub max: T,
}

impl<T: Copy + PartialOrd> Span<T> {
    /// The narrowest span that holds all `values`, if there are any.
    pub fn of(values: impl IntoIterator<Item = T>) -> Option<Self> {
        let spans = values.into_iter().map(|min| Self { min, max: min });
        spans.reduce(|all, one| Self {
            min: if one.min < all.min { one.min } else { all.min },
            max: if one.max > all.max { one.max } else { all.max },
        })
    }

    pub(crate) fn contains(&self, value: T) -> bool {
        (self.min..=self.max).contains(&value)
    }
}

/// The inputs that a model was trained on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    /// Of `MaxRequestWorkers`.
    pub workers: Span<u32>,
    /// Of `ListenBacklog`.
    pub backlog: Span<u32>,
    /// Of the arrival rate.
    pub rate: Span<f64>,
}

impl Range {
    pub(crate) fn of(points: impl Iterator<Item = Point> + Clone) -> Option<Self> {
        Some(Self {
            workers: Span::of(points.clone().map(|point| point.workers))?,
            backlog: Span::of(points.clone().map(|point| point.backlog))?,
            rate: Span::of(points.map(|point| point.rate))?,
        })
    }

    /// Whether a prediction at `point` is no extrapolation.
    pub fn contains(&self, point: Point) -> bool {
        self.workers.contains(point.workers)
            && self.backlog.contains(point.backlog)
            && self.rate.contains(point.rate)
    }

    pub(crate) fn is_valid(&self) -> bool {
        (1..=self.workers.max).contains(&self.workers.min)
            && self.backlog.min <= self.backlog.max
            && self.workers.max.max(self.backlog.max) <= MAX_INPUT
            && self.rate.min <= self.rate.max
            && Point::check_rate(self.rate.min).is_ok()
            && Point::check_rate(self.rate.max).is_ok()
    }
}

impl std::fmt::Display for Range {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            out,
            "workers {} to {}, ",
            self.workers.min, self.workers.max
        )?;
        write!(
            out,
            "backlog {} to {}, ",
            self.backlog.min, self.backlog.max
        )?;
        write!(out, "rate {} to {}", self.rate.min, self.rate.max)
    }
}
