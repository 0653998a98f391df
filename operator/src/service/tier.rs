//! Reads and scales one workload, and notices when someone undoes that.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api,
    api::{ApiResource, ListParams, Patch},
};
use serde_json::json;
use tailhold_api::{Claim, ScaleTargetRef, Workload, WorkloadError, WorkloadObject};
use tailhold_core::Replicas;
use tokio::time::Instant;
use tracing::warn;

use crate::{
    Context,
    api_server::{FIELD_MANAGER, Write, patch_params},
    report::{Fault, TierStep},
};

/// Two resets this close together are a fight; one is a person scaling by hand.
const CONTEST: Duration = Duration::from_secs(600);

pub(super) struct Tier {
    pub(super) target: ScaleTargetRef,
    resource: Option<ApiResource>,
    resets: Resets,
    last_write_failed: bool,
}

impl Tier {
    pub(super) fn new(target: ScaleTargetRef) -> Self {
        Self {
            target,
            resource: None,
            resets: Resets::default(),
            last_write_failed: false,
        }
    }

    async fn api(
        &mut self,
        context: &Context,
        namespace: &str,
    ) -> Result<Api<WorkloadObject>, Fault> {
        let client = &context.api.client;
        let resource = match &mut self.resource {
            Some(resource) => resource,
            none => none.insert(context.api.read(self.target.resource(client)).await??),
        };
        Ok(Api::namespaced_with(client.clone(), namespace, resource))
    }

    pub(super) async fn read(
        &mut self,
        context: &Context,
        namespace: &str,
    ) -> Result<Workload, Fault> {
        if self.target.is_built_in() {
            let workload = context.cluster.workload(namespace, &self.target);
            return workload.ok_or_else(|| WorkloadError::NotFound(self.target.clone()).into());
        }
        let api = self.api(context, namespace).await?;
        Ok(context
            .api
            .read(Workload::fetch_from(&api, &self.target))
            .await??)
    }

    pub(super) fn observe(
        &mut self,
        workload: &Workload,
        rival: Option<Claim>,
        enforcing: bool,
    ) -> TierStep {
        let advisory = !enforcing || rival.is_some();
        if advisory {
            self.resets = Resets::default();
        }
        let reset_by = self.resets.opponent(workload, Instant::now());
        TierStep {
            live: Replicas {
                wanted: workload.replicas,
                ready: workload.ready,
                rolling_out: workload.rolling_out,
                contested: reset_by.is_some(),
                advisory,
            },
            rival,
            reset_by,
            shortage: workload.failure.clone(),
            ..TierStep::default()
        }
    }

    /// Whether the replicas were set. One failure is no fault, as the count may just have changed.
    pub(super) async fn scale(
        &mut self,
        context: &Context,
        namespace: &str,
        workload: &Workload,
        replicas: u32,
    ) -> Result<bool, Fault> {
        // The test keeps a decision from overwriting a count that it has not seen, such as zero.
        let operations = json!([
            {"op": "test", "path": "/spec/replicas", "value": workload.replicas},
            {"op": "replace", "path": "/spec/replicas", "value": replicas},
        ]);
        let patch =
            Patch::<()>::Json(serde_json::from_value(operations).map_err(|_| Fault::internal())?);
        let (api, params) = (self.api(context, namespace).await?, patch_params());
        let result = context
            .api
            .write(
                Write::Scale,
                api.patch_scale(&self.target.name, &params, &patch),
            )
            .await;
        let failed_before = std::mem::replace(&mut self.last_write_failed, result.is_err());
        match result {
            Ok(_) => {
                self.resets.written = Some((replicas, workload.generation));
                Ok(true)
            }
            Err(error) if failed_before => Err(Fault::scale_failed(&self.target, &error)),
            Err(error) => {
                warn!(%error, workload = %self.target, "cannot scale");
                Ok(false)
            }
        }
    }
}

/// The scheduler's account of a pod that it cannot place.
pub(super) async fn unschedulable(
    context: &Context,
    namespace: &str,
    workload: &Workload,
) -> Option<String> {
    let pods = Api::<Pod>::namespaced(context.api.client.clone(), namespace);
    let unplaced = ListParams::default()
        .labels(workload.selector.as_ref()?)
        .fields("spec.nodeName=")
        .limit(1);
    let pod = context
        .api
        .read(pods.list(&unplaced))
        .await
        .ok()?
        .ok()?
        .items
        .pop()?;
    let mut conditions = pod.status?.conditions?.into_iter();
    conditions
        .find(|condition| condition.type_ == "PodScheduled")?
        .message
}

#[derive(Default)]
struct Resets {
    /// The count last written, and the workload's generation before that.
    written: Option<(u32, i64)>,
    latest: Option<Instant>,
    opponent: Option<String>,
}

impl Resets {
    /// The field manager that keeps undoing our writes.
    fn opponent(&mut self, workload: &Workload, now: Instant) -> Option<String> {
        if self.latest.is_some_and(|latest| now - latest > CONTEST) {
            (self.latest, self.opponent) = (None, None);
        }
        let undone = |(count, before): &mut (u32, i64)| {
            workload.generation > *before && workload.replicas != *count
        };
        if self.written.take_if(undone).is_some() && workload.replicas > 0 {
            let other = workload
                .replica_managers
                .iter()
                .find(|manager| *manager != FIELD_MANAGER);
            if self.latest.replace(now).is_some() {
                self.opponent = Some(other.map_or("unknown", String::as_str).to_owned());
            }
        }
        self.opponent.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set_by(manager: &str, replicas: u32, generation: i64) -> Workload {
        Workload {
            replicas,
            generation,
            replica_managers: vec![manager.into()],
            ..Workload::default()
        }
    }

    #[test]
    fn a_second_reset_is_a_fight_until_ten_quiet_minutes_pass() {
        let (mut resets, now) = (Resets::default(), Instant::now());
        resets.written = Some((5, 1));
        assert_eq!(resets.opponent(&set_by("argocd", 2, 3), now), None);
        resets.written = Some((5, 3));
        assert_eq!(
            resets.opponent(&set_by("argocd", 2, 5), now).as_deref(),
            Some("argocd")
        );
        resets.written = Some((5, 5));
        let ours = set_by(FIELD_MANAGER, 5, 6);
        assert!(resets.opponent(&ours, now + CONTEST).is_some());
        assert_eq!(resets.opponent(&ours, now + 2 * CONTEST), None);
    }

    #[test]
    fn a_watch_that_lags_behind_a_write_is_no_reset() {
        let (mut resets, now) = (Resets::default(), Instant::now());
        for generation in 1..5 {
            resets.written = Some((5, generation));
            assert_eq!(resets.opponent(&set_by("helm", 2, generation), now), None);
        }
    }
}
