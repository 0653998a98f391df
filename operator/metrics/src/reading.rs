//! What a request gives: metrics, or what to fix.

use tailhold_core::{Gap, Metrics};

use crate::selector::Selector;

/// The answer to a [`crate::Request`].
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// The latest window, or why there is none.
    pub metrics: Result<Metrics, Problem>,
    /// What is wrong with the rest, such as a tier's histogram, although there is a window.
    pub warnings: Vec<Problem>,
}

/// Something that keeps metrics from being read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    /// The kind of problem.
    pub cause: Cause,
    /// What is wrong and what to do. It holds no secret, and stays the same while the fault does.
    pub message: String,
    /// The series that were not found, for [`crate::Reader::alternatives`].
    pub sought: Option<Sought>,
}

/// Series that were looked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sought {
    pub(crate) selector: Box<Selector>,
    pub(crate) at: std::time::Duration,
}

impl Problem {
    pub(crate) fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self {
            cause,
            message: message.into(),
            sought: None,
        }
    }
}

/// The kinds of problem. Their names serve as the reasons of conditions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::EnumIter)]
pub enum Cause {
    /// The request names an endpoint that is not configured.
    UnknownEndpoint,
    /// No connection, or an answer that is not Prometheus's.
    PrometheusUnreachable,
    /// The credentials cannot be read, or were turned down.
    Unauthorized,
    /// No answer within the endpoint's timeout.
    QueryTimeout,
    /// The answer is larger than the endpoint allows.
    ReplyTooLarge,
    /// The request makes no valid query, or the store will not run it.
    InvalidQuery,
    /// The store said that data is missing from its answer.
    PartialReply,
    /// Nothing matches.
    NoSeries,
    /// There is a count and a sum, but no buckets.
    NoBuckets,
    /// The series do not yet span a window.
    ShortHistory,
    /// The newest sample is too old.
    StaleSeries,
    /// A value is NaN, infinite or negative.
    InvalidValue,
    /// Series of several clusters match.
    MixedClusters,
}

impl Cause {
    /// What it means to the controller.
    pub fn gap(self) -> Gap {
        match self {
            Self::UnknownEndpoint
            | Self::PrometheusUnreachable
            | Self::Unauthorized
            | Self::QueryTimeout
            | Self::ReplyTooLarge
            | Self::InvalidQuery
            | Self::PartialReply => Gap::Unreachable,
            Self::NoSeries | Self::NoBuckets | Self::ShortHistory => Gap::NoSeries,
            Self::StaleSeries => Gap::Stale,
            Self::InvalidValue | Self::MixedClusters => Gap::Invalid,
        }
    }
}
