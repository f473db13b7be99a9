//! Latency models fitted to measurements.
//!
//! A [`Series`] collects the times of one test in bounded memory, and reduces them to one [`Point`]
//! per size. A [`Fit`] tries each model on those points and names the best. [`Measurements`] holds
//! the series of several tests, which come from [`files`] or [`from_trace`]. [`fit()`] does it all.
//!
//! ```
//! use rankscope_models::{Fit, Options, Series};
//!
//! let mut series = Series::default();
//! for bytes in (0..24).map(|power| 1 << power) {
//!     series.add(bytes, 1e-6 + bytes as f64 / 1e9);
//! }
//! let fit = Fit::of(series.points(), &Options::default()).unwrap();
//! assert!((fit.best_model().predict(1000, None) - 2e-6).abs() < 1e-9);
//! ```

mod at;
mod error;
mod estimate;
pub mod files;
mod fit;
pub mod from_trace;
mod inputs;
mod measurements;
mod model;
mod refusal;
mod reservoir;
mod series;
mod statistics;
mod test;

pub use at::At;
pub use error::FitError;
pub use estimate::{Curve, Growth, Law, Term};
pub use fit::{CacheTrial, Fit, LeftOut, Options, Prediction};
pub use inputs::{Fitted, Inputs, fit};
pub use measurements::{Measurements, Request, TestFit};
pub use model::{Interval, Model, ModelKind, Segment};
pub use rankscope_trace::Cache as CacheLevel;
pub use refusal::Refusal;
pub use series::{Point, Series, SizeClass};
pub use statistics::median;
pub use test::{Route, Test, TestKind};
