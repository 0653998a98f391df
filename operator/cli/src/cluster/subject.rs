//! Which guarantees a command works on.

use std::path::PathBuf;

use anyhow::{bail, ensure};
use itertools::Itertools;
use kube::{Api, ResourceExt, api::ListParams};
use tailhold_api::DelayGuarantee;

use super::{Cluster, ClusterArgs};
use crate::manifest;

const DRAFT_ONE: &str = "draft one with `tailhold init`, and apply it with kubectl";
/// The most names that an error lists.
const SUGGESTIONS: usize = 10;

/// Guarantees that are in the cluster.
#[derive(clap::Args)]
pub(crate) struct Applied {
    /// A DelayGuarantee [default: all in the namespace]
    name: Option<String>,
    /// Those of every namespace
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Applied {
    pub(crate) fn load(self) -> anyhow::Result<Vec<DelayGuarantee>> {
        self.cluster.run(async |cluster| {
            if !self.all_namespaces {
                return fetch(&cluster, self.name.as_deref()).await;
            }
            let found = list(&cluster, Api::all(cluster.client.clone())).await?;
            ensure!(
                !found.is_empty(),
                "the cluster has no DelayGuarantee; {DRAFT_ONE}"
            );
            Ok(found)
        })
    }
}

/// Guarantees in the cluster or in a file.
#[derive(clap::Args)]
pub(crate) struct Subject {
    /// A DelayGuarantee in the cluster, or a file ending in .yaml, .yml or .json [default: all in the namespace]
    name: Option<String>,
    /// A file of DelayGuarantees, which need not be applied; - for standard input
    #[arg(short, long, value_name = "FILE", conflicts_with = "name")]
    filename: Option<PathBuf>,
}

impl Subject {
    /// Each guarantee, with the cluster set to its namespace.
    pub(crate) async fn load(
        self,
        cluster: &Cluster,
    ) -> anyhow::Result<Vec<(Cluster, DelayGuarantee)>> {
        let is_file = |name: &&String| {
            *name == "-"
                || [".yaml", ".yml", ".json"]
                    .iter()
                    .any(|end| name.ends_with(end))
        };
        let named_file = self.name.as_ref().filter(is_file).map(PathBuf::from);
        let guarantees = match self.filename.or(named_file) {
            Some(path) => manifest::guarantees(manifest::read(&path)?, &[path])?,
            None => fetch(cluster, self.name.as_deref()).await?,
        };
        let place = |mut guarantee: DelayGuarantee| {
            let namespace = guarantee
                .metadata
                .namespace
                .get_or_insert_with(|| cluster.namespace.clone());
            if cluster.namespace_given && *namespace != cluster.namespace {
                bail!(
                    "the file says namespace {namespace}, but --namespace is {}",
                    cluster.namespace
                );
            }
            Ok((cluster.in_namespace(namespace), guarantee))
        };
        guarantees.into_iter().map(place).collect()
    }
}

/// The guarantee of this name, or all in the namespace. Never none.
async fn fetch(cluster: &Cluster, name: Option<&str>) -> anyhow::Result<Vec<DelayGuarantee>> {
    let api = cluster.api::<DelayGuarantee>();
    // No name has a slash, and kube would blame the cluster for one.
    if let Some(name) = name.filter(|name| !name.contains('/'))
        && let Some(found) = api.get_opt(name).await.map_err(|e| cluster.error(e))?
    {
        return Ok(vec![found]);
    }
    let here = list(cluster, api).await?;
    if name.is_none() && !here.is_empty() {
        return Ok(here);
    }
    let advice = if here.is_empty() {
        // A user who may not look further gets the same advice as one with an empty cluster.
        let all = list(cluster, Api::all(cluster.client.clone())).await;
        let namespaces = all.iter().flatten().filter_map(ResourceExt::namespace);
        match suggest(namespaces) {
            none if none.is_empty() => DRAFT_ONE.into(),
            namespaces => format!("give -n with one of {namespaces}, or {DRAFT_ONE}"),
        }
    } else {
        format!("it has {}", suggest(here.iter().map(ResourceExt::name_any)))
    };
    let name = name
        .map(|name| format!(" named {name}"))
        .unwrap_or_default();
    bail!(
        "namespace {} has no DelayGuarantee{name}; {advice}",
        cluster.namespace
    )
}

async fn list(cluster: &Cluster, api: Api<DelayGuarantee>) -> anyhow::Result<Vec<DelayGuarantee>> {
    match api.list(&ListParams::default()).await {
        Err(kube::Error::Api(status)) if status.code == 404 => {
            bail!("the cluster does not know DelayGuarantees; install Tailhold's chart")
        }
        other => Ok(other.map_err(|error| cluster.error(error))?.items),
    }
}

fn suggest(names: impl Iterator<Item = String>) -> String {
    let mut names = names.unique();
    let first = names.by_ref().take(SUGGESTIONS).join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
