//! End-to-end tests. `e2e/run-tests` runs `autoscaling` first, and by itself.

mod admission;
mod autoscaling;
mod cli;
mod operator;
mod shop;
