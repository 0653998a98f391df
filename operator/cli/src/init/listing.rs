//! Lists a namespace's workloads, with what the cluster says of each.

use anyhow::{Context, ensure};
use itertools::Itertools;
use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    autoscaling::v2::HorizontalPodAutoscaler,
};
use kube::{ResourceExt, api::ListParams};
use tailhold_metrics::Workload;

use super::{
    draft::Bounds,
    route::{Names, Routing},
};
use crate::cluster::Cluster;

#[derive(Clone)]
pub(super) struct Listed {
    pub(super) workload: Workload,
    pub(super) bounds: Bounds,
    pub(super) names: Names,
}

/// Those of `names` in their order, or all of the namespace's.
pub(super) async fn workloads(cluster: &Cluster, names: &[String]) -> anyhow::Result<Vec<Listed>> {
    let (all, namespace) = (ListParams::default(), &cluster.namespace);
    let apis = (
        cluster.api::<Deployment>(),
        cluster.api::<StatefulSet>(),
        cluster.api::<HorizontalPodAutoscaler>(),
    );
    let lists = async { tokio::try_join!(apis.0.list(&all), apis.1.list(&all), apis.2.list(&all)) };
    let (lists, routing) = tokio::join!(lists, Routing::read(cluster));
    let (deployments, sets, autoscalers) = lists.map_err(|error| cluster.error(error))?;
    let deployments = deployments.into_iter().filter_map(|d| {
        Some((
            "Deployment",
            d.name_any(),
            d.spec.map(|s| (s.replicas, s.template))?,
        ))
    });
    let sets = sets.into_iter().filter_map(|s| {
        Some((
            "StatefulSet",
            s.name_any(),
            s.spec.map(|s| (s.replicas, s.template))?,
        ))
    });
    let found = deployments
        .chain(sets)
        .map(|(kind, name, (replicas, pod))| {
            let mut autoscalers = autoscalers
                .iter()
                .filter_map(|autoscaler| autoscaler.spec.as_ref());
            let own = autoscalers
                .find(|a| a.scale_target_ref.kind == kind && a.scale_target_ref.name == name);
            let labels = pod.metadata.and_then(|metadata| metadata.labels);
            Listed {
                bounds: match own {
                    Some(own) => {
                        Bounds::Autoscaler(own.min_replicas.unwrap_or(1), own.max_replicas)
                    }
                    None => Bounds::Around(replicas.unwrap_or(1)),
                },
                names: routing.names(&name, &labels.unwrap_or_default()),
                workload: Workload {
                    namespace: namespace.clone(),
                    kind: kind.into(),
                    name,
                },
            }
        });
    let found = found.collect_vec();
    ensure!(
        !found.is_empty(),
        "namespace {namespace} has no Deployment or StatefulSet; name the service's namespace with -n"
    );
    if names.is_empty() {
        return Ok(found);
    }
    let named = names.iter().map(|name| {
        let listed = found.iter().find(|listed| listed.workload.name == *name);
        listed.cloned().with_context(|| {
            let known = found.iter().map(|listed| &listed.workload.name).join(", ");
            format!("namespace {namespace} has no workload {name}; it has {known}")
        })
    });
    named.collect()
}
