//! Everything about a run that is known before its events are read.

use std::ops::Range;
use std::path::PathBuf;

use rankscope_work::{Steps, Task};
use rayon::prelude::*;

use crate::clock::Clocks;
use crate::identity::code::Code;
use crate::identity::comms::Communicators;
use crate::identity::datatypes::Datatypes;
use crate::identity::labels;
use crate::logs::{LogFile, LogFolder, ProcessLog};
use crate::ranks::Numbering;
use crate::{MergeError, pvm};

const LOGS_IN_TASK: usize = 512;

pub struct Run {
    pub numbering: Numbering,
    pub clocks: Clocks,
    pub comms: Communicators,
    pub datatypes: Datatypes,
    pub code: Code,
    pub unreadable: Vec<PathBuf>,
}

impl Run {
    pub fn read(
        folder: &LogFolder,
        processes: &[Vec<LogFile>],
        steps: &Steps,
    ) -> Result<Self, MergeError> {
        let read = read_logs(processes, folder, steps)?;
        let is_of_pvm = read.iter().flatten().any(ProcessLog::is_of_pvm);
        let (mut logs, mut instrumented, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
        for (log, files) in read.into_iter().zip(processes) {
            match log {
                // A rank's helper process may ask MPI something without ever joining the job.
                Some(log) if log.is_outside_mpi() => {
                    instrumented.extend(log.defined.races.is_some().then_some(log))
                }
                Some(log) => logs.push(log),
                None => unreadable.push(folder.name(&files[0])),
            }
        }
        // An instrumented program without MPI is the run, unless it only helped one that has it.
        if logs.is_empty() {
            logs = instrumented;
        }
        if logs.is_empty() {
            let never_started =
                if is_of_pvm { MergeError::NoTask } else { MergeError::NeverStarted };
            let never_started = never_started(folder.trace_dir.clone());
            return Err(unreadable.pop().map_or(never_started, MergeError::Unreadable));
        }
        pvm::number_tasks(&mut logs);
        let numbering = Numbering::of(logs);
        let clocks = Clocks::unaligned(&numbering);
        // Once for all: the program's file may differ between hosts, or change before a merge resumes.
        let mut code =
            steps.run("code", &[Task::default()], |_, _| Code::resolve(&numbering, folder))?;
        let code = code.pop().unwrap_or_default();
        let mut comms = Communicators::resolve(&numbering, &clocks);
        labels::add(&mut comms, &numbering, &code);
        let datatypes = Datatypes::resolve(&numbering);
        Ok(Self { numbering, clocks, comms, datatypes, code, unreadable })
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

    pub fn ranks(&self) -> Range<u32> {
        0..self.numbering.logs.len() as u32
    }
}

/// In a team, each log is looked through by one rank, which tells the others all but its blocks.
fn read_logs(
    processes: &[Vec<LogFile>],
    folder: &LogFolder,
    steps: &Steps,
) -> Result<Vec<Option<ProcessLog>>, MergeError> {
    let read = |processes: &[Vec<LogFile>]| {
        processes.par_iter().map(|files| ProcessLog::read(files, folder)).collect()
    };
    if steps.team.is_none() {
        return read(processes);
    }
    let by_pack = processes.chunk_by(|a, b| a[0].pack() == b[0].pack());
    let batches = Vec::from_iter(by_pack.flat_map(|of_pack| of_pack.chunks(LOGS_IN_TASK)));
    let tasks = batches.iter().map(|batch| Task { weight: 0, pack: batch[0][0].pack().cloned() });
    let logs = steps.run("logs", &Vec::from_iter(tasks), |number, _| read(batches[number]))?;
    Ok(logs.into_iter().flatten().collect())
}
