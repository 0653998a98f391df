//! Tailhold's command line. Linked or copied as `kubectl-tailhold`, it is a kubectl plugin.

mod completion;
mod model_io;
mod output;
mod predict;
mod report;
mod solve;
mod train;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::output::Output;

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
    let Cli { output, command } = Cli::parse();
    let outcome = match command {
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
