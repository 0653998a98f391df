//! A pod beside the site in which the command line runs.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::{Site, apache};
use crate::{Namespace, list, manifest::account, wait_for};

impl Site {
    /// Starts the pod `toolbox`, and waits until `tailhold` can reach the site from it.
    pub async fn deploy_toolbox(namespace: &Namespace) -> Result<()> {
        let rules = json!([
            {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get"]},
            {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "create", "update", "delete"]},
            {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "patch", "delete"]},
            {"apiGroups": [""], "resources": ["pods/proxy"], "verbs": ["get"]},
        ]);
        let container = json!({
            "name": "toolbox", "image": apache::TOOLBOX, "imagePullPolicy": "Never", "args": ["infinity"],
            "workingDir": "/data", "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        });
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "toolbox", "labels": {"app": "toolbox"}},
            "spec": {
                "serviceAccountName": "toolbox", "terminationGracePeriodSeconds": 0,
                "containers": [container], "volumes": [{"name": "data", "emptyDir": {}}],
            },
        });
        namespace
            .apply(&list(account("toolbox", rules).into_iter().chain([pod])))
            .await?;
        namespace
            .kubectl(&[
                "wait",
                "--for=condition=Ready",
                "--timeout=3m",
                "pod/toolbox",
            ])
            .await?;
        // A Service refuses connections until kube-proxy has seen its first endpoint.
        let connect = "bash -c :>/dev/tcp/web/8080";
        let connects = async || Self::in_toolbox(namespace, connect, "").await.map(Some);
        wait_for("the site's Service", Duration::from_secs(180), connects)
            .await
            .map(drop)
    }

    /// Runs a command, split at its spaces, in the toolbox.
    pub async fn in_toolbox(namespace: &Namespace, command: &str, input: &str) -> Result<String> {
        let exec = [
            "--namespace",
            namespace.name(),
            "exec",
            "--stdin",
            "toolbox",
            "--",
        ];
        let arguments = Vec::from_iter(exec.into_iter().chain(command.split(' ')));
        namespace.cluster().run("kubectl", &arguments, input).await
    }
}
