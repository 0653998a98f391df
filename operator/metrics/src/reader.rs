//! Turns a request into the controller's metrics.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant, SystemTime},
};

use futures::future::join_all;
use itertools::Itertools;
use tailhold_core::{Gap, Metrics, TierMetrics};

use crate::{
    Cause, ConfigError, EndpointConfig, Latency, Problem, Reading, Request, TierRequest, Workload,
    batcher::{Batcher, GATHERING},
    endpoint::Endpoint,
    latency::{self, Rates},
    pods::Pods,
    preset::Source,
    store::{ScrapeIntervals, Store},
    utilization,
};

/// Reads from a set of named endpoints. Clones share their connections and their batches.
#[derive(Clone)]
pub struct Reader(Arc<Shared>);

struct Shared {
    endpoints: Vec<(Arc<Batcher>, ScrapeIntervals)>,
    /// The evaluation time that reads share while they gather, and when it was taken.
    moment: Mutex<Option<(Instant, Duration)>>,
}

impl Reader {
    /// Checks the configuration. Files of secrets are read at each query, not here.
    pub fn new(endpoints: Vec<EndpointConfig>) -> Result<Self, ConfigError> {
        // An error means that the program has chosen its provider already.
        #[expect(deprecated, reason = "ring is the provider that kube is built with")]
        let provider = rustls::crypto::ring::default_provider();
        provider.install_default().ok();
        if let Some(name) = endpoints.iter().map(|e| &e.name).duplicates().next() {
            return Err(ConfigError {
                name: name.clone(),
                cause: "two endpoints have this name".into(),
            });
        }
        let connect = |config| Ok((Batcher::new(Endpoint::new(config)?), Mutex::default()));
        Ok(Self(Arc::new(Shared {
            endpoints: endpoints.into_iter().map(connect).try_collect()?,
            moment: Mutex::default(),
        })))
    }

    /// Reads the latest window. Calls that start within 25 ms of each other share their queries.
    pub async fn read(&self, request: &Request) -> Reading {
        self.read_at(request, self.now()).await
    }

    /// Reads the window that was the latest at `at`, the time since the Unix epoch.
    pub async fn read_at(&self, request: &Request, at: Duration) -> Reading {
        let mut warnings = Vec::new();
        let metrics = match self.store(request.endpoint.as_deref(), at, request.interval) {
            Ok(store) => Box::pin(assemble(store, request, &mut warnings)).await,
            Err(problem) => Err(problem),
        };
        Reading { metrics, warnings }
    }

    pub(crate) fn now(&self) -> Duration {
        let mut moment = self.0.moment.lock().unwrap_or_else(PoisonError::into_inner);
        moment.take_if(|(taken, _)| taken.elapsed() > GATHERING);
        let clock = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        moment.get_or_insert_with(|| (Instant::now(), clock())).1
    }

    pub(crate) fn store(
        &self,
        name: Option<&str>,
        at: Duration,
        interval: Duration,
    ) -> Result<Store<'_>, Problem> {
        let endpoints = &self.0.endpoints;
        let names = || {
            endpoints
                .iter()
                .map(|(b, _)| b.endpoint.config.name.as_str())
        };
        let Some(index) = names().position(|known| name.is_none_or(|name| name == known)) else {
            let message = match (name, names().join(", ")) {
                (Some(name), known) if !known.is_empty() => {
                    format!("no Prometheus endpoint is named {name:?}; there are: {known}")
                }
                _ => "no Prometheus endpoint is configured".into(),
            };
            return Err(Problem::new(Cause::UnknownEndpoint, message));
        };
        let (batcher, scrape_intervals) = &endpoints[index];
        Ok(Store {
            batcher,
            archive: None,
            scrape_intervals,
            at,
            interval,
        })
    }
}

pub(crate) async fn assemble(
    store: Store<'_>,
    request: &Request,
    warnings: &mut Vec<Problem>,
) -> Result<Metrics, Problem> {
    let entry = Source::new(&request.latency, request.tiers.first().map(|t| &t.workload))?;
    let tiers = request.tiers.iter().enumerate().map(async |(index, tier)| {
        tokio::join!(
            tier_rates(store, request, index, tier),
            utilization::read(store, &tier.utilization, &tier.workload)
        )
    });
    let dependencies = request.dependencies.iter();
    let dependencies = dependencies.map(|latency| required_rates(store, latency, None));
    let (mut entry, (tiers, dependencies)) =
        tokio::try_join!(latency::end_to_end(store, &entry), async {
            Ok(tokio::join!(join_all(tiers), join_all(dependencies)))
        })?;

    let window = entry.located.window.length();
    let mut findings = Findings {
        warnings,
        incomplete: false,
        partial: false,
    };
    findings.warnings.extend(entry.warning.take());
    findings.weigh(&entry.rates);
    let mut tier_metrics = Vec::new();
    for (index, (tier, (rates, utilization))) in request.tiers.iter().zip(tiers).enumerate() {
        let subject = format!("tier {}", tier.workload.name);
        let timing_lost = rates.is_err();
        let own = findings.accept(&subject, rates).flatten();
        let is_entry = index == 0 && tier.latency.is_none();
        let rates = own.as_ref().or(is_entry.then_some(&entry.rates));
        tier_metrics.push(TierMetrics {
            timing: rates.map(|rates| findings.weigh(rates).timing(window)),
            timing_lost,
            utilization: findings.accept(&subject, utilization).flatten(),
            scraped: rates.and_then(|rates| rates.scraped(&Pods::of(&tier.workload))),
        });
    }
    let dependencies = dependencies.into_iter().map(|rates| {
        let rates = findings.accept("a dependency", rates)?;
        Some(findings.weigh(&rates).timing(window))
    });
    let dependencies = dependencies.collect();
    if findings.partial {
        findings.warnings.push(store.partial_reply());
    }
    Ok(Metrics {
        partial: findings.partial || findings.incomplete,
        tiers: tier_metrics,
        dependencies,
        ..entry.into_metrics()
    })
}

/// What is wrong with a window that can still be used.
struct Findings<'a> {
    warnings: &'a mut Vec<Problem>,
    incomplete: bool,
    partial: bool,
}

impl Findings<'_> {
    fn accept<T>(&mut self, subject: &str, result: Result<T, Problem>) -> Option<T> {
        let warn = |problem: Problem| {
            self.incomplete |= problem.cause.gap() == Gap::Unreachable;
            let message = format!("{subject}: {problem}");
            self.warnings.push(Problem { message, ..problem });
        };
        result.map_err(warn).ok()
    }

    fn weigh<'r>(&mut self, rates: &'r Rates) -> &'r Rates {
        self.incomplete |= rates.incomplete;
        self.partial |= rates.partial;
        rates
    }
}

/// `None` for a tier with no histogram of its own.
async fn tier_rates(
    store: Store<'_>,
    request: &Request,
    index: usize,
    tier: &TierRequest,
) -> Result<Option<Rates>, Problem> {
    if let Some(latency) = &tier.latency {
        let rates = required_rates(store, latency, Some(&tier.workload));
        return rates.await.map(Some);
    }
    let Some(inherited) = request.latency.inherited().filter(|_| index > 0) else {
        return Ok(None);
    };
    let source = Source::new(&inherited, Some(&tier.workload))?;
    match latency::rates(store, &source).await? {
        // A database behind an instrumented service has no such histogram, and that is no fault.
        None if latency::was_seen(store, &source) => Err(latency::absent(store, &source).await),
        rates => Ok(rates),
    }
}

async fn required_rates(
    store: Store<'_>,
    latency: &Latency,
    workload: Option<&Workload>,
) -> Result<Rates, Problem> {
    let source = Source::new(latency, workload)?;
    match latency::rates(store, &source).await? {
        Some(rates) => Ok(rates),
        None => Err(latency::absent(store, &source).await),
    }
}
