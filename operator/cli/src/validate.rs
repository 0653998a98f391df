//! `tailhold validate`.

use std::path::PathBuf;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::{
    manifest::{self, Manifest},
    output::Output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// YAML or JSON files, or - for standard input. Resources of other kinds are passed over
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub(crate) fn run(args: Args, output: Output) -> anyhow::Result<()> {
    let manifests = args.files.iter().map(|file| manifest::read(file));
    let manifests: Vec<_> = manifests.flatten_ok().try_collect()?;
    let resources = Vec::from_iter(manifests.iter().map(describe));
    let lines = manifests.iter().map(|m| {
        let name = m.name.as_deref().unwrap_or_default();
        format!("{}: {name} is valid", m.file)
    });
    let text = Vec::from_iter(lines).join("\n");
    let outcome = manifest::checked(manifests, &args.files);
    if outcome.is_ok() || output == Output::Json {
        let report = json!({"valid": outcome.is_ok(), "resources": resources});
        output.print(&report, |_| text)?;
    }
    outcome.map(drop)
}

fn describe(manifest: &Manifest) -> Value {
    let faults = manifest.guarantee.as_ref().err().into_iter().flatten();
    let errors = faults.map(|fault| json!({"field": fault.field, "cause": fault.cause}));
    json!({
        "file": manifest.file,
        "line": manifest.line,
        "name": manifest.name,
        "errors": Vec::from_iter(errors),
    })
}
