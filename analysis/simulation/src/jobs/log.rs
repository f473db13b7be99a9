//! Reads a log in the Standard Workload Format, plain or gzipped.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use rankscope_text::format::count;

use super::{Job, MOST_JOBS};
use crate::SimulationError;
use crate::machine::MOST_NODES;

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

pub fn read_log(path: &Path) -> Result<Log, SimulationError> {
    let unreadable = |cause: io::Error| {
        SimulationError::file(
            path,
            format!("cannot read it: {cause}"),
            "check its name, or copy it again",
        )
    };
    let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
    let mut input: Box<dyn BufRead> = match file.fill_buf().map_err(unreadable)? {
        [0x1f, 0x8b, ..] => Box::new(BufReader::new(MultiGzDecoder::new(file))),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            return Err(SimulationError::file(
                path,
                "it is saved as UTF-16",
                "convert it with `iconv -f UTF-16 -t UTF-8`",
            ));
        }
        _ => Box::new(file),
    };
    let (mut log, mut bytes, mut number) = (Log::default(), Vec::new(), 0);
    while input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes).map_err(unreadable)? > 0 {
        if bytes.len() as u64 == LONGEST_LINE {
            return Err(SimulationError::file(
                path,
                format!("line {}: it is longer than the limit of 1 MiB", number + 1),
                FIX,
            ));
        }
        for line in String::from_utf8_lossy(&bytes).trim_end_matches(['\r', '\n']).split('\r') {
            number += 1;
            match log.add(line.trim_matches(['\u{feff}', '\u{1a}']).trim()) {
                Err(_)
                    if bytes.last() != Some(&b'\n')
                        && !bytes.contains(&b'\r')
                        && !log.jobs.is_empty() =>
                {
                    log.warnings.push(format!("line {number} is cut off, and is left out"))
                }
                added => added.map_err(|cause| {
                    SimulationError::file(path, format!("line {number}: {cause}"), FIX)
                })?,
            }
        }
        bytes.clear();
    }
    if log.jobs.is_empty() {
        return Err(SimulationError::file(
            path,
            "it has no job with a submit time, a run time and a size",
            FIX,
        ));
    }
    log.warnings.extend((log.unknown > 0).then(|| {
        format!(
            "{} jobs have no submit time, run time or size, and are left out",
            count(log.unknown as u64)
        )
    }));
    log.jobs.sort_by(|a, b| a.submit_s.total_cmp(&b.submit_s));
    Ok(log)
}

impl Log {
    fn add(&mut self, line: &str) -> Result<(), String> {
        let (data, comment) = line.split_once([';', '#']).unwrap_or((line, ""));
        if let Some((key, value)) = comment.split_once(':') {
            let value = value
                .split_whitespace()
                .next()
                .and_then(|it| it.parse().ok())
                .filter(|it| (1..=MOST_NODES).contains(it));
            match key.trim() {
                "MaxProcs" => self.processors = value.or(self.processors),
                "MaxNodes" => self.nodes = value.or(self.nodes),
                _ => {}
            }
        }
        let (mut fields, mut found) = ([-1.0; COLUMNS], 0);
        for word in data.split_whitespace() {
            // Only the first columns are used, and real logs have names in some of the others.
            if found < 9 {
                let number =
                    word.replace('−', "-").parse().ok().filter(|it: &f64| it.abs() <= LATEST_S);
                fields[found] = number.ok_or_else(|| {
                    format!(
                        "column {} is `{word:.30}`, which is no number up to {LATEST_S:e}",
                        found + 1
                    )
                })?;
            }
            found += 1;
        }
        let [_, submit_s, _, run_s, given, _, _, wanted, asked_s, ..] = fields;
        let processors = if given > 0.0 { given } else { wanted };
        match found {
            0 => {}
            _ if found != COLUMNS => {
                return Err(format!("it has {found} columns, and a job has {COLUMNS}"));
            }
            _ if self.jobs.len() == MOST_JOBS => {
                return Err(format!(
                    "there are more jobs than the limit of {}",
                    count(MOST_JOBS as u64)
                ));
            }
            _ if submit_s < 0.0 || run_s < 0.0 || processors <= 0.0 => self.unknown += 1,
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
