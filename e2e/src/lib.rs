//! Drives a test cluster: namespaces, the operator's chart, the sample shop and its load.
//!
//! The cluster is the one in `CLUSTER_DIR`, reached through the kubeconfig there and no other.

mod cluster;
mod load;
mod namespace;
mod shop;
mod surge;
mod wait;

pub use cluster::{Cluster, PROMETHEUS, Sample, repository};
pub use load::{Load, Log, Outcome, Request};
pub use namespace::Namespace;
pub use shop::{Shop, Tier, list, workload};
pub use surge::{Growth, Surge};
pub use wait::wait_for;
