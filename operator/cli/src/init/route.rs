//! Tells which of a shared proxy's routes lead to a workload.

use itertools::Itertools;
use k8s_openapi::api::core::v1::Service;
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams},
};

use super::candidate::Labels;
use crate::cluster::Cluster;

/// Traefik ends the name of an IngressRoute's only service with a hash of this length.
const HASH_DIGITS: usize = 20;

/// The objects of one namespace after which proxies name their routes.
pub(super) struct Routing {
    namespace: String,
    services: Vec<Service>,
    ingress_routes: Vec<DynamicObject>,
}

impl Routing {
    /// What cannot be listed is left out: most clusters have no IngressRoutes.
    pub(super) async fn read(cluster: &Cluster) -> Self {
        let kind = GroupVersionKind::gvk("traefik.io", "v1alpha1", "IngressRoute");
        let (services, all) = (cluster.api::<Service>(), ListParams::default());
        let routes = Api::<DynamicObject>::namespaced_with(
            cluster.client.clone(),
            &cluster.namespace,
            &ApiResource::from_gvk(&kind),
        );
        let (services, routes) = tokio::join!(services.list(&all), routes.list(&all));
        Self {
            namespace: cluster.namespace.clone(),
            services: services.into_iter().flatten().collect(),
            ingress_routes: routes.into_iter().flatten().collect(),
        }
    }

    /// The names of the workload `name`, whose pods have `labels`.
    pub(super) fn names(&self, name: &str, labels: &Labels) -> Names {
        let selects = |service: &&Service| {
            let selector = service.spec.as_ref().and_then(|s| s.selector.as_ref());
            selector.is_some_and(|selector| {
                !selector.is_empty() && selector.iter().all(|(k, v)| labels.get(k) == Some(v))
            })
        };
        let services = self.services.iter().filter(selects).map(|s| s.name_any());
        let services = services.chain([name.into()]).unique().collect_vec();
        let leads_here = |route: &&DynamicObject| {
            let rules = route.data["spec"]["routes"].as_array();
            let backends = (rules.into_iter().flatten())
                .flat_map(|rule| rule["services"].as_array().into_iter().flatten());
            backends
                .map(|backend| services.iter().any(|name| backend["name"] == **name))
                .all_equal_value()
                .is_ok_and(|is_own| is_own)
        };
        let routes = self.ingress_routes.iter().filter(leads_here);
        Names {
            namespace: self.namespace.clone(),
            ingress_routes: routes.map(|route| route.name_any()).collect(),
            services,
        }
    }
}

/// What a proxy may call one workload.
#[derive(Clone)]
pub(super) struct Names {
    namespace: String,
    /// With its own name, which an HTTPRoute is taken to have.
    services: Vec<String>,
    /// Those that lead to it alone.
    ingress_routes: Vec<String>,
}

impl Names {
    /// Routes are called `shop-web-80@kubernetes`, `httproute/shop/web/rule/0`, or by two labels.
    pub(super) fn include(&self, route: &Labels) -> bool {
        let namespace = &self.namespace;
        match route.values().collect_vec()[..] {
            [first, second] => [(first, second), (second, first)]
                .iter()
                .any(|(space, name)| *space == namespace && self.services.contains(name)),
            [value] => {
                let (value, provider) = value.split_once('@').unwrap_or((value, ""));
                let (start, end) = value.rsplit_once('-').unwrap_or_default();
                let names = if provider == "kubernetescrd" && end.len() == HASH_DIGITS {
                    &self.ingress_routes
                } else {
                    &self.services
                };
                names.iter().any(|name| {
                    start == format!("{namespace}-{name}")
                        || value.contains(&format!("/{namespace}/{name}/"))
                })
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    /// The IngressRoute `app` leads to the Service `front`, which selects the workload `web`.
    fn names(workload: &str) -> Names {
        let service = json!({"metadata": {"name": "front"}, "spec": {"selector": {"app": "web"}}});
        let route = |name: &str, backends: &[&str]| {
            let rule = |name| json!({"services": [{"name": name}]});
            let rules = backends.iter().map(rule).collect_vec();
            from_value(json!({"metadata": {"name": name}, "spec": {"routes": rules}})).unwrap()
        };
        let routing = Routing {
            namespace: "shop".into(),
            services: vec![from_value(service).unwrap()],
            ingress_routes: vec![route("app", &["front"]), route("both", &["front", "app"])],
        };
        routing.names(workload, &[("app".into(), workload.into())].into())
    }

    #[test]
    fn a_route_leads_to_the_workload_behind_its_service() {
        let hashed = |name| format!("service=shop-{name}-a431b128267aabc954fd@kubernetescrd");
        for (route, workloads) in [
            ("service=shop-web-80@kubernetes", "web"),
            ("service=shop-front-http@kubernetes", "web"),
            ("service=shop-app-80@kubernetescrd", "app"),
            (&hashed("app"), "web"),
            (&hashed("both"), ""),
            ("service=shop-web-api-80@kubernetes", ""),
            ("service=staging-web-80@kubernetes", ""),
            ("envoy_cluster_name=httproute/shop/web/rule/0", "web"),
            ("exported_namespace=shop,service=front", "web"),
            ("namespace=staging,service=web", ""),
        ] {
            let pairs = route.split(',').filter_map(|pair| pair.split_once('='));
            let labels = pairs.map(|(k, v)| (k.into(), v.into())).collect();
            let found = ["web", "app"].into_iter();
            let mut found = found.filter(|workload| names(workload).include(&labels));
            assert_eq!(found.join(" "), workloads, "{route}");
        }
    }
}
