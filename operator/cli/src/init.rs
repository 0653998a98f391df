//! `tailhold init`.

mod candidate;
mod draft;
mod survey;

use anyhow::{Context, ensure};
use itertools::Itertools;
use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    autoscaling::v2::HorizontalPodAutoscaler,
};
use kube::{ResourceExt, api::ListParams};
use tailhold_api::{Latency, MAX_TIERS, Preset, Span};
use tailhold_metrics::Workload;

use self::draft::{Bounds, Draft};
use crate::{
    cluster::{Cluster, ClusterArgs, PrometheusArgs},
    output::Output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Deployments or StatefulSets in call order [default: all that have a histogram, slowest first]
    #[arg(value_name = "WORKLOAD")]
    workloads: Vec<String>,
    /// The resource's name [default: the namespace's]
    #[arg(long)]
    name: Option<String>,
    /// The latency to hold [default: a bucket bound above the present percentile]
    #[arg(long, value_parser = |text: &str| Span::try_from(text.to_owned()))]
    target: Option<Span>,
    /// The percentile to hold it for, such as 99 or p99
    #[arg(long, default_value_t = 95.0, value_parser = percentile)]
    percentile: f64,
    /// The source of end-to-end latency, such as traefik [default: found by looking]
    #[arg(long, value_parser = preset)]
    preset: Option<Preset>,
    /// A label of that source's series
    #[arg(long = "label", value_name = "NAME=VALUE", value_parser = label, requires = "preset")]
    labels: Vec<(String, String)>,
    /// The name of one of the operator's endpoints [default: the first]
    #[arg(long)]
    endpoint: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    prometheus: PrometheusArgs,
}

fn percentile(text: &str) -> anyhow::Result<f64> {
    let number = text.strip_prefix('p').unwrap_or(text).parse();
    number.context("write a number such as 95 or 99.9")
}

fn preset(text: &str) -> serde_json::Result<Preset> {
    serde_json::from_value(text.into())
}

fn label(text: &str) -> anyhow::Result<(String, String)> {
    let (name, value) = text.split_once('=').context("write NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

pub(crate) fn run(args: Args, output: Output) -> anyhow::Result<()> {
    let draft = args.cluster.run(async |cluster| {
        let endpoint = args.endpoint.as_deref();
        let (workloads, bounds): (Vec<_>, Vec<_>) = workloads(&cluster, &args.workloads)
            .await?
            .into_iter()
            .unzip();
        let bounds = workloads
            .iter()
            .map(|w| w.name.clone())
            .zip(bounds)
            .collect();
        let reader = args.prometheus.reader(&cluster, endpoint).await?;
        let chosen = args.preset.map(|preset| Latency {
            preset: Some(preset),
            labels: args.labels.into_iter().collect(),
            ..Latency::default()
        });
        let survey = survey::Survey {
            reader: &reader,
            endpoint,
        };
        let ordered = !args.workloads.is_empty();
        let service = survey.service(&workloads, ordered, chosen).await?;
        ensure!(
            service.tiers.len() <= MAX_TIERS,
            "a guarantee holds at most {MAX_TIERS} tiers, not {}; name the workloads of one service",
            service.tiers.len()
        );
        let unmeasured = |workload: &Workload| {
            !ordered && service.tiers.iter().all(|tier| tier.workload != *workload)
        };
        let left_out = workloads.into_iter().filter(unmeasured).collect();
        Ok(Draft {
            name: args.name.unwrap_or(cluster.namespace.clone()),
            namespace: cluster.namespace,
            endpoint: args.endpoint,
            percentile: args.percentile,
            target: args.target,
            service,
            bounds,
            guessed_order: !ordered,
            left_out,
        })
    })?;
    let yaml = draft.yaml()?;
    let resource: serde_json::Value = serde_saphyr::from_str(&yaml)?;
    if let Err(faults) = tailhold_api::validate(&resource) {
        anyhow::bail!("{}", faults.iter().join("\n"));
    }
    output.print(&resource, |_| yaml)
}

/// Those of `names` in their order, or all of the namespace's.
async fn workloads(cluster: &Cluster, names: &[String]) -> anyhow::Result<Vec<(Workload, Bounds)>> {
    let (all, namespace) = (ListParams::default(), &cluster.namespace);
    let apis = (
        cluster.api::<Deployment>(),
        cluster.api::<StatefulSet>(),
        cluster.api::<HorizontalPodAutoscaler>(),
    );
    let lists = tokio::try_join!(apis.0.list(&all), apis.1.list(&all), apis.2.list(&all));
    let (deployments, sets, autoscalers) = lists.map_err(|error| cluster.error(error))?;
    let deployments = deployments
        .into_iter()
        .map(|d| ("Deployment", d.name_any(), d.spec.and_then(|s| s.replicas)));
    let sets = sets
        .into_iter()
        .map(|s| ("StatefulSet", s.name_any(), s.spec.and_then(|s| s.replicas)));
    let found = deployments.chain(sets).map(|(kind, name, replicas)| {
        let mut autoscalers = autoscalers
            .iter()
            .filter_map(|autoscaler| autoscaler.spec.as_ref());
        let own = autoscalers
            .find(|a| a.scale_target_ref.kind == kind && a.scale_target_ref.name == name);
        let bounds = match own {
            Some(autoscaler) => Bounds::Autoscaler(
                autoscaler.min_replicas.unwrap_or(1),
                autoscaler.max_replicas,
            ),
            None => Bounds::Around(replicas.unwrap_or(1)),
        };
        let (namespace, kind) = (namespace.clone(), kind.into());
        (
            Workload {
                namespace,
                kind,
                name,
            },
            bounds,
        )
    });
    let found = found.collect_vec();
    ensure!(
        !found.is_empty(),
        "namespace {namespace} has no Deployment or StatefulSet; name the service's namespace with -n"
    );
    if names.is_empty() {
        return Ok(found);
    }
    let named = names.iter().map(|name| {
        let workload = found
            .iter()
            .find(|(workload, _)| workload.name == *name)
            .cloned();
        workload.with_context(|| {
            let known = found.iter().map(|(workload, _)| &workload.name).join(", ");
            format!("namespace {namespace} has no workload {name}; it has {known}")
        })
    });
    named.collect()
}
