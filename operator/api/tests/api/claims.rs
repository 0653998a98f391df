use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::json;
use tailhold_api::{Claim, ScaleTargetRef, Scaler};

use crate::{guarantee, yaml};

const WEB: &str = "scaleTargetRef: {name: web}";
const WEB_TIER: &str = "tiers: [{scaleTargetRef: {name: web}}]";

fn claim(scaler: Scaler, name: &str, year: u16, spec: &str) -> Claim {
    let metadata = json!({"name": name, "creationTimestamp": format!("{year}-01-01T00:00:00Z")});
    Claim::new(
        scaler,
        serde_json::from_value(json!({"metadata": metadata, "spec": yaml(spec)})).unwrap(),
    )
}

/// The rival of the guarantee `web` of 2020, over the Deployment `web`.
fn rival(claims: &[Claim]) -> Option<String> {
    let mut ours = guarantee("{}");
    ours.metadata.creation_timestamp = Some(Time("2020-01-01T00:00:00Z".parse().unwrap()));
    Claim::rival(claims, &ours, &ScaleTargetRef::deployment("web")).map(Claim::to_string)
}

#[test]
fn another_autoscaler_prevails_however_young() {
    let hpa = claim(Scaler::HorizontalPodAutoscaler, "keda-hpa-web", 2021, WEB);
    let older = claim(Scaler::DelayGuarantee, "older", 2019, WEB_TIER);
    assert_eq!(
        rival(&[older, hpa.clone()]).unwrap(),
        "HorizontalPodAutoscaler keda-hpa-web"
    );
    assert_eq!(
        rival(&[hpa, claim(Scaler::ScaledObject, "web", 2022, WEB)]).unwrap(),
        "ScaledObject web"
    );
}

#[test]
fn the_oldest_guarantee_prevails_and_names_break_a_tie() {
    let against =
        |name, year| rival(&[claim(Scaler::DelayGuarantee, name, year, WEB_TIER)]).is_some();
    assert!(against("zebra", 2019) && against("alpha", 2020));
    assert!(!against("alpha", 2021) && !against("zebra", 2020) && !against("web", 2020));
}

#[test]
fn advice_other_workloads_and_malformed_objects_are_no_claim() {
    let advice = claim(
        Scaler::DelayGuarantee,
        "older",
        2019,
        &format!("{WEB_TIER}\nmode: Recommend"),
    );
    let other_kind = claim(
        Scaler::HorizontalPodAutoscaler,
        "web",
        2019,
        "scaleTargetRef: {kind: StatefulSet, name: web}",
    );
    let malformed = claim(Scaler::ScaledObject, "web", 2019, "scaleTargetRef: 7");
    assert_eq!(rival(&[advice, other_kind, malformed]), None);
}
