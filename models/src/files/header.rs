//! Finds the columns of a table by their names, and the units in those.

use super::cells::{SEPARATORS, split};
use super::table::Unit;

const UNITS: [(&[&str], Unit); 6] = [
    (&["s", "sec", "secs", "second", "seconds"], Unit::Seconds(1.0)),
    (&["ms", "msec", "millis", "milliseconds"], Unit::Seconds(1e-3)),
    // The last is what is left of a micro sign in a legacy encoding.
    (
        &["us", "µs", "μs", "usec", "usecs", "µsec", "μsec", "microseconds", "\u{fffd}s"],
        Unit::Seconds(1e-6),
    ),
    (&["ns", "nsec", "nanoseconds"], Unit::Seconds(1e-9)),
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
const SIZE_WORDS: [&str; 9] =
    ["size", "message", "msg", "msgsize", "length", "len", "payload", "in", "n"];
const RANK_WORDS: [&str; 9] =
    ["ranks", "nranks", "processes", "procs", "nprocs", "np", "p", "tasks", "ntasks"];
/// A column with one of these holds no typical time.
const SPREAD_WORDS: [&str; 12] = [
    "std",
    "stddev",
    "stdev",
    "sd",
    "dev",
    "deviation",
    "error",
    "err",
    "total",
    "per",
    "timestamp",
    "ci",
];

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
    /// Another column could as well be the time.
    pub rival: Option<String>,
}

impl Header {
    pub fn parse(line: &str) -> Option<Self> {
        // Spares each row of numbers five attempts.
        if line.trim_start().starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let separators = SEPARATORS.into_iter().filter(|&mark| line.contains(char::from(mark)));
        separators.into_iter().find_map(|separator| {
            let line = line.trim_start_matches(' ').trim_start_matches('#');
            // A unit in brackets belongs to the name before it.
            let joined = line.replace(" (", "(").replace(" [", "[");
            Self::of(split(if separator == b' ' { &joined } else { line }, separator), separator)
        })
    }

    fn of(cells: Vec<String>, separator: u8) -> Option<Self> {
        let lower: Vec<_> = cells.iter().map(|cell| cell.to_lowercase()).collect();
        let names: Vec<_> = lower.iter().map(|cell| words(cell)).collect();
        let times =
            names.iter().enumerate().filter_map(|(at, name)| Some((time_column(name)?, at)));
        let mut times: Vec<_> = times.collect();
        times.sort_by_key(|&((order, _), _)| order);
        let ((order, unit), time) = *times.first()?;
        let column = |is: &dyn Fn(&[&str]) -> bool| names.iter().position(|name| is(name));
        let is_count = |word: &&str| ["number", "of", "num", "n", "mpi"].contains(word);
        Some(Self {
            separator,
            cells: cells.len(),
            bytes: names.iter().enumerate().find_map(|(at, name)| Some((at, size_unit(name)?)))?,
            time,
            time_name: cells[time].clone(),
            unit,
            test: column(&|name| {
                matches!(name, ["test" | "benchmark" | "collective" | "operation"])
            }),
            ranks: column(&|name| {
                name.split_last().is_some_and(|(last, rest)| {
                    RANK_WORDS.contains(last) && rest.iter().all(is_count)
                })
            }),
            rival: times.get(1).filter(|it| it.0.0 == order).map(|it| cells[it.1].clone()),
        })
    }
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
    let name = name.to_lowercase();
    words(&name).into_iter().find_map(unit)
}

fn unit(word: &str) -> Option<Unit> {
    UNITS.iter().find(|(names, _)| names.contains(&word)).map(|(_, unit)| *unit)
}

fn size_unit(name: &[&str]) -> Option<f64> {
    let factor = |word: &&str| SIZE_UNITS.iter().find(|it| it.0.contains(word)).map(|it| it.1);
    let is_about_size = name.iter().all(|word| SIZE_WORDS.contains(word) || factor(word).is_some());
    let bare = || name.iter().any(|word| word.ends_with("size")).then_some(1.0);
    name.iter().find_map(factor).or_else(bare).filter(|_| is_about_size)
}

/// Its unit; and its order, in which the plainest name for a typical time comes first.
fn time_column(name: &[&str]) -> Option<(u8, Unit)> {
    let has = |words: &[&str]| name.iter().any(|word| words.contains(word));
    let Some(Unit::Seconds(seconds)) = name.iter().copied().find_map(unit) else { return None };
    let is_plain = |word: &&str| {
        unit(word).is_some()
            || ["time", "t", "latency", "lat", "in", "one", "way", "oneway"].contains(word)
    };
    let is_round_trip = has(&["rtt", "round", "roundtrip"]) && !has(&["half"]);
    let order = match () {
        () if has(&SPREAD_WORDS)
            || has(&["b", "bytes", "kb", "mb", "gb", "mib", "gib", "mbit", "gbit"]) =>
        {
            return None;
        }
        () if is_round_trip => 4,
        () if name.iter().all(is_plain) => 0,
        () if has(&["median", "p50"]) => 1,
        () if has(&["avg", "mean", "average"]) => 2,
        () if has(&["min", "minimum", "best"]) => 5,
        () if has(&["max", "maximum"]) => 6,
        () => 3,
    };
    Some((order, Unit::Seconds(if is_round_trip { seconds / 2.0 } else { seconds })))
}
