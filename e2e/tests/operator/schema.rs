//! What the API server accepts and refuses, with no operator.

use std::fs;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tailhold_api::MAX_TIERS;
use tailhold_e2e::{Namespace, repository};

use super::stage::{Stage, assert_names, tier};

fn minimal_with(spec: &Value) -> Result<Value> {
    let mut document: Value =
        serde_saphyr::from_str(include_str!("../../../examples/minimal.yaml"))?;
    for (field, value) in spec.as_object().context("no spec")? {
        document["spec"][field] = value.clone();
    }
    Ok(document)
}

#[tokio::test]
async fn an_invalid_resource_is_refused_by_the_name_of_its_field() -> Result<()> {
    let stage = Stage(Namespace::create("invalid").await?);
    let cases = include_str!("../../../operator/api/tests/invalid.yaml");
    let mut cases: Vec<Value> = serde_saphyr::from_str(cases)?;
    let too_many: Value = (0..=MAX_TIERS).map(|n| tier(&format!("t{n}"), 1)).collect();
    cases.push(json!({"field": "spec.tiers", "says": "at most 32", "spec": {"tiers": too_many}}));
    for case in cases {
        let outcome = stage.apply(&minimal_with(&case["spec"])?.to_string()).await;
        let refusal = outcome
            .err()
            .with_context(|| format!("{case} was accepted"))?;
        let parts = ["field", "says"].map(|key| case[key].as_str().unwrap_or_default());
        assert_names(&refusal.to_string(), &parts);
    }
    Ok(())
}

#[tokio::test]
async fn plain_kubectl_applies_the_definitions_the_examples_and_the_largest_resource() -> Result<()>
{
    let stage = Stage(Namespace::create("valid").await?);
    stage.run("apply --filename=crds").await?;
    stage.run("apply --filename=examples").await?;
    let examples = fs::read_dir(repository().join("examples"))?.flatten();
    let examples = examples.filter(|entry| entry.path().extension().is_some_and(|e| e == "yaml"));
    assert_eq!(
        stage.run("get dg --output=name").await?.lines().count(),
        examples.count()
    );

    let defaults = "{.spec.percentile},{.spec.violationBudget},{.spec.interval},{.spec.mode},{.spec.strategy},\
                    {.spec.tiers[0].scaleTargetRef.kind},{.status.observedGeneration}";
    let defaults = stage
        .run(&format!("get dg web --output=jsonpath={defaults}"))
        .await?;
    assert_eq!(defaults, "95,1%,15s,Enforce,Adaptive,Deployment,-1");

    // The server's budget for CEL must cover the most that the schema allows.
    let names: Vec<_> = (0..MAX_TIERS).map(|n| format!("{n:x>63}")).collect();
    let tiers = names.iter().enumerate().map(|(index, name)| {
        let mut tier = tier(name, 1);
        tier["calls"] = json!(names[index + 1..]);
        tier
    });
    let bounds: Value = names
        .iter()
        .map(|name| json!({"name": name, "minReplicas": 2}))
        .collect();
    let schedule = json!({"timeZone": "UTC", "start": "08:00", "end": "09:00", "tiers": bounds});
    let largest = json!({"tiers": tiers.collect::<Value>(), "schedules": vec![schedule; 32]});
    stage.put(&[minimal_with(&largest)?]).await
}
