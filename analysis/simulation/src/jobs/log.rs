//! Reads a log in the Standard Workload Format, plain or gzipped.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use rankscope_text::decoding;
use rankscope_text::format::count;

use super::Job;
use crate::SimulationError;
use crate::machine::MOST_NODES;

pub const MOST_JOBS: usize = 50_000_000;
const COLUMNS: usize = 18;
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

fn open(path: &Path) -> io::Result<impl BufRead> {
    let mut file = BufReader::new(File::open(path)?);
    let unpacked: Box<dyn Read> = match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(file)),
        _ => Box::new(file),
    };
    Ok(BufReader::new(decoding(unpacked)))
}

pub fn read_log(path: &Path) -> Result<Log, SimulationError> {
    let unreadable = |cause: io::Error| {
        let cause = format!("cannot read it: {cause}");
        SimulationError::file(path, cause, "check its name, or copy it again")
    };
    let malformed = |cause: String| SimulationError::file(path, cause, FIX);
    let mut input = open(path).map_err(unreadable)?;
    let (mut log, mut bytes, mut number) = (Log::default(), Vec::new(), 0);
    while input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes).map_err(unreadable)? > 0 {
        // Only the limit can cut a character in two.
        let text = str::from_utf8(&bytes).ok().filter(|text| text.len() < LONGEST_LINE as usize);
        let too_long = || format!("line {}: it is longer than the limit of 1 MiB", number + 1);
        let text = text.ok_or_else(too_long).map_err(malformed)?;
        for line in text.trim_end_matches(['\r', '\n']).split('\r') {
            number += 1;
            match log.add(line.trim_matches(['\u{feff}', '\u{1a}'])) {
                Err(_) if !text.contains(['\r', '\n']) && !log.jobs.is_empty() => {
                    log.warnings.push(format!("line {number} is cut off, and is left out"))
                }
                added => added.map_err(|cause| malformed(format!("line {number}: {cause}")))?,
            }
        }
        bytes.clear();
    }
    if log.jobs.is_empty() {
        return Err(malformed("it has no job with a submit time, a run time and a size".into()));
    }
    log.jobs.sort_by(|a, b| a.submit_s.total_cmp(&b.submit_s));
    Ok(log)
}

impl Log {
    fn add(&mut self, line: &str) -> Result<(), String> {
        let (data, comment) = line.split_once([';', '#']).unwrap_or((line, ""));
        if let Some((key, value)) = comment.split_once(':')
            && let Some(Ok(size @ 1..=MOST_NODES)) = value.split_whitespace().next().map(str::parse)
        {
            match key.trim() {
                "MaxProcs" => self.processors = Some(size),
                "MaxNodes" => self.nodes = Some(size),
                _ => {}
            }
        }
        // Only the first columns are used, and real logs have names in some of the others.
        let (mut fields, mut found) = ([-1.0_f64; 9], 0);
        for word in data.replace('−', "-").split_whitespace() {
            found += 1;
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
        let [_, submit_s, _, run_s, given, _, _, wanted, asked_s] = fields;
        let processors = if given > 0.0 { given } else { wanted };
        match found {
            0 => {}
            _ if found != COLUMNS => {
                return Err(format!("it has {found} columns, and a job has {COLUMNS}"));
            }
            _ if self.jobs.len() == MOST_JOBS => {
                let limit = count(MOST_JOBS as u64);
                return Err(format!("there are more jobs than the limit of {limit}"));
            }
            _ if submit_s < 0.0 || run_s < 0.0 || processors <= 0.0 => self.unknown += 1,
            // Times are sorted by their bits, so -0 must become 0.
            _ => self.jobs.push(Job {
                submit_s: submit_s.abs(),
                nodes: processors.ceil() as u32,
                asked_s: asked_s.max(run_s).abs(),
                run_s: run_s.abs(),
                program: None,
            }),
        }
        Ok(())
    }
}
