//! A closed loop in virtual time: the pods take up each decision at once.

use std::{sync::LazyLock, time::Duration};

use tailhold_admission::{
    Config, Controller, Decision, Fleet, Observation, Report, Settings, Traffic,
};
use tailhold_core::Histogram;
use tailhold_predictor::{
    Conditions, Metric, Model, Mpm, Options, Point, Prediction, Sample, Span, train,
};

pub(crate) const INTERVAL: Duration = Duration::from_secs(15);
pub(crate) const MEBIBYTE: f64 = 1_048_576.0;

static MODEL: LazyLock<Model> = LazyLock::new(|| {
    let samples =
        Sample::read_all(include_bytes!("../../../../examples/admission/samples.csv")).unwrap();
    let conditions = Conditions {
        mpm: Some(Mpm::Event),
        memory_per_worker: Some(20 << 20),
        ..Conditions::default()
    };
    train(
        &samples,
        Options {
            conditions,
            ..Options::default()
        },
    )
    .unwrap()
    .model
});

pub(crate) struct Rig {
    pub(crate) controller: Controller,
    pub(crate) config: Config,
    pub(crate) fleet: Fleet,
    pub(crate) model: Option<&'static Model>,
    /// Requests a second in front of the limiter. `None` while there are no metrics.
    pub(crate) offered: Option<f64>,
    pub(crate) proxies: u32,
    /// How many times as long the pods really take.
    pub(crate) slowdown: f64,
    /// Applied to each window before the controller sees it.
    pub(crate) distort: fn(&mut Traffic),
    pub(crate) restarts: u32,
    limit: f64,
    now: Duration,
}

impl Rig {
    /// Pods with Debian's settings, at a third of their capacity.
    pub(crate) fn new(pods: usize) -> Self {
        let report = Report {
            mpm: Mpm::Event,
            running: Settings {
                workers: 150,
                backlog: 511,
            },
            max_workers: 256,
            somaxconn: 4096,
            connection_limit: None,
        };
        Self {
            controller: Controller::default(),
            config: Config {
                statistic: Metric::P95,
                response_time: 0.3,
                max_blocking: Some(0.01),
                min_throughput: None,
                workers: Span { min: 2, max: 256 },
                backlog: None,
                min_rate: 5.0,
                limiter_patience: 0.0,
            },
            fleet: Fleet {
                pods: vec![Some(report); pods],
                can_roll: true,
                ..Fleet::default()
            },
            model: Some(&MODEL),
            offered: Some(17.0 * pods as f64),
            proxies: 2,
            slowdown: 1.0,
            distort: |_| {},
            restarts: 0,
            limit: f64::INFINITY,
            now: Duration::from_secs(1_000_000),
        }
    }

    pub(crate) fn pods(&mut self) -> impl Iterator<Item = &mut Report> {
        self.fleet.pods.iter_mut().flatten()
    }

    /// What one pod does with its share of `admitted`, before its slowdown.
    fn performance(&self, admitted: f64) -> Option<Prediction> {
        let Settings { workers, backlog } = self.fleet.pods.iter().flatten().next()?.running;
        let rate = self.slowdown * admitted / self.fleet.pods.len() as f64;
        Some(MODEL.predict(Point {
            workers,
            backlog,
            rate,
        }))
    }

    pub(crate) fn p95(&self) -> f64 {
        self.slowdown
            * self
                .performance(self.offered.unwrap().min(self.limit))
                .unwrap()
                .p95
                .unwrap()
    }

    fn traffic(&self) -> Option<Traffic> {
        let (offered, seconds) = (self.offered?, INTERVAL.as_secs_f64());
        let admitted = offered.min(self.limit);
        let pod = self.performance(admitted)?;
        let (served, p95) = (admitted * seconds * (1.0 - pod.blocking), self.p95());
        // Under a flood, nearly all of the limiter's patience is used.
        let wait = 0.8 * self.config.limiter_patience * f64::from(self.proxies) / self.limit;
        let wait = if offered > self.limit { wait } else { 0.0 };
        let p95 = p95 + wait;
        let buckets = [
            (0.95 * p95, 0.94 * served),
            (1.05 * p95, 0.96 * served),
            (f64::INFINITY, served),
        ];
        let mut traffic = Traffic {
            window: INTERVAL,
            latency: Histogram::from_cumulative(
                buckets,
                served * (self.slowdown * pod.response_time + wait),
            ),
            refused: (offered - admitted) * seconds,
            failed: admitted * seconds - served,
            proxies: Some(self.proxies),
            ..Traffic::default()
        };
        (self.distort)(&mut traffic);
        Some(traffic)
    }

    pub(crate) fn step(&mut self) -> Decision {
        self.now += INTERVAL;
        let observation = Observation {
            model: self.model,
            traffic: self.traffic(),
            fleet: self.fleet.clone(),
            advisory: false,
        };
        let decision = self.controller.step(self.now, &self.config, &observation);
        self.limit = decision.limit.map_or(self.limit, |limit| limit.total);
        for pod in self.pods() {
            pod.running.workers = decision.workers.unwrap_or(pod.running.workers);
            pod.running.backlog = decision
                .backlog
                .filter(|_| decision.restart)
                .unwrap_or(pod.running.backlog);
        }
        if decision.restart {
            (self.restarts, self.fleet.last_restart) = (self.restarts + 1, Some(self.now));
        }
        decision
    }

    /// The last of this many steps.
    pub(crate) fn run(&mut self, steps: u32) -> Decision {
        (1..steps).for_each(|_| drop(self.step()));
        self.step()
    }
}

pub(crate) fn total(decision: &Decision) -> f64 {
    decision.limit.unwrap().total
}
