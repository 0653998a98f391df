//! A namespace with an operator, inert workloads, and guarantees on them.
//!
//! The guarantees read the operator's own histogram of step times, far below their target. So they
//! have real metrics, with no shop to run, and a tier's `minReplicas` decides what is written.

use std::{ops::Deref, time::Duration};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Event};
use kube::{Api, api::ListParams};
use serde_json::{Value, json};
use tailhold_api::{ConditionType, DelayGuarantee, DelayGuaranteeStatus};
use tailhold_e2e::{Namespace, list, wait_for};

pub(super) const PATIENCE: Duration = Duration::from_secs(120);

pub(super) struct Stage(pub(super) Namespace);

impl Deref for Stage {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.0
    }
}

/// A Deployment whose pods do nothing.
pub(super) fn inert(name: &str, replicas: u32) -> Value {
    let labels = json!({"app": name});
    let pod = json!({
        "containers": [{"name": "pause", "image": "localhost/pause:dev", "imagePullPolicy": "Never"}],
        "automountServiceAccountToken": false,
        "terminationGracePeriodSeconds": 0,
    });
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    })
}

pub(super) fn tier(name: &str, min_replicas: u32) -> Value {
    json!({"scaleTargetRef": {"name": name}, "minReplicas": min_replicas, "maxReplicas": 6})
}

impl Stage {
    pub(super) async fn set(name: &str, values: &[&str]) -> Result<Self> {
        let stage = Self(Namespace::create(name).await?);
        stage
            .install_operator(&[&["replicaCount=1"], values].concat())
            .await?;
        Ok(stage)
    }

    /// A guarantee that steps every second, with these fields in its spec.
    pub(super) fn guarantee(&self, name: &str, fields: Value) -> Value {
        let latency = json!({"histogram": "tailhold_step_duration_seconds", "labels": {"namespace": self.name()}});
        let mut spec = json!({"target": "15s", "interval": "1s", "latency": latency});
        for (field, value) in fields.as_object().into_iter().flatten() {
            spec[field] = value.clone();
        }
        json!({"apiVersion": "tailhold.io/v1alpha1", "kind": "DelayGuarantee", "metadata": {"name": name}, "spec": spec})
    }

    pub(super) async fn put(&self, objects: &[Value]) -> Result<()> {
        self.apply(&list(objects.to_vec())).await
    }

    /// Runs kubectl on arguments that hold no spaces.
    pub(super) async fn run(&self, line: &str) -> Result<String> {
        self.kubectl(&line.split(' ').collect::<Vec<_>>()).await
    }

    pub(super) async fn edit(&self, guarantee: &str, spec: Value) -> Result<()> {
        let patch = json!({"spec": spec}).to_string();
        self.kubectl(&["patch", "dg", guarantee, "--type=merge", "--patch", &patch])
            .await
            .map(drop)
    }

    /// The status, once it is of the present spec and passes `check`.
    pub(super) async fn status_where(
        &self,
        guarantee: &str,
        what: &str,
        check: impl Fn(&DelayGuaranteeStatus) -> bool,
    ) -> Result<DelayGuaranteeStatus> {
        let api = Api::<DelayGuarantee>::namespaced(self.client(), self.name());
        let probe = async || {
            let DelayGuarantee {
                metadata, status, ..
            } = api.get(guarantee).await?;
            let status = status.context("no status")?;
            let is_current = metadata.generation == Some(status.observed_generation);
            ensure!(
                is_current && check(&status),
                "the status is {}",
                json!(status)
            );
            Ok(Some(status))
        };
        wait_for(&format!("{guarantee} to show {what}"), PATIENCE, probe).await
    }

    /// The message of a condition, once it has the status and reason in `expected`, such as `True Enforcing`.
    pub(super) async fn condition(
        &self,
        guarantee: &str,
        type_: ConditionType,
        expected: &str,
    ) -> Result<String> {
        let message = |status: &DelayGuaranteeStatus| {
            let condition = status.condition(type_)?;
            (format!("{} {}", condition.status, condition.reason) == expected)
                .then(|| condition.message.clone())
        };
        let status = self
            .status_where(guarantee, &format!("{type_}={expected}"), |s| {
                message(s).is_some()
            })
            .await?;
        message(&status).context("no condition")
    }

    pub(super) async fn await_replicas(&self, deployment: &str, replicas: u32) -> Result<()> {
        let probe = async || Ok((self.replicas(deployment).await? == replicas).then_some(()));
        wait_for(
            &format!("{deployment} to have {replicas} replicas"),
            PATIENCE,
            probe,
        )
        .await
    }

    /// Waits for an event of this reason whose note holds `text`.
    pub(super) async fn await_event(&self, reason: &str, text: &str) -> Result<()> {
        let api = Api::<Event>::namespaced(self.client(), self.name());
        let of_reason = ListParams::default().fields(&format!("reason={reason}"));
        let probe = async || {
            let mut notes = api
                .list(&of_reason)
                .await?
                .into_iter()
                .filter_map(|event| event.message);
            Ok(notes.any(|note| note.contains(text)).then_some(()))
        };
        wait_for(&format!("a {reason} event with {text:?}"), PATIENCE, probe).await
    }

    /// The sum of the series that start with `prefix`, read from one of the operator's pods.
    pub(super) async fn metric_of(&self, pod: &str, prefix: &str) -> Result<f64> {
        let url = format!(
            "/api/v1/namespaces/{}/pods/{pod}:8080/proxy/metrics",
            self.name()
        );
        let page = self
            .client()
            .request_text(http::Request::get(url).body(Vec::new())?)
            .await?;
        let lines = page.lines().filter(|line| line.starts_with(prefix));
        lines
            .map(|line| {
                Ok(line
                    .rsplit(' ')
                    .next()
                    .context("no value")?
                    .parse::<f64>()?)
            })
            .sum()
    }

    pub(super) async fn leader(&self) -> Result<String> {
        self.run("get lease --output=jsonpath={.items[0].spec.holderIdentity}")
            .await
    }

    /// Waits for three more steps of a guarantee, and fails if a Deployment's spec changed meanwhile.
    pub(super) async fn leaves_alone(
        &self,
        guarantee: &str,
        deployment: &str,
        replicas: u32,
    ) -> Result<()> {
        let api = Api::<Deployment>::namespaced(self.client(), self.name());
        let before = api.get(deployment).await?.metadata.generation;
        let (leader, series) = (self.leader().await?, self.steps_series(guarantee));
        let enough = self.metric_of(&leader, &series).await? + 3.0;
        let stepped =
            async || Ok((self.metric_of(&leader, &series).await? >= enough).then_some(()));
        wait_for("three steps", PATIENCE, stepped).await?;
        ensure!(
            api.get(deployment).await?.metadata.generation == before,
            "{deployment} was written"
        );
        let found = self.replicas(deployment).await?;
        ensure!(
            found == replicas,
            "{deployment} has {found} replicas, not {replicas}"
        );
        Ok(())
    }

    pub(super) fn steps_series(&self, guarantee: &str) -> String {
        format!(
            "tailhold_steps_total{{guarantee_namespace=\"{}\",guarantee=\"{guarantee}\"}}",
            self.name()
        )
    }
}

/// Fails unless `message` holds each of `parts`.
#[track_caller]
pub(super) fn assert_names(message: &str, parts: &[&str]) {
    assert!(
        parts.iter().all(|part| message.contains(part)),
        "{message:?} lacks one of {parts:?}"
    );
}
