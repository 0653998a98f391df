//! The commands that need no cluster, as users run them.

mod predictor;
mod simulate;
mod validate;
