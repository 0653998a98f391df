//! Decodes only the fields of a workload that are used, so that watching every one stays cheap.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::{
    api::resource::Quantity,
    apis::meta::v1::{LabelSelector, ManagedFieldsEntry},
};
use kube::core::Selector;
use serde::Deserialize;

use super::{Container, Workload};
use crate::{
    partial::{Partial, if_usual},
    units::quantity,
};

/// A workload as the API server sends it.
pub type WorkloadObject = Partial<Body>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Body {
    spec: Spec,
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Spec {
    #[serde(deserialize_with = "if_usual")]
    replicas: u32,
    #[serde(deserialize_with = "if_usual")]
    selector: Option<LabelSelector>,
    #[serde(deserialize_with = "if_usual")]
    template: Template,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: PodSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    containers: Vec<ContainerSpec>,
    init_containers: Vec<ContainerSpec>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerSpec {
    name: String,
    restart_policy: Option<String>,
    resources: Resources,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Resources {
    limits: BTreeMap<String, Quantity>,
    requests: BTreeMap<String, Quantity>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    #[serde(deserialize_with = "if_usual")]
    replicas: u32,
    #[serde(deserialize_with = "if_usual")]
    ready_replicas: Option<u32>,
    #[serde(deserialize_with = "if_usual")]
    updated_replicas: Option<u32>,
    #[serde(deserialize_with = "if_usual")]
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    message: String,
}

impl WorkloadObject {
    /// A zero `readyReplicas` is left out, so `updatedReplicas` also marks a Deployment-like status.
    pub(super) fn reports_readiness(&self) -> bool {
        let status = &self.body.status;
        status.ready_replicas.or(status.updated_replicas).is_some()
    }
}

impl From<WorkloadObject> for Workload {
    fn from(object: WorkloadObject) -> Self {
        let Body { spec, status } = object.body;
        let pod = spec.template.spec;
        let sidecars = pod
            .init_containers
            .into_iter()
            .filter(|c| c.restart_policy.is_some());
        let selector = spec.selector.and_then(|s| Selector::try_from(s).ok());
        let managers = object.metadata.managed_fields.into_iter().flatten();
        let mut conditions = status.conditions.into_iter();
        Self {
            generation: object.metadata.generation.unwrap_or(0),
            replicas: spec.replicas,
            ready: status.ready_replicas.unwrap_or(0),
            rolling_out: (1..status.replicas).contains(&status.updated_replicas.unwrap_or(0)),
            selector: selector.filter(|s| !s.selects_all()).map(|s| s.to_string()),
            containers: pod
                .containers
                .into_iter()
                .chain(sidecars)
                .map(Into::into)
                .collect(),
            replica_managers: managers
                .filter(owns_replicas)
                .filter_map(|entry| entry.manager)
                .collect(),
            failure: conditions
                .find(|c| c.r#type == "ReplicaFailure" && c.status == "True")
                .map(|c| c.message),
        }
    }
}

fn owns_replicas(entry: &ManagedFieldsEntry) -> bool {
    let fields = entry.fields_v1.as_ref();
    fields.is_some_and(|fields| fields.0.pointer("/f:spec/f:replicas").is_some())
}

impl From<ContainerSpec> for Container {
    fn from(
        ContainerSpec {
            name, resources, ..
        }: ContainerSpec,
    ) -> Self {
        let limit = |name| quantity(&resources.limits.get(name)?.0);
        let request = |name| match resources.requests.get(name) {
            Some(request) => quantity(&request.0),
            None => limit(name),
        };
        Self {
            name,
            cpu_limit: limit("cpu"),
            cpu_request: request("cpu"),
            memory_request: request("memory"),
        }
    }
}
