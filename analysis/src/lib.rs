//! Pure functions from a trace to results. Nothing here prints or draws.

pub mod profile;
pub mod samples;
pub mod timeline;
