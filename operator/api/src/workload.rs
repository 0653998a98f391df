//! The little that Tailhold needs to know of a workload, whatever its kind.

mod object;

use k8s_openapi::api::autoscaling::v1::Scale;
use kube::{
    Api, Client,
    api::{ApiResource, GroupVersionKind},
    core::GroupVersion,
    discovery::{self, Scope},
};

pub use self::object::WorkloadObject;
use crate::ScaleTargetRef;

/// Clouds charge about as much for a core as for 8 GiB.
const BYTES_PER_CORE: f64 = (8_u64 << 30) as f64;

/// A workload at one moment. The default stands for one that does not exist.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    /// `metadata.generation`, which changes with the replicas.
    pub generation: i64,
    /// `spec.replicas`.
    pub replicas: u32,
    /// Pods that are Ready.
    pub ready: u32,
    /// Pods of two revisions exist.
    pub rolling_out: bool,
    /// The label selector of its pods.
    pub selector: Option<String>,
    /// The containers that run in each pod, sidecars included.
    pub containers: Vec<Container>,
    /// The field managers that own `spec.replicas`.
    pub replica_managers: Vec<String>,
    /// Why pods cannot be created, in the words of the workload's controller.
    pub failure: Option<String>,
}

/// One container of a workload's pods.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Container {
    /// Its name.
    pub name: String,
    /// In cores.
    pub cpu_limit: Option<f64>,
    /// In cores. As in a pod, the limit stands in for a missing request.
    pub cpu_request: Option<f64>,
    /// In bytes.
    pub memory_request: Option<f64>,
}

/// Why a workload cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum WorkloadError {
    /// The object is not there.
    #[error("{0} does not exist in this namespace; create it or correct scaleTargetRef")]
    NotFound(ScaleTargetRef),
    /// The kind is unknown, is not namespaced, or has no scale subresource.
    #[error("{} has no namespaced kind {} with a scale subresource; correct scaleTargetRef", .0.api_version, .0.kind)]
    NotScalable(ScaleTargetRef),
    /// RBAC does not allow it.
    #[error("reading {0} is forbidden: {1}")]
    Forbidden(ScaleTargetRef, String),
    /// Any other failure.
    #[error("cannot read {0}: {1}")]
    Api(ScaleTargetRef, Box<kube::Error>),
}

impl WorkloadError {
    fn new(target: &ScaleTargetRef, error: kube::Error) -> Self {
        let target = target.clone();
        match error {
            kube::Error::Api(status) if status.code == 404 => Self::NotFound(target),
            kube::Error::Api(status) if status.code == 403 => {
                Self::Forbidden(target, status.message)
            }
            other => Self::Api(target, other.into()),
        }
    }
}

impl ScaleTargetRef {
    /// Whether the kind is one whose fields are known, so that the object says all that /scale would.
    pub fn is_built_in(&self) -> bool {
        self.api_version == "apps/v1" && matches!(&*self.kind, "Deployment" | "StatefulSet")
    }

    /// Where the kind is served. Only custom kinds cost a request.
    pub async fn resource(&self, client: &Client) -> Result<ApiResource, WorkloadError> {
        let (group, version) = self.group_version();
        if self.is_built_in() {
            return Ok(ApiResource::from_gvk(&GroupVersionKind::gvk(
                group, version, &self.kind,
            )));
        }
        let not_scalable = || WorkloadError::NotScalable(self.clone());
        let group = discovery::pinned_group(client, &GroupVersion::gv(group, version))
            .await
            .map_err(|error| match WorkloadError::new(self, error) {
                WorkloadError::NotFound(_) => not_scalable(),
                other => other,
            })?;
        let (resource, abilities) = group
            .recommended_kind(&self.kind)
            .ok_or_else(not_scalable)?;
        let scales = abilities
            .subresources
            .iter()
            .any(|(sub, _)| sub.plural == "scale");
        (scales && abilities.scope == Scope::Namespaced)
            .then_some(resource)
            .ok_or_else(not_scalable)
    }
}

impl Workload {
    /// Reads a workload of any kind from the API server.
    pub async fn fetch(
        client: &Client,
        namespace: &str,
        target: &ScaleTargetRef,
    ) -> Result<Self, WorkloadError> {
        let resource = target.resource(client).await?;
        Self::fetch_from(
            &Api::namespaced_with(client.clone(), namespace, &resource),
            target,
        )
        .await
    }

    /// Reads a workload whose kind has been looked up already.
    pub async fn fetch_from(
        api: &Api<WorkloadObject>,
        target: &ScaleTargetRef,
    ) -> Result<Self, WorkloadError> {
        let failed = |error| WorkloadError::new(target, error);
        let object = api.get(&target.name).await.map_err(failed)?;
        if target.is_built_in() {
            return Ok(object.into());
        }
        let scale = api.get_scale(&target.name).await.map_err(failed)?;
        Ok(Self::with_scale(object, scale))
    }

    /// A custom kind may keep its counts anywhere, so /scale has the last word.
    fn with_scale(object: WorkloadObject, scale: Scale) -> Self {
        let reports_readiness = object.reports_readiness();
        let status = scale.status.unwrap_or_default();
        let workload = Self::from(object);
        Self {
            replicas: scale
                .spec
                .and_then(|spec| spec.replicas)
                .unwrap_or(0)
                .unsigned_abs(),
            ready: if reports_readiness {
                workload.ready
            } else {
                status.replicas.unsigned_abs()
            },
            selector: status.selector.or(workload.selector),
            ..workload
        }
    }

    /// The price of one pod's requests, in cores. `None` if it requests nothing.
    pub fn cost(&self) -> Option<f64> {
        let price = |c: &Container| {
            c.cpu_request.unwrap_or(0.0) + c.memory_request.unwrap_or(0.0) / BYTES_PER_CORE
        };
        Some(self.containers.iter().map(price).sum()).filter(|cost| *cost > 0.0)
    }
}
