//! The commands that need no cluster, as users run them.

mod folder;
mod invocation;
mod manual;
mod predictor;
mod simulate;
mod validate;
