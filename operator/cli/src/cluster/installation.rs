//! The operator that serves a namespace, as its chart installed it.

use anyhow::Context;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, PodSpec},
};
use kube::{Api, ResourceExt, api::ListParams};
use tailhold_api::Settings;
use tailhold_metrics::{EndpointConfig, Tls};

use super::Cluster;

const CHART_LABEL: &str = "app.kubernetes.io/name=tailhold";

pub(crate) struct Installation {
    pub(crate) name: String,
    pub(crate) namespace: String,
    pub(crate) service_account: String,
    pub(crate) running: bool,
}

impl Installation {
    /// One in the namespace itself comes first, and is all that a user without wider rights can find.
    pub(crate) async fn find(cluster: &Cluster) -> anyhow::Result<Option<Self>> {
        let labelled = ListParams::default().labels(CHART_LABEL);
        let found = match Api::<Deployment>::all(cluster.client.clone())
            .list(&labelled)
            .await
        {
            Err(kube::Error::Api(status)) if status.code == 403 => {
                cluster.api().list(&labelled).await
            }
            found => found,
        };
        let serving = found
            .map_err(|error| cluster.error(error))?
            .into_iter()
            .filter_map(|deployment| {
                let pod = deployment.spec.as_ref()?.template.spec.as_ref()?;
                serves(pod, &cluster.namespace).then(|| Self {
                    name: deployment.name_any(),
                    namespace: deployment.namespace().unwrap_or_default(),
                    service_account: pod.service_account_name.clone().unwrap_or("default".into()),
                    running: deployment.status.as_ref().and_then(|s| s.ready_replicas) > Some(0),
                })
            });
        Ok(serving.min_by_key(|found| found.namespace != cluster.namespace))
    }

    /// Its endpoints without their secrets: those are paths in its pod, and must never name a file here.
    pub(crate) async fn endpoints(&self, cluster: &Cluster) -> anyhow::Result<Vec<EndpointConfig>> {
        let place = || format!("ConfigMap {}/{}", self.namespace, self.name);
        let maps = cluster.in_namespace(&self.namespace).api::<ConfigMap>();
        let map = maps
            .get(&self.name)
            .await
            .map_err(|error| cluster.error(error))?;
        let text = map.data.and_then(|mut data| data.remove(Settings::KEY));
        let settings: Settings =
            serde_saphyr::from_str(&text.unwrap_or_default()).with_context(place)?;
        let without_secrets = |endpoint| EndpointConfig {
            bearer_token_file: None,
            basic_auth: None,
            tls: Tls::default(),
            ..endpoint
        };
        Ok(settings
            .endpoints
            .into_iter()
            .map(without_secrets)
            .collect())
    }
}

fn serves(pod: &PodSpec, namespace: &str) -> bool {
    let mut arguments = pod.containers.iter().flat_map(|c| c.args.iter().flatten());
    let only = arguments.find_map(|argument| argument.strip_prefix("--namespaces="));
    only.is_none_or(|namespaces| namespaces.split(',').any(|served| served == namespace))
}
