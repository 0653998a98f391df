//! The resource as a user writes it.
#![cfg(test)]

mod claims;
mod configuration;
mod schedules;
mod validation;
mod workloads;

use serde_json::Value;
use tailhold_api::{DelayGuarantee, validate};

/// examples/minimal.yaml, with these fields of the spec replaced.
fn document(spec: &Value) -> Value {
    let mut document = yaml(include_str!("../../../../examples/minimal.yaml"));
    for (name, field) in spec.as_object().into_iter().flatten() {
        document["spec"][name] = field.clone();
    }
    document
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

fn guarantee(spec: &str) -> DelayGuarantee {
    validate(&document(&yaml(spec))).unwrap()
}
