//! One merge: from the logs to the tables in the staging folder, and their description.

use std::fs;

use rankscope_trace::{Meta, TraceWriter};
use rankscope_work::Steps;

use crate::describe::describe;
use crate::logs::{Inventory, LogFolder};
use crate::passes::{Input, make_tables, staging};
use crate::{MergeError, raw};

pub fn merge(
    folder: &LogFolder,
    inventory: &Inventory,
    steps: &Steps,
    derive_states: bool,
) -> Result<Meta, MergeError> {
    let input = Input { processes: inventory.processes()?, derive_states };
    let raw_fingerprint = inventory.fingerprint();
    let key = format!("merge {raw_fingerprint} {derive_states}");
    steps.prepare(Some(key.as_str()).filter(|_| !inventory.is_running()))?;
    let announced = match steps.team {
        Some(team) => team.announce(Some(input))?,
        None => Some(input),
    };
    let merged = make_tables(folder, &announced.unwrap_or_default(), steps)?;
    steps.forget()?;

    let status = fs::read_to_string(raw::status_note(&folder.trace_dir)).ok();
    let mut meta = Meta {
        raw_fingerprint,
        emulated: raw::emulation_note(&folder.trace_dir).exists(),
        timed_out: status.as_ref().is_some_and(|text| text.trim() == raw::TIMED_OUT),
        exit_status: status.and_then(|text| text.trim().parse().ok()),
        ..describe(&merged, inventory.bypassed)
    };
    let mut tables = TraceWriter::new(staging(steps), 0);
    tables.sites.extend(merged.run.code.sites);
    tables.frames.extend(merged.run.code.frames);
    tables.communicators.extend(merged.run.comms.members);
    tables.datatypes.extend(merged.run.datatypes.rows);
    tables.objects.extend(merged.run.comms.objects);
    tables.finish(&mut meta.rows)?;
    Ok(meta)
}
