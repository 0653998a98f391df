//! Asks the pods' agents what httpd runs, and has them reload one after another.

use std::{
    net::{IpAddr, SocketAddr},
    sync::LazyLock,
    time::Duration,
};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    api::{ListParams, Patch},
    core::Selector,
};
use serde_json::json;
use tailhold_admission::Report;
use tailhold_api::{ApachePod, agent};
use tokio::time::{Instant, sleep};

use super::{Scope, target::Target};
use crate::{
    api_server::{Write, patch_params},
    report::Fault,
};

const ASK_WITHIN: Duration = Duration::from_secs(2);
const ASKED_AT_ONCE: usize = 32;
const MAX_REPORT_BYTES: u64 = 4096;
const POLL: Duration = Duration::from_millis(150);
/// The kubelet may refresh a volume before it has seen the new ConfigMap, so it is told again.
const REMIND_EVERY: Duration = Duration::from_secs(3);
const REMINDERS: u32 = 3;
/// No further pod is begun after this, so that a large fleet does not hold up the limit.
const ROUND: Duration = Duration::from_secs(15);

/// A pod chooses what it answers, so no redirect is followed.
static AGENTS: LazyLock<reqwest::Result<reqwest::Client>> = LazyLock::new(|| {
    let client = reqwest::Client::builder().tls_certs_only([]).no_proxy();
    let client = client
        .redirect(reqwest::redirect::Policy::none())
        .pool_max_idle_per_host(0);
    client.timeout(ASK_WITHIN).build()
});

struct Member {
    name: String,
    ready: bool,
    /// It was told to reload, and has not been seen to have done so.
    has_turn: bool,
    agent: Option<SocketAddr>,
    report: Option<Report>,
}

/// The running pods that are not on their way out.
pub(super) struct Pods(Vec<Member>);

impl Pods {
    pub(super) async fn read(scope: Scope<'_>, target: &Target) -> Result<Self, Fault> {
        let selector =
            Selector::try_from(target.spec.selector.clone()).map_err(|_| Fault::internal())?;
        let params = ListParams::default()
            .labels_from(&selector)
            .fields("status.phase=Running");
        let pods = scope
            .read(scope.api::<Pod>().list(&params.match_any()))
            .await?;
        let staying = pods
            .items
            .into_iter()
            .filter(|pod| pod.metadata.deletion_timestamp.is_none());
        let members = Vec::from_iter(staying.map(Member::new));
        Ok(Self(
            stream::iter(members)
                .map(Member::asked)
                .buffered(ASKED_AT_ONCE)
                .collect()
                .await,
        ))
    }

    /// One for each Ready pod.
    pub(super) fn reports(&self) -> Vec<Option<Report>> {
        self.0
            .iter()
            .filter(|pod| pod.ready)
            .map(|pod| pod.report)
            .collect()
    }

    /// A pod that does not confirm keeps its turn, and so holds up the rest, through a change of
    /// leader too. httpd ends if it reloads a broken configuration, and that must stop at one pod.
    pub(super) async fn reload(
        &mut self,
        scope: Scope<'_>,
        workers: u32,
        connections: Option<u32>,
        interrupted: impl Fn() -> bool,
    ) -> Result<(), Fault> {
        let is_current = |report: Report| {
            report.running.workers == workers && report.connection_limit == connections
        };
        let end = Instant::now() + ROUND;
        self.0.sort_by_key(|pod| !pod.has_turn);
        for pod in &mut self.0 {
            if interrupted() || Instant::now() >= end {
                return Ok(());
            }
            if pod.has_turn || pod.ready && pod.report.is_some_and(|report| !is_current(report)) {
                pod.take_turn(scope, is_current).await?;
            }
        }
        match self.0.iter().find(|pod| pod.ready && pod.report.is_none()) {
            None => Ok(()),
            Some(pod) => Err(Fault::passing(
                "AgentSilent",
                format!(
                    "pod {} does not report what httpd runs; check that httpd includes the agent's file last, and that the operator can reach the agent's port",
                    pod.name
                ),
            )),
        }
    }
}

impl Member {
    fn new(pod: Pod) -> Self {
        let status = pod.status.as_ref();
        let mut conditions = status
            .iter()
            .flat_map(|status| status.conditions.iter().flatten());
        let agent = || {
            let address: IpAddr = status?.pod_ip.as_ref()?.parse().ok()?;
            let port = ApachePod(pod.spec.as_ref()?).agent_port()?;
            Some(SocketAddr::new(address, port.try_into().ok()?))
        };
        Self {
            name: pod.name_any(),
            ready: conditions
                .any(|condition| condition.type_ == "Ready" && condition.status == "True"),
            has_turn: pod.annotations().contains_key(agent::TURN),
            agent: agent(),
            report: None,
        }
    }

    async fn asked(mut self) -> Self {
        self.report = self.ask().await;
        self
    }

    async fn ask(&self) -> Option<Report> {
        let url = format!("http://{}/report", self.agent?);
        let answer = AGENTS.as_ref().ok()?.get(url).send().await.ok()?;
        answer
            .content_length()
            .filter(|bytes| *bytes <= MAX_REPORT_BYTES)?;
        answer.json().await.ok()
    }

    async fn take_turn(
        &mut self,
        scope: Scope<'_>,
        is_current: impl Fn(Report) -> bool,
    ) -> Result<(), Fault> {
        let (mut reminders, mut next_reminder) = (0, Instant::now());
        while !self.report.is_some_and(&is_current) {
            if Instant::now() >= next_reminder {
                if reminders == REMINDERS {
                    let message = format!(
                        "pod {} has not confirmed the new settings, so no other pod is reloaded; see the logs of its agent and its httpd",
                        self.name
                    );
                    return Err(Fault::passing("ReloadUnconfirmed", message));
                }
                if !self.annotate(scope, Some(Timestamp::now())).await? {
                    return Ok(());
                }
                (reminders, next_reminder) = (reminders + 1, Instant::now() + REMIND_EVERY);
            }
            sleep(POLL).await;
            self.report = self.ask().await;
        }
        self.annotate(scope, None).await.map(drop)
    }

    /// False if the pod is gone.
    async fn annotate(&mut self, scope: Scope<'_>, turn: Option<Timestamp>) -> Result<bool, Fault> {
        let patch = Patch::Merge(json!({"metadata": {"annotations": {agent::TURN: turn}}}));
        let (api, params) = (scope.api::<Pod>(), patch_params());
        let call = api.patch_metadata(&self.name, &params, &patch);
        match scope.context.api.write(Write::Admission, call).await {
            Err(error) if error.has_code(404) => {
                self.ready = false;
                Ok(false)
            }
            result => Ok(result.map(|_| true)?),
        }
    }
}
