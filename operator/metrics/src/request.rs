//! What to read for one service.

use std::{collections::BTreeMap, time::Duration};

use crate::{Latency, Series};

/// The metrics of one service.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The name of an endpoint; `None` for the first.
    pub endpoint: Option<String>,
    /// The control period. A window covers it in whole scrapes.
    pub interval: Duration,
    /// The end-to-end histogram.
    pub latency: Latency,
    /// The scaled tiers. Requests enter at the first.
    pub tiers: Vec<TierRequest>,
    /// The histograms of callees that are only observed.
    pub dependencies: Vec<Latency>,
}

/// The metrics of one tier.
#[derive(Clone, Debug, PartialEq)]
pub struct TierRequest {
    /// Whose pods serve it.
    pub workload: Workload,
    /// With `None`, the first tier uses the end-to-end histogram, and the others use its preset
    /// if that can tell workloads apart.
    pub latency: Option<Latency>,
    /// How to tell how busy its pods are.
    pub utilization: UtilizationSource,
}

/// A scaled object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    /// Its namespace.
    pub namespace: String,
    /// Its kind, such as `Deployment`, which decides how its pods are named.
    pub kind: String,
    /// Its name.
    pub name: String,
}

/// How to tell how busy a tier's pods are.
#[derive(Clone, Debug, PartialEq)]
pub enum UtilizationSource {
    /// cAdvisor's CPU use of the busiest of these containers, each over the cores given for it:
    /// its limit, or else its request. With no containers nothing is read.
    Cpu(BTreeMap<String, f64>),
    /// A worker pool's own metrics.
    Workers {
        /// A gauge of busy workers or, if its name ends in `_total`, a counter of busy seconds.
        busy: Series,
        /// A gauge of all workers.
        capacity: Series,
    },
}
