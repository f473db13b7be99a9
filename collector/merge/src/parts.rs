//! Divides a run into the tasks of a merge, and numbers their files. That depends on the logs alone, so
//! that every machine writes the same files.

use std::ops::Range;

use crate::run::Run;

/// Of the logs in a part, and in a stretch of one rank's log.
const LEAST_PART_BYTES: u64 = 1 << 20;
const LEAST_STRETCH_BYTES: u64 = 4 << 20;
const MOST_PARTS: u64 = 256;

#[derive(Clone)]
pub struct Part {
    /// One, if it has several stretches.
    pub ranks: Range<u32>,
    /// A number for each stretch.
    pub files: Range<usize>,
}

pub fn of_run(run: &Run) -> Vec<Part> {
    divide(run, LEAST_STRETCH_BYTES.max(even_share(run)))
}

/// The last stretch of each rank is merged again and again, so those of a running job are short.
pub fn short_stretch_bytes(run: &Run) -> u64 {
    LEAST_PART_BYTES.max(even_share(run))
}

fn even_share(run: &Run) -> u64 {
    run.event_bytes(run.ranks()) / MOST_PARTS
}

pub fn divide(run: &Run, stretch_bytes: u64) -> Vec<Part> {
    let (target, mut parts) = (LEAST_PART_BYTES.max(even_share(run)), Vec::<Part>::new());
    let mut room = 0;
    for rank in run.ranks() {
        let bytes = run.event_bytes(rank..rank + 1);
        let stretches = (bytes / stretch_bytes).max(1) as usize;
        match parts.last_mut() {
            Some(last) if room > 0 && stretches == 1 => last.ranks.end += 1,
            last => {
                let first = last.map_or(0, |last| last.files.end);
                parts.push(Part { ranks: rank..rank + 1, files: first..first + stretches });
                room = if stretches == 1 { target } else { 0 };
            }
        }
        room = room.saturating_sub(bytes);
    }
    parts
}
