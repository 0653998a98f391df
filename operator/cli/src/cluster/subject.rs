//! Which guarantees a command works on.

use std::path::PathBuf;

use anyhow::bail;
use kube::api::ListParams;
use tailhold_api::DelayGuarantee;

use super::{Cluster, ClusterArgs};
use crate::manifest;

/// Guarantees that are in the cluster.
#[derive(clap::Args)]
pub(crate) struct Applied {
    /// A DelayGuarantee [default: all in the namespace]
    name: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Applied {
    pub(crate) fn load(self) -> anyhow::Result<Vec<DelayGuarantee>> {
        let name = self.name.as_deref();
        self.cluster
            .run(async |cluster| fetch(&cluster, name).await)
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
        let place = |guarantee: DelayGuarantee| {
            let namespace = guarantee
                .metadata
                .namespace
                .as_ref()
                .unwrap_or(&cluster.namespace);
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
    let found = match name {
        Some(name) => api.get_opt(name).await.map(Vec::from_iter),
        None => api
            .list(&ListParams::default())
            .await
            .map(|list| list.items),
    };
    let found = match found {
        Err(kube::Error::Api(status)) if status.code == 404 => {
            bail!("the cluster does not know DelayGuarantees; install Tailhold's chart")
        }
        other => other.map_err(|error| cluster.error(error))?,
    };
    if found.is_empty() {
        let name = name
            .map(|name| format!(" named {name}"))
            .unwrap_or_default();
        bail!(
            "namespace {} has no DelayGuarantee{name}",
            cluster.namespace
        );
    }
    Ok(found)
}
