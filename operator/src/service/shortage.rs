//! Finds out why a workload's pods do not come.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::ListParams};
use tailhold_api::Workload;
use tokio::time::Instant;

use crate::Context;

/// Pods are listed once some have been missing for this long, and then as often.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Shortage {
    next_look: Option<Instant>,
    unschedulable: Option<String>,
}

impl Shortage {
    /// The account of the workload's controller, such as a quota, or else the scheduler's.
    pub(super) async fn cause(
        &mut self,
        context: &Context,
        namespace: &str,
        workload: &Workload,
    ) -> Option<String> {
        if workload.ready >= workload.replicas || workload.failure.is_some() {
            *self = Self::default();
            return workload.failure.clone();
        }
        let now = Instant::now();
        if *self.next_look.get_or_insert(now + PATIENCE) <= now {
            self.next_look = Some(now + PATIENCE);
            self.unschedulable = unschedulable(context, namespace, workload).await;
        }
        self.unschedulable.clone()
    }
}

async fn unschedulable(context: &Context, namespace: &str, workload: &Workload) -> Option<String> {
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
