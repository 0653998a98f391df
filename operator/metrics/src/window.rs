//! The shortest and freshest stretch of samples that covers a control period.

use std::time::Duration;

/// A whole number of scrapes, ending at the newest sample.
///
/// Because it ends there, a store's ingestion lag needs no setting, and a pod that has missed its
/// turn drops out long before Prometheus would mark its series stale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Window {
    scrape: Duration,
    scrapes: u32,
    offset: Duration,
}

impl Window {
    /// `idle` is the age of the newest sample.
    pub(crate) fn new(scrape: Duration, interval: Duration, idle: Duration) -> Self {
        // Offsets are rounded down to quarters of a scrape, so that services share queries.
        let quarter = scrape / 4;
        Self {
            scrape,
            scrapes: (interval.div_duration_f64(scrape) - 0.1).ceil().max(1.0) as u32,
            offset: quarter * idle.div_duration_f64(quarter) as u32,
        }
    }

    pub(crate) fn length(self) -> Duration {
        self.scrape * self.scrapes
    }

    /// How a series with this many samples in [`Self::samples`] covers the window.
    pub(crate) fn coverage(self, samples: f64) -> Coverage {
        let whole = f64::from(self.scrapes + 1);
        match samples {
            _ if samples < whole - f64::from(self.scrapes / 5) => Coverage::Short,
            _ if samples < whole => Coverage::Patchy,
            _ if samples > whole + 1.0 => Coverage::Dense,
            _ => Coverage::Whole,
        }
    }

    /// The range vector that holds the window's samples of every live series, whatever its phase.
    pub(crate) fn samples(self, series: &str) -> String {
        self.range(series, self.length() + self.scrape * 5 / 4)
    }

    /// A counter's increase a second. `irate` reads exactly the last scrape.
    pub(crate) fn rate(self, series: &str) -> String {
        let function = if self.scrapes == 1 { "irate" } else { "rate" };
        format!("{function}({})", self.samples(series))
    }

    /// A gauge's mean.
    pub(crate) fn mean(self, series: &str) -> String {
        let samples = self.range(series, self.length() + self.scrape / 4);
        format!("avg_over_time({samples})")
    }

    fn range(self, series: &str, length: Duration) -> String {
        match (length.as_millis(), self.offset.as_millis()) {
            (length, 0) => format!("{series}[{length}ms]"),
            (length, offset) => format!("{series}[{length}ms] offset {offset}ms"),
        }
    }
}

/// How well samples fill a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coverage {
    /// Too few: a rate would understate the load.
    Short,
    /// A scrape or two is missing.
    Patchy,
    Whole,
    /// More than fit, so the scrape interval is shorter than was measured.
    Dense,
}
