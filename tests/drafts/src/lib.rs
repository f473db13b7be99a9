//! Writes small traces for tests.

mod draft;
mod script;

pub use draft::{Draft, FUNCTIONS};
pub use script::{Id, MS, Script, WORLD};
