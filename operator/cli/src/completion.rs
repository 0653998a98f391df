//! `tailhold completion`.

use clap::CommandFactory;

use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell to write a script for
    shell: clap_complete::Shell,
}

pub(crate) fn run(args: Args, output: Output) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut crate::Cli::command(),
        "tailhold",
        &mut script,
    );
    output.print(&String::from_utf8(script)?, String::clone)
}
