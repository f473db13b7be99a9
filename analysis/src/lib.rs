//! Functions from a trace to results. Nothing here prints or draws.

pub mod check;
mod communicators;
pub mod diagnosis;
pub mod diff;
pub mod filter;
pub mod histogram;
mod lanes;
mod names;
pub mod profile;
pub mod samples;
pub mod scaling;
mod scan;
pub mod selection;
mod steps;
pub mod timeline;
mod window;

pub use communicators::Communicators;
pub use lanes::{Lane, Lanes};
pub use window::{Grid, Window};

fn seconds(ns: i64) -> f64 {
    ns as f64 / 1e9
}
