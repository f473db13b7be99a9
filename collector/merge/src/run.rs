//! Everything about a run that is known before its events are read.

use std::ops::Range;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::MergeError;
use crate::clock::Clocks;
use crate::identity::comms::Communicators;
use crate::identity::ranks::Numbering;
use crate::identity::sites::Sites;
use crate::logs::{LogFile, ProcessLog, Shelf};
use crate::work::{Steps, Task};

/// Consecutive ranks share a part, which is a unit of work and a file of each table. The split
/// depends on the logs alone, so that every machine writes the same files.
const MIN_PART_BYTES: u64 = 1 << 20;
const MAX_PARTS: u64 = 256;
const LOGS_IN_TASK: usize = 512;

pub struct Run {
    pub numbering: Numbering,
    pub clocks: Clocks,
    pub comms: Communicators,
    pub sites: Sites,
    pub unreadable: Vec<PathBuf>,
}

impl Run {
    pub fn read(
        dir: &Path,
        processes: &[Vec<LogFile>],
        shelf: &Shelf,
        steps: &Steps,
    ) -> Result<Self, MergeError> {
        let read = read_logs(processes, shelf, steps)?;
        let (mut logs, mut instrumented, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
        for (log, files) in read.into_iter().zip(processes) {
            match log {
                // A rank's helper process may ask MPI something without ever joining the job.
                Some(log)
                    if log.defined.world.is_none() && !log.tried_to_start_mpi() && !log.damaged =>
                {
                    instrumented.extend(log.defined.races.is_some().then_some(log))
                }
                Some(log) => logs.push(log),
                None => unreadable.push(shelf.name(&files[0])),
            }
        }
        // An instrumented program without MPI is the run, unless it only helped one that has it.
        if logs.is_empty() {
            logs = instrumented;
        }
        if logs.is_empty() {
            return Err(unreadable
                .pop()
                .map_or_else(|| MergeError::NeverStarted(dir.to_owned()), MergeError::Unreadable));
        }
        let numbering = Numbering::of(logs);
        let clocks = Clocks::unaligned(&numbering);
        // Once for all: the program's file may differ between hosts, or change before a merge resumes.
        let sites =
            steps.run("sites", &[Task::default()], |_, _| Ok(Sites::resolve(&numbering)))?;
        Ok(Self {
            comms: Communicators::resolve(&numbering, &clocks),
            sites: sites.into_iter().next().unwrap_or_default(),
            numbering,
            clocks,
            unreadable,
        })
    }

    pub fn is_profile(&self) -> bool {
        self.numbering.traced().any(|(_, log)| log.defined.is_profile())
    }

    pub fn logs(&self, ranks: Range<u32>) -> impl Iterator<Item = &ProcessLog> {
        ranks.filter_map(|rank| self.numbering.logs[rank as usize].as_deref())
    }

    pub fn event_bytes(&self, ranks: Range<u32>) -> u64 {
        self.logs(ranks).map(|log| log.event_bytes).sum()
    }

    pub fn parts(&self) -> Vec<Range<u32>> {
        let sizes: Vec<u64> = self
            .numbering
            .logs
            .iter()
            .map(|log| log.as_ref().map_or(0, |log| log.event_bytes))
            .collect();
        let target = MIN_PART_BYTES.max(sizes.iter().sum::<u64>() / MAX_PARTS);
        let (mut parts, mut start, mut bytes) = (Vec::new(), 0, 0);
        for (end, size) in (1..).zip(&sizes) {
            bytes += size;
            if bytes >= target || end as usize == sizes.len() {
                parts.push(start..end);
                (start, bytes) = (end, 0);
            }
        }
        parts
    }
}

/// In a team, each log is looked through by one rank, which tells the others all but its blocks.
fn read_logs(
    processes: &[Vec<LogFile>],
    shelf: &Shelf,
    steps: &Steps,
) -> Result<Vec<Option<ProcessLog>>, MergeError> {
    let read = |processes: &[Vec<LogFile>]| {
        processes.par_iter().map(|files| ProcessLog::read(files, shelf)).collect()
    };
    if steps.team.is_none() {
        return read(processes);
    }
    let batches = processes
        .chunk_by(|a, b| a[0].pack() == b[0].pack())
        .flat_map(|it| it.chunks(LOGS_IN_TASK));
    let batches = Vec::from_iter(batches);
    let tasks =
        Vec::from_iter(batches.iter().map(|it| Task { weight: 0, pack: it[0][0].pack().cloned() }));
    Ok(steps
        .run("logs", &tasks, |number, _| read(batches[number]))?
        .into_iter()
        .flatten()
        .collect())
}
