//! The commands that need no cluster, as users run them.

mod folder;
mod guarantees;
mod invocation;
mod manual;
mod predictor;
mod simulate;
mod validate;
