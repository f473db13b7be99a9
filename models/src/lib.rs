//! Latency models fitted to samples.
//!
//! [`Samples`] collects message times in bounded memory and reduces them to one [`Point`] per
//! size. [`fit`] tries each model on those points and names the best.
//!
//! ```
//! let mut samples = rankscope_models::Samples::default();
//! for bytes in (0..24).map(|power| 1 << power) {
//!     samples.add(bytes, 1e-6 + bytes as f64 / 1e9);
//! }
//! let fit = rankscope_models::fit(&samples, &[], None)?;
//! assert!((fit.best_model().predict(1000) - 2e-6).abs() < 1e-9);
//! # Ok::<(), rankscope_models::Unsupported>(())
//! ```

mod at;
mod error;
mod files;
mod fit;
mod gunawan_cai;
mod hockney;
mod line;
mod model;
mod reservoir;
mod samples;

pub use at::{At, AtError};
pub use error::Unsupported;
pub use files::{FileError, FileFit, Series, fit_files};
pub use fit::{Fit, LeftOut, Prediction, fit};
pub use gunawan_cai::{CacheLevel, CacheTrial};
pub use model::{Model, ModelKind, Segment};
pub use reservoir::Reservoir;
pub use samples::{Point, Samples, SizeClass};
