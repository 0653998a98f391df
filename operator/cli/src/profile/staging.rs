//! The staging Deployment, whose settings are changed as the operator would, and then put back.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Pod},
};
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams, PostParams},
    core::{Request, Selector},
};
use serde::de::DeserializeOwned;
use serde_json::json;
use tailhold_admission::{Report, Settings, realisable};
use tailhold_api::{ApachePod, agent};
use tokio::time::{Instant, sleep};

use crate::cluster::{Cluster, ready_since};

/// On the ConfigMap: its data before the profile, or null if there was no ConfigMap. A run that
/// is killed leaves it for the next to restore.
const FOUND: &str = "tailhold.io/before-profile";
const START_WITHIN: Duration = Duration::from_secs(600);
const RELOAD_WITHIN: Duration = Duration::from_secs(60);
const REMIND_EVERY: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(250);

type Data = BTreeMap<String, String>;

pub(super) struct Staging {
    wiring: Wiring,
    pod: String,
    report: Report,
    /// How long it last took to replace the pod.
    restart: Option<Duration>,
}

struct Wiring {
    cluster: Cluster,
    selector: Selector,
    config_map: String,
    port: i32,
}

impl Staging {
    /// Changes nothing.
    pub(super) async fn find(cluster: Cluster, name: &str) -> anyhow::Result<Self> {
        let deployment = cluster.api::<Deployment>().get(name).await;
        let spec = deployment
            .map_err(|error| cluster.error(error))?
            .spec
            .unwrap_or_default();
        let replicas = spec.replicas.unwrap_or(1);
        ensure!(
            replicas == 1,
            "Deployment {name} has {replicas} replicas; profile a staging copy with one"
        );
        let template = spec.template.spec.unwrap_or_default();
        let wired = ApachePod(&template)
            .config_map()
            .zip(ApachePod(&template).agent_port());
        let (config_map, port) = wired.with_context(|| {
            format!(
                "the pods of Deployment {name} have no Tailhold agent; see docs/admissionpolicy.md"
            )
        })?;
        let wiring = Wiring {
            cluster,
            selector: spec.selector.try_into()?,
            config_map: config_map.into(),
            port,
        };
        let found = wiring.config_map().await?;
        if let Some(owner) = found.iter().flat_map(ResourceExt::owner_references).next() {
            bail!(
                "{} {} owns ConfigMap {config_map}; profile a staging copy that has no policy",
                owner.kind,
                owner.name
            );
        }
        let (pod, report) = wiring.await_pod().await?;
        Ok(Self {
            wiring,
            pod,
            report,
            restart: None,
        })
    }

    /// What the pod last confirmed.
    pub(super) fn report(&self) -> Report {
        self.report
    }

    /// The bytes that httpd holds.
    pub(super) async fn memory(&self) -> anyhow::Result<u64> {
        self.wiring.ask(&self.pod, "memory").await
    }

    /// Returns once the pod confirms the nearest settings that it can run. Gives the time that went on replacing it.
    pub(super) async fn set(&mut self, wanted: Settings) -> anyhow::Result<Duration> {
        let wanted = Settings {
            workers: realisable(wanted.workers.min(self.report.max_workers)),
            backlog: wanted.backlog.clamp(1, self.report.somaxconn.max(1)),
        };
        if wanted == self.report.running {
            return Ok(Duration::ZERO);
        }
        self.wiring.write(wanted).await?;
        let start = Instant::now();
        let mut restart = Duration::ZERO;
        // A new pod may start from a ConfigMap that its kubelet had cached.
        while wanted.backlog != self.report.running.backlog {
            ensure!(
                start.elapsed() < START_WITHIN,
                "new pods do not take up ListenBacklog {}",
                wanted.backlog
            );
            self.replace_pod().await?;
            restart = start.elapsed();
        }
        if wanted != self.report.running {
            self.reload(wanted).await?;
        }
        Ok(restart)
    }

    async fn reload(&mut self, wanted: Settings) -> anyhow::Result<()> {
        let (deadline, mut reminder) = (Instant::now() + RELOAD_WITHIN, Instant::now());
        while self.report.running != wanted {
            ensure!(
                Instant::now() < deadline,
                "pod {} does not confirm MaxRequestWorkers {}; see its agent's log",
                self.pod,
                wanted.workers
            );
            if Instant::now() >= reminder {
                self.give_turn(Some(Timestamp::now())).await?;
                reminder = Instant::now() + REMIND_EVERY;
            }
            sleep(POLL).await;
            self.report = self
                .wiring
                .ask(&self.pod, "report")
                .await
                .unwrap_or(self.report);
        }
        self.give_turn(None).await
    }

    async fn give_turn(&self, turn: Option<Timestamp>) -> anyhow::Result<()> {
        let cluster = &self.wiring.cluster;
        let patch = Patch::Merge(json!({"metadata": {"annotations": {agent::TURN: turn}}}));
        let patched = cluster
            .api::<Pod>()
            .patch_metadata(&self.pod, &PatchParams::default(), &patch)
            .await;
        patched.map(drop).map_err(|error| cluster.error(error))
    }

    pub(super) fn restart_time(&self) -> Option<Duration> {
        self.restart
    }

    pub(super) async fn replace_pod(&mut self) -> anyhow::Result<()> {
        let start = Instant::now();
        let cluster = &self.wiring.cluster;
        // An interruption may have come between two pods, so they are not taken by name.
        for pod in self.wiring.pods().await? {
            let deleted = cluster
                .api::<Pod>()
                .delete(&pod.name_any(), &DeleteParams::default())
                .await;
            deleted.map_err(|error| cluster.error(error))?;
        }
        (self.pod, self.report) = self.wiring.await_pod().await?;
        self.restart = Some(start.elapsed());
        Ok(())
    }

    /// Puts back the ConfigMap that was found, and starts a pod from it.
    pub(super) async fn restore(&mut self) -> anyhow::Result<()> {
        let Some(mut config_map) = self.wiring.config_map().await? else {
            return Ok(());
        };
        let Some(found) = config_map.annotations_mut().remove(FOUND) else {
            return Ok(());
        };
        let (cluster, name) = (&self.wiring.cluster, &self.wiring.config_map);
        let api = cluster.api::<ConfigMap>();
        config_map.data = serde_json::from_str(&found)
            .with_context(|| format!("the annotation {FOUND} of ConfigMap {name}"))?;
        let restored = match config_map.data {
            Some(_) => api
                .replace(name, &PostParams::default(), &config_map)
                .await
                .map(drop),
            None => api.delete(name, &DeleteParams::default()).await.map(drop),
        };
        restored.map_err(|error| cluster.error(error))?;
        self.replace_pod().await
    }
}

impl Wiring {
    async fn config_map(&self) -> anyhow::Result<Option<ConfigMap>> {
        let found = self
            .cluster
            .api::<ConfigMap>()
            .get_opt(&self.config_map)
            .await;
        found.map_err(|error| self.cluster.error(error))
    }

    async fn write(&self, settings: Settings) -> anyhow::Result<()> {
        let found = self.config_map().await?;
        let before: Option<Data> = found
            .as_ref()
            .map(|found| found.data.clone().unwrap_or_default());
        let mut config_map = found.unwrap_or_else(|| ConfigMap {
            metadata: ObjectMeta {
                name: Some(self.config_map.clone()),
                ..ObjectMeta::default()
            },
            ..ConfigMap::default()
        });
        config_map
            .annotations_mut()
            .entry(FOUND.into())
            .or_insert(json!(before).to_string());
        let entries = [
            (agent::WORKERS, settings.workers),
            (agent::BACKLOG, settings.backlog),
        ];
        config_map.data = Some(
            entries
                .map(|(key, value)| (key.into(), value.to_string()))
                .into(),
        );
        let (api, params) = (self.cluster.api::<ConfigMap>(), PostParams::default());
        let written = match before {
            Some(_) => api.replace(&self.config_map, &params, &config_map).await,
            None => api.create(&params, &config_map).await,
        };
        written.map(drop).map_err(|error| self.cluster.error(error))
    }

    async fn pods(&self) -> anyhow::Result<Vec<Pod>> {
        let pods = self
            .cluster
            .api::<Pod>()
            .list(&ListParams::default().labels_from(&self.selector))
            .await;
        Ok(pods.map_err(|error| self.cluster.error(error))?.items)
    }

    async fn await_pod(&self) -> anyhow::Result<(String, Report)> {
        let deadline = Instant::now() + START_WITHIN;
        let mut ready_at = None;
        loop {
            let mut pods = self.pods().await?;
            pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
            if let [pod] = &pods[..]
                && ready_since(pod).is_some()
            {
                match self.ask(&pod.name_any(), "report").await {
                    Ok(report) => return Ok((pod.name_any(), report)),
                    Err(error)
                        if ready_at.get_or_insert_with(Instant::now).elapsed()
                            > 4 * REMIND_EVERY =>
                    {
                        return Err(error.context(
                            "the agent does not report; httpd must include its file last",
                        ));
                    }
                    Err(_) => {}
                }
            }
            ensure!(
                Instant::now() < deadline,
                "the Deployment has not had one Ready pod for {START_WITHIN:?}"
            );
            sleep(POLL).await;
        }
    }

    /// Through the API server, as the pod's address may be out of this machine's reach.
    async fn ask<T: DeserializeOwned>(&self, pod: &str, path: &str) -> anyhow::Result<T> {
        let pods = Request::new(self.cluster.api::<Pod>().resource_url());
        let request =
            pods.get_subresource(&format!("proxy/{path}"), &format!("{pod}:{}", self.port))?;
        self.cluster
            .client
            .request(request)
            .await
            .map_err(|error| self.cluster.error(error))
    }
}
