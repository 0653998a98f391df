//! DelayGuarantees in YAML or JSON files, which may hold other resources too.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, bail};
use itertools::Itertools;
use serde_json::Value;
use serde_saphyr::Spanned;
use tailhold_api::{DelayGuarantee, Invalid};

const STANDARD_INPUT: &str = "-";

/// One document that means to be one of Tailhold's resources.
pub(crate) struct Manifest {
    pub(crate) file: String,
    /// Where the document starts.
    pub(crate) line: u64,
    pub(crate) name: Option<String>,
    /// `None` for a valid AdmissionPolicy.
    pub(crate) guarantee: Result<Option<DelayGuarantee>, Vec<Invalid>>,
}

/// Reads a file, or standard input for `-`.
pub(crate) fn read(path: &Path) -> anyhow::Result<Vec<Manifest>> {
    let file = label(path);
    let mut input: Box<dyn Read> = if path == STANDARD_INPUT {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path).with_context(|| file.clone())?)
    };
    let mut manifests = Vec::new();
    for document in serde_saphyr::read::<_, Spanned<Value>>(&mut input) {
        let document =
            document.map_err(|error| anyhow::anyhow!("{file}: {}", error.without_snippet()))?;
        let items = document.value["items"].as_array();
        let resources = items.map_or(std::slice::from_ref(&document.value), Vec::as_slice);
        manifests.extend(
            resources
                .iter()
                .filter(|r| is_ours(r))
                .map(|resource| Manifest {
                    file: file.clone(),
                    line: document.referenced.line(),
                    name: resource["metadata"]["name"].as_str().map(Into::into),
                    guarantee: if resource["kind"] == "AdmissionPolicy" {
                        tailhold_api::validate_policy(resource).map(|_| None)
                    } else {
                        tailhold_api::validate(resource).map(Some)
                    },
                }),
        );
    }
    Ok(manifests)
}

fn label(path: &Path) -> String {
    if path == STANDARD_INPUT {
        "standard input".into()
    } else {
        path.display().to_string()
    }
}

/// Either field is enough, so that a slip in the other is reported and not passed over.
fn is_ours(resource: &Value) -> bool {
    let text = |field: &str| resource[field].as_str().unwrap_or_default();
    let in_group = text("apiVersion").starts_with("tailhold.io");
    ["DelayGuarantee", "AdmissionPolicy"].contains(&text("kind"))
        || (in_group && text("kind") != "LearnedState")
}

/// The guarantees, if there are some and all resources are valid.
pub(crate) fn guarantees(
    mut manifests: Vec<Manifest>,
    paths: &[impl AsRef<Path>],
) -> anyhow::Result<Vec<DelayGuarantee>> {
    manifests.retain(|manifest| !matches!(manifest.guarantee, Ok(None)));
    checked(manifests, paths)
}

/// The same, where policies alone will do.
pub(crate) fn checked(
    manifests: Vec<Manifest>,
    paths: &[impl AsRef<Path>],
) -> anyhow::Result<Vec<DelayGuarantee>> {
    if manifests.is_empty() {
        let paths = paths.iter().map(|path| label(path.as_ref()));
        bail!("{}: found no DelayGuarantee", paths.format(", "));
    }
    let (valid, faults): (Vec<_>, Vec<_>) = manifests
        .into_iter()
        .map(|manifest| {
            let Manifest {
                file,
                line,
                name,
                guarantee,
            } = manifest;
            let name = name.unwrap_or_else(|| "the resource".into());
            let place = |fault| format!("{file}: {name} at line {line}: {fault}");
            guarantee.map_err(|faults| faults.into_iter().map(place).join("\n"))
        })
        .partition_result();
    if !faults.is_empty() {
        bail!(faults.join("\n"));
    }
    Ok(valid.into_iter().flatten().collect())
}
