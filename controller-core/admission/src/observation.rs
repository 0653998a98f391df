//! What Prometheus and the cluster show at one moment.

use std::time::Duration;

use tailhold_core::{Histogram, Metrics};
use tailhold_predictor::Model;

use crate::{Report, Settings};

/// The input of one step.
#[derive(Clone, Debug)]
pub struct Observation<'a> {
    /// `None` while it is missing or damaged.
    pub model: Option<&'a Model>,
    /// `None` while there are no metrics. No traffic is a window of zero counts.
    pub traffic: Option<Traffic>,
    /// The Apache pods.
    pub fleet: Fleet,
    /// The decision will not be applied.
    pub advisory: bool,
}

/// The requests of one window, counted in front of the limiter.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traffic {
    /// The length of the window.
    pub window: Duration,
    /// How long before the step it ended.
    pub age: Duration,
    /// Some of its samples are missing.
    pub partial: bool,
    /// The requests that were neither refused nor failed.
    pub latency: Histogram,
    /// Requests that were turned away.
    pub refused: f64,
    /// Requests that ended in an error.
    pub failed: f64,
    /// The proxies that each hold a share of the limit, if they can be told apart.
    pub proxies: Option<u32>,
}

impl Traffic {
    /// The end-to-end part of `metrics`.
    pub fn new(metrics: &Metrics, proxies: Option<u32>) -> Self {
        Self {
            window: metrics.window,
            age: metrics.age,
            partial: metrics.partial,
            latency: metrics.latency.clone(),
            refused: metrics.refused,
            failed: metrics.failed,
            proxies,
        }
    }

    pub(crate) fn is_valid(&self) -> bool {
        let is_count = |count: f64| (0.0..1e15).contains(&count);
        !self.window.is_zero()
            && self.latency.is_valid()
            && is_count(self.refused)
            && is_count(self.failed)
    }

    /// Requests a second.
    pub(crate) fn offered(&self) -> f64 {
        self.served() + (self.refused + self.failed) / self.window.as_secs_f64()
    }

    /// Requests a second.
    pub(crate) fn served(&self) -> f64 {
        self.latency.count() / self.window.as_secs_f64()
    }

    pub(crate) fn blocking(&self) -> Option<f64> {
        (self.offered() > 0.0).then(|| 1.0 - self.served() / self.offered())
    }

    pub(crate) fn mean(&self) -> Option<f64> {
        (self.latency.count() > 0.0).then(|| self.latency.sum() / self.latency.count())
    }
}

/// The pods of one Deployment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fleet {
    /// One entry for each Ready pod: `None` where it gave no report.
    pub pods: Vec<Option<Report>>,
    /// Bytes that httpd's container may use.
    pub memory_limit: Option<f64>,
    /// The probes that httpd has to answer.
    pub probes: Option<Probes>,
    /// Pods are being added or replaced.
    pub changing: bool,
    /// Its pods can be replaced without stopping them all.
    pub can_roll: bool,
    /// When the pods were last restarted for a backlog, on the clock of the step.
    pub last_restart: Option<Duration>,
}

impl Fleet {
    pub(crate) fn reports(&self) -> impl Iterator<Item = &Report> {
        self.pods.iter().flatten()
    }

    /// What every Ready pod confirms, if they all do and agree.
    pub fn confirmed(&self) -> Option<Settings> {
        let running = |pod: &Option<Report>| pod.map(|report| report.running);
        let first = running(self.pods.first()?)?;
        let agree = self.pods.iter().all(|pod| running(pod) == Some(first));
        agree.then_some(first)
    }
}

/// HTTP probes, which wait for a worker like any request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Probes {
    /// How many may be in flight at once.
    pub count: u32,
    /// The shortest of their timeouts, in seconds.
    pub timeout: f64,
}
