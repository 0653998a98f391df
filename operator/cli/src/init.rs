//! `tailhold init`.

mod candidate;
mod draft;
mod listing;
mod route;
mod survey;

use anyhow::{Context, ensure};
use itertools::Itertools;
use tailhold_api::{Latency, MAX_TIERS, Preset, Span};
use tailhold_metrics::Workload;

use self::draft::Draft;
use crate::{
    cluster::{ClusterArgs, PrometheusArgs},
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
        let listed = listing::workloads(&cluster, &args.workloads).await?;
        let bounds = listed.iter().map(|l| (l.workload.name.clone(), l.bounds));
        let bounds = bounds.collect();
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
        let service = survey.service(&listed, ordered, chosen).await?;
        ensure!(
            service.tiers.len() <= MAX_TIERS,
            "a guarantee holds at most {MAX_TIERS} tiers, not {}; name the workloads of one service",
            service.tiers.len()
        );
        let unmeasured = |workload: &Workload| {
            !ordered && service.tiers.iter().all(|tier| tier.workload != *workload)
        };
        let workloads = listed.into_iter().map(|listed| listed.workload);
        let left_out = workloads.filter(unmeasured).collect();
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
