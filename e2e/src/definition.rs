//! Installs custom resource definitions.

use anyhow::Result;
use serde_json::json;

use crate::{Cluster, list};

/// Applies those in `path`, or in `input` for `-`, and waits until they are served.
pub(crate) async fn define(cluster: &Cluster, path: &str, input: &str) -> Result<()> {
    let apply = [
        "apply",
        "--server-side",
        "--force-conflicts",
        "--filename",
        path,
    ];
    cluster.run("kubectl", &apply, input).await?;
    let wait = ["wait", "--for=condition=Established", "--filename", path];
    cluster.run("kubectl", &wait, input).await.map(drop)
}

/// Installs kinds, each given with its plural, that take any fields.
pub async fn define_loosely(cluster: &Cluster, group: &str, kinds: &[(&str, &str)]) -> Result<()> {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definitions = list(kinds.iter().map(|(kind, plural)| {
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
            },
        })
    }));
    define(cluster, "-", &definitions).await
}
