//! The query API's answers. prometheus-http-query's own types drop warnings and native histograms.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Deserializer};
use tailhold_core::Bucket;

/// The body of every answer.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Envelope<T> {
    pub(crate) data: Option<T>,
    pub(crate) error: Option<String>,
    pub(crate) error_type: Option<String>,
    #[serde(default)]
    warnings: Vec<String>,
    /// VictoriaMetrics's marker.
    #[serde(default)]
    is_partial: bool,
}

impl<T> Envelope<T> {
    /// Prometheus 2 lists advice on style among the warnings, and that loses no data.
    pub(crate) fn is_partial(&self) -> bool {
        self.is_partial || self.warnings.iter().any(|w| !w.starts_with("PromQL info"))
    }
}

/// The `data` of an instant or range query.
#[derive(Deserialize)]
pub(crate) struct Results<T> {
    pub(crate) result: Vec<T>,
}

/// One series of a range query's result.
#[derive(Deserialize)]
pub(crate) struct Course {
    metric: Labels,
    #[serde(default)]
    values: Vec<(f64, Number)>,
    #[serde(default)]
    histograms: Vec<(f64, NativeHistogram)>,
}

impl Course {
    /// What an instant query would have given at each time.
    pub(crate) fn rows(self) -> impl Iterator<Item = (f64, Row)> {
        let metric = self.metric;
        let values = self.values.into_iter().map(|v| (v.0, Some(v), None));
        let histograms = self.histograms.into_iter().map(|h| (h.0, None, Some(h)));
        values
            .chain(histograms)
            .map(move |(time, value, histogram)| {
                let metric = metric.clone();
                (
                    time,
                    Row {
                        metric,
                        value,
                        histogram,
                    },
                )
            })
    }
}

/// One series of an instant query's result.
#[derive(Debug, Deserialize)]
pub(crate) struct Row {
    metric: Labels,
    value: Option<(f64, Number)>,
    histogram: Option<(f64, NativeHistogram)>,
}

impl Row {
    /// An absent label is an empty one, as in PromQL.
    pub(crate) fn label(&self, name: &str) -> &str {
        let found = self.labels().find(|(label, _)| *label == name);
        found.map_or("", |(_, value)| value)
    }

    pub(crate) fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.metric
            .0
            .iter()
            .map(|(name, value)| (&**name, &**value))
    }

    /// NaN for a histogram, so that a metric of the wrong type reads as invalid.
    pub(crate) fn value(&self) -> f64 {
        self.value.map_or(f64::NAN, |(_, Number(value))| value)
    }

    /// The buckets of a native histogram, in its own unit.
    pub(crate) fn native_buckets(&self) -> impl Iterator<Item = Bucket> {
        let buckets = self.histogram.iter().flat_map(|(_, h)| &h.buckets);
        buckets.map(|&(_, Number(lower), Number(upper), Number(count))| Bucket {
            // The lowest bucket reaches below zero.
            lower: lower.max(0.0),
            upper,
            count,
        })
    }
}

/// A fleet's step holds thousands of rows, and a map of a few labels is mostly empty slots.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "BTreeMap<Box<str>, Box<str>>")]
struct Labels(Arc<[(Box<str>, Box<str>)]>);

impl From<BTreeMap<Box<str>, Box<str>>> for Labels {
    fn from(labels: BTreeMap<Box<str>, Box<str>>) -> Self {
        Self(labels.into_iter().collect())
    }
}

#[derive(Debug, Deserialize)]
struct NativeHistogram {
    /// Which ends are closed, the two bounds and the count.
    #[serde(default)]
    buckets: Vec<(u8, Number, Number, Number)>,
}

/// Numbers come as strings, since JSON has no NaN or infinity.
#[derive(Clone, Copy, Debug)]
struct Number(f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&str>::deserialize(deserializer)?;
        text.parse().map(Self).map_err(serde::de::Error::custom)
    }
}
