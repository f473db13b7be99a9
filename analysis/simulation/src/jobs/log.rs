//! Reads a log in the Standard Workload Format, plain or gzipped.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use rankscope_text::format::count;
use rankscope_text::{decoding, open_unpacked};

use super::Job;
use crate::SimulationError;
use crate::machine::MOST_NODES;

pub const MOST_JOBS: usize = 50_000_000;
const COLUMNS: usize = 18;
const STATUS_COLUMN: usize = 11;
/// The statuses of a line that is one part of a job which was preempted and resumed.
const PARTIAL: [f64; 3] = [2.0, 3.0, 4.0];
const LONGEST_LINE: u64 = 1 << 20;
const LATEST_S: f64 = 1e12;
const FIX: &str =
    "give each job a line of 18 numbers, with -1 for what is unknown, and begin comments with `;`";

#[derive(Default)]
pub struct Log {
    /// In the order of submission. Their `nodes` are still processors.
    pub jobs: Vec<Job>,
    /// From the header.
    pub processors: Option<u32>,
    pub nodes: Option<u32>,
    /// Without a submit time, a run time or a size.
    pub unknown: usize,
    pub warnings: Vec<String>,
}

/// What a line says of a job, with a negative number for what is unknown.
#[derive(Clone, Copy)]
struct Record {
    submit_s: f64,
    run_s: f64,
    processors: f64,
    asked_s: f64,
}

#[derive(Default)]
struct Reader {
    log: Log,
    /// The numbers of the jobs that have a line for all of their run.
    summarised: Vec<i64>,
    /// By job number, the sum of its partial executions.
    parts: BTreeMap<i64, Record>,
    /// How many lines have further columns, and the first of them.
    wide_lines: Option<(u64, u64)>,
}

fn open(path: &Path) -> io::Result<impl BufRead> {
    Ok(BufReader::new(decoding(open_unpacked(path)?)))
}

pub fn read_log(path: &Path) -> Result<Log, SimulationError> {
    let unreadable = |cause: io::Error| {
        let cause = format!("cannot read it: {cause}");
        SimulationError::file(path, cause, "check its name, or copy it again")
    };
    let malformed = |cause: String| SimulationError::file(path, cause, FIX);
    let mut input = open(path).map_err(unreadable)?;
    let (mut reader, mut bytes, mut number) = (Reader::default(), Vec::new(), 0);
    while input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes).map_err(unreadable)? > 0 {
        // Only the limit can cut a character in two.
        let text = str::from_utf8(&bytes).ok().filter(|text| text.len() < LONGEST_LINE as usize);
        let too_long = || format!("line {}: it is longer than the limit of 1 MiB", number + 1);
        let text = text.ok_or_else(too_long).map_err(malformed)?;
        for line in text.trim_end_matches(['\r', '\n']).split('\r') {
            number += 1;
            match reader.add(number, line.trim_matches(['\u{feff}', '\u{1a}'])) {
                Err(_) if !text.contains(['\r', '\n']) && reader.jobs() > 0 => {
                    reader.log.warnings.push(format!("line {number} is cut off, and is left out"))
                }
                added => added.map_err(|cause| malformed(format!("line {number}: {cause}")))?,
            }
        }
        bytes.clear();
    }
    let mut log = reader.finish();
    if log.jobs.is_empty() {
        return Err(malformed("it has no job with a submit time, a run time and a size".into()));
    }
    log.jobs.sort_by(|a, b| a.submit_s.total_cmp(&b.submit_s));
    Ok(log)
}

impl Reader {
    fn jobs(&self) -> usize {
        self.summarised.len() + self.parts.len()
    }

    fn add(&mut self, number: u64, line: &str) -> Result<(), String> {
        let (data, comment) = line.split_once([';', '#']).unwrap_or((line, ""));
        if let Some((key, value)) = comment.split_once(':')
            && let Some(Ok(size @ 1..=MOST_NODES)) = value.split_whitespace().next().map(str::parse)
        {
            match key.trim() {
                "MaxProcs" => self.log.processors = Some(size),
                "MaxNodes" => self.log.nodes = Some(size),
                _ => {}
            }
        }
        // Only the first columns are used, and real logs have names in some of the others.
        let (mut fields, mut found, mut is_partial) = ([-1.0_f64; 9], 0, false);
        for word in data.replace('−', "-").split_whitespace() {
            found += 1;
            is_partial |= found == STATUS_COLUMN
                && word.parse().is_ok_and(|status| PARTIAL.contains(&status));
            if let Some(field) = fields.get_mut(found - 1) {
                let wrong = || {
                    format!("column {found} is `{word:.30}`, which is no number up to {LATEST_S:e}")
                };
                *field = word
                    .parse()
                    .ok()
                    .filter(|number: &f64| number.abs() <= LATEST_S)
                    .ok_or_else(wrong)?;
            }
        }
        if found == 0 {
            return Ok(());
        } else if found < COLUMNS {
            return Err(format!("it has {found} columns, and a job has {COLUMNS}"));
        } else if self.jobs() == MOST_JOBS {
            let limit = count(MOST_JOBS as u64);
            return Err(format!("there are more jobs than the limit of {limit}"));
        } else if found > COLUMNS {
            self.wide_lines.get_or_insert((0, number)).0 += 1;
        }
        let [job, submit_s, _, run_s, given, _, _, wanted, asked_s] = fields;
        let processors = if given > 0.0 { given } else { wanted };
        let record = Record { submit_s, run_s, processors, asked_s };
        if is_partial {
            self.parts.entry(job as i64).and_modify(|sum| sum.resume(record)).or_insert(record);
        } else {
            self.summarised.push(job as i64);
            self.log.add(record);
        }
        Ok(())
    }

    /// A job's parts count only where no line sums them up.
    fn finish(self) -> Log {
        let Self { mut log, summarised, mut parts, wide_lines } = self;
        summarised.iter().for_each(|job| _ = parts.remove(job));
        parts.into_values().for_each(|record| log.add(record));
        log.warnings.extend(wide_lines.map(|(lines, first)| {
            let which =
                if lines == 1 { String::new() } else { format!(" and {} more", count(lines - 1)) };
            format!("the columns after the {COLUMNS}th are ignored, in line {first}{which}")
        }));
        log
    }
}

impl Record {
    fn resume(&mut self, part: Self) {
        self.run_s = if self.run_s.min(part.run_s) < 0.0 { -1.0 } else { self.run_s + part.run_s };
        self.processors = self.processors.max(part.processors);
        self.asked_s = self.asked_s.max(part.asked_s);
    }
}

impl Log {
    fn add(&mut self, Record { submit_s, run_s, processors, asked_s }: Record) {
        if submit_s < 0.0 || run_s < 0.0 || processors <= 0.0 {
            self.unknown += 1;
            return;
        }
        // Times are sorted by their bits, so -0 must become 0.
        self.jobs.push(Job {
            submit_s: submit_s.abs(),
            nodes: processors.ceil() as u32,
            asked_s: asked_s.max(run_s).abs(),
            run_s: run_s.abs(),
            program: None,
        });
    }
}
