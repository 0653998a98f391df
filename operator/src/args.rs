//! The operator's flags.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Context;
use clap::{Parser, ValueEnum};
use tailhold_api::Settings;
use tracing_subscriber::EnvFilter;

/// Scales Kubernetes workloads to hold the latency targets of DelayGuarantees.
#[derive(Debug, Parser)]
#[command(
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) operator: Option<Args>,
}

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Run beside httpd in a pod, and apply an AdmissionPolicy's settings to it
    Agent(crate::agent::Args),
}

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A YAML file with the Prometheus `endpoints`
    #[arg(long, value_name = "FILE")]
    settings: PathBuf,
    /// Work in these namespaces only
    #[arg(long, value_delimiter = ',')]
    namespaces: Vec<String>,
    /// Work on the guarantees that match this label selector only
    #[arg(long)]
    pub(crate) shard_selector: Option<String>,
    /// Also work on AdmissionPolicies, which needs wider rights
    #[arg(long)]
    pub(crate) admission: bool,
    /// The Lease, in the operator's own namespace, that its replicas compete for
    #[arg(long, default_value = "tailhold")]
    pub(crate) lease: String,
    /// This replica's name in the Lease; no two running replicas may share one
    #[arg(long, env = "POD_NAME")]
    pub(crate) identity: String,
    /// Where to serve /metrics, /healthz and /readyz: the first of these that can be bound
    #[arg(long, value_delimiter = ',', default_value = "127.0.0.1:8080")]
    pub(crate) admin_address: Vec<SocketAddr>,
    /// A level, or tracing directives such as `info,tailhold_operator=debug`
    #[arg(long, default_value = "info")]
    log_level: String,
    /// The form of log lines
    #[arg(long, value_enum, default_value_t = LogFormat::Json)]
    log_format: LogFormat,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

impl Args {
    pub(crate) fn start_logging(&self) -> anyhow::Result<()> {
        // The client warns each time it finds that KEDA is not installed.
        let filter = EnvFilter::try_new(format!("kube_client=error,{}", self.log_level))
            .context("--log-level")?;
        let logs = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_ansi(false);
        match self.log_format {
            LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
            LogFormat::Text => logs.init(),
        }
        Ok(())
    }

    pub(crate) fn settings(&self) -> anyhow::Result<Settings> {
        let file = || self.settings.display().to_string();
        let text = std::fs::read_to_string(&self.settings).with_context(file)?;
        serde_saphyr::from_str(&text).with_context(file)
    }

    pub(crate) fn scopes(&self) -> Vec<crate::mirror::Scope> {
        if self.namespaces.is_empty() {
            return vec![None];
        }
        self.namespaces.iter().cloned().map(Some).collect()
    }
}
