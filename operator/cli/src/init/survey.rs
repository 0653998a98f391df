//! Finds the latency histograms of workloads, by reading those that they might have.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, bail};
use futures::future::join_all;
use itertools::Itertools;
use strum::IntoEnumIterator;
use tailhold_api::{Latency, MatchOperator, Preset};
use tailhold_core::{Gap, Histogram};
use tailhold_metrics::{
    Matcher, Problem, Reader, Request, TierRequest, UtilizationSource, Workload,
};

use super::{
    candidate::{Labels, WORKLOAD_LABELS, custom, with_preset},
    listing::Listed,
};

/// Names that suggest the time of incoming requests, as classic or native histograms.
const REQUEST_TIME: &str =
    ".*(http|request|rpc|server|response).*(_seconds|_milliseconds|_ms)(_count)?";
/// Those of outgoing requests, and of shared proxies, whose requests are their routes'.
const NOT_REQUEST_TIME: &str =
    ".*(client|outgoing|upstream|timestamp|_max_).*|(traefik|nginx_ingress)_.*";
/// A longer window gives a steadier percentile, but a new service has only the shorter.
const WINDOWS: [Duration; 2] = [Duration::from_secs(300), Duration::from_secs(15)];

pub(super) struct Survey<'a> {
    pub(super) reader: &'a Reader,
    pub(super) endpoint: Option<&'a str>,
}

pub(super) struct Service {
    pub(super) entry: Measured,
    pub(super) tiers: Vec<Tier>,
}

pub(super) struct Tier {
    pub(super) workload: Workload,
    pub(super) own: Option<Measured>,
}

/// A histogram that was read.
#[derive(Clone)]
pub(super) struct Measured {
    pub(super) latency: Latency,
    pub(super) histogram: Histogram,
}

impl Measured {
    pub(super) fn mean(&self) -> Option<f64> {
        let count = self.histogram.count();
        (count > 0.0).then(|| self.histogram.sum() / count)
    }
}

impl Survey<'_> {
    /// With `ordered`, every workload is a tier, in the order given.
    pub(super) async fn service(
        &self,
        listed: &[Listed],
        ordered: bool,
        chosen: Option<Latency>,
    ) -> anyhow::Result<Service> {
        let namespace = &listed[0].workload.namespace;
        let (series, routes) = tokio::try_join!(self.request_times(namespace), self.routes())?;
        let found = listed.iter().map(
            async |Listed {
                       workload, names, ..
                   }| {
                let presets = Preset::iter().filter(|preset| preset.route_label().is_none());
                let own = presets.map(|preset| with_preset(preset, Labels::new()));
                let proxied = routes.iter().filter(|route| names.include(&route.labels));
                let (own, proxied) = tokio::join!(
                    self.first(workload, own.chain(custom(&series, workload)).collect()),
                    self.first(workload, proxied.cloned().collect())
                );
                let workload = workload.clone();
                Ok::<_, Problem>((
                    Tier {
                        workload,
                        own: own?,
                    },
                    proxied?,
                ))
            },
        );
        let mut found: Vec<_> = join_all(found).await.into_iter().try_collect()?;
        if !ordered {
            found.retain(|(tier, proxied)| tier.own.is_some() || proxied.is_some());
            // A caller's time includes that of its callees.
            let time = |(tier, proxied): &(Tier, Option<Measured>)| {
                (
                    proxied.is_some(),
                    proxied
                        .as_ref()
                        .or(tier.own.as_ref())
                        .and_then(Measured::mean),
                )
            };
            found.sort_by(|a, b| {
                time(b)
                    .partial_cmp(&time(a))
                    .unwrap_or(std::cmp::Ordering::Equal)
            });
        }
        let Some((first, proxied)) = found.first() else {
            bail!(
                "found no latency histogram for {} in namespace {namespace}; check that they get requests \
                 and are scraped with namespace and pod labels, or name the workloads with --preset and --label",
                listed.iter().map(|listed| &listed.workload.name).join(", ")
            );
        };
        let entry = match chosen {
            Some(latency) => self.measure(&first.workload, latency).await?,
            // A proxy also sees the time that requests wait to be accepted.
            None => proxied.clone().or(first.own.clone()).with_context(|| {
                format!(
                    "found no latency histogram for {}; name one with --preset and --label",
                    first.workload.name
                )
            })?,
        };
        let tiers = found.into_iter().map(|(tier, proxied)| Tier {
            own: tier.own.or(proxied),
            ..tier
        });
        Ok(Service {
            entry,
            tiers: tiers.collect(),
        })
    }

    async fn request_times(&self, namespace: &str) -> Result<Vec<Labels>, Problem> {
        let matchers = [
            Matcher::new("namespace", MatchOperator::Equal, namespace),
            Matcher::new("__name__", MatchOperator::Matches, REQUEST_TIME),
            Matcher::new("__name__", MatchOperator::NotMatches, NOT_REQUEST_TIME),
        ];
        let by = [&["__name__", "pod"][..], &WORKLOAD_LABELS].concat();
        self.reader.inventory(self.endpoint, &matchers, &by).await
    }

    /// Every route of the shared proxies.
    async fn routes(&self) -> Result<Vec<Latency>, Problem> {
        let mut routes = Vec::new();
        for (preset, route) in
            Preset::iter().filter_map(|preset| Some((preset, preset.route_label()?)))
        {
            let name = format!("{}(_count)?", preset.histogram());
            let matchers = [Matcher::new("__name__", MatchOperator::Matches, name)];
            let names = match preset {
                Preset::IngressNginx => vec!["namespace", "service"],
                _ => vec![route],
            };
            let pairs = names
                .into_iter()
                .map(|name| [format!("exported_{name}"), name.into()])
                .collect_vec();
            let by = pairs.iter().flatten().map(String::as_str).collect_vec();
            for series in self.reader.inventory(self.endpoint, &matchers, &by).await? {
                // Where the scrape renamed the proxy's label, the plain one names the proxy itself.
                let labels = pairs
                    .iter()
                    .filter_map(|pair| pair.iter().find_map(|name| series.get_key_value(name)));
                routes.push(with_preset(
                    preset,
                    labels.map(|(k, v)| (k.clone(), v.clone())).collect(),
                ));
            }
        }
        Ok(routes)
    }

    /// The first candidate with requests, or else the first that exists.
    async fn first(
        &self,
        workload: &Workload,
        candidates: Vec<Latency>,
    ) -> Result<Option<Measured>, Problem> {
        let results = join_all(
            candidates
                .into_iter()
                .map(|latency| self.measure(workload, latency)),
        )
        .await;
        let (measured, problems): (Vec<_>, Vec<_>) = results.into_iter().partition_result();
        match problems
            .into_iter()
            .find(|problem| problem.cause.gap() == Gap::Unreachable)
        {
            Some(failure) => Err(failure),
            None => Ok(measured
                .into_iter()
                .min_by_key(|measured| measured.mean().is_none())),
        }
    }

    async fn measure(&self, workload: &Workload, latency: Latency) -> Result<Measured, Problem> {
        let read = async |interval| {
            let request = Request {
                endpoint: self.endpoint.map(Into::into),
                interval,
                latency: latency.clone(),
                tiers: vec![TierRequest {
                    workload: workload.clone(),
                    latency: None,
                    utilization: UtilizationSource::Cpu(BTreeMap::new()),
                }],
                dependencies: Vec::new(),
            };
            self.reader.read(&request).await.metrics
        };
        let (long, short) = tokio::join!(read(WINDOWS[0]), read(WINDOWS[1]));
        let histogram = long.or(short)?.latency;
        Ok(Measured { latency, histogram })
    }
}
