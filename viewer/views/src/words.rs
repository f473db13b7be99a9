//! Phrases that the summary and the terminal viewer share.

use crate::terminal::clock::moment;
use rankscope_profile::{Cost, Counters};
use rankscope_query::Window;
use rankscope_trace::rows::ANY;

use rankscope_text::format;

/// `1 rank`, `2 ranks`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", format::count(count), if count == 1 { "" } else { "s" })
}

pub fn percent(share: Option<f64>) -> String {
    share.map_or_else(String::new, |share| format!("{:.1}%", share * 100.0))
}

pub fn window(window: Window) -> String {
    let [start, end] = [window.start_ns, window.end_ns]
        .map(|ns| moment(ns, window.end_ns, window.length_ns() / 100));
    format!("from {start} to {end}")
}

/// A rank or a tag that may be a wildcard.
pub fn or_any(value: i32) -> String {
    if value == ANY { "any".to_owned() } else { value.to_string() }
}

/// Blank for none, which keeps tables quiet.
pub fn bytes(bytes: u64) -> String {
    if bytes == 0 { String::new() } else { format::bytes(bytes) }
}

pub fn mean_time(cost: &Cost) -> String {
    format::seconds(cost.time_s / cost.calls.max(1) as f64)
}

/// CPU time, context switches, instructions and cycles; blank where not recorded.
pub fn counters(counters: &Counters) -> [String; 4] {
    [
        counters.cpu_ns.map(|ns| format::seconds(ns as f64 / 1e9)),
        counters.context_switches.map(format::count),
        counters.instructions.map(magnitude),
        counters.cycles.map(magnitude),
    ]
    .map(Option::unwrap_or_default)
}

/// A count in at most five characters.
pub fn magnitude(count: u64) -> String {
    let mut value = count as f64;
    for suffix in ["", "k", "M", "G", "T", "P"] {
        if value < 999.5 {
            let decimals = usize::from(value < 99.95 && !suffix.is_empty());
            return format!("{value:.decimals$}{suffix}");
        }
        value /= 1000.0;
    }
    format!("{value:.1}E")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn magnitudes_stay_short() {
        assert_eq!([7, 999, 1250, 999_600].map(magnitude), ["7", "999", "1.2k", "1.0M"]);
    }
}
