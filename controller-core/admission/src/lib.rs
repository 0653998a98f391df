//! Decides Apache's worker limit and backlog, and the rate limit in front of it.
//!
//! [`Controller::step`] takes the time and an [`Observation`], and gives a [`Decision`]. Settings
//! are chosen for the most load that a pod can carry, not for the load of the moment: a reload
//! costs most just when a surge arrives.

mod apache;
mod bounds;
mod config;
mod controller;
mod correction;
mod decision;
mod observation;
mod plan;

pub use apache::{Report, Settings, processes, realisable};
pub use config::Config;
pub use controller::{Controller, Memory};
pub use decision::{Bucket, Clamp, Decision, Limit, Verdict};
pub use observation::{Fleet, Observation, Probes, Traffic};
