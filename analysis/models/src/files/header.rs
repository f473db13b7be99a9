//! Finds the columns of a table by their names, and the units in those.

use super::cells::{SEPARATORS, split};
use super::table::Unit;

const UNITS: [(&[&str], Unit); 6] = [
    (&["s", "sec", "secs", "second", "seconds"], Unit::Seconds(1.0)),
    (&["ms", "msec", "millis", "millisec", "millisecond", "milliseconds"], Unit::Seconds(1e-3)),
    // The last is what is left of a micro sign in a legacy encoding.
    (
        &[
            "us",
            "µs",
            "μs",
            "usec",
            "usecs",
            "µsec",
            "μsec",
            "micros",
            "microsec",
            "microsecond",
            "microseconds",
            "\u{fffd}s",
        ],
        Unit::Seconds(1e-6),
    ),
    (&["ns", "nsec", "nanos", "nanosec", "nanosecond", "nanoseconds"], Unit::Seconds(1e-9)),
    (&["mb/s", "mb/sec", "mbytes/sec"], Unit::BytesPerSecond(1e6)),
    (&["gb/s"], Unit::BytesPerSecond(1e9)),
];
const SIZE_UNITS: [(&[&str], f64); 5] = [
    (&["b", "byte", "bytes", "nbytes"], 1.0),
    (&["kib"], 1024.0),
    (&["mib"], 1_048_576.0),
    (&["kb"], 1e3),
    (&["mb"], 1e6),
];
const RANK_WORDS: [&str; 13] = [
    "ranks",
    "nranks",
    "processes",
    "procs",
    "nprocs",
    "numprocs",
    "np",
    "p",
    "pes",
    "npes",
    "tasks",
    "ntasks",
    "nproc",
];
const REPEAT_WORDS: [&str; 5] = ["iterations", "iters", "repetitions", "reps", "count"];
/// A column with one of these holds no typical time.
const SPREAD_WORDS: [&str; 11] = [
    "std",
    "stddev",
    "stdev",
    "sd",
    "dev",
    "deviation",
    "error",
    "err",
    "total",
    "timestamp",
    "ci",
];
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
    pub is_round_trip: bool,
    /// Another column with a time, and whether it has as good a claim.
    pub rival: Option<(String, bool)>,
}

impl Header {
    /// `column` names the time, if the user chose it.
    pub fn parse(line: &str, column: Option<&str>) -> Option<Self> {
        // Spares each row of numbers five attempts.
        if line.trim_start().starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let line = line.trim_start_matches(' ').trim_start_matches('#');
        let separators = SEPARATORS.into_iter().filter(|&mark| line.contains(char::from(mark)));
        separators.into_iter().find_map(|separator| {
            if separator != b' ' {
                return Self::of(split(line, separator), separator, column);
            }
            (!line.contains([',', ';', '|'])).then_some(())?;
            // Names of several words stand further apart than their words.
            let wide = line.split("  ").map(str::trim).filter(|it| !it.is_empty());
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
        let (bytes, (_, factor)) = sizes
            .filter_map(|(at, name)| Some((at, size_column(name)?)))
            .min_by_key(|it| it.1.0)?;
        Some(Self {
            separator,
            cells: cells.len(),
            bytes: (bytes, factor),
            time,
            time_name: cells[time].clone(),
            unit: Unit::Seconds(if is_round_trip { seconds / 2.0 } else { seconds }),
            test: column(&|name| {
                matches!(name, ["test" | "benchmark" | "collective" | "operation" | "op"])
            }),
            ranks: column(&is_ranks),
            is_round_trip,
            rival: times.get(1).map(|(other, at)| (cells[*at].clone(), other.order == order)),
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
    let words = name.split(|c: char| c.is_whitespace() || "_-()[]#.,*".contains(c));
    words.filter(|word| !word.is_empty()).flat_map(over_unit).collect()
}

/// `time/s` is a time in seconds, but `MB/s` is a unit.
fn over_unit(word: &str) -> Vec<&str> {
    match word.split_once('/') {
        Some((name @ ("" | "t" | "time" | "latency" | "size"), unit)) => {
            [name, unit].into_iter().filter(|it| !it.is_empty()).collect()
        }
        _ => vec![word],
    }
}

pub fn unit_in(name: &str) -> Option<Unit> {
    words(&lowered(name)).into_iter().find_map(unit)
}

fn unit(word: &str) -> Option<Unit> {
    UNITS.iter().find(|(names, _)| names.contains(&word)).map(|(_, unit)| *unit)
}

pub fn is_ranks(name: &[&str]) -> bool {
    let is_filler = |word: &&str| ["number", "of", "num", "n", "mpi"].contains(word);
    let is_count = name.iter().all(|word| RANK_WORDS.contains(word) || is_filler(word));
    (is_count && !name.iter().all(is_filler)) || matches!(name, ["comm" | "world", "size"])
}

/// Its order, in which a size with a unit comes first; and the bytes that 1 stands for.
fn size_column(name: &[&str]) -> Option<(u8, f64)> {
    let factor = |word: &&str| SIZE_UNITS.iter().find(|it| it.0.contains(word)).map(|it| it.1);
    let is_other = |word: &&str| {
        unit(word).is_some() || ["per", "total", "bandwidth", "window", "cache"].contains(word)
    };
    let is_bare = matches!(
        name,
        ["size" | "msgsize" | "messagesize"] | ["message" | "msg" | "buffer" | "packet", "size"]
    );
    let with_unit = name.iter().find_map(factor).filter(|_| !name.iter().any(is_other));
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
        let is_scaled = name.iter().any(|word| {
            word.starts_with("10") || word.starts_with("1e") || word.starts_with("x10")
        });
        let is_round_trip = has(&["rtt", "round", "roundtrip"]) && !has(&["half"]);
        let order = match () {
            () if has(&SPREAD_WORDS) || is_rate || is_scaled => return None,
            () if is_round_trip => 5,
            () if name.iter().all(|word| unit(word).is_some() || PLAIN_WORDS.contains(word)) => {
                if has_repeats && !has(&["per", "latency", "lat"]) {
                    3
                } else {
                    0
                }
            }
            () if has(&["median", "p50"]) => 1,
            () if has(&["avg", "mean", "average"]) => 2,
            () if has(&["min", "minimum", "best"]) => 6,
            () if has(&["max", "maximum", "p90", "p95", "p99"]) => 7,
            () => 4,
        };
        Some(Self { order, seconds, is_round_trip })
    }
}
