//! Finds the columns of a table by their names, and the units in those.

use rankscope_text::parse_bytes;

use super::cells::{SEPARATORS, split};
use super::table::Unit;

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
    /// What a reader should know of the column of times.
    pub remark: Option<String>,
    /// Another column with as good a claim to be the time.
    pub rival: Option<String>,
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
        let mut times: Vec<_> =
            times.filter_map(|at| Some((TimeColumn::of(&names[at], has_repeats)?, at))).collect();
        times.sort_by_key(|(column, _)| column.order);
        let &(TimeColumn { order, seconds, is_round_trip }, time) = times.first()?;
        let sizes = names.iter().enumerate().filter(|&(at, name)| at != time && !is_ranks(name));
        let sizes = sizes.filter_map(|(at, name)| Some((at, size_column(name)?)));
        let (bytes, (_, factor)) = sizes.min_by_key(|&(_, (order, _))| order)?;
        let name = &cells[time];
        let other = times.get(1).map(|(column, at)| (column.order, &cells[*at]));
        let remark = match other {
            _ if is_round_trip => Some(format!("Times are half of the column {name}.")),
            Some((_, other)) => Some(format!(
                "Times are the column {name}; --column picks another, such as {other}."
            )),
            None => None,
        };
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
            remark,
            rival: other.filter(|&(its_order, _)| its_order == order).map(|(_, name)| name.clone()),
        })
    }
}

/// With a space inside `MessageSize`, and none inside `micro seconds`.
fn lowered(name: &str) -> String {
    let (mut text, mut chars) = (String::new(), name.chars().peekable());
    let mut small = 0;
    while let Some(c) = chars.next() {
        if c.is_uppercase() && small > 1 && chars.peek().is_some_and(|next| next.is_lowercase()) {
            text.push(' ');
        }
        small = if c.is_lowercase() { small + 1 } else { 0 };
        text.extend(c.to_lowercase());
    }
    for prefix in ["milli", "micro", "nano"] {
        for gap in [' ', '-', '_'] {
            text = text.replace(&format!("{prefix}{gap}"), prefix);
        }
    }
    text.replace("/ 2", " half").replace("/2", " half")
}

fn words(name: &str) -> Vec<&str> {
    let words = name.split(|c: char| c.is_whitespace() || "_-()[]（）［］#.,*".contains(c));
    words.flat_map(over_unit).filter(|word| !word.is_empty()).collect()
}

/// `time/s` is a time in seconds, but `MB/s` is a unit.
fn over_unit(word: &str) -> Vec<&str> {
    match word.split_once('/') {
        Some((name @ ("" | "t" | "time" | "latency" | "size"), unit)) => vec![name, unit],
        _ => vec![word],
    }
}

pub fn unit_in(name: &str) -> Option<Unit> {
    words(&lowered(name)).into_iter().find_map(unit)
}

fn unit(word: &str) -> Option<Unit> {
    // U+FFFD is what is left of a micro sign in a legacy encoding.
    let word = word.replace(['µ', 'μ', '\u{fffd}'], "u");
    Some(match word.as_str() {
        "s" | "sec" | "secs" | "second" | "seconds" => Unit::Seconds(1.0),
        "ms" | "msec" | "millis" | "millisec" | "millisecond" | "milliseconds" => {
            Unit::Seconds(1e-3)
        }
        "us" | "usec" | "usecs" | "micros" | "microsec" | "microsecond" | "microseconds" => {
            Unit::Seconds(1e-6)
        }
        "ns" | "nsec" | "nanos" | "nanosec" | "nanosecond" | "nanoseconds" => Unit::Seconds(1e-9),
        "mb/s" | "mb/sec" | "mbytes/sec" => Unit::BytesPerSecond(1e6),
        "gb/s" => Unit::BytesPerSecond(1e9),
        _ => return None,
    })
}

fn bytes_in(word: &str) -> Option<f64> {
    Some(match word {
        "b" | "byte" | "bytes" | "nbytes" => 1.0,
        "kib" | "mib" | "kb" | "mb" => parse_bytes(&format!("1{word}")).ok()? as f64,
        _ => return None,
    })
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

/// Its order, in which a size with a unit comes first; and the bytes that 1 stands for.
fn size_column(name: &[&str]) -> Option<(u8, f64)> {
    let is_other = |word: &&str| {
        unit(word).is_some() || ["per", "total", "bandwidth", "window", "cache"].contains(word)
    };
    let is_bare = matches!(
        name,
        ["size" | "msgsize" | "messagesize"] | ["message" | "msg" | "buffer" | "packet", "size"]
    );
    let with_unit = name.iter().copied().find_map(bytes_in).filter(|_| !name.iter().any(is_other));
    with_unit.map(|factor| (0, factor)).or(is_bare.then_some((1, 1.0)))
}

#[derive(Clone, Copy)]
struct TimeColumn {
    /// The plainest name for a typical time comes first.
    order: u8,
    seconds: f64,
    is_round_trip: bool,
}

impl TimeColumn {
    /// Beside a number of repetitions, a mere time may be that of them all.
    fn of(name: &[&str], has_repeats: bool) -> Option<Self> {
        let has = |words: &[&str]| name.iter().any(|word| words.contains(word));
        let at = name.iter().position(|word| unit(word).is_some())?;
        let Some(Unit::Seconds(seconds)) = unit(name[at]) else { return None };
        let is_rate = name[..at].last().is_some_and(|word| {
            *word == "per" || word.ends_with('b') && word.len() <= 3 && *word != "ib"
        }) || has(&["bytes", "byte", "mbit", "gbit", "bandwidth"]);
        // As in `10^-6 s`.
        let is_scaled =
            name.iter().any(|word| ["10", "1e", "x10"].iter().any(|power| word.starts_with(power)));
        let is_spread =
            has(&["std", "stddev", "stdev", "sd", "dev", "deviation", "error", "err", "ci"]);
        let is_round_trip = has(&["rtt", "round", "roundtrip"]) && !has(&["half"]);
        let is_plain = name.iter().all(|word| unit(word).is_some() || PLAIN_WORDS.contains(word));
        let order = match () {
            () if is_spread || is_rate || is_scaled || has(&["total", "timestamp"]) => return None,
            () if is_round_trip => 5,
            () if is_plain && has_repeats && !has(&["per", "latency", "lat"]) => 3,
            () if is_plain => 0,
            () if has(&["median", "p50"]) => 1,
            () if has(&["avg", "mean", "average"]) => 2,
            () if has(&["min", "minimum", "best"]) => 6,
            () if has(&["max", "maximum", "p90", "p95", "p99"]) => 7,
            () => 4,
        };
        Some(Self { order, seconds, is_round_trip })
    }
}
