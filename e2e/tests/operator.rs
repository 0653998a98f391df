//! The operator and its chart against a real API server, kubelet and Prometheus.

mod chart;
mod failover;
mod faults;
mod kinds;
mod ownership;
mod pace;
mod schema;
mod stage;
