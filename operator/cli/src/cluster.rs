//! The user's cluster, and the guarantees in it.

mod installation;
mod prometheus;
mod tunnel;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, bail};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, Config,
    api::ListParams,
    config::{KubeConfigOptions, Kubeconfig},
};
use tailhold_api::DelayGuarantee;

pub(crate) use self::{installation::Installation, prometheus::PrometheusArgs};
use crate::manifest;

/// Longer than any query that goes through a port-forward.
const READ_TIMEOUT: Duration = Duration::from_secs(130);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(crate) struct ClusterArgs {
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context
    #[arg(long)]
    context: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
}

/// Which guarantees a command works on.
#[derive(clap::Args)]
pub(crate) struct Subject {
    /// A DelayGuarantee in the cluster, or a file ending in .yaml, .yml or .json [default: all in the namespace]
    name: Option<String>,
    /// A file of DelayGuarantees, which need not be applied; - for standard input
    #[arg(short, long, value_name = "FILE", conflicts_with = "name")]
    filename: Option<PathBuf>,
}

#[derive(Clone)]
pub(crate) struct Cluster {
    pub(crate) client: Client,
    pub(crate) namespace: String,
    namespace_given: bool,
    server: String,
}

impl ClusterArgs {
    /// Runs `command` against the cluster.
    pub(crate) fn run<T>(
        self,
        command: impl AsyncFnOnce(Cluster) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(async { command(self.connect().await?).await })
    }

    async fn connect(self) -> anyhow::Result<Cluster> {
        let options = KubeConfigOptions {
            context: self.context,
            ..Default::default()
        };
        let mut config = match (&self.kubeconfig, &options.context) {
            (Some(path), _) => {
                let file =
                    Kubeconfig::read_from(path).with_context(|| path.display().to_string())?;
                Config::from_custom_kubeconfig(file, &options).await?
            }
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer()
                .await
                .map_err(|error| anyhow::anyhow!("{error}"))?,
        };
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.read_timeout = Some(READ_TIMEOUT);
        Ok(Cluster {
            namespace_given: self.namespace.is_some(),
            namespace: self.namespace.unwrap_or(config.default_namespace.clone()),
            server: config.cluster_url.to_string(),
            client: config.try_into()?,
        })
    }
}

impl Cluster {
    pub(crate) fn api<K>(&self) -> Api<K>
    where
        K: kube::Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>,
    {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub(crate) fn in_namespace(&self, namespace: &str) -> Self {
        Self {
            namespace: namespace.into(),
            ..self.clone()
        }
    }

    /// One line in place of kube's chain of causes, which repeats itself.
    pub(crate) fn error(&self, error: kube::Error) -> anyhow::Error {
        match error {
            kube::Error::Api(status) => anyhow::anyhow!("{}", status.message.trim()),
            other => {
                let cause = anyhow::Error::new(other).root_cause().to_string();
                anyhow::anyhow!("cannot use the cluster at {}: {cause}", self.server)
            }
        }
    }

    /// The guarantee of this name, or all in the namespace. Never none.
    pub(crate) async fn guarantees(
        &self,
        name: Option<&str>,
    ) -> anyhow::Result<Vec<DelayGuarantee>> {
        let api = self.api::<DelayGuarantee>();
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
            other => other.map_err(|error| self.error(error))?,
        };
        if found.is_empty() {
            let name = name
                .map(|name| format!(" named {name}"))
                .unwrap_or_default();
            bail!("namespace {} has no DelayGuarantee{name}", self.namespace);
        }
        Ok(found)
    }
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
            None => cluster.guarantees(self.name.as_deref()).await?,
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

/// When a pod that is not leaving became Ready.
pub(crate) fn ready_since(pod: &Pod) -> Option<Timestamp> {
    let mut conditions = pod.status.as_ref()?.conditions.iter().flatten();
    let ready =
        conditions.find(|condition| condition.type_ == "Ready" && condition.status == "True")?;
    let since = ready.last_transition_time.as_ref()?.0;
    pod.metadata.deletion_timestamp.is_none().then_some(since)
}
