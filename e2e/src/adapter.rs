//! The adapter that gives an HPA true worker utilization. A cluster can have only one.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use crate::{Namespace, PROMETHEUS, list, workload};

const API_SERVICE: &str = "v1beta1.metrics.k8s.io";

/// An HPA with stock behaviour that keeps this share of a Deployment's workers busy.
pub fn stock_hpa(deployment: &str, (min, max): (u32, u32), percent: u32) -> Value {
    // The HPA rounds each pod's use up to a millicore, which is a tenth of a pod's request here.
    // So the adapter gives a full pod as one core, and the target is a share of that.
    let target = json!({"type": "AverageValue", "averageValue": format!("{}m", 10 * percent)});
    json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": deployment},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment},
            "minReplicas": min, "maxReplicas": max,
            "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
        },
    })
}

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
