use tailhold_api::{Container, Workload, WorkloadObject};

use crate::yaml;

fn workload(text: &str) -> Workload {
    serde_json::from_value::<WorkloadObject>(yaml(text))
        .unwrap()
        .into()
}

#[test]
fn a_deployment_is_reduced_to_what_a_step_needs() {
    let deployment = "
metadata:
  generation: 7
  managedFields:
    - {manager: helm, fieldsV1: {'f:spec': {'f:template': {}}}}
    - {manager: controller, fieldsV1: {'f:status': {'f:replicas': {}}}}
    - {manager: argocd, fieldsV1: {'f:spec': {'f:replicas': {}}}}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    spec:
      containers: [{name: web, resources: {limits: {cpu: 500m}}}]
      initContainers: [{name: migrate}, {name: proxy, restartPolicy: Always}]
status:
  replicas: 5
  readyReplicas: 3
  updatedReplicas: 1
  conditions: [{type: ReplicaFailure, status: 'True', message: exceeded quota}]";
    let expected = Workload {
        generation: 7,
        replicas: 4,
        ready: 3,
        rolling_out: true,
        selector: Some("app=web".into()),
        containers: vec![
            Container {
                name: "web".into(),
                cpu_limit: Some(0.5),
                cpu_request: Some(0.5),
                memory_request: None,
            },
            Container {
                name: "proxy".into(),
                ..Container::default()
            },
        ],
        replica_managers: vec!["argocd".into()],
        failure: Some("exceeded quota".into()),
    };
    assert_eq!(workload(deployment), expected);
}

#[test]
fn scaling_is_no_rollout() {
    assert!(
        !workload("{metadata: {}, spec: {replicas: 9}, status: {replicas: 3, updatedReplicas: 3}}")
            .rolling_out
    );
}

#[test]
fn a_custom_kind_may_use_the_same_names_for_other_things() {
    let odd = "{metadata: {}, spec: {replicas: {web: 2}, template: small, selector: 'a=b'}, status: {conditions: fine}}";
    assert_eq!(workload(odd), Workload::default());
}
