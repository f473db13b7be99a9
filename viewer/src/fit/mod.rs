//! Latency models as text and as a plot.

mod axis;
mod canvas;
mod figure;
mod plot;
mod report;

pub use plot::{PlotError, plot};
pub use report::report;

use rankscope_models::CacheLevel;

use crate::format;

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn cache_name(cache: CacheLevel) -> String {
    format!("L{} ({})", cache.level, round_bytes(cache.bytes))
}

/// Without the zeros of `1.00 MiB`, for sizes that are round by nature.
fn round_bytes(bytes: u64) -> String {
    without_zeros(format::bytes(bytes))
}

fn without_zeros(quantity: String) -> String {
    quantity.replace(".00 ", " ").replace(".0 ", " ")
}
