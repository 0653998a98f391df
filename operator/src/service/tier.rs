//! Reads and scales one workload.

use kube::{
    Api,
    api::{ApiResource, Patch},
};
use serde_json::json;
use tailhold_api::{Claim, ScaleTargetRef, Workload, WorkloadError, WorkloadObject};
use tailhold_core::Replicas;
use tokio::time::Instant;
use tracing::warn;

use super::{resets::Resets, shortage::Shortage};
use crate::{
    Context,
    api_server::{Write, patch_params},
    report::{Fault, TierStep},
};

pub(super) struct Tier {
    pub(super) target: ScaleTargetRef,
    resource: Option<ApiResource>,
    resets: Resets,
    pub(super) shortage: Shortage,
    last_write_failed: bool,
}

impl Tier {
    pub(super) fn new(target: ScaleTargetRef) -> Self {
        Self {
            target,
            resource: None,
            resets: Resets::default(),
            shortage: Shortage::default(),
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
                refused: workload.failure.is_some(),
                rolling_out: workload.rolling_out,
                contested: reset_by.is_some(),
                advisory,
            },
            rival,
            reset_by,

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
                self.resets.note_write(workload, replicas);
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
