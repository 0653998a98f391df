//! Measurements of a server.

use tailhold_table::{Column, Error, Row, Table};

use crate::accuracy::mean;
use crate::folds::by_point;
use crate::metric::{LONGEST_TIME, SHORTEST_TIME};
use crate::{Metric, Point};

/// What was measured at one point.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Sample {
    /// The settings and the load.
    pub point: Point,
    values: [Option<f64>; 6],
}

impl Sample {
    /// Reads a CSV file of samples.
    pub fn read_all(bytes: &[u8]) -> Result<Vec<Self>, Error> {
        let required = [Point::COLUMNS, Metric::REQUIRED.map(Metric::column)].concat();
        let table = Table::parse(bytes, &required)?;
        let inputs = Point::columns(&table)?;
        let mut outputs = Vec::new();
        for metric in Metric::ALL {
            let column = table.optional_column(metric.column())?;
            outputs.extend(column.map(|column| (metric, column)));
        }
        let read = |row| {
            let mut sample = Self {
                point: Point::read(row, inputs)?,
                values: [None; 6],
            };
            for &(metric, column) in &outputs {
                sample.values[metric as usize] = sample.read_value(row, metric, column)?;
            }
            Ok(sample)
        };
        table.rows().map(read).collect()
    }

    /// One sample for each distinct point, with the means of what was measured there.
    pub fn means(samples: &[Self]) -> Vec<Self> {
        let average = |repeats: &Vec<Self>| Self {
            point: repeats[0].point,
            values: Metric::ALL
                .map(|metric| mean(repeats.iter().filter_map(|one| one.get(metric)))),
        };
        by_point(samples).iter().map(average).collect()
    }

    /// The measured value. Times are missing where no request was answered.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.values[metric as usize]
    }

    pub(crate) fn encoded(&self, metric: Metric) -> Option<f64> {
        Some(metric.encode(self.get(metric)?, self.point.rate))
    }

    fn read_value(&self, row: Row, metric: Metric, column: Column) -> Result<Option<f64>, Error> {
        let is_time = !matches!(metric, Metric::Throughput | Metric::Blocking);
        let unanswered = is_time && self.get(Metric::Throughput) == Some(0.0);
        if unanswered || Metric::PERCENTILES.contains(&metric) {
            match row.optional_number(column)? {
                None => return Ok(None),
                // Load generators print 0 for the mean of no requests.
                Some(0.0) if unanswered => return Ok(None),
                Some(_) => {}
            }
        }
        let (allowed, cause) = match metric {
            // A short run of random arrivals can exceed its nominal rate, but not by this much.
            Metric::Throughput => (
                0.0..=2.0 * self.point.rate + 10.0,
                "must be requests a second, from 0 to about the arrival rate",
            ),
            Metric::Blocking => (0.0..=1.0, "must be a share from 0 to 1"),
            _ => (
                SHORTEST_TIME..=LONGEST_TIME,
                "must be seconds, above 0 and at most an hour",
            ),
        };
        match row.number(column)? {
            value if allowed.contains(&value) => Ok(Some(value)),
            _ => Err(row.invalid(column, cause)),
        }
    }
}
