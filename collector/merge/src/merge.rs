//! One merge: from the logs to the tables in the staging folder, and their description.

use std::fs;
use std::path::Path;

use rankscope_trace::{Meta, TraceWriter};
use rankscope_work::Steps;

use crate::describe::describe;
use crate::logs::{Inventory, LogFolder};
use crate::passes::{Input, Merged, make_tables, staging};
use crate::{MergeError, raw};

pub fn merge(
    folder: &LogFolder,
    inventory: &Inventory,
    steps: &Steps,
    derive_states: bool,
) -> Result<Meta, MergeError> {
    let input = Input { processes: inventory.processes()?, derive_states };
    let key = format!("merge {} {derive_states}", inventory.fingerprint());
    steps.prepare(Some(key.as_str()).filter(|_| !inventory.is_running()))?;
    let announced = match steps.team {
        Some(team) => team.announce(Some(input))?,
        None => Some(input),
    };
    let merged = make_tables(folder, &announced.unwrap_or_default(), steps)?;
    steps.forget()?;
    finish(&merged, folder, inventory, staging(steps))
}

/// Writes the small tables into `dir`.
pub fn finish(
    merged: &Merged,
    folder: &LogFolder,
    inventory: &Inventory,
    dir: &Path,
) -> Result<Meta, MergeError> {
    let status = fs::read_to_string(raw::status_note(&folder.trace_dir)).ok();
    let mut meta = Meta {
        raw_fingerprint: inventory.fingerprint(),
        emulated: raw::emulation_note(&folder.trace_dir).exists(),
        timed_out: status.as_ref().is_some_and(|text| text.trim() == raw::TIMED_OUT),
        exit_status: status.and_then(|text| text.trim().parse().ok()),
        ..describe(merged, inventory.bypassed)
    };
    let (mut tables, run) = (TraceWriter::new(dir, 0), &merged.run);
    tables.sites.extend(run.code.sites.iter().copied());
    tables.frames.extend(run.code.frames.iter().copied());
    tables.communicators.extend(run.comms.members.iter().copied());
    tables.datatypes.extend(run.datatypes.rows.iter().copied());
    tables.objects.extend(run.comms.objects.iter().copied());
    tables.finish(&mut meta.rows)?;
    Ok(meta)
}
