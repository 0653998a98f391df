//! A Traefik for one namespace, with one route and its rate limit.

use anyhow::Result;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::Site;
use crate::{Cluster, define_loosely, manifest::account, workload};

/// Traefik waits until it has listed all of its kinds.
const KINDS: [(&str, &str); 10] = [
    ("IngressRoute", "ingressroutes"),
    ("IngressRouteTCP", "ingressroutetcps"),
    ("IngressRouteUDP", "ingressrouteudps"),
    ("Middleware", "middlewares"),
    ("MiddlewareTCP", "middlewaretcps"),
    ("ServersTransport", "serverstransports"),
    ("ServersTransportTCP", "serverstransporttcps"),
    ("TLSOption", "tlsoptions"),
    ("TLSStore", "tlsstores"),
    ("TraefikService", "traefikservices"),
];

pub(super) async fn define(cluster: &Cluster) -> Result<()> {
    static DEFINED: OnceCell<()> = OnceCell::const_new();
    DEFINED
        .get_or_try_init(|| define_loosely(cluster, "traefik.io", &KINDS))
        .await
        .copied()
}

/// The route's requests, in front of the Middleware.
pub(super) fn traffic(namespace: &str) -> Value {
    json!({"preset": "traefik", "labels": {"namespace": namespace, "entrypoint": "web"}})
}

pub(super) fn objects(site: &Site, namespace: &str) -> impl Iterator<Item = Value> {
    let arguments = vec![
        "--entrypoints.web.address=:8080".into(),
        "--entrypoints.metrics.address=:8082".into(),
        format!("--providers.kubernetescrd.namespaces={namespace}"),
        "--providers.kubernetescrd.disableclusterscoperesources".into(),
        "--metrics.prometheus.entrypoint=metrics".into(),
        "--metrics.prometheus.addrouterslabels".into(),
        "--metrics.prometheus.buckets=0.05,0.1,0.15,0.2,0.25,0.3,0.4,0.6,1,2.5,5,10".into(),
        "--global.checknewversion=false".into(),
        "--global.sendanonymoususage=false".into(),
    ];
    let [service, mut deployment] = workload("web", arguments);
    deployment["spec"]["replicas"] = site.proxies.into();
    let pod = &mut deployment["spec"]["template"]["spec"];
    pod["serviceAccountName"] = "traefik".into();
    pod["automountServiceAccountToken"] = true.into();
    pod["terminationGracePeriodSeconds"] = 3.into();
    let container = &mut pod["containers"][0];
    (container["name"], container["image"]) = ("traefik".into(), "localhost/traefik:dev".into());
    container["ports"] = json!([{"name": "metrics", "containerPort": 8082}]);
    // It answers 404 until it has read its route.
    container["startupProbe"] = json!({"httpGet": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 300});

    let read = ["get", "list", "watch"];
    let rules = json!([
        {"apiGroups": [""], "resources": ["services", "secrets", "configmaps"], "verbs": read},
        {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": read},
        {"apiGroups": ["traefik.io"], "resources": KINDS.map(|(_, plural)| plural), "verbs": read},
    ]);
    let middleware = json!({
        "apiVersion": "traefik.io/v1alpha1", "kind": "Middleware",
        "metadata": {"name": "limit", "annotations": {"tailhold.io/admission-policy": "web"}},
        "spec": {"rateLimit": {"average": 0, "period": "10s", "sourceCriterion": {"requestHost": true}}},
    });
    let route = json!({
        "apiVersion": "traefik.io/v1alpha1", "kind": "IngressRoute", "metadata": {"name": "web"},
        "spec": {"entryPoints": ["web"], "routes": [{
            "kind": "Rule", "match": "PathPrefix(`/`)",
            "middlewares": [{"name": "limit"}], "services": [{"name": "apache", "port": 8080}],
        }]},
    });
    account("traefik", rules)
        .into_iter()
        .chain([middleware, route, service, deployment])
}
