//! End-to-end tests. `e2e/run-tests` runs those that judge latency by themselves.

mod admission;
mod autoscaling;
mod cli;
mod operator;
mod shop;
