//! Writes small traces for tests.

mod draft;
mod paths;
mod script;

pub use draft::{Draft, FUNCTIONS};
pub use paths::PERIOD_NS;
pub use script::{Id, MS, Script, WORLD};
