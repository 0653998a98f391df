//! The user's cluster.

mod installation;
mod prometheus;
mod subject;
mod tunnel;

use std::{path::PathBuf, time::Duration};

use anyhow::Context;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};

pub(crate) use self::{
    installation::Installation,
    prometheus::PrometheusArgs,
    subject::{Applied, Subject},
};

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

#[derive(Clone)]
pub(crate) struct Cluster {
    pub(crate) client: Client,
    pub(crate) namespace: String,
    namespace_given: bool,
    server: String,
}

impl ClusterArgs {
    /// Accepts these flags before a command's name too, as kubectl does. Only the commands that
    /// use them list them.
    pub(crate) fn allow_anywhere(program: clap::Command) -> clap::Command {
        let flags = <Self as clap::Args>::augment_args(clap::Command::default());
        let anywhere = |flag: &clap::Arg| flag.clone().global(true).hide(true);
        program.args(flags.get_arguments().map(anywhere))
    }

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
            (None, None) => Config::from_kubeconfig(&options).await.or_else(|error| {
                Config::incluster()
                    .map_err(|_| anyhow::anyhow!("{error}; set KUBECONFIG or give --kubeconfig"))
            })?,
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
}

/// When a pod that is not leaving became Ready.
pub(crate) fn ready_since(pod: &Pod) -> Option<Timestamp> {
    let mut conditions = pod.status.as_ref()?.conditions.iter().flatten();
    let ready =
        conditions.find(|condition| condition.type_ == "Ready" && condition.status == "True")?;
    let since = ready.last_transition_time.as_ref()?.0;
    pod.metadata.deletion_timestamp.is_none().then_some(since)
}
