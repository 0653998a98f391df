//! `tailhold check`.

mod finding;
mod signals;
mod workloads;

use anyhow::ensure;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use kube::ResourceExt;
use serde::Serialize;
use tailhold_api::DelayGuarantee;

use self::finding::{Findings, Level};
use crate::{
    cluster::{Cluster, ClusterArgs, PrometheusArgs, Subject},
    output::{Output, table},
    phrase,
};

const CONCURRENT_CHECKS: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    prometheus: PrometheusArgs,
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    guarantees: Vec<Checked>,
}

#[derive(Serialize)]
struct Checked {
    name: String,
    namespace: String,
    #[serde(skip)]
    title: String,
    findings: Findings,
}

pub(crate) fn run(args: Args, output: Output) -> anyhow::Result<()> {
    let guarantees = args.cluster.run(async |cluster| {
        let loaded = args.subject.load(&cluster).await?;
        let checks = loaded.into_iter().map(async |(cluster, guarantee)| {
            anyhow::Ok(Checked {
                findings: examine(&cluster, &guarantee, &args.prometheus).await?,
                name: guarantee.name_any(),
                namespace: cluster.namespace,
                title: phrase::title(&guarantee),
            })
        });
        let checks = stream::iter(checks).buffered(CONCURRENT_CHECKS);
        checks.try_collect::<Vec<_>>().await
    })?;
    let findings = guarantees.iter().flat_map(|checked| &checked.findings.0);
    let errors = findings
        .filter(|finding| finding.level == Level::Error)
        .count();
    let ok = errors == 0;
    output.print(&Report { ok, guarantees }, |report| {
        report.guarantees.iter().map(text).join("\n\n")
    })?;
    ensure!(ok, "{errors} of the checks failed");
    Ok(())
}

async fn examine(
    cluster: &Cluster,
    guarantee: &DelayGuarantee,
    prometheus: &PrometheusArgs,
) -> anyhow::Result<Findings> {
    let mut findings = Findings::default();
    if let Err(invalid) = guarantee.spec.check() {
        findings.add(Level::Error, "spec", invalid);
        return Ok(findings);
    }
    let workloads = workloads::examine(cluster, guarantee, &mut findings).await?;
    let request = guarantee.spec.request(&cluster.namespace, &workloads);
    match prometheus
        .reader(cluster, request.endpoint.as_deref())
        .await
    {
        Ok(reader) => {
            let service = signals::Service {
                spec: &guarantee.spec,
                request: &request,
                workloads: &workloads,
            };
            service
                .examine(&reader, prometheus.is_chosen(), &mut findings)
                .await;
        }
        Err(error) => findings.add(Level::Error, "prometheus", format!("{error:#}")),
    }
    Ok(findings)
}

fn text(checked: &Checked) -> String {
    let rows = checked.findings.0.iter().map(|finding| {
        [
            finding.level.to_string(),
            finding.subject.clone(),
            finding.message.clone(),
        ]
    });
    format!(
        "{}\n{}",
        checked.title,
        table(["RESULT", "SUBJECT", "FINDING"], rows)
    )
}
