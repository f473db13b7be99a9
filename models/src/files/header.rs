//! Finds the columns of a table, and how its cells are separated.

/// A space stands for any run of white space.
const SEPARATORS: [u8; 5] = *b",;\t| ";
const SECONDS_PER_UNIT: [(&[&str], f64); 4] = [
    (&["s", "sec", "secs", "seconds"], 1.0),
    (&["ms", "msec", "milliseconds"], 1e-3),
    // The last is what is left of a micro sign in a legacy encoding.
    (&["us", "µs", "μs", "usec", "microseconds", "\u{fffd}s"], 1e-6),
    (&["ns", "nsec", "nanoseconds"], 1e-9),
];

#[derive(Clone, Copy)]
pub struct Header {
    pub separator: u8,
    pub cells: usize,
    pub bytes: usize,
    pub time: usize,
    pub seconds_per_unit: f64,
    pub test: Option<usize>,
    pub ranks: Option<usize>,
}

impl Header {
    pub fn parse(line: &str) -> Option<Self> {
        // Spares each row of numbers five attempts.
        if line.trim_start().starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let line = line.to_lowercase();
        let separators = SEPARATORS.into_iter().filter(|&mark| line.contains(char::from(mark)));
        separators.into_iter().find_map(|separator| {
            let cells = split(line.trim_start_matches('#'), separator);
            let names: Vec<Vec<&str>> = cells.iter().map(|cell| words(cell)).collect();
            let column = |is: fn(&[&str]) -> bool| names.iter().position(|name| is(name));
            let (time, seconds_per_unit) =
                names.iter().enumerate().find_map(|(at, name)| Some((at, time_unit(name)?)))?;
            Some(Self {
                separator,
                cells: cells.len(),
                bytes: column(|name| {
                    matches!(name, ["bytes" | "size"] | ["size", "b" | "bytes"])
                        || matches!(name, ["message", "size"] | ["message", "size", "b" | "bytes"])
                })?,
                time,
                seconds_per_unit,
                test: column(|name| name == ["test"]),
                ranks: column(|name| matches!(name, ["ranks" | "processes"])),
            })
        })
    }
}

/// Trimmed, and without the empty ones at the end.
pub fn split(line: &str, separator: u8) -> Vec<String> {
    let mut cells: Vec<String> = if separator == b' ' {
        line.split_whitespace().map(str::to_owned).collect()
    } else if line.contains('"') {
        let mut reader = csv::ReaderBuilder::new();
        reader.has_headers(false).delimiter(separator).buffer_capacity(line.len());
        let record = reader.from_reader(line.as_bytes()).into_records().flatten().next();
        record.iter().flatten().map(|cell| cell.trim().trim_matches('"').to_owned()).collect()
    } else {
        line.split(char::from(separator)).map(|cell| cell.trim().to_owned()).collect()
    };
    cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
    cells
}

fn words(name: &str) -> Vec<&str> {
    name.split(|c: char| c.is_whitespace() || "_-()[]".contains(c))
        .filter(|word| !word.is_empty())
        .collect()
}

fn time_unit(name: &[&str]) -> Option<f64> {
    let ([unit] | ["time" | "t" | "latency", unit] | ["time" | "latency", "in", unit]) = name
    else {
        return None;
    };
    SECONDS_PER_UNIT.iter().find(|(names, _)| names.contains(unit)).map(|(_, seconds)| *seconds)
}
