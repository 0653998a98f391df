//! The simulator through its public interface, and the controller in it.

mod engine;
mod files;
mod peers;
mod situations;
