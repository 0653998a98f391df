//! Checks the cluster's side: workloads, rivals, the operator and its rights.

use futures::future::join_all;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use kube::{Api, api::PostParams};
use tailhold_api::{Claim, DelayGuarantee, Mode, ScaleTargetRef, Workload, WorkloadError};

use super::finding::{Findings, Level};
use crate::cluster::{Cluster, Installation};

/// Gives the workloads in the order of the tiers.
pub(super) async fn examine(
    cluster: &Cluster,
    guarantee: &DelayGuarantee,
    findings: &mut Findings,
) -> anyhow::Result<Vec<Workload>> {
    let (client, namespace, tiers) = (&cluster.client, &cluster.namespace, &guarantee.spec.tiers);
    let fetches = tiers
        .iter()
        .map(|tier| Workload::fetch(client, namespace, &tier.scale_target_ref));
    let (fetched, claims, operator) = tokio::join!(
        join_all(fetches),
        Claim::list(client, namespace),
        Installation::find(cluster)
    );
    let operator = operator?;
    match &operator {
        Some(Installation { name, namespace, running: true, .. }) => {
            findings.add(Level::Ok, "operator", format!("{namespace}/{name} serves this namespace"));
        }
        Some(Installation { name, namespace, .. }) => {
            findings.add(Level::Error, "operator", format!(
                "Deployment {namespace}/{name} has no Ready pod; unless it was just installed, see `kubectl describe pods -n {namespace}`"
            ));
        }
        None => findings.add(
            Level::Warning,
            "operator",
            "none that you can see serves this namespace; install the chart, or add the namespace to its `namespaces`",
        ),
    }
    let claims = claims.unwrap_or_else(|error| {
        let message = format!(
            "cannot look for other autoscalers: {}",
            cluster.error(error)
        );
        findings.add(Level::Warning, "rivals", message);
        Vec::new()
    });

    let mut workloads = Vec::new();
    for (tier, fetched) in tiers.iter().zip(fetched) {
        let (subject, target) = (&format!("tier {}", tier.name()), &tier.scale_target_ref);
        match &fetched {
            Ok(Workload { replicas: 0, .. }) => {
                let message =
                    format!("{target} has 0 replicas, which means maintenance: it is left alone");
                findings.add(Level::Warning, subject, message);
            }
            Ok(Workload {
                ready, replicas, ..
            }) => {
                findings.add(
                    Level::Ok,
                    subject,
                    format!("{target} has {ready} of {replicas} pods Ready"),
                );
            }
            Err(error) => findings.add(Level::Error, subject, error),
        }
        if let Some(rival) = Claim::rival(&claims, guarantee, target) {
            let (level, advice) = match guarantee.spec.mode {
                Mode::Recommend => (Level::Warning, "remove it when you switch to Enforce"),
                Mode::Enforce => (Level::Error, "remove it, or set mode: Recommend"),
            };
            findings.add(level, subject, format!("{rival} scales it too; {advice}"));
        }
        if let Some(operator) = &operator
            && !matches!(fetched, Err(WorkloadError::NotScalable(_)))
        {
            match may_scale(cluster, operator, target).await {
                Ok(true) => {}
                Ok(false) => {
                    let message = format!(
                        "the operator's ServiceAccount {} may not patch the scale of {target}; \
                         check the chart's rbac.create and rbac.scalableKinds",
                        operator.service_account
                    );
                    findings.add(Level::Error, subject, message);
                }
                Err(error) => {
                    findings.add(
                        Level::Warning,
                        subject,
                        format!("cannot check the operator's rights: {error}"),
                    );
                }
            }
        }
        workloads.push(fetched.unwrap_or_default());
    }
    Ok(workloads)
}

async fn may_scale(
    cluster: &Cluster,
    operator: &Installation,
    target: &ScaleTargetRef,
) -> anyhow::Result<bool> {
    let resource = target.resource(&cluster.client).await?;
    let Installation {
        namespace,
        service_account,
        ..
    } = operator;
    let review = SubjectAccessReview {
        spec: SubjectAccessReviewSpec {
            user: Some(format!(
                "system:serviceaccount:{namespace}:{service_account}"
            )),
            groups: Some(vec![
                "system:authenticated".into(),
                "system:serviceaccounts".into(),
                format!("system:serviceaccounts:{namespace}"),
            ]),
            resource_attributes: Some(ResourceAttributes {
                verb: Some("patch".into()),
                group: Some(resource.group),
                resource: Some(resource.plural),
                subresource: Some("scale".into()),
                namespace: Some(cluster.namespace.clone()),
                name: Some(target.name.clone()),
                ..Default::default()
            }),
            ..Default::default()
        },
        ..Default::default()
    };
    let reviews = Api::all(cluster.client.clone());
    let answered = reviews.create(&PostParams::default(), &review).await;
    let answered = answered.map_err(|error| cluster.error(error))?;
    Ok(answered.status.is_some_and(|status| status.allowed))
}
