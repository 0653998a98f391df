//! Checks a resource with no cluster: the schema and rules of the API server, then the operator's own.

use std::{collections::BTreeMap, fmt, sync::LazyLock};

use jiff::Timestamp;
use kube::{
    Resource,
    core::cel::{Validator, apply_defaults},
};
use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tailhold_metrics::is_label_name;

use crate::{
    AdmissionPolicy, DelayGuarantee, DelayGuaranteeSpec, Latency, MatchOperator, Matcher,
    SCHEMA_POINTER, Series, guarantee::OBJECT_NAME, guarantee_definition, policy_definition,
    structure,
};

/// A field that is wrong, and why.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct Invalid {
    /// The path of the field, such as `spec.tiers[0].maxReplicas`.
    pub field: String,
    /// What is wrong with it.
    pub cause: String,
}

impl Invalid {
    pub(crate) fn new(field: impl Into<String>, cause: impl fmt::Display) -> Self {
        Self {
            field: field.into(),
            cause: cause.to_string(),
        }
    }

    pub(crate) fn within(self, parent: &str) -> Self {
        Self::new(format!("{parent}.{}", self.field), self.cause)
    }
}

static GUARANTEE: LazyLock<Value> =
    LazyLock::new(|| schema::<DelayGuarantee>(&guarantee_definition()));
static POLICY: LazyLock<Value> = LazyLock::new(|| schema::<AdmissionPolicy>(&policy_definition()));

fn schema<K: Resource<DynamicType = ()>>(definition: &Value) -> Value {
    let mut schema = definition
        .pointer(SCHEMA_POINTER)
        .cloned()
        .unwrap_or_default();
    let only = |value| serde_json::json!({"type": "string", "enum": [value]});
    schema["required"] = serde_json::json!(["apiVersion", "kind", "metadata", "spec"]);
    schema["properties"]["apiVersion"] = only(K::api_version(&()));
    schema["properties"]["kind"] = only(K::kind(&()));
    schema["properties"]["metadata"] = serde_json::json!({
        "type": "object",
        "required": ["name"],
        "properties": {"name": {"type": "string", "maxLength": 253, "pattern": OBJECT_NAME}},
        "additionalProperties": {},
    });
    schema
}

/// The resource that `document` describes, with defaults filled in, or all that is wrong with it.
pub fn validate(document: &Value) -> Result<DelayGuarantee, Vec<Invalid>> {
    let guarantee: DelayGuarantee = decode(&GUARANTEE, document)?;
    guarantee.spec.check().map_err(|invalid| vec![invalid])?;
    Ok(guarantee)
}

/// The same for an AdmissionPolicy.
pub fn validate_policy(document: &Value) -> Result<AdmissionPolicy, Vec<Invalid>> {
    let policy: AdmissionPolicy = decode(&POLICY, document)?;
    policy.spec.check().map_err(|invalid| vec![invalid])?;
    Ok(policy)
}

fn decode<K: DeserializeOwned>(schema: &Value, document: &Value) -> Result<K, Vec<Invalid>> {
    let mut document = document.clone();
    structure::drop_nulls(&mut document);
    let mut document = apply_defaults(schema, &document);
    // The server ignores a status that is sent with the resource.
    document
        .as_object_mut()
        .map(|fields| fields.remove("status"));

    let faults = structure::check(schema, &document);
    if !faults.is_empty() {
        return Err(faults);
    }
    if let Err(broken) = Validator::new().validate(schema, &document, None) {
        let broken = broken.into_vec().into_iter();
        return Err(broken
            .map(|rule| Invalid::new(rule.field_path, rule.message))
            .collect());
    }
    serde_json::from_value(document).map_err(|error| vec![Invalid::new("metadata", error)])
}

impl DelayGuaranteeSpec {
    /// Checks what a schema cannot: regular expressions, label names, time zones and dates.
    pub fn check(&self) -> Result<(), Invalid> {
        check_latency(&self.latency).map_err(|invalid| invalid.within("spec.latency"))?;
        for (index, tier) in self.tiers.iter().enumerate() {
            let within =
                |field| move |e: Invalid| e.within(&format!("spec.tiers[{index}].{field}"));
            tier.latency
                .iter()
                .try_for_each(check_latency)
                .map_err(within("latency"))?;
            let Some(pool) = &tier.utilization else {
                continue;
            };
            for (field, series) in [
                ("utilization.busy", &pool.busy),
                ("utilization.capacity", &pool.capacity),
            ] {
                let check = |series: &Series| check_selector(&series.labels, &series.matchers);
                series.iter().try_for_each(check).map_err(within(field))?;
            }
        }
        for (index, dependency) in self.dependencies.iter().enumerate() {
            let within = format!("spec.dependencies[{index}].latency");
            check_latency(&dependency.latency).map_err(|invalid| invalid.within(&within))?;
        }
        self.config(Timestamp::UNIX_EPOCH, &[]).map(drop)
    }
}

pub(crate) fn check_latency(latency: &Latency) -> Result<(), Invalid> {
    check_selector(&latency.labels, &latency.matchers)?;
    if let Some(outcomes) = &latency.outcomes {
        for (field, patterns) in [("refused", &outcomes.refused), ("failed", &outcomes.failed)] {
            for (index, pattern) in patterns.iter().enumerate() {
                check_pattern(format!("outcomes.{field}[{index}]"), pattern)?;
            }
        }
    }
    Ok(())
}

fn check_selector(labels: &BTreeMap<String, String>, matchers: &[Matcher]) -> Result<(), Invalid> {
    if let Some(name) = labels.keys().find(|name| !is_label_name(name)) {
        return Err(Invalid::new(
            "labels",
            format!("{name:?} is not a label name"),
        ));
    }
    for (index, matcher) in matchers.iter().enumerate() {
        if matches!(
            matcher.operator,
            MatchOperator::Matches | MatchOperator::NotMatches
        ) {
            check_pattern(format!("matchers[{index}].value"), &matcher.value)?;
        }
    }
    Ok(())
}

fn check_pattern(field: String, pattern: &str) -> Result<(), Invalid> {
    Regex::new(pattern).map(drop).map_err(|error| {
        // The lines above the last one draw the pattern.
        let error = error.to_string();
        let cause = error
            .lines()
            .last()
            .unwrap_or_default()
            .trim_start_matches("error: ");
        Invalid::new(
            field,
            format!("{pattern:?} is not a regular expression: {cause}"),
        )
    })
}
