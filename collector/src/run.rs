//! Everything about a run that is known before its events are read.

use std::ops::Range;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::MergeError;
use crate::clock::Clocks;
use crate::identity::comms::Communicators;
use crate::identity::ranks::Numbering;
use crate::identity::sites::Sites;
use crate::logs::{Inventory, ProcessLog};

/// Consecutive ranks share a part, which is a unit of work and a file of each table. The split
/// depends on the logs alone, so that every machine writes the same files.
const MIN_PART_BYTES: u64 = 1 << 20;
const MAX_PARTS: u64 = 256;

pub struct Run {
    pub numbering: Numbering,
    pub clocks: Clocks,
    pub comms: Communicators,
    pub sites: Sites,
    pub unreadable: Vec<PathBuf>,
}

impl Run {
    pub fn read(dir: &Path, inventory: &Inventory) -> Result<Self, MergeError> {
        let read: Vec<_> =
            inventory.processes.par_iter().map(|files| ProcessLog::read(files)).collect();
        let (mut logs, mut instrumented, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
        for (log, files) in read.into_iter().zip(&inventory.processes) {
            match log? {
                // A rank's helper process may ask MPI something without ever joining the job.
                Some(log)
                    if log.defined.world.is_none() && !log.tried_to_start_mpi() && !log.damaged =>
                {
                    instrumented.extend(log.defined.races.is_some().then_some(log))
                }
                Some(log) => logs.push(log),
                None => unreadable.push(files[0].clone()),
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
        Ok(Self {
            comms: Communicators::resolve(&numbering, &clocks),
            sites: Sites::resolve(&numbering),
            numbering,
            clocks,
            unreadable,
        })
    }

    pub fn parts(&self) -> Vec<Range<u32>> {
        let sizes: Vec<u64> = self
            .numbering
            .logs
            .iter()
            .map(|log| log.as_ref().map_or(0, |log| log.event_bytes()))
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
