//! What keeps a guarantee from being enforced.

use std::fmt::Display;

use tailhold_api::{ScaleTargetRef, WorkloadError};
use tailhold_metrics::{Cause, Problem};

use crate::api_server::CallError;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    pub(crate) reason: &'static str,
    pub(crate) message: String,
    /// It will not pass until a person acts. GitOps tools give up on a stalled resource at once.
    pub(crate) stalled: bool,
}

impl Fault {
    pub(crate) fn passing(reason: &'static str, message: impl Display) -> Self {
        Self {
            reason,
            message: message.to_string(),
            stalled: false,
        }
    }

    fn stalled(reason: &'static str, message: impl Display) -> Self {
        Self {
            stalled: true,
            ..Self::passing(reason, message)
        }
    }

    pub(crate) fn invalid_spec(cause: impl Display) -> Self {
        Self::stalled("InvalidSpec", cause)
    }

    pub(crate) fn internal() -> Self {
        Self::passing(
            "InternalError",
            "the step failed, and learning starts afresh; see the operator's log",
        )
    }

    pub(crate) fn scale_failed(target: &ScaleTargetRef, error: &CallError) -> Self {
        Self::passing("ScaleFailed", format!("cannot scale {target}: {error}"))
    }
}

impl From<WorkloadError> for Fault {
    fn from(error: WorkloadError) -> Self {
        match error {
            WorkloadError::NotFound(_) => Self::passing("TargetNotFound", error),
            WorkloadError::NotScalable(_) => Self::stalled("TargetNotScalable", error),
            WorkloadError::Forbidden(target, _) => Self::stalled(
                "Forbidden",
                format!(
                    "the operator may not read {target}; add its kind to the chart's rbac.scalableKinds"
                ),
            ),
            WorkloadError::Api(..) => Self::passing("ApiError", error),
        }
    }
}

impl From<CallError> for Fault {
    fn from(error: CallError) -> Self {
        Self::passing("ApiError", error)
    }
}

impl From<&Problem> for Fault {
    fn from(problem: &Problem) -> Self {
        Self {
            stalled: problem.cause == Cause::UnknownEndpoint,
            ..Self::passing(problem.cause.into(), problem)
        }
    }
}
