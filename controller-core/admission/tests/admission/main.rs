//! Decisions against a model of a real Apache pod, and pods that behave as a model says.

#![allow(clippy::unwrap_used, reason = "a test that panics has failed")]

mod limits;
mod rig;
mod settings;
