//! Learns how a web server performs from its worker limit, backlog and arrival rate, and finds the
//! settings that meet an objective. It does no IO, and its only randomness comes from a seed.
//!
//! ```
//! use tailhold_predictor::{EXAMPLE_SAMPLES, Objective, Options, Sample, train};
//!
//! let samples = Sample::read_all(EXAMPLE_SAMPLES.as_bytes())?;
//! let model = train(&samples, Options::default())?.model;
//! let solution = model.solve(&Objective::new(450.0, 0.25))?;
//! assert!(solution.feasible && solution.rate_limit < 450.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod accuracy;
mod descent;
mod ensemble;
mod file;
mod folds;
mod metric;
mod model;
mod network;
mod paper;
mod point;
mod queue;
mod sample;
mod scale;
mod solve;
mod training;

pub use accuracy::Accuracy;
pub use file::{FileError, MAX_MODEL_BYTES};
pub use metric::{Metric, Prediction};
pub use model::{Conditions, Model, Mpm, Summary};
pub use point::{MAX_INPUT, Point, Range, Span};
pub use sample::Sample;
pub use solve::{Objective, Solution, SolveError};
pub use training::{Options, Recipe, TrainError, Training, train};

/// A samples file from a simulated server that thrashes when too many workers are busy.
pub const EXAMPLE_SAMPLES: &str = include_str!("../example-samples.csv");
