//! Objects that a policy creates, and that go with it. Another's object is never written.

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use kube::{
    Resource, ResourceExt,
    api::{DeleteParams, Preconditions},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::Scope;
use crate::{
    api_server::{FIELD_MANAGER, Write, post_params},
    report::Fault,
};

pub(super) trait Object:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()>
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
{
}

impl<K> Object for K where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>
        + Clone
        + Debug
        + Serialize
        + DeserializeOwned
{
}

pub(super) fn is_owned(scope: Scope, object: &impl Resource) -> bool {
    let uid = scope.policy.metadata.uid.as_ref();
    object
        .owner_references()
        .iter()
        .any(|owner| Some(&owner.uid) == uid)
}

/// Makes the object's top-level `field` equal to `content`, creating the object if need be.
pub(super) async fn write<K: Object>(
    scope: Scope<'_>,
    name: &str,
    field: &str,
    content: Value,
) -> Result<(), Fault> {
    let api = scope.api::<K>();
    let found = scope.read(api.get_opt(name)).await?;
    let mut object = match &found {
        Some(object) if is_owned(scope, object) => json!(object),
        Some(_) => {
            let kind = K::kind(&());
            let message = format!(
                "{kind} {name} exists and is not this policy's, so it is not written; remove or rename it"
            );
            return Err(Fault::passing("NotOwned", message));
        }
        // Not a controller reference that blocks deletion, which would need the right to set finalizers.
        None => json!({"metadata": {
            "name": name,
            "labels": {"app.kubernetes.io/managed-by": FIELD_MANAGER},
            "ownerReferences": [scope.policy.owner_ref(&())],
        }}),
    };
    if object[field] == content {
        return Ok(());
    }
    object[field] = content;
    let object: K = serde_json::from_value(object).map_err(|_| Fault::internal())?;
    let params = post_params();
    // Both fail if the object has changed hands since it was read.
    let call = async {
        match found {
            Some(_) => api.replace(name, &params, &object).await,
            None => api.create(&params, &object).await,
        }
    };
    scope.context.api.write(Write::Admission, call).await?;
    Ok(())
}

/// Deletes the object, if it is there and is the policy's.
pub(super) async fn remove<K: Object>(scope: Scope<'_>, name: &str) -> Result<(), Fault> {
    let api = scope.api::<K>();
    let found = scope.read(api.get_metadata_opt(name)).await?;
    if let Some(object) = found.filter(|object| is_owned(scope, object)) {
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: object.uid(),
            resource_version: None,
        });
        scope
            .context
            .api
            .write(Write::Admission, api.delete(name, &params))
            .await?;
    }
    Ok(())
}
