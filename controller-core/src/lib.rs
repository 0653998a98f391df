//! Scaling decisions for a latency target, free of clocks and IO.
//!
//! Data goes one way: an [`Observation`] enters [`Controller::step`] and a [`Decision`] leaves it.
//! The operator and the simulator make the same call. Inside the crate, times are `f64` seconds.

mod adaptive;
mod behavior;
mod config;
mod controller;
mod decision;
pub mod fuzzy;
mod graph;
mod guard;
mod histogram;
mod ledger;
mod neural_fuzzy;
mod observation;
mod own_time;
mod pods;
mod reading;
mod smoothing;
mod state;
mod trial;

pub use config::{
    Behavior, CallMode, Callee, Config, Policy, PolicyUnit, Rules, Select, Stages, Strategy, Tier,
};
pub use controller::Controller;
pub use decision::{Decision, Guard, Reason, TierDecision, Verdict};
pub use histogram::{Bucket, Histogram, Percentile};
pub use observation::{Gap, Metrics, Observation, Replicas, TierMetrics, Timing, Utilization};
pub use state::State;
