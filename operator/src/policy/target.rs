//! The Apache Deployment.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::{
    apps::v1::{Deployment, DeploymentSpec, DeploymentStatus},
    core::v1::{Container, PodSpec},
};
use kube::api::Patch;
use serde_json::json;
use tailhold_admission::{Fleet, Probes, Report};
use tailhold_api::{AdmissionPolicySpec, ApachePod, agent};

use super::Scope;
use crate::{
    api_server::{Write, patch_params},
    report::Fault,
};

/// On the pod template. Changing it starts a rolling update, and it dates the latest one.
const RESTARTED_AT: &str = "tailhold.io/restarted-at";

pub(super) struct Target {
    pub(super) spec: DeploymentSpec,
    pub(super) httpd: Container,
    pod: PodSpec,
    status: DeploymentStatus,
}

impl Target {
    pub(super) async fn read(scope: Scope<'_>) -> Result<Self, Fault> {
        let (name, apache) = (
            &scope.policy.spec.target_ref.name,
            &scope.policy.spec.apache,
        );
        let missing = |what: String| Fault::passing("TargetNotFound", what);
        let deployment = scope.read(scope.api::<Deployment>().get_opt(name)).await?;
        let deployment = deployment.ok_or_else(|| {
            missing(format!(
                "Deployment {name} does not exist in this namespace; create it or correct targetRef"
            ))
        })?;
        let mut spec = deployment.spec.unwrap_or_default();
        let pod = spec.template.spec.take().unwrap_or_default();
        let httpd = ApachePod(&pod).httpd(apache.container.as_deref()).cloned();
        Ok(Self {
            httpd: httpd.ok_or_else(|| {
                missing(format!(
                    "Deployment {name} has no such container as apache.container names"
                ))
            })?,
            status: deployment.status.unwrap_or_default(),
            spec,
            pod,
        })
    }

    pub(super) fn pod(&self) -> ApachePod<'_> {
        ApachePod(&self.pod)
    }

    pub(super) fn fleet(&self, pods: Vec<Option<Report>>) -> Fleet {
        let status = &self.status;
        let counts = [
            status.replicas,
            status.updated_replicas,
            status.ready_replicas,
        ];
        let strategy = self
            .spec
            .strategy
            .as_ref()
            .and_then(|strategy| strategy.type_.as_deref());
        Fleet {
            pods,
            memory_limit: ApachePod::memory_limit(&self.httpd),
            probes: probes(&self.httpd),
            changing: counts.iter().any(|count| *count != self.spec.replicas),
            can_roll: strategy != Some("Recreate") && self.spec.paused != Some(true),
            last_restart: self.last_restart(),
        }
    }

    fn last_restart(&self) -> Option<Duration> {
        let annotations = self.spec.template.metadata.as_ref()?.annotations.as_ref()?;
        let time: Timestamp = annotations.get(RESTARTED_AT)?.parse().ok()?;
        time.as_duration().try_into().ok()
    }

    /// Whether its pods would ever see the policy's ConfigMap.
    pub(super) fn ensure_wired(&self, spec: &AdmissionPolicySpec) -> Result<(), Fault> {
        let (name, config_map) = (&spec.target_ref.name, &spec.apache.config_map);
        let lacks = if self.pod().agent_port().is_none() {
            format!("an agent with a port named {}", agent::PORT_NAME)
        } else if self.pod().config_map() != Some(config_map) {
            format!(
                "a volume that projects ConfigMap {config_map} and the annotation {}",
                agent::TURN
            )
        } else if self.pod.share_process_namespace != Some(true) {
            "shareProcessNamespace: true".to_owned()
        } else {
            return Ok(());
        };
        Err(Fault::passing(
            "AgentMissing",
            format!("the pods of Deployment {name} need {lacks}"),
        ))
    }

    pub(super) async fn restart(&self, scope: Scope<'_>) -> Result<(), Fault> {
        let annotations = json!({RESTARTED_AT: Timestamp::now()});
        let patch =
            Patch::Merge(json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}));
        let (api, params) = (scope.api::<Deployment>(), patch_params());
        let call = api.patch_metadata(&scope.policy.spec.target_ref.name, &params, &patch);
        scope.context.api.write(Write::Admission, call).await?;
        Ok(())
    }
}

/// The probes that go on while httpd serves, and need a worker.
fn probes(httpd: &Container) -> Option<Probes> {
    let probes = [&httpd.liveness_probe, &httpd.readiness_probe]
        .into_iter()
        .flatten();
    let probes = probes.filter(|probe| probe.http_get.is_some());
    let timeouts = Vec::from_iter(probes.map(|probe| probe.timeout_seconds.unwrap_or(1)));
    Some(Probes {
        count: timeouts.len() as u32,
        timeout: timeouts.into_iter().min()?.into(),
    })
}
