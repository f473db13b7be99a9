//! Latency models fitted to samples.
//!
//! [`Samples`] collects times in bounded memory and reduces them to one [`Point`] per size. [`fit`]
//! tries each model on those points and names the best. [`Measurements`] holds the samples of
//! several tests, such as those in [`files`].
//!
//! ```
//! let mut samples = crate::Samples::default();
//! for bytes in (0..24).map(|power| 1 << power) {
//!     samples.add(bytes, 1e-6 + bytes as f64 / 1e9);
//! }
//! let fit = crate::fit(samples.points(), &Default::default())?;
//! assert!((fit.best_model().predict(1000, None) - 2e-6).abs() < 1e-9);
//! # Ok::<(), crate::Unsupported>(())
//! ```

mod at;
mod error;
mod estimate;
pub mod files;
mod fit;
pub mod from_trace;
pub mod machine;
mod measurements;
mod model;
mod reservoir;
mod samples;
mod support;
mod test;

pub use at::{At, AtError};
pub use error::Unsupported;
pub use estimate::{Growth, Law, Term, median};
pub use fit::{CacheTrial, Fit, LeftOut, Options, Prediction, fit};
pub use measurements::{Measurements, Refusal, Request, TestFit};
pub use model::{CacheLevel, Interval, Model, ModelKind, Segment};
pub use reservoir::Reservoir;
pub use samples::{Point, Samples, SizeClass};
pub use test::{Test, TestKind};
