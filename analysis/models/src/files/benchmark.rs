//! The lines that OSU's benchmarks, Intel's and NetPIPE print.

use super::cells::of_row;
use super::header::unit_in;
use super::numbers;
use super::table::{Format, Unit};

const OSU_COLUMNS: [&str; 6] = ["latency", "avg", "overall", "bandwidth", "bi-bandwidth", "mb/s"];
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

    pub fn remark(&self) -> Option<String> {
        let meaning = match self.name.to_lowercase() {
            name if name.contains("avg") => "the mean over the ranks, not the slowest",
            name if name.starts_with("overall") => {
                "which includes the computation that the benchmark overlaps"
            }
            _ => return None,
        };
        Some(format!("Times are the column {}, {meaning}.", self.name))
    }

    pub fn imb(words: &[&str]) -> Option<Self> {
        let place = |name: &str| words.iter().position(|word| word.eq_ignore_ascii_case(name));
        place("repetitions")?;
        let value = IMB_COLUMNS.into_iter().find_map(place)?;
        let (name, unit) = (words[value].to_owned(), unit_in(words[value])?);
        Some(Self { format: Format::Imb, bytes: place("bytes"), value, name, unit })
    }

    /// The first column after the size.
    pub fn osu(words: &[&str], is_barrier: bool) -> Option<Self> {
        let has_size = words.first()?.eq_ignore_ascii_case("size");
        let names = &words[usize::from(has_size)..];
        let first = names.first()?.to_lowercase();
        (OSU_COLUMNS.contains(&first.split('(').next()?) && (has_size || is_barrier))
            .then_some(())?;
        let (last, unit) =
            names.iter().take(3).enumerate().find_map(|(at, word)| Some((at, unit_in(word)?)))?;
        let (bytes, name) = (has_size.then_some(0), names[..=last].join(" "));
        Some(Self { format: Format::Osu, bytes, value: usize::from(has_size), name, unit })
    }
}

/// A test's name, without the version.
pub fn title(words: &[&str]) -> Option<(Format, String)> {
    let is_version = |word: &&str| word.starts_with('v') && word[1..].starts_with(char::is_numeric);
    match words {
        ["OSU", second, ..] if second.starts_with("MPI") => {
            Some((Format::Osu, words.split(is_version).next()?.join(" ")))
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
