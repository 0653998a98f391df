//! Kubernetes objects that several kinds of test pod need.

use serde_json::{Value, json};

/// Several objects as one manifest.
pub fn list(objects: impl IntoIterator<Item = Value>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(objects)}).to_string()
}

/// A Service and a Deployment of the shop's image.
pub fn workload(name: &str, arguments: Vec<String>) -> [Value; 2] {
    let labels = json!({"app": name});
    let container = json!({
        "name": "shop",
        "image": "localhost/tailhold-shop:dev",
        "imagePullPolicy": "Never",
        "args": arguments,
        // Small, so that a two-core node has room for many.
        "resources": {"requests": {"cpu": "10m"}},
        // Unlike a readiness probe, it costs the kubelet nothing once the pod is up.
        "startupProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1, "failureThreshold": 600},
    });
    let pod = json!({"containers": [container], "automountServiceAccountToken": false});
    [
        json!({
            "apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
            "spec": {"selector": labels, "ports": [{"port": 8080}]},
        }),
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
            "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
        }),
    ]
}

/// A ConfigMap's manifest.
pub fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

/// A service account with these rights in its namespace.
pub(crate) fn account(name: &str, rules: Value) -> [Value; 3] {
    let (metadata, rbac) = (json!({"name": name}), "rbac.authorization.k8s.io");
    [
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
        json!({"apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": metadata, "rules": rules}),
        json!({
            "apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": rbac, "kind": "Role", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": name}],
        }),
    ]
}
