//! The custom resource definitions.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{AdmissionPolicy, DelayGuarantee, LearnedState};

/// Where a definition keeps its schema.
pub const SCHEMA_POINTER: &str = "/spec/versions/0/schema/openAPIV3Schema";
const COLUMNS_POINTER: &str = "/spec/versions/0/additionalPrinterColumns";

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
    if let Some(Value::Array(columns)) = definition.pointer_mut(COLUMNS_POINTER) {
        columns.extend(status_columns());
        columns.sort_by_key(|column| column["priority"].as_i64());
    }
    definition
}

/// What `kubectl get` shows of both kinds, after their own columns of the same priority.
fn status_columns() -> [Value; 5] {
    let ready = |field| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
    [
        json!({"name": "Mode", "type": "string", "jsonPath": ".spec.mode"}),
        json!({"name": "Ready", "type": "string", "jsonPath": ready("status")}),
        json!({"name": "Reason", "type": "string", "jsonPath": ".status.reason"}),
        json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
        json!({"name": "Message", "type": "string", "jsonPath": ready("message"), "priority": 1}),
    ]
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
