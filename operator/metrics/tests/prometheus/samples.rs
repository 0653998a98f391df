//! Made-up pods and their samples, in the form of Prometheus's remote write protocol.

use std::{collections::BTreeMap, time::Duration};

use prost::Message;
use tailhold_core::Metrics;
use tailhold_metrics::{
    Latency, Problem, Reader, Request, TierRequest, UtilizationSource, Workload,
};

/// When tests read. Other times are seconds from then.
pub(crate) const NOW: Duration = Duration::from_secs(1_700_000_000);
/// The NaN by which Prometheus marks a series as ended.
const STALE: u64 = 0x7ff0_0000_0000_0002;
/// Bounds in seconds, and the share of requests within each. The p95 is 0.75 s.
pub(crate) const BUCKETS: [(f64, f64); 5] = [
    (0.125, 0.0),
    (0.25, 0.5),
    (0.5, 0.9),
    (1.0, 1.0),
    (f64::INFINITY, 1.0),
];
pub(crate) const MEAN_LATENCY: f64 = 0.3;

#[derive(Clone, Message)]
pub(crate) struct TimeSeries {
    #[prost(message, repeated, tag = 1)]
    labels: Vec<Label>,
    #[prost(message, repeated, tag = 2)]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = 4)]
    histograms: Vec<NativeSample>,
}

#[derive(Clone, Message)]
struct Label {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(string, tag = 2)]
    value: String,
}

#[derive(Clone, Message)]
struct Sample {
    #[prost(double, tag = 1)]
    value: f64,
    #[prost(int64, tag = 2)]
    timestamp: i64,
}

/// With schema 0, bucket `i` ends at 2 to the power `i`.
#[derive(Clone, Message)]
struct NativeSample {
    #[prost(uint64, optional, tag = 1)]
    count: Option<u64>,
    #[prost(double, tag = 3)]
    sum: f64,
    #[prost(message, repeated, tag = 11)]
    spans: Vec<Span>,
    #[prost(sint64, repeated, tag = 12)]
    deltas: Vec<i64>,
    #[prost(int64, tag = 15)]
    timestamp: i64,
}

#[derive(Clone, Message)]
struct Span {
    #[prost(sint32, tag = 1)]
    offset: i32,
    #[prost(uint32, tag = 2)]
    length: u32,
}

/// A scraped process.
#[derive(Clone)]
pub(crate) struct Pod {
    labels: BTreeMap<String, String>,
    scrape: f64,
    first: f64,
    last: f64,
    stale: bool,
}

impl Pod {
    /// A pod of a Deployment in `shop`, scraped every 15 s for five minutes, last a second ago.
    pub(crate) fn of(workload: &str, number: u32) -> Self {
        let pod = Self {
            labels: BTreeMap::new(),
            scrape: 15.0,
            first: -300.0,
            last: -1.0,
            stale: false,
        };
        pod.label("namespace", "shop")
            .label("service", workload)
            .label("pod", &format!("{workload}-7d9f8c6b54-{number:05}"))
    }

    /// An empty value removes the label.
    pub(crate) fn label(mut self, name: &str, value: &str) -> Self {
        self.labels.insert(name.into(), value.into());
        self.labels.retain(|_, value| !value.is_empty());
        self
    }

    pub(crate) fn every(self, scrape: f64) -> Self {
        Self { scrape, ..self }
    }

    pub(crate) fn since(self, first: f64) -> Self {
        Self { first, ..self }
    }

    pub(crate) fn until(self, last: f64) -> Self {
        Self { last, ..self }
    }

    /// The scrape after the last one fails.
    pub(crate) fn then_down(self) -> Self {
        Self {
            stale: true,
            ..self
        }
    }

    fn times(&self) -> impl Iterator<Item = f64> {
        let scrapes = ((self.last - self.first) / self.scrape) as u32;
        (0..=scrapes)
            .rev()
            .map(|back| self.last - f64::from(back) * self.scrape)
    }

    fn empty(&self, metric: &str) -> TimeSeries {
        let labels = self.clone().label("__name__", metric).labels.into_iter();
        TimeSeries {
            labels: labels.map(|(name, value)| Label { name, value }).collect(),
            ..TimeSeries::default()
        }
    }

    pub(crate) fn series(&self, metric: &str, value: impl Fn(f64) -> f64) -> Vec<TimeSeries> {
        let end = self
            .stale
            .then_some((self.last + self.scrape, f64::from_bits(STALE)));
        let samples = self.times().map(|time| (time, value(time))).chain(end);
        let samples = samples.map(|(time, value)| Sample {
            value,
            timestamp: milliseconds(time),
        });
        vec![TimeSeries {
            samples: samples.collect(),
            ..self.empty(metric)
        }]
    }

    /// The classic histogram `latency_seconds`, at `rate` requests a second.
    pub(crate) fn serving(&self, rate: f64) -> Vec<TimeSeries> {
        self.histogram("latency_seconds", 1.0, steady(rate))
    }

    /// A classic histogram of [`BUCKETS`], in a unit of which a second has `scale`.
    pub(crate) fn histogram(
        &self,
        metric: &str,
        scale: f64,
        count: impl Fn(f64) -> f64,
    ) -> Vec<TimeSeries> {
        let buckets = BUCKETS.map(|(bound, share)| ((bound * scale).to_string(), share));
        let sum = |time| count(time) * MEAN_LATENCY * scale;
        let mut series = self.buckets(metric, &buckets, &count);
        series.extend(self.series(&format!("{metric}_count"), &count));
        series.extend(self.series(&format!("{metric}_sum"), sum));
        series
    }

    pub(crate) fn buckets(
        &self,
        metric: &str,
        buckets: &[(String, f64)],
        count: impl Fn(f64) -> f64,
    ) -> Vec<TimeSeries> {
        let series = buckets.iter().flat_map(|(bound, share)| {
            let pod = self.clone().label("le", &bound.replace("inf", "+Inf"));
            pod.series(&format!("{metric}_bucket"), |time| count(time) * share)
        });
        series.collect()
    }

    /// What [`Self::serving`] gives, as a native histogram. `rate` must be a multiple of ten.
    pub(crate) fn serving_natively(&self, rate: f64) -> Vec<TimeSeries> {
        let histograms = self.times().map(|time| {
            let tenth = (steady(rate)(time) / 10.0) as i64;
            NativeSample {
                count: Some(10 * tenth as u64),
                sum: 10.0 * tenth as f64 * MEAN_LATENCY,
                spans: vec![Span {
                    offset: -2,
                    length: 3,
                }],
                deltas: vec![5 * tenth, -tenth, -3 * tenth],
                timestamp: milliseconds(time),
            }
        });
        vec![TimeSeries {
            histograms: histograms.collect(),
            ..self.empty("latency_seconds")
        }]
    }
}

fn milliseconds(time: f64) -> i64 {
    NOW.as_millis() as i64 + (time * 1e3).round() as i64
}

/// A counter that has risen at `rate` for long.
pub(crate) fn steady(rate: f64) -> impl Fn(f64) -> f64 {
    move |time| rate * (time + 100_000.0)
}

pub(crate) fn latency(service: &str) -> Latency {
    Latency {
        histogram: Some("latency_seconds".into()),
        labels: [("namespace", "shop"), ("service", service)]
            .map(|(name, value)| (name.into(), value.into()))
            .into(),
        ..Latency::default()
    }
}

/// A service whose tiers are Deployments in `shop`, each with the histogram `latency_seconds`.
pub(crate) fn request(tiers: &[&str]) -> Request {
    let tier = |(index, name): (usize, &&str)| TierRequest {
        workload: Workload {
            namespace: "shop".into(),
            kind: "Deployment".into(),
            name: (*name).into(),
        },
        latency: (index > 0).then(|| latency(name)),
        utilization: UtilizationSource::Cpu(BTreeMap::new()),
    };
    Request {
        endpoint: None,
        interval: Duration::from_secs(15),
        latency: latency(tiers[0]),
        tiers: tiers.iter().enumerate().map(tier).collect(),
        dependencies: Vec::new(),
    }
}

pub(crate) async fn read(reader: &Reader, request: &Request) -> Result<Metrics, Problem> {
    reader.read_at(request, NOW).await.metrics
}

/// Served requests a second.
pub(crate) fn load(metrics: &Metrics) -> f64 {
    metrics.latency.count() / metrics.window.as_secs_f64()
}

#[track_caller]
pub(crate) fn assert_near(actual: f64, expected: f64) {
    let close = (actual - expected).abs() <= 1e-6 * expected.abs().max(1.0);
    assert!(close, "{actual} is not {expected}");
}
