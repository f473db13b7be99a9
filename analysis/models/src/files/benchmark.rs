//! The lines that OSU's benchmarks, Intel's, NetPIPE and nccl-tests print.

use super::cells::of_row;
use super::numbers;
use super::table::{Format, Unit};
use super::units::{lowered, unit_in, words};

/// How the first column after the size may begin.
const OSU_COLUMNS: [&str; 7] =
    ["latency", "avg", "overall", "compute", "bandwidth", "bi-bandwidth", "mb/s"];
const OSU_COLUMNS_WITHOUT_UNIT: [&str; 3] = ["iterations", "validation", "errors"];
/// Only some versions and tests of nccl-tests fill it, so it is not counted.
const NCCL_OPERATOR: usize = 3;
/// In the order of preference.
const IMB_COLUMNS: [&str; 4] = ["t[usec]", "t_avg[usec]", "t_pure[usec]", "Mbytes/sec"];
const LAUNCHERS: [&str; 5] = ["mpirun", "mpiexec", "srun", "aprun", "ibrun"];
/// NetPIPE's rate is in 2^20 bits per second.
const BYTES_PER_MEGABIT: f64 = 131_072.0;
/// It prints eight decimals.
const NETPIPE_ROUNDING_S: f64 = 0.51e-8;

#[derive(Debug, Clone, PartialEq)]
pub struct Columns {
    pub format: Format,
    /// A barrier has none.
    pub bytes: Option<usize>,
    pub value: usize,
    pub name: String,
    pub unit: Unit,
}

impl Columns {
    pub fn netpipe() -> Self {
        let name = "seconds".to_owned();
        Self { format: Format::Netpipe, bytes: Some(0), value: 2, name, unit: Unit::Seconds(1.0) }
    }

    pub fn remarks(&self) -> Vec<String> {
        let meaning = match self.name.to_lowercase() {
            _ if self.format == Format::Nccl => {
                "and a size is that of the largest buffer, which may hold the parts of all ranks"
            }
            name if name.contains("avg") => "the mean over the ranks, not the slowest",
            name if name.contains("pure") => "which has no computation to overlap",
            name if name.starts_with("overall") || name.contains("ovrl") => {
                "which includes the computation that the benchmark overlaps"
            }
            _ => return Vec::new(),
        };
        vec![format!("Times are the column {}, {meaning}.", self.name)]
    }

    /// Each choice that a header offers, the usual one first.
    pub fn imb(words: &[&str]) -> Option<Vec<Self>> {
        let place = |name: &str| words.iter().position(|word| word.eq_ignore_ascii_case(name));
        place("repetitions")?;
        let usual = IMB_COLUMNS.into_iter().find_map(place)?;
        let column = |value: usize| {
            let (name, unit) = (words[value].to_owned(), unit_in(words[value])?);
            Some(Self { format: Format::Imb, bytes: place("bytes"), value, name, unit })
        };
        let others = (0..words.len()).filter(|&at| at != usual);
        Some([usual].into_iter().chain(others).filter_map(column).collect())
    }

    /// The usual one is the pure communication time, or else the first after the size.
    pub fn osu(words: &[&str], is_barrier: bool) -> Option<Vec<Self>> {
        let has_size = words.first()?.eq_ignore_ascii_case("size");
        let (bytes, first_value) = (has_size.then_some(0), usize::from(has_size));
        let first = words.get(first_value)?.to_lowercase();
        (OSU_COLUMNS.contains(&first.split('(').next()?) && (has_size || is_barrier))
            .then_some(())?;
        let ends_name = |word: &&str| {
            word.ends_with([')', ']'])
                || word.contains('/')
                || unit_in(word).is_some()
                || OSU_COLUMNS_WITHOUT_UNIT.contains(&word.to_lowercase().as_str())
        };
        let column = |(value, words): (usize, &[&str])| {
            let name = words.join(" ");
            Some(Self { format: Format::Osu, bytes, value, unit: unit_in(&name)?, name })
        };
        let names = words[first_value..].split_inclusive(ends_name);
        names.clone().next().filter(|first| first.len() <= 3)?;
        let mut offered = Vec::from_iter((first_value..).zip(names).filter_map(column));
        offered.first().filter(|first| first.value == first_value)?;
        offered.sort_by_key(|column| !column.name.to_lowercase().starts_with("pure"));
        Some(offered)
    }

    pub fn nccl(words: &[&str]) -> Option<Vec<Self>> {
        let ["size", "count", "type", ..] = words else { return None };
        let names = Vec::from_iter(words.iter().filter(|&&word| word != "redop"));
        let times = names.windows(2).enumerate().filter(|(_, pair)| *pair[1] == "algbw");
        let column = |((value, pair), place): ((usize, &[&&str]), &str)| {
            let name = format!("{place} {} (us)", pair[0]);
            Self { format: Format::Nccl, bytes: Some(0), value, name, unit: Unit::Seconds(1e-6) }
        };
        let offered = Vec::from_iter(times.zip(["out-of-place", "in-place"]).map(column));
        (!offered.is_empty()).then_some(offered)
    }

    /// The usual one, or the only one whose name begins with the `wanted` words.
    pub fn choose(offered: &[Self], wanted: Option<&str>) -> Option<Self> {
        let Some(wanted) = wanted.map(lowered) else { return offered.first().cloned() };
        let is_named = |column: &&Self| words(&lowered(&column.name)).starts_with(&words(&wanted));
        let mut named = offered.iter().filter(is_named);
        named.next().filter(|_| named.next().is_none()).cloned()
    }
}

/// A test's name, without the version.
pub fn title(words: &[&str]) -> Option<(Format, String)> {
    let is_version = |word: &&str| word.starts_with('v') && word[1..].starts_with(char::is_numeric);
    match words {
        ["OSU", second, ..] if second.starts_with("MPI") => {
            Some((Format::Osu, words.split(is_version).next()?.join(" ")))
        }
        ["Collective", "test", "starting:", program] => {
            Some((Format::Nccl, format!("NCCL {}", program.split("_perf").next()?)))
        }
        ["Benchmarking", name] => Some((Format::Imb, (*name).to_owned())),
        _ => None,
    }
}

/// What a line says of the ranks of the tables that follow. A launcher's line that names no number
/// ends what was known.
pub fn ranks(words: &[&str]) -> Option<Option<u32>> {
    let count = |word: &str| word.parse().ok().filter(|&ranks| ranks > 0);
    if let ["==", "Processes", "=", number] | ["processes", "=", number] = words {
        return Some(count(number));
    }
    // nccl-tests lists its devices in order. Groups split them among communicators.
    if let ["Rank", rank, "Pid", ..] | ["Rank", rank, "Group", _, "Pid", ..] = words {
        let is_split = words[2] == "Group" && words[3] != "0";
        return Some(rank.parse::<u32>().ok()?.checked_add(1).filter(|_| !is_split));
    }
    let is_launcher = |word: &&str| {
        let program = word.rsplit('/').next().and_then(|name| name.split('.').next());
        program.is_some_and(|name| LAUNCHERS.contains(&name))
    };
    let arguments = &words[words.iter().take(4).position(is_launcher)? + 1..];
    let stated = arguments.iter().enumerate().find_map(|(at, word)| match *word {
        "-n" | "-np" | "--np" | "--ntasks" => count(arguments.get(at + 1)?),
        _ => count(word.strip_prefix("--ntasks=").or(word.strip_prefix("-n"))?),
    });
    Some(stated)
}

/// The line below the header of nccl-tests.
pub fn is_nccl_units(words: &[&str]) -> bool {
    matches!(words, ["(B)", "(elements)", "(us)", ..])
}

/// Up to the bandwidth after the time, since NCCL's own messages may follow on the line. What they
/// have cut off from a row names no type, and an empty collective has no time to speak of.
pub fn nccl_cells(line: &str, columns: &Columns) -> Vec<String> {
    let mut cells = of_row(line);
    let is_word = |cells: &[String], at: usize| {
        cells.get(at).is_some_and(|cell| cell.starts_with(char::is_alphabetic))
    };
    if !is_word(&cells, NCCL_OPERATOR - 1) || cells[0] == "0" {
        return Vec::new();
    } else if is_word(&cells, NCCL_OPERATOR) {
        cells.remove(NCCL_OPERATOR);
    }
    cells.truncate(columns.value + 2);
    cells
}

/// Bytes, rate and seconds, from `np.out` or from NetPIPE's own log. Having no header, a row is
/// known by the agreement of the three.
pub fn netpipe_cells(line: &str, words: &[&str]) -> Option<Vec<String>> {
    let cells = match line.split_whitespace().collect::<Vec<_>>()[..] {
        [bytes, "bytes", _, "times", "-->", rate, "Mbps", "in", time, "usec"] => {
            return Some(vec![bytes.to_owned(), rate.to_owned(), format!("{time}e-6")]);
        }
        _ if words.first()?.starts_with(char::is_numeric) => of_row(line),
        _ => return None,
    };
    let agrees = |mark| {
        netpipe_times(&cells, mark).is_some_and(|[printed, derived]| {
            (printed - derived).abs() <= NETPIPE_ROUNDING_S + 0.06 * derived
        })
    };
    (agrees('.') || agrees(',')).then_some(cells)
}

/// Below a microsecond, the rate has more digits than the time.
pub fn netpipe_seconds(cells: &[String], decimal: char) -> Option<f64> {
    let [printed, derived] = netpipe_times(cells, decimal)?;
    let is_rounded = printed < 1e-6 && (printed - derived).abs() <= NETPIPE_ROUNDING_S;
    Some(if is_rounded { derived } else { printed })
}

fn netpipe_times(cells: &[String], decimal: char) -> Option<[f64; 2]> {
    let [bytes, rate, time] = cells else { return None };
    let derived = numbers::parse_whole(bytes, decimal)? as f64
        / (numbers::parse(rate, decimal)? * BYTES_PER_MEGABIT);
    (derived > 0.0 && derived.is_finite()).then_some([numbers::parse(time, decimal)?, derived])
}
