//! Tailhold's command line. Linked or copied as `kubectl-tailhold`, it is a kubectl plugin.

mod backtest;
mod check;
mod cluster;
mod completion;
mod explain;
mod init;
mod manifest;
mod model_io;
mod output;
mod phrase;
mod predict;
mod profile;
mod report;
mod simulate;
mod solve;
mod status;
mod train;
mod validate;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::{
    cluster::{Applied, ClusterArgs},
    output::Output,
};

/// Run a service to a latency target
#[derive(Parser)]
#[command(name = "tailhold", version)]
struct Cli {
    /// The form of standard output
    #[arg(short, long, global = true, value_enum, default_value = "text")]
    output: Output,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print a first DelayGuarantee for a namespace's workloads
    Init(init::Args),
    /// Check files offline, by the API server's rules
    Validate(validate::Args),
    /// Run a guarantee's queries, and name what is missing
    Check(check::Args),
    /// Replay Prometheus's history under Tailhold
    Backtest(backtest::Args),
    /// Show target, observed latency and replicas
    Status(Applied),
    /// Say why the latest changes were made
    Explain(Applied),
    /// Play a scenario under Tailhold and other autoscalers
    Simulate(simulate::Args),
    /// Measure a staging Apache over workers, backlog and rate
    Profile(profile::Args),
    /// Fit a model of a web server to measured samples
    Train(train::Args),
    /// Predict throughput, response time and blocking with a model
    Predict(predict::Args),
    /// Find the settings and the rate limit that meet an objective
    Solve(solve::Args),
    /// Print a shell's completion script
    Completion(completion::Args),
}

fn main() -> ExitCode {
    let matches = ClusterArgs::allow_anywhere(Cli::command()).get_matches();
    let Cli { output, command } =
        Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let outcome = match command {
        Command::Init(args) => init::run(args, output),
        Command::Validate(args) => validate::run(args, output),
        Command::Check(args) => check::run(args, output),
        Command::Backtest(args) => backtest::run(args, output),
        Command::Status(args) => status::run(args, output),
        Command::Explain(args) => explain::run(args, output),
        Command::Simulate(args) => simulate::run(args, output),
        Command::Profile(args) => profile::run(args, output),
        Command::Train(args) => train::run(args, output),
        Command::Predict(args) => predict::run(args, output),
        Command::Solve(args) => solve::run(args, output),
        Command::Completion(args) => completion::run(args, output),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
