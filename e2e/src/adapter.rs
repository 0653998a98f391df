//! The adapter that gives an HPA true worker utilization. A cluster can have only one.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::{Namespace, PROMETHEUS, Shop, list, workload};

const API_SERVICE: &str = "v1beta1.metrics.k8s.io";

/// Starts it, and makes it the cluster's metrics API.
pub async fn deploy_adapter(namespace: &Namespace, scrape: Duration) -> Result<()> {
    // The API server insists on TLS, and is told below not to check the certificate.
    let request = "req -x509 -newkey rsa:2048 -noenc -subj /CN=adapter -keyout -";
    let identity = namespace
        .cluster()
        .run("openssl", &request.split(' ').collect::<Vec<_>>(), "")
        .await?;
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "adapter"},
        "stringData": {"identity.pem": identity},
    });
    let arguments = vec![
        "adapter".into(),
        format!("--prometheus={PROMETHEUS}"),
        format!("--scrape={}s", scrape.as_secs()),
        format!("--millicores={}", Shop::MILLICORES),
        "--identity=/tls/identity.pem".into(),
    ];
    let [service, mut deployment] = workload("adapter", arguments);
    let pod = &mut deployment["spec"]["template"]["spec"];
    pod["volumes"] = json!([{"name": "tls", "secret": {"secretName": "adapter"}}]);
    pod["containers"][0]["volumeMounts"] = json!([{"name": "tls", "mountPath": "/tls"}]);
    namespace
        .apply(&list([secret, service, deployment]))
        .await?;
    namespace.await_rollout("adapter").await?;

    let registration = json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": API_SERVICE},
        "spec": {
            "group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100,
            "service": {"namespace": namespace.name(), "name": "adapter", "port": 8080},
            "insecureSkipTLSVerify": true,
        },
    });
    namespace.apply(&registration.to_string()).await?;
    let wait = [
        "wait",
        "--for=condition=Available",
        "--timeout=2m",
        "apiservice",
        API_SERVICE,
    ];
    namespace.kubectl(&wait).await.map(drop)
}
