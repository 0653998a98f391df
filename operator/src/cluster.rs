//! The workloads and autoscalers of the cluster, kept current by watches.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use kube::{Client, api::ApiResource};
use strum::IntoEnumIterator;
use tailhold_api::{Claim, DelayGuarantee, ScaleTargetRef, Scaler, Workload};

use crate::mirror::{Mirror, Presence, Scope};

pub(crate) struct Cluster {
    deployments: Arc<Mirror<Workload>>,
    stateful_sets: Arc<Mirror<Workload>>,
    /// In order of precedence. Guarantees of every shard are here, as any may claim a workload.
    claims: Vec<Arc<Mirror<Claim>>>,
}

impl Cluster {
    pub(crate) fn watch(client: &Client, scopes: &[Scope]) -> Arc<Self> {
        let workloads = |resource| {
            Mirror::watch(
                client,
                scopes,
                &resource,
                Presence::Required,
                Workload::from,
            )
        };
        let claims = |scaler: Scaler| {
            let presence = match scaler {
                Scaler::ScaledObject => Presence::Optional,
                Scaler::HorizontalPodAutoscaler | Scaler::DelayGuarantee => Presence::Required,
            };
            Mirror::watch(
                client,
                scopes,
                &scaler.resource(),
                presence,
                move |object| Claim::new(scaler, object),
            )
        };
        Arc::new(Self {
            deployments: workloads(ApiResource::erase::<Deployment>(&())),
            stateful_sets: workloads(ApiResource::erase::<StatefulSet>(&())),
            claims: Scaler::iter().map(claims).collect(),
        })
    }

    pub(crate) fn is_synced(&self) -> bool {
        self.deployments.is_synced()
            && self.stateful_sets.is_synced()
            && self.claims.iter().all(|claims| claims.is_synced())
    }

    pub(crate) async fn synced(&self) {
        self.deployments.synced().await;
        self.stateful_sets.synced().await;
        for claims in &self.claims {
            claims.synced().await;
        }
    }

    /// A Deployment or a StatefulSet.
    pub(crate) fn workload(&self, namespace: &str, target: &ScaleTargetRef) -> Option<Workload> {
        let mirror = if target.kind == "Deployment" {
            &self.deployments
        } else {
            &self.stateful_sets
        };
        mirror.look(namespace, |workloads| workloads.get(&target.name).cloned())
    }

    /// The Ready pods of a Deployment.
    pub(crate) fn ready(&self, namespace: &str, deployment: &str) -> Option<u32> {
        self.deployments
            .look(namespace, |all| Some(all.get(deployment)?.ready))
    }

    /// Waits until `holds`, which is asked again whenever a Deployment changes.
    pub(crate) async fn until(&self, holds: impl Fn() -> bool) {
        self.deployments.until(holds).await;
    }

    /// Whatever has a better claim to `target` than `guarantee` has.
    pub(crate) fn rival(
        &self,
        guarantee: &DelayGuarantee,
        target: &ScaleTargetRef,
    ) -> Option<Claim> {
        let namespace = guarantee.metadata.namespace.as_deref()?;
        self.claims.iter().find_map(|mirror| {
            mirror.look(namespace, |claims| {
                Claim::rival(claims.values(), guarantee, target).cloned()
            })
        })
    }
}
