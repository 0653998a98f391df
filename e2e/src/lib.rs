//! Drives a test cluster: namespaces, the operator's chart, the sample shop and its load.
//!
//! The cluster is the one in `CLUSTER_DIR`, reached through the kubeconfig there and no other.

mod adapter;
mod cluster;
mod definition;
mod load;
mod log;
mod manifest;
mod namespace;
mod overload;
mod shop;
mod site;
mod surge;
mod tally;
mod wait;

pub use adapter::{deploy_adapter, stock_hpa};
pub use cluster::{Cluster, PROMETHEUS, Sample, repository};
pub use definition::define_loosely;
pub use load::Load;
pub use log::{Log, Outcome, Request};
pub use manifest::{config_map, list, workload};
pub use namespace::Namespace;
pub use overload::Overload;
pub use shop::{Shop, Tier};
pub use site::Site;
pub use surge::{Growth, Surge};
pub use tally::Tally;
pub use wait::wait_for;
