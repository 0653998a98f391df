//! Gives limiters their own numbers back once no policy sets them.
//!
//! A finalizer would do it too, but would keep policies and their namespaces from being deleted
//! after the operator is gone. The numbers are on the limiter, so any later leader can do it.

use std::time::Duration;

use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ListParams},
};
use strum::IntoEnumIterator;
use tailhold_api::{AdmissionPolicy, Mode};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tracing::{info, warn};

use super::{
    backend::Backend,
    limiter::{CHANGED, Limiter, OPT_IN},
};
use crate::{
    Context,
    api_server::CallError,
    mirror::{self, Scope},
};

/// The longest time between two looks, which is also how soon a failure is tried again.
const PERIOD: Duration = Duration::from_secs(60);
/// Many policies may go at once.
const GATHERING: Duration = Duration::from_secs(1);

/// Told when a policy is edited or ends.
pub(super) static LOOK_AGAIN: Notify = Notify::const_new();

/// Runs until it is dropped.
pub(crate) async fn release_limiters(context: &Context, scopes: &[Scope]) {
    loop {
        for scope in scopes {
            for backend in Backend::iter() {
                match sweep(context, scope, backend).await {
                    // That proxy is not installed.
                    Err(error) if error.has_code(404) => {}
                    Err(error) => warn!(%error, ?backend, "cannot look for limiters to restore"),
                    Ok(()) => {}
                }
            }
        }
        let _ = timeout(PERIOD, LOOK_AGAIN.notified()).await;
        sleep(GATHERING).await;
    }
}

async fn sweep(context: &Context, scope: &Scope, backend: Backend) -> Result<(), CallError> {
    let api = mirror::api::<DynamicObject>(&context.api.client, scope, &backend.resource());
    let changed = context
        .api
        .read(api.list(&ListParams::default().labels(CHANGED)))
        .await??;
    for object in changed {
        let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
        let limiter = Limiter {
            backend,
            name: &name,
        };
        match release(context, &namespace, limiter, object).await {
            Ok(true) => info!(namespace, "restored the numbers of {limiter}"),
            Ok(false) => {}
            Err(error) => warn!(namespace, %error, "cannot restore the numbers of {limiter}"),
        }
    }
    Ok(())
}

/// The policy is asked for by name, since it may belong to another shard.
async fn release(
    context: &Context,
    namespace: &str,
    limiter: Limiter<'_>,
    object: DynamicObject,
) -> Result<bool, CallError> {
    // Without its opt-in the object is not ours to write, even to restore it.
    let Some(owner) = object.annotations().get(OPT_IN) else {
        return Ok(false);
    };
    let policies = Api::<AdmissionPolicy>::namespaced(context.api.client.clone(), namespace);
    let only = ListParams::default().fields(&format!("metadata.name={owner}"));
    let found = context.api.read(policies.list(&only)).await??;
    let in_use = found.iter().any(|policy| {
        let spec = &policy.spec;
        policy.metadata.deletion_timestamp.is_none()
            && (spec.suspend || spec.mode == Mode::Enforce && Limiter::named(spec) == Some(limiter))
    });
    if !in_use {
        limiter.restore(context, object).await?;
    }
    Ok(!in_use)
}
