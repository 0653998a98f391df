//! Reads latency and utilization from Prometheus, for many services at once.
//!
//! [`Reader::read`] turns a [`Request`] into the controller's metrics, or into a [`Problem`] that
//! says what to fix. Reads that run at the same time share their queries.

mod absence;
mod archive;
mod batcher;
mod config;
mod credentials;
mod endpoint;
mod history;
mod inventory;
mod latency;
mod memory;
mod pods;
mod preset;
mod question;
mod reader;
mod reading;
mod reply;
mod request;
mod route;
mod selector;
mod signals;
mod store;
mod utilization;
mod window;

pub use config::{BasicAuth, EndpointConfig, Tls};
pub use endpoint::ConfigError;
pub use history::Record;
pub use preset::Preset;
pub use reader::Reader;
pub use reading::{Cause, Problem, Reading, Sought};
pub use request::{Request, TierRequest, UtilizationSource, Workload};
pub use route::Route;
pub use signals::{Latency, MatchOperator, Matcher, Outcomes, Series, Unit, is_label_name};
