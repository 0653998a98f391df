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

/// Names that suggest the time of incoming requests, as classic or native histograms.
const REQUEST_TIME: &str =
    ".*(http|request|rpc|server|response).*(_seconds|_milliseconds|_ms)(_count)?";
/// Those of outgoing requests, and of shared proxies, whose requests are their routes'.
const NOT_REQUEST_TIME: &str =
    ".*(client|outgoing|upstream|timestamp|_max_).*|(traefik|nginx_ingress)_.*";
/// Labels that often name a workload, best first.
const WORKLOAD_LABELS: [&str; 4] = ["service", "app", "app_kubernetes_io_name", "job"];
/// A longer window gives a steadier percentile, but a new service has only the shorter.
const WINDOWS: [Duration; 2] = [Duration::from_secs(300), Duration::from_secs(15)];

type Labels = BTreeMap<String, String>;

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
        workloads: &[Workload],
        ordered: bool,
        chosen: Option<Latency>,
    ) -> anyhow::Result<Service> {
        let namespace = &workloads[0].namespace;
        let (series, routes) = tokio::try_join!(self.request_times(namespace), self.routes())?;
        let found = workloads.iter().map(async |workload| {
            let presets = Preset::iter().filter(|preset| preset.route_label().is_none());
            let own = presets.map(|preset| with_preset(preset, Labels::new()));
            let proxied = routes
                .iter()
                .filter(|route| leads_to(&route.labels, workload));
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
        });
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
                workloads.iter().map(|workload| &workload.name).join(", ")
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
                latency: (&latency).into(),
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

fn with_preset(preset: Preset, labels: Labels) -> Latency {
    Latency {
        preset: Some(preset),
        labels,
        ..Latency::default()
    }
}

/// Proxies name a route after its namespace and its Service or route object, which is taken to be
/// called like the workload: `shop-web-80@kubernetes`, `httproute/shop/web/rule/0`.
fn leads_to(route: &Labels, workload: &Workload) -> bool {
    let Workload {
        namespace, name, ..
    } = workload;
    match &route.values().collect_vec()[..] {
        [first, second] => {
            [*first, *second] == [namespace, name] || [*second, *first] == [namespace, name]
        }
        [value] => {
            let port = value.strip_prefix(&format!("{namespace}-{name}-"));
            port.is_some_and(|port| !port.contains('-'))
                || value.contains(&format!("/{namespace}/{name}/"))
        }
        _ => false,
    }
}

/// The workload's histograms that no preset knows, each selected by a label that is its alone.
fn custom(series: &[Labels], workload: &Workload) -> Vec<Latency> {
    let is_own = |labels: &&Labels| labels.get("pod").is_some_and(|pod| workload.owns(pod));
    let names = series
        .iter()
        .filter(is_own)
        .filter_map(|labels| labels.get("__name__"));
    let latency = |name: &String| {
        let of_name = series
            .iter()
            .filter(|labels| labels.get("__name__") == Some(name));
        let (own, others): (Vec<_>, Vec<_>) = of_name.partition(is_own);
        let telling = WORKLOAD_LABELS.into_iter().find_map(|label| {
            let value = own
                .iter()
                .map(|labels| labels.get(label))
                .all_equal_value()
                .ok()??;
            let alone = others.iter().all(|labels| labels.get(label) != Some(value));
            // A job may come to cover other workloads, unless it is named after this one.
            (alone && value.contains(&workload.name)).then(|| (label.to_owned(), value.clone()))
        });
        let by_pod = telling.is_none().then(|| tailhold_api::Matcher {
            label: "pod".into(),
            operator: MatchOperator::Matches,
            value: workload.pod_pattern(),
        });
        Latency {
            histogram: Some(name.trim_end_matches("_count").into()),
            labels: [("namespace".into(), workload.namespace.clone())]
                .into_iter()
                .chain(telling)
                .collect(),
            matchers: by_pod.into_iter().collect(),
            ..Latency::default()
        }
    };
    names.dedup().map(latency).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn web() -> Workload {
        Workload {
            namespace: "shop".into(),
            kind: "Deployment".into(),
            name: "web".into(),
        }
    }

    fn labels(pairs: &[(&str, &str)]) -> Labels {
        pairs
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect()
    }

    #[test]
    fn a_route_leads_to_the_workload_of_its_name_and_namespace() {
        for (route, expected) in [
            (&[("service", "shop-web-80@kubernetes")][..], true),
            (&[("service", "shop-web-api-80@kubernetes")], false),
            (&[("service", "staging-web-80@kubernetes")], false),
            (&[("envoy_cluster_name", "httproute/shop/web/rule/0")], true),
            (&[("exported_namespace", "shop"), ("service", "web")], true),
            (&[("namespace", "staging"), ("service", "web")], false),
        ] {
            assert_eq!(leads_to(&labels(route), &web()), expected, "{route:?}");
        }
    }

    #[test]
    fn an_unknown_histogram_is_selected_by_a_label_of_its_own_or_else_by_pod() {
        let series = |label, values: [&str; 2]| {
            let pods = ["web-7d9f8c6b54-x7k2p", "app-7d9f8c6b54-x7k2p"];
            let name = ("__name__", "request_seconds_count");
            [0, 1].map(|index| labels(&[name, ("pod", pods[index]), (label, values[index])]))
        };
        let found = custom(&series("app", ["web", "app"]), &web());
        assert_eq!(found[0].histogram.as_deref(), Some("request_seconds"));
        assert_eq!(
            found[0].labels,
            labels(&[("namespace", "shop"), ("app", "web")])
        );
        let found = custom(&series("job", ["web", "web"]), &web());
        assert_eq!(found[0].labels, labels(&[("namespace", "shop")]));
        assert_eq!(found[0].matchers[0].value, web().pod_pattern());
    }
}
