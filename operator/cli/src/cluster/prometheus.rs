//! Finds the Prometheus that a guarantee uses, and a way to it.

use std::{fs::File, path::PathBuf, time::Duration};

use anyhow::{Context, bail};
use itertools::Itertools;
use k8s_openapi::api::core::v1::Service;
use kube::{Api, ResourceExt, api::ListParams};
use tailhold_api::Settings;
use tailhold_metrics::{EndpointConfig, Reader};

use super::{Cluster, Installation, tunnel};

/// How the usual charts and the Prometheus operator end the name of the server's Service.
const SERVICE_NAMES: [&str; 4] = [
    "prometheus",
    "prometheus-server",
    "prometheus-k8s",
    "prometheus-operated",
];
const NAME_IT: &str = "name one with --prometheus URL";

#[derive(clap::Args)]
#[command(next_help_heading = "Prometheus")]
pub(crate) struct PrometheusArgs {
    /// Its address; that of a Service is reached by a port-forward [default: the operator's, or the cluster's only one]
    #[arg(long, value_name = "URL", env = "TAILHOLD_PROMETHEUS")]
    prometheus: Option<String>,
    /// A file of `endpoints`, as in the chart's values, for a Prometheus that needs credentials
    #[arg(
        long,
        value_name = "FILE",
        env = "TAILHOLD_PROMETHEUS_CONFIG",
        conflicts_with = "prometheus"
    )]
    prometheus_config: Option<PathBuf>,
}

impl PrometheusArgs {
    /// Whether the user has chosen a Prometheus, which need not be the operator's.
    pub(crate) fn is_chosen(&self) -> bool {
        self.prometheus.is_some() || self.prometheus_config.is_some()
    }

    /// A reader that waits and reads more than the operator does, as history needs.
    /// `name` is the endpoint that the guarantee asks for.
    pub(crate) async fn reader(
        &self,
        cluster: &Cluster,
        name: Option<&str>,
    ) -> anyhow::Result<Reader> {
        let only = |url: String| vec![EndpointConfig::new(name.unwrap_or("default"), url)];
        let mut home = cluster.clone();
        let mut endpoints = if let Some(url) = &self.prometheus {
            only(url.clone())
        } else if let Some(path) = &self.prometheus_config {
            let place = || path.display().to_string();
            let file = File::open(path).with_context(place)?;
            serde_saphyr::from_reader::<_, Settings>(file)
                .with_context(place)?
                .endpoints
        } else if let Some(operator) = Installation::find(cluster).await? {
            home = cluster.in_namespace(&operator.namespace);
            let endpoints = operator.endpoints(cluster).await;
            endpoints.with_context(|| {
                format!("cannot tell which Prometheus the operator uses; {NAME_IT}")
            })?
        } else {
            only(discover(cluster).await?)
        };
        let wanted = |endpoint: &&mut EndpointConfig| name.is_none_or(|name| name == endpoint.name);
        if let Some(endpoint) = endpoints.iter_mut().find(wanted) {
            let tunnel = tunnel::open(&home, &endpoint.url).await;
            endpoint.tunnel = tunnel.with_context(|| format!("cannot reach {}", endpoint.url))?;
            endpoint.timeout = Duration::from_secs(120);
            endpoint.max_reply_bytes = 256 << 20;
        }
        Ok(Reader::new(endpoints)?)
    }
}

async fn discover(cluster: &Cluster) -> anyhow::Result<String> {
    let services = Api::<Service>::all(cluster.client.clone())
        .list(&ListParams::default())
        .await;
    let services = services
        .map_err(|error| cluster.error(error))
        .with_context(|| format!("cannot look for a Prometheus; {NAME_IT}"))?;
    let found = services.into_iter().filter_map(|service| {
        let (name, namespace) = (service.name_any(), service.namespace()?);
        SERVICE_NAMES.iter().find(|end| name.ends_with(*end))?;
        let ports = service.spec?.ports?.into_iter().map(|port| port.port);
        let port = ports.min_by_key(|port| *port != 9090)?;
        Some((format!("http://{name}.{namespace}.svc:{port}"), namespace))
    });
    // Several Services of one namespace usually front one server.
    let found = found
        .unique_by(|(_, namespace)| namespace.clone())
        .map(|(url, _)| url);
    match &found.collect_vec()[..] {
        [] => bail!("found neither Tailhold's operator nor a Prometheus; {NAME_IT}"),
        [url] => Ok(url.clone()),
        urls => bail!("found Prometheus at {}; {NAME_IT}", urls.join(" and ")),
    }
}
