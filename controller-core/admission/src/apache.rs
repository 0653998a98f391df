//! What Apache can run, and what a pod says that it does run.

use serde::{Deserialize, Serialize};
use tailhold_predictor::Mpm;

/// Apache's default `ThreadsPerChild`, which is never exceeded.
const THREADS: u32 = 25;

/// The two settings that a model knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Settings {
    /// `MaxRequestWorkers`.
    pub workers: u32,
    /// `ListenBacklog`.
    pub backlog: u32,
}

impl Settings {
    /// Apache's default `ListenBacklog`.
    pub const DEFAULT_BACKLOG: u32 = 511;
}

/// A pod's own account of its httpd.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The module that httpd has loaded.
    pub mpm: Mpm,
    /// What httpd started its latest generation with.
    #[serde(flatten)]
    pub running: Settings,
    /// The most workers that fit the `ServerLimit` that httpd started with.
    pub max_workers: u32,
    /// The kernel's cap on the backlog, in the pod's network namespace.
    pub somaxconn: u32,
    /// New connections a second that the pod's firewall lets in.
    pub connection_limit: Option<u32>,
}

/// The processes over which a threaded MPM spreads `workers`.
pub fn processes(workers: u32) -> u32 {
    workers.div_ceil(THREADS).max(1)
}

/// The most workers, up to `workers`, that divide evenly among their processes. Apache would
/// round any other number down by itself, and say so only in its log.
pub fn realisable(workers: u32) -> u32 {
    let fits = |count: &u32| count.is_multiple_of(processes(*count));
    (1..=workers).rev().find(fits).unwrap_or(1)
}
