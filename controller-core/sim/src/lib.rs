//! A request-level simulator, peer autoscalers and their scores.
//!
//! A [`Scenario`] describes a service and its load. A [`Simulation`] plays it request by request
//! under a [`Scaler`], which sees only what monitoring would show. Equal seeds give equal results.
//!
//! ```
//! use tailhold_sim::{Autoscaler, Scenario};
//!
//! let scenario = Scenario::parse(
//!     "{load: {rate: 50, duration: 10m}, target: 300ms, tiers: [{name: web, serviceTime: 40ms}]}",
//! )?;
//! let outcome = Autoscaler::HpaCpu.run(&scenario, 0.5, 1)?;
//! assert!(outcome.score.replicas() > tailhold_sim::floor(&scenario)?);
//! # Ok::<(), tailhold_sim::Error>(())
//! ```

mod autoscaler;
mod error;
mod floor;
mod monitor;
mod peers;
mod sampler;
mod scenario;
mod score;
mod service;
mod simulation;
mod tailhold;

pub use autoscaler::Autoscaler;
pub use error::Error;
pub use floor::{floor, pin_start};
pub use monitor::{Cadence, View};
pub use peers::RuleBased;
pub use scenario::{
    Arrivals, Balancer, Change, Curve, Distribution, Load, Point, Scenario, Signals, Tier,
};
pub use score::{Score, Window};
pub use simulation::{Outcome, Scaler, Scaling, Simulation, Step};
pub use tailhold::Tailhold;
