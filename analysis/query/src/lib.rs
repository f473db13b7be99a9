//! Which part of a trace a question is about, and what the numbers in its rows stand for.

mod call_paths;
pub mod filter;
mod lanes;
pub mod names;
pub mod selection;
pub mod source;
mod window;

pub use lanes::{Lane, Lanes};
pub use window::{Grid, Window};

pub fn seconds(ns: i64) -> f64 {
    ns as f64 / 1e9
}
