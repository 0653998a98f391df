//! The operator's pods.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::AsyncReadExt;
use k8s_openapi::api::core::v1::{ContainerStateTerminated, Pod};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, ListParams, LogParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use tailhold_e2e::{Namespace, wait_for};

use crate::PATIENCE;
use crate::logs::{EVERY_STEP, Logs};

const SELECTOR: &str = "app.kubernetes.io/name=tailhold";
/// A clean end, an end by a lost lease, and the soak's own SIGKILL.
const EXPECTED_EXITS: [i32; 3] = [0, 1, 137];
/// How long a deleted pod is spared SIGTERM. It must be within the pod's grace period.
const PRE_STOP: Duration = Duration::from_secs(25);

pub(crate) struct Operators<'a> {
    namespace: &'a Namespace,
    pub(crate) logs: Logs<'a>,
}

impl<'a> Operators<'a> {
    /// Installs the chart, with the pause before SIGTERM that [`Self::kill_for_good`] needs.
    pub(crate) async fn install(namespace: &Namespace) -> Result<()> {
        let name = "fullnameOverride=tailhold";
        namespace
            .install_operator(&[EVERY_STEP, name, "replicaCount=0"])
            .await?;
        let pause = json!({"preStop": {"sleep": {"seconds": PRE_STOP.as_secs()}}});
        let pod = json!({"containers": [{"name": "operator", "lifecycle": pause}]});
        let patch = json!({"spec": {"replicas": 2, "template": {"spec": pod}}}).to_string();
        namespace
            .kubectl(&["patch", "deployment/tailhold", "--patch", &patch])
            .await?;
        namespace.await_rollout("tailhold").await
    }

    pub(crate) fn new(namespace: &'a Namespace, logs: Logs<'a>) -> Self {
        Self { namespace, logs }
    }

    fn pods(&self) -> Api<Pod> {
        Api::namespaced(self.namespace.client(), self.namespace.name())
    }

    /// The pod that holds the Lease.
    pub(crate) async fn leader(&self) -> Result<String> {
        let holder = "--output=jsonpath={.spec.holderIdentity}";
        self.namespace
            .kubectl(&["get", "lease/tailhold", holder])
            .await
    }

    /// Sends SIGKILL. The kubelet starts the container again, and it may take its own Lease back.
    pub(crate) async fn kill(&self, pod: &str) -> Result<()> {
        let kill = ["kill", self.namespace.name(), pod];
        self.namespace.cluster().manage(&kill).await
    }

    /// Sends SIGKILL to a pod that is not started again, as when its node fails.
    /// Gives a time just before the signal.
    pub(crate) async fn kill_for_good(&self, pod: &str) -> Result<Timestamp> {
        let follow = LogParams {
            follow: true,
            ..Default::default()
        };
        let mut stream = Box::pin(self.pods().log_stream(pod, &follow).await?);
        self.pods().delete(pod, &DeleteParams::default()).await?;
        let (killed, mut log) = (Timestamp::now(), String::new());
        tokio::try_join!(self.kill(pod), async {
            Ok(stream.read_to_string(&mut log).await?)
        })?;
        self.logs
            .keep(pod, &log)?
            .context("the killed pod never stepped")?;
        ensure!(
            !log.contains(r#""message":"stopping""#),
            "SIGTERM reached {pod} before SIGKILL"
        );
        Ok(killed)
    }

    /// The log of a pod's present process.
    pub(crate) async fn log(&self, pod: &str) -> Result<String> {
        Ok(self.pods().logs(pod, &LogParams::default()).await?)
    }

    /// Keeps the log of each process, and fails if one crashed or ran out of memory.
    pub(crate) async fn inspect(&self) -> Result<()> {
        // A container that is starting has no log for a moment.
        let gather = async || self.gather().await.map(Some);
        let (pods, logs) = wait_for("the operator's logs", PATIENCE, gather).await?;
        for (pod, log) in logs {
            self.logs.keep(&pod, &log)?;
        }
        for pod in &pods {
            if let Some(end) = last_end(pod) {
                ensure!(
                    EXPECTED_EXITS.contains(&end.exit_code)
                        && end.reason.as_deref() != Some("OOMKilled"),
                    "{} ended with code {}: {:?}",
                    pod.name_any(),
                    end.exit_code,
                    end.reason
                );
            }
        }
        Ok(())
    }

    /// The pods that stay, and the logs of their last two processes.
    async fn gather(&self) -> Result<(Vec<Pod>, Vec<(String, String)>)> {
        let all = ListParams::default().labels(SELECTOR);
        let mut pods = self.pods().list(&all).await?.items;
        pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
        ensure!(!pods.is_empty(), "the operator has no pod");
        let mut logs = Vec::new();
        for pod in &pods {
            let name = pod.name_any();
            if last_end(pod).is_some() {
                let previous = LogParams {
                    previous: true,
                    ..Default::default()
                };
                logs.push((name.clone(), self.pods().logs(&name, &previous).await?));
            }
            logs.push((name.clone(), self.log(&name).await?));
        }
        Ok((pods, logs))
    }
}

fn last_end(pod: &Pod) -> Option<&ContainerStateTerminated> {
    let container = pod.status.as_ref()?.container_statuses.as_ref()?.first()?;
    container.last_state.as_ref()?.terminated.as_ref()
}
