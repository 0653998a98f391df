use std::{fs, path::Path};

use serde_json::{Value, json};
use tailhold_api::{MAX_TIERS, validate};

use crate::{document, yaml};

fn complaints(document: &Value) -> Vec<String> {
    let faults = validate(document).err().unwrap_or_default();
    faults.iter().map(ToString::to_string).collect()
}

#[test]
fn an_invalid_spec_is_refused_by_the_name_of_its_field() {
    for case in yaml(include_str!("../invalid.yaml")).as_array().unwrap() {
        let field = format!("{}: ", case["field"].as_str().unwrap());
        let says = case["says"].as_str().unwrap_or_default();
        let complaints = complaints(&document(&case["spec"]));
        let named = complaints
            .iter()
            .any(|c| c.starts_with(&field) && c.contains(says));
        assert!(named, "{case} gave {complaints:?}");
    }
}

#[test]
fn what_a_schema_cannot_check_is_refused_too() {
    let schedule = |fields| {
        format!(
            "schedules: [{{start: '08:00', end: '09:00', tiers: [{{name: web, minReplicas: 3}}], {fields}}}]"
        )
    };
    for (spec, complaint) in [
        (
            schedule("timeZone: Europe/Berlim"),
            "spec.schedules[0].timeZone: \"Europe/Berlim\" is not",
        ),
        (
            schedule("timeZone: UTC, dates: ['2027-02-30']"),
            "spec.schedules[0].dates: \"2027-02-30\" is not",
        ),
        (
            "latency: {preset: istio, labels: {'a b': c}}".into(),
            "spec.latency.labels: \"a b\" is not",
        ),
        (
            "latency: {preset: istio, labels: {__name__: up}}".into(),
            "spec.latency.labels: \"__name__\" is not",
        ),
        (
            "latency: {preset: istio, outcomes: {label: code, failed: ['(5']}}".into(),
            "spec.latency.outcomes.failed[0]: \"(5\" is not a regular expression: unclosed group",
        ),
    ] {
        let complaints = complaints(&document(&yaml(&spec)));
        assert!(
            matches!(&*complaints, [only] if only.starts_with(complaint)),
            "{complaints:?}"
        );
    }
}

#[test]
fn a_list_is_accepted_up_to_its_limit() {
    let chain = |length| {
        let tier = |n| json!({"scaleTargetRef": {"name": format!("t{n}")}, "minReplicas": 1, "maxReplicas": 2});
        document(&json!({"tiers": (0..length).map(tier).collect::<Vec<_>>()}))
    };
    assert_eq!(complaints(&chain(MAX_TIERS)), [""; 0]);
    assert_eq!(
        complaints(&chain(MAX_TIERS + 1)),
        ["spec.tiers: must be at most 32 items"]
    );
}

#[test]
fn a_resource_that_was_read_from_a_cluster_is_valid() {
    let mut document = document(&json!({"prometheus": null}));
    document["metadata"]["annotations"] = json!({"a": "b"});
    document["status"] = json!({"observedGeneration": 3});
    let written = json!(validate(&document).unwrap());
    assert_eq!(json!(validate(&written).unwrap()), written);
}

#[test]
fn every_guarantee_in_the_examples_and_the_manual_is_valid() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let files = ["examples", "docs", "."]
        .into_iter()
        .flat_map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let mut checked = 0;
    for path in files.map(|entry| entry.unwrap().path()) {
        let texts = match path.extension().and_then(|extension| extension.to_str()) {
            Some("yaml") => vec![fs::read_to_string(&path).unwrap()],
            Some("md") => {
                let page = fs::read_to_string(&path).unwrap();
                page.split("```")
                    .filter_map(|block| block.strip_prefix("yaml\n"))
                    .map(Into::into)
                    .collect()
            }
            _ => continue,
        };
        for text in texts
            .iter()
            .filter(|text| text.lines().any(|line| line == "kind: DelayGuarantee"))
        {
            assert_eq!(complaints(&yaml(text)), [""; 0], "{}", path.display());
            checked += 1;
        }
    }
    assert!(checked >= 5, "only {checked} were found");
}
