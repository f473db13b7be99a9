//! Predicts runs and job queues on a described machine.
//!
//! A [`Machine`] and one [`engine`] serve a [`Replay`] of a trace, the built-in [`Pattern`]s, a [`live`] run, and
//! the [`jobs`] whose time depends on their nodes. Times are seconds.

mod collectives;
pub mod engine;
mod error;
pub mod extrapolation;
mod flows;
pub mod jobs;
pub mod live;
pub mod machine;
mod patterns;
mod prediction;
mod replay;

pub use error::SimulationError;
pub use machine::Machine;
pub use patterns::{Pattern, Shape};
pub use prediction::{Knob, Prediction, Subject, Sweep, predict, sweeps};
pub use replay::Replay;
