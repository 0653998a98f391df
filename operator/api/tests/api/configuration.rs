use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use tailhold_api::{Container, Workload};
use tailhold_core::{Callee, Config, Policy, PolicyUnit, Tier};
use tailhold_metrics::UtilizationSource;

use crate::guarantee;

fn config(spec: &str, workloads: &[Workload]) -> Config {
    guarantee(spec)
        .spec
        .config(Timestamp::UNIX_EPOCH, workloads)
        .unwrap()
}

/// Tiers a, b and c with these further fields, and the dependency db.
fn tiers(fields: [&str; 3]) -> String {
    let tier = |(name, fields)| {
        format!("{{scaleTargetRef: {{name: {name}}}, minReplicas: 1, maxReplicas: 9, {fields}}}")
    };
    let tiers: Vec<_> = ["a", "b", "c"].into_iter().zip(fields).map(tier).collect();
    format!(
        "tiers: [{}]\ndependencies: [{{name: db, latency: {{preset: istio}}}}]",
        tiers.join(", ")
    )
}

fn calls(fields: [&str; 3]) -> Vec<Vec<Callee>> {
    config(&tiers(fields), &[])
        .tiers
        .into_iter()
        .map(|tier| tier.calls)
        .collect()
}

fn container(name: &str, cpu_request: Option<f64>, cpu_limit: Option<f64>) -> Container {
    Container {
        name: name.into(),
        cpu_request,
        cpu_limit,
        memory_request: None,
    }
}

#[test]
fn the_resource_and_the_controller_have_the_same_defaults() {
    let expected = Config::new(Duration::from_millis(250), vec![Tier::new("web", 2, 20)]);
    assert_eq!(config("{}", &[]), expected);
}

#[test]
fn tiers_are_a_chain_unless_any_has_calls() {
    use Callee::{Dependency, Tier};
    assert_eq!(
        calls(["", "", ""]),
        [vec![Tier(1)], vec![Tier(2)], vec![Dependency(0)]]
    );
    assert_eq!(
        calls(["calls: [c, b, db, b]", "", ""]),
        [vec![Tier(2), Tier(1), Dependency(0)], vec![], vec![]]
    );
    assert_eq!(calls(["calls: []", "", ""]), [[], [], []]);
}

#[test]
fn cost_is_given_or_requested_or_average() {
    let app = Container {
        memory_request: Some(4.0 * 1024_f64.powi(3)),
        ..container("app", Some(0.25), None)
    };
    let requesting = Workload {
        containers: vec![app, container("proxy", Some(0.25), None)],
        ..Workload::default()
    };
    let config = config(
        &tiers(["cost: 3", "", ""]),
        &[requesting.clone(), requesting, Workload::default()],
    );
    assert_eq!(
        config
            .tiers
            .iter()
            .map(|tier| tier.cost)
            .collect::<Vec<_>>(),
        [3.0, 1.0, 2.0]
    );
}

#[test]
fn behavior_reaches_the_controller() {
    let fields = "behavior: {scaleDown: {stabilizationWindowSeconds: 30, policies: [{type: Percent, value: 10, periodSeconds: 60}]}}";
    let behavior = config(&tiers([fields, "", ""]), &[])
        .tiers
        .remove(0)
        .behavior;
    assert_eq!(behavior.scale_up, Default::default());
    assert_eq!(behavior.scale_down.stabilization, Duration::from_secs(30));
    assert_eq!(
        behavior.scale_down.policies,
        [Policy {
            unit: PolicyUnit::Percent,
            value: 10,
            period: Duration::from_secs(60)
        }]
    );
}

#[test]
fn cpu_is_measured_against_the_limit_or_else_the_request() {
    let containers = vec![
        container("app", Some(0.5), Some(2.0)),
        container("proxy", Some(0.1), None),
        container("logs", None, None),
    ];
    let workloads = vec![
        Workload {
            containers,
            ..Workload::default()
        };
        2
    ];
    let spec = guarantee(&tiers(["", "utilization: {container: proxy}", ""])).spec;
    let sources: Vec<_> = spec
        .request("shop", &workloads)
        .tiers
        .into_iter()
        .map(|tier| tier.utilization)
        .collect();
    let cpu = |cores: &[(&str, f64)]| {
        UtilizationSource::Cpu(BTreeMap::from_iter(
            cores.iter().map(|(name, n)| (name.to_string(), *n)),
        ))
    };
    assert_eq!(
        sources,
        [
            cpu(&[("app", 2.0), ("proxy", 0.1)]),
            cpu(&[("proxy", 0.1)]),
            cpu(&[])
        ]
    );
}
