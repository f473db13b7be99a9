//! Finds the columns of a table by their names.

use rankscope_text::format::count;

use super::cells::{SEPARATORS, split};
use super::table::Unit;
use super::units::{bytes_in, has_brackets, is_scaled, lowered, unit, words};

const REPEAT_WORDS: [&str; 5] = ["iterations", "iters", "repetitions", "reps", "count"];
const PLAIN_WORDS: [&str; 12] =
    ["time", "t", "latency", "lat", "in", "one", "way", "oneway", "per", "message", "msg", "half"];

#[derive(Debug, Clone, PartialEq)]
pub struct Header {
    pub separator: u8,
    pub cells: usize,
    /// With the bytes that 1 stands for.
    pub bytes: (usize, f64),
    pub time: usize,
    pub time_name: String,
    pub unit: Unit,
    pub test: Option<usize>,
    pub ranks: Option<usize>,
    /// What a reader should know of the columns.
    pub remarks: Vec<String>,
    /// Another column with as good a claim to be the time.
    pub rival: Option<String>,
    /// The name of the sizes or the times, if it has a unit that is not known.
    pub unknown_unit: Option<String>,
}

impl Header {
    /// `column` names the time, if the user chose it.
    pub fn parse(line: &str, column: Option<&str>) -> Option<Self> {
        // Spares each row of numbers five attempts.
        if line.trim_start().starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let line = line.trim_start_matches(' ').trim_start_matches('#');
        let mut separators = SEPARATORS.into_iter().filter(|&mark| line.contains(char::from(mark)));
        separators.find_map(|separator| {
            if separator != b' ' {
                return Self::of(split(line, separator), separator, column);
            }
            (!line.contains([',', ';', '|'])).then_some(())?;
            // Names of several words stand further apart than their words.
            let wide = line.split("  ").map(str::trim).filter(|name| !name.is_empty());
            let joined = line.replace(" (", "(").replace(" [", "[");
            Self::of(wide.map(str::to_owned).collect(), b' ', column)
                .or_else(|| Self::of(split(&joined, b' '), b' ', column))
        })
    }

    fn of(cells: Vec<String>, separator: u8, chosen: Option<&str>) -> Option<Self> {
        let lower: Vec<_> = cells.iter().map(|cell| lowered(cell)).collect();
        let names: Vec<_> = lower.iter().map(|cell| words(cell)).collect();
        let column = |is: &dyn Fn(&[&str]) -> bool| names.iter().position(|name| is(name));
        let has_repeats =
            column(&|name| name.iter().any(|word| REPEAT_WORDS.contains(word))).is_some();
        let is_chosen =
            |at: &usize| chosen.is_none_or(|chosen| words(&lowered(chosen)) == names[*at]);
        let times = (0..names.len()).filter(is_chosen);
        let mut times: Vec<_> = times
            .filter_map(|at| Some((TimeColumn::of(&lower[at], &names[at], has_repeats)?, at)))
            .collect();
        times.sort_by_key(|(column, _)| (column.seconds.is_none(), column.order));
        let &(TimeColumn { order, seconds, is_round_trip }, time) = times.first()?;
        let sizes = names.iter().enumerate().filter(|&(at, name)| at != time && !is_ranks(name));
        let sizes = sizes.filter_map(|(at, name)| Some((at, size_column(&lower[at], name)?)));
        let (bytes, (_, factor)) = sizes.min_by_key(|&(_, (order, _))| order)?;
        let name = &cells[time];
        let unknown_unit = match (factor, seconds) {
            (None, None) => return None,
            (None, _) => Some(cells[bytes].clone()),
            (_, None) => Some(name.clone()),
            _ => None,
        };
        let [factor, seconds] = [factor, seconds].map(|scale| scale.unwrap_or(1.0));
        let other = times.get(1).filter(|(column, _)| column.seconds.is_some());
        let other = other.map(|(column, at)| (column.order, &cells[*at]));
        let remark = match other {
            _ if is_round_trip => Some(format!("Times are half of the column {name}.")),
            Some((_, other)) => Some(format!(
                "Times are the column {name}; --column picks another, such as {other}."
            )),
            None => None,
        };
        let of_sizes = (factor % 1000.0 == 0.0).then(|| {
            let (name, factor) = (&cells[bytes], count(factor as u64));
            format!("1 in the column {name} is {factor} bytes; for powers of 1,024, write KiB, MiB or GiB.")
        });
        Some(Self {
            separator,
            cells: cells.len(),
            bytes: (bytes, factor),
            time,
            time_name: name.clone(),
            unit: Unit::Seconds(if is_round_trip { seconds / 2.0 } else { seconds }),
            test: column(&|name| {
                matches!(name, ["test" | "benchmark" | "collective" | "operation" | "op"])
            }),
            ranks: column(&is_ranks),
            remarks: remark.into_iter().chain(of_sizes).collect(),
            unknown_unit,
            rival: other.filter(|&(its_order, _)| its_order == order).map(|(_, name)| name.clone()),
        })
    }
}

pub fn is_ranks(name: &[&str]) -> bool {
    let is_filler = |word: &&str| ["number", "of", "num", "n", "mpi"].contains(word);
    let is_rank_word = |word: &&str| {
        ["ranks", "procs", "pes", "tasks"].contains(&word.strip_prefix('n').unwrap_or(word))
            || ["processes", "numprocs", "nproc", "np", "p"].contains(word)
    };
    let is_count = name.iter().all(|word| is_rank_word(word) || is_filler(word));
    (is_count && !name.iter().all(is_filler)) || matches!(name, ["comm" | "world", "size"])
}

/// Its order, in which a size with a unit comes first; and the bytes that 1 stands for, if that is known.
fn size_column(lowered: &str, name: &[&str]) -> Option<(u8, Option<f64>)> {
    let is_other = |word: &&str| {
        unit(word).is_some() || ["per", "total", "bandwidth", "window", "cache"].contains(word)
    };
    let after_size = match name {
        _ if name.iter().any(is_other) => return None,
        ["size" | "msgsize" | "messagesize", rest @ ..]
        | ["message" | "msg" | "buffer" | "packet", "size", rest @ ..] => Some(rest),
        _ => None,
    };
    match (bytes_in(name), after_size) {
        (Some(factor), _) if !is_scaled(lowered) => Some((0, Some(factor))),
        (None, Some([])) => Some((1, Some(1.0))),
        (None, None) => None,
        _ => Some((2, None)),
    }
}

#[derive(Clone, Copy)]
struct TimeColumn {
    /// The plainest name for a typical time comes first.
    order: u8,
    /// `None` for a unit that is not known.
    seconds: Option<f64>,
    is_round_trip: bool,
}

impl TimeColumn {
    /// Beside a number of repetitions, a mere time may be that of them all.
    fn of(lowered: &str, name: &[&str], has_repeats: bool) -> Option<Self> {
        let has = |words: &[&str]| name.iter().any(|word| words.contains(word));
        let Some(at) = name.iter().position(|word| unit(word).is_some()) else {
            let is_time = matches!(name, ["time" | "latency", _, ..]) && has_brackets(lowered);
            return is_time.then_some(Self { order: 0, seconds: None, is_round_trip: false });
        };
        let Some(Unit::Seconds(seconds)) = unit(name[at]) else { return None };
        let is_rate = name[..at].last().is_some_and(|word| {
            *word == "per" || word.ends_with('b') && word.len() <= 3 && *word != "ib"
        }) || has(&["bytes", "byte", "mbit", "gbit", "bandwidth"]);
        let is_spread =
            has(&["std", "stddev", "stdev", "sd", "dev", "deviation", "error", "err", "ci"]);
        let is_round_trip = has(&["rtt", "round", "roundtrip"]) && !has(&["half"]);
        let is_plain = name.iter().all(|word| unit(word).is_some() || PLAIN_WORDS.contains(word));
        let order = match () {
            () if is_spread || is_rate || has(&["total", "timestamp"]) => return None,
            () if is_round_trip => 5,
            () if is_plain && has_repeats && !has(&["per", "latency", "lat"]) => 3,
            () if is_plain => 0,
            () if has(&["median", "p50"]) => 1,
            () if has(&["avg", "mean", "average"]) => 2,
            () if has(&["min", "minimum", "best"]) => 6,
            () if has(&["max", "maximum", "p90", "p95", "p99"]) => 7,
            () => 4,
        };
        Some(Self { order, seconds: (!is_scaled(lowered)).then_some(seconds), is_round_trip })
    }
}
