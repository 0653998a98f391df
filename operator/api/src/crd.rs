//! The custom resource definitions.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{AdmissionPolicy, DelayGuarantee, LearnedState};

/// Where a definition keeps its schema.
pub const SCHEMA_POINTER: &str = "/spec/versions/0/schema/openAPIV3Schema";

/// The definition of DelayGuarantee.
pub fn guarantee_definition() -> Value {
    with_status(DelayGuarantee::crd())
}

/// The definition of AdmissionPolicy.
pub fn policy_definition() -> Value {
    with_status(AdmissionPolicy::crd())
}

fn with_status(definition: CustomResourceDefinition) -> Value {
    let mut definition = kept(definition);
    if let Some(schema) = definition.pointer_mut(SCHEMA_POINTER) {
        schema["properties"]["status"]["default"] = json!({"observedGeneration": -1});
    }
    definition
}

/// Every definition that the operator needs.
pub fn definitions() -> [Value; 3] {
    [
        guarantee_definition(),
        policy_definition(),
        kept(LearnedState::crd()),
    ]
}

/// Deleting a definition deletes its resources, so Helm and Argo CD are told to leave it.
fn kept(definition: CustomResourceDefinition) -> Value {
    let mut definition = json!(definition);
    definition["metadata"]["annotations"] = json!({
        "helm.sh/resource-policy": "keep",
        "argocd.argoproj.io/sync-options": "Delete=false,Prune=false",
    });
    definition
}
