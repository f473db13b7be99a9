//! The numerical methods: from points to curves, and how far those can be trusted.

pub mod bootstrap;
mod curve;
mod data;
pub mod holdout;
mod law;
mod regression;
mod switches;

pub use self::curve::{Curve, Split};
pub use self::data::{Data, Datum, between, sizes};
pub use self::law::{Growth, Law, Term};
pub use self::switches::LEAST_SIZES;
