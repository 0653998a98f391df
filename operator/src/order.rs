//! What a control loop is told to do: one generation of its resource.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::ObjectReference;
use kube::{Resource, api::ObjectMeta};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tailhold_api::{Invalid, Span};
use tokio::{sync::watch, time::Instant};

use crate::Context;

/// Also the pace of a resource whose spec is unusable, which costs no calls.
pub(crate) const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

/// A kind of resource that has a control loop.
pub(crate) trait Kind: Resource<DynamicType = ()> + DeserializeOwned {
    type Status: Default + DeserializeOwned;

    /// Checks what the schema cannot, and gives the time between steps.
    fn check(&self) -> Result<Span, Invalid>;

    /// Steps from `due` on, until the orders end.
    fn run(
        context: Arc<Context>,
        orders: Orders<Self>,
        status: Self::Status,
        due: Instant,
    ) -> impl Future<Output = ()> + Send + 'static;
}

pub(crate) type Orders<K> = watch::Receiver<Arc<Order<K>>>;

pub(crate) struct Order<K> {
    pub(crate) metadata: ObjectMeta,
    /// The resource without its status, or what is wrong with its spec.
    pub(crate) resource: Result<K, String>,
    pub(crate) interval: Duration,
}

impl<K: Kind> Order<K> {
    pub(crate) fn new(metadata: ObjectMeta, spec: Value) -> Self {
        let metadata = ObjectMeta {
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
            generation: metadata.generation,
            creation_timestamp: metadata.creation_timestamp,
            ..ObjectMeta::default()
        };
        let mut interval = SHORTEST_INTERVAL;
        let resource = serde_json::from_value::<K>(json!({"metadata": metadata, "spec": spec}))
            .map_err(|error| format!("spec: {error}"))
            .and_then(|resource| {
                let Span(given) = resource.check().map_err(|invalid| invalid.to_string())?;
                interval = interval.max(given);
                Ok(resource)
            });
        Self {
            metadata,
            resource,
            interval,
        }
    }

    pub(crate) fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub(crate) fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    pub(crate) fn generation(&self) -> i64 {
        self.metadata.generation.unwrap_or_default()
    }

    pub(crate) fn reference(&self) -> ObjectReference {
        ObjectReference {
            api_version: Some(K::api_version(&()).into()),
            kind: Some(K::kind(&()).into()),
            namespace: self.metadata.namespace.clone(),
            name: self.metadata.name.clone(),
            uid: self.metadata.uid.clone(),
            ..ObjectReference::default()
        }
    }
}
