//! Decisions against a model of a real Apache pod, and pods that behave as a model says.

mod limits;
mod rig;
mod settings;
