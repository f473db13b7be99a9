//! Latency models as text, as tables for documents, and as a plot.

mod figure;
mod listing;
mod report;
mod sheets;

pub use figure::figure;
pub use listing::listing;
pub use report::report;
pub(crate) use report::{Block, blocks};

use rankscope_models::CacheLevel;
use rankscope_text::format::round_bytes;

fn percent(share: f64) -> String {
    crate::words::percent(Some(share))
}

fn cache_name(cache: CacheLevel) -> String {
    format!("L{} ({})", cache.level, round_bytes(cache.bytes))
}
