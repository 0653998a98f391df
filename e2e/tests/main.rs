//! End-to-end tests. They start in alphabetical order, so the slowest module sorts first.

mod admission;
mod autoscaling;
mod cli;
mod operator;
mod shop;
