//! The autoscalers that Tailhold is compared with, each with the best signal that it could have.

mod hpa;
mod knative;
mod rule_based;

pub(crate) use hpa::{Hpa, Metric};
pub(crate) use knative::Knative;
pub use rule_based::RuleBased;
