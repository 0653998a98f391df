//! Reading from a real Prometheus, which must be on the `PATH`.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod access;
mod faults;
mod fleet;
mod histograms;
mod history;
mod samples;
mod server;
mod utilization;
mod windows;
