//! Phrases and columns that the text reports, the page and the terminal viewer share.

use rankscope_display::table::Listing;
use rankscope_profile::code::{CodeRow, Loss, Sampling};
use rankscope_profile::{Cost, Counters, FileRow, SiteRow, Spread, Transfers};
use rankscope_query::Window;
use rankscope_query::selection::Selected;
pub use rankscope_text::format::counted;
use rankscope_text::format::{self, bytes, count, seconds};
use rankscope_trace::rows::ANY;
use rankscope_waits::Diagnosis;

/// The column that gives way to the names of the program's functions.
pub const LINE: &str = "Line";
pub const PARTIAL: &str = "a rank's log is missing or ends early";

pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

pub fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// A rank or a tag that may be a wildcard.
pub fn or_any(value: i32) -> String {
    if value == ANY { "any".to_owned() } else { value.to_string() }
}

/// `Send` for `MPI_Send`, where there is little room.
pub fn short_name(function: &str) -> &str {
    function.trim_start_matches("MPI_")
}

/// A function of the program with its class, but without its namespaces.
pub fn brief_name(function: &str) -> String {
    let name = format::caller(function);
    let outer = name.rmatch_indices("::").nth(1).filter(|_| !name.starts_with('<'));
    name[outer.map_or(0, |(at, _)| at + 2)..].to_owned()
}

/// Of a kernel or a copy. A copy's brackets say from where to where.
pub fn work_name(name: &str) -> String {
    if name.starts_with("Mem") { name.to_owned() } else { brief_name(name) }
}

/// `None` if there are too few to matter.
pub fn incomplete_stacks(sampling: &Sampling) -> Option<String> {
    let share = percent(sampling.incomplete_share);
    (sampling.incomplete_share >= 0.01)
        .then(|| format!("{share} of the stacks are incomplete, so callers' totals are too low."))
}

/// Blank where the label of the site is that function already.
pub fn caller(row: &SiteRow) -> String {
    or_blank(row.caller.as_deref().filter(|_| row.has_line).map(format::caller))
}

/// In the unit that suits `largest_ns`, down to the first digit of `step_ns`, which tells
/// neighbouring moments apart.
pub fn moment(time_ns: i64, largest_ns: i64, step_ns: i64) -> String {
    let thousands = (largest_ns.unsigned_abs().max(1).ilog10() / 3).min(3);
    let decimals = (3 * thousands).saturating_sub(step_ns.max(1).ilog10()) as usize;
    let value = time_ns as f64 / 1000_f64.powi(thousands as i32);
    format!("{value:.decimals$} {}", ["ns", "µs", "ms", "s"][thousands as usize])
}

pub fn window(window: Window) -> String {
    let moment = |time_ns| moment(time_ns, window.end_ns, window.length_ns() / 100);
    format!("from {} to {}", moment(window.start_ns), moment(window.end_ns))
}

pub fn selection(selected: &Selected) -> String {
    let mut text = format!("{} to {}", seconds(selected.start_s), seconds(selected.end_s));
    text.extend(selected.ranks.as_ref().map(|ranks| format!(", ranks {ranks}")));
    text.extend(selected.region.as_ref().map(|name| format!(", region {name}")));
    text
}

/// For what was still going on where a log ends.
pub fn at_least(time_s: f64) -> String {
    if time_s > 0.0 { format!("≥ {}", seconds(time_s)) } else { "unknown".to_owned() }
}

/// Of the calls, divided among so many.
pub fn time(cost: Cost, calls: u64) -> String {
    let time_s = cost.time_s / calls.max(1) as f64;
    if cost.time_is_lower_bound { at_least(time_s) } else { seconds(time_s) }
}

/// `None` where there is no start-up to speak of. A run that was cut short has no shutdown.
pub fn lifecycle(diagnosis: &Diagnosis) -> Option<String> {
    let [startup, shutdown] = [diagnosis.startup_s, diagnosis.shutdown_s].map(seconds);
    let shutdown = (diagnosis.shutdown_s > 0.0).then(|| format!(", and {shutdown} of shutdown"));
    (diagnosis.startup_s > 0.0)
        .then(|| format!("{startup} before MPI_Init returned{}", or_blank(shutdown)))
}

pub fn cost_columns<T: Copy>(
    listing: Listing<T>,
    library: &str,
    cost: fn(T) -> Cost,
) -> Listing<T> {
    listing
        .number("Calls", |row| count(cost(row).calls))
        .number("Time", |row| time(cost(row), 1))
        .number(if library == "MPI" { "Of MPI" } else { "Of PVM" }, |row| {
            or_blank(cost(row).share.map(percent))
        })
        .number("Mean", |row| time(cost(row), cost(row).calls))
        .number("Bytes", |row| or_blank((cost(row).bytes > 0).then(|| bytes(cost(row).bytes))))
}

pub fn spread_columns<T: Copy>(listing: Listing<T>, spread: fn(T) -> Spread) -> Listing<T> {
    let is_uneven = move |row| seconds(spread(row).min_s) != seconds(spread(row).max_s);
    spread_times(listing, spread)
        .number("Rank", |row| or_blank(is_uneven(row).then(|| spread(row).max_rank)))
}

fn spread_times<T: Copy>(listing: Listing<T>, spread: fn(T) -> Spread) -> Listing<T> {
    listing
        .number("Least", |row| seconds(spread(row).min_s))
        .number("Mean", |row| seconds(spread(row).mean_s))
        .number("Most", |row| seconds(spread(row).max_s))
}

pub fn code_columns<'a>(rows: Listing<&'a CodeRow>, of: &Sampling) -> Listing<&'a CodeRow> {
    let share = |time_s: f64| percent(time_s / of.running_s.max(f64::MIN_POSITIVE));
    let listing = rows
        .text("Code", |row| brief_name(&row.function))
        .text(LINE, |row| or_blank(row.line.as_ref()))
        .number("Self", |row| share(row.self_s))
        .number("Total", |row| share(row.total_s));
    spread_times(listing, |row| row.spread)
        .number("Rank", |row| or_blank(row.uneven.then_some(row.spread.max_rank)))
}

pub fn file_columns(rows: Listing<&FileRow>) -> Listing<&FileRow> {
    let size = |size: u64| or_blank((size > 0).then(|| bytes(size)));
    let transfers = |row: &FileRow| row.reads.saturating_add(row.writes);
    let moved = |row: &FileRow| row.bytes_read.saturating_add(row.bytes_written);
    rows.text("File", |row| row.path)
        .number("Read", |row| size(row.bytes_read))
        .number("Written", |row| size(row.bytes_written))
        .number("Calls", |row| count(transfers(row)))
        .number("Each", |row| size(moved(row) / transfers(row).max(1)))
        .number("Time", |row| seconds(row.time_s))
        .number("By", |row| match row.ranks {
            1 => format!("rank {}", row.spread.max_rank),
            ranks => counted(ranks as u64, "rank"),
        })
}

pub fn transfers(transfers: Transfers) -> &'static str {
    match transfers {
        Transfers::Messages => "point-to-point messages",
        Transfers::Collectives => "collectives",
        Transfers::Both => "messages and collectives",
    }
}

pub fn signed(time_s: f64) -> String {
    if time_s < 0.0 { "-" } else { "+" }.to_owned() + &seconds(time_s.abs())
}

/// `times` names the columns of the two runs' times.
pub fn loss_columns<'a>(rows: Listing<&'a Loss>, times: [&'static str; 2]) -> Listing<&'a Loss> {
    let is_blocked = |row: &Loss| row.blocked_loss_s / row.loss_s > 0.5;
    rows.text("Code", |row| {
        brief_name(&row.function) + if is_blocked(row) { " (blocked)" } else { "" }
    })
    .text(LINE, |row| or_blank(row.line.as_ref()))
    .number(times[0], |row| seconds(row.a_time_s))
    .number("Ideal", |row| or_blank((row.ideal_s != row.a_time_s).then(|| seconds(row.ideal_s))))
    .number(times[1], |row| seconds(row.b_time_s))
    .number("Loss", |row| signed(row.loss_s))
    .number("Error", |row| format!("±{}", seconds(row.error_s)))
}

/// `cpu` names the column of CPU time.
pub fn counter_columns<'a>(rows: Listing<&'a SiteRow>, cpu: &'static str) -> Listing<&'a SiteRow> {
    let names = [cpu, "Switches", "Instr.", "Cycles"].into_iter().enumerate();
    names.fold(rows, |listing, (at, name)| {
        listing.number(name, |row| or_blank(counters(&row.counters)[at].as_ref()))
    })
}

/// CPU time, context switches, instructions and cycles, where they were recorded.
pub fn counters(counters: &Counters) -> [Option<String>; 4] {
    [
        counters.cpu_ns.map(|ns| seconds(ns as f64 / 1e9)),
        counters.context_switches.map(count),
        counters.instructions.map(magnitude),
        counters.cycles.map(magnitude),
    ]
}

/// A count in at most five characters.
fn magnitude(count: u64) -> String {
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

    #[test]
    fn digits_follow_the_step() {
        assert_eq!(moment(1_234_500, 2_000_000, 500), "1.2345 ms");
        assert_eq!(moment(500_000_000, 3_000_000_000, 500_000_000), "0.5 s");
        assert_eq!(moment(20_000, 90_000, 10_000), "20 µs");
    }
}
