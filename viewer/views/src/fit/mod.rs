//! Latency models as text, as tables for documents, and as a plot.

mod figure;
mod listing;
mod report;
pub(crate) mod sheets;

pub use figure::figure;
pub use listing::listing;
pub use report::report;
pub(crate) use report::{Block, blocks};
