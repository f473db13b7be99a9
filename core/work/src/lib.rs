//! Long work is a row of [`Steps`], each made of tasks. The cores share those, and so do the ranks of a
//! [`Team`]. A task whose result is in a file is not done again, which is all that resuming takes.
//! The final results of analyses are [`stored`].

mod build;
mod meter;
mod note;
mod share;
mod steps;
pub mod stored;
mod team;
pub mod timings;

pub use build::own_build;
pub use meter::{Meter, Reading};
pub use share::{Share, Stretches};
pub use steps::{Steps, Task};
pub use team::{Link, Team};
