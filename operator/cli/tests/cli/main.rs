//! The commands that need no cluster, as users run them.

mod predictor;
mod validate;
mod simulate;
