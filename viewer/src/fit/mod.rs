//! Latency models as text and as a plot.

mod figure;
mod report;

pub use figure::figure;
pub use report::{report, report_on_files};

use rankscope_display::format::round_bytes;
use rankscope_models::CacheLevel;

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn cache_name(cache: CacheLevel) -> String {
    format!("L{} ({})", cache.level, round_bytes(cache.bytes))
}
