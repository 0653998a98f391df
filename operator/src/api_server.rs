//! Calls to the API server. Each has a deadline, and only the leader writes.

use std::{sync::Arc, time::Duration};

use kube::{
    Client,
    api::{PatchParams, PostParams},
    runtime::events::Reporter,
};
use tokio::{sync::Semaphore, time::timeout};

use crate::{leader::Standing, telemetry::Telemetry};

/// The name under which fields are owned. GitOps tools are told to leave these fields alone.
pub(crate) const FIELD_MANAGER: &str = "tailhold";
/// The deadline of one call.
pub(crate) const DEADLINE: Duration = Duration::from_secs(4);
/// Each call in flight holds a connection and its buffers.
const CALLS_AT_ONCE: usize = 16;

#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error("{}", .0.message)]
    Refused(Box<kube::core::Status>),
    #[error(transparent)]
    Failed(Box<kube::Error>),
    #[error("the API server did not answer within {DEADLINE:?}")]
    Timeout,
    #[error("this replica no longer leads")]
    NotLeading,
}

impl From<kube::Error> for CallError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            other => Self::Failed(other.into()),
        }
    }
}

impl CallError {
    pub(crate) fn has_code(&self, code: u16) -> bool {
        matches!(self, Self::Refused(status) if status.code == code)
    }
}

pub(crate) async fn with_deadline<T>(
    call: impl Future<Output = kube::Result<T>>,
) -> Result<T, CallError> {
    Ok(timeout(DEADLINE, call)
        .await
        .map_err(|_| CallError::Timeout)??)
}

/// What is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Write {
    Scale,
    Status,
    Event,
    State,
    /// Whatever an AdmissionPolicy applies.
    Admission,
}

pub(crate) struct ApiServer {
    pub(crate) client: Client,
    pub(crate) reporter: Reporter,
    standing: Standing,
    telemetry: Arc<Telemetry>,
    /// Reads and replicas, which a backlog of reports must not delay.
    control_turns: Semaphore,
    report_turns: Semaphore,
}

impl ApiServer {
    pub(crate) fn new(
        client: Client,
        standing: Standing,
        telemetry: Arc<Telemetry>,
        identity: &str,
    ) -> Self {
        Self {
            client,
            reporter: Reporter {
                controller: FIELD_MANAGER.into(),
                instance: Some(identity.into()),
            },
            standing,
            telemetry,
            control_turns: Semaphore::new(CALLS_AT_ONCE),
            report_turns: Semaphore::new(CALLS_AT_ONCE),
        }
    }

    pub(crate) async fn read<T>(&self, call: impl Future<Output = T>) -> Result<T, CallError> {
        let _turn = self.control_turns.acquire().await;
        timeout(DEADLINE, Box::pin(call))
            .await
            .map_err(|_| CallError::Timeout)
    }

    pub(crate) async fn write<T>(
        &self,
        what: Write,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, CallError> {
        let turns = if matches!(what, Write::Scale | Write::Admission) {
            &self.control_turns
        } else {
            &self.report_turns
        };
        let _turn = turns.acquire().await;
        if !self.standing.leads() {
            return Err(CallError::NotLeading);
        }
        let result = with_deadline(Box::pin(call)).await;
        self.telemetry.count_write(what, result.is_ok());
        result
    }
}

pub(crate) fn post_params() -> PostParams {
    PostParams {
        field_manager: Some(FIELD_MANAGER.into()),
        ..PostParams::default()
    }
}

pub(crate) fn patch_params() -> PatchParams {
    PatchParams {
        field_manager: Some(FIELD_MANAGER.into()),
        ..PatchParams::default()
    }
}
