//! One merge: from the logs to the tables in the staging folder, and their description.

use std::fs;
use std::path::Path;

use rankscope_trace::{Meta, TraceWriter};

use crate::describe::describe;
use crate::identity::symbols::build_id;
use crate::logs::{Inventory, LogFolder};
use crate::passes::{Input, make_tables};
use crate::work::Steps;
use crate::{MergeError, raw};

/// This program, even if its file has been replaced since it started.
const OWN_FILE: &str = "/proc/self/exe";

/// A merge resumes only what one with the same key has left, since another build may make other
/// tables. `None` if the program cannot be read.
fn resuming_key(program: &Path, fingerprint: &str, derive_states: bool) -> Option<String> {
    let checksum = || Some(crc32fast::hash(&fs::read(program).ok()?).to_le_bytes().to_vec());
    let build = build_id(program).or_else(checksum)?;
    Some(format!("{build:02x?} {fingerprint} {derive_states}"))
}

pub fn merge(
    folder: &LogFolder,
    inventory: &Inventory,
    steps: &Steps,
    derive_states: bool,
) -> Result<Meta, MergeError> {
    let input = Input { processes: inventory.processes()?, derive_states };
    let raw_fingerprint = inventory.fingerprint();
    let key = resuming_key(Path::new(OWN_FILE), &raw_fingerprint, derive_states);
    steps.prepare(key.as_deref().filter(|_| !inventory.is_running()))?;
    steps.team.map(|team| team.announce(&input)).transpose()?;
    let merged = make_tables(folder, &input, steps)?;
    steps.team.inspect(|team| team.dismiss());
    steps.forget()?;

    let status = fs::read_to_string(raw::status_note(&folder.trace_dir)).ok();
    let mut meta = Meta {
        raw_fingerprint,
        emulated: raw::emulation_note(&folder.trace_dir).exists(),
        timed_out: status.as_ref().is_some_and(|text| text.trim() == raw::TIMED_OUT),
        exit_status: status.and_then(|text| text.trim().parse().ok()),
        ..describe(&merged, inventory.bypassed)
    };
    let mut tables = TraceWriter::new(steps.staging, 0);
    tables.sites.extend(merged.run.code.sites);
    tables.frames.extend(merged.run.code.frames);
    tables.communicators.extend(merged.run.comms.members);
    tables.datatypes.extend(merged.run.datatypes.rows);
    tables.objects.extend(merged.run.comms.objects);
    tables.finish(&mut meta.rows)?;
    Ok(meta)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::work::{Meter, Task};

    /// Whether a merge by `second` takes up the result that one by `first` has left.
    fn resumes(first: &[u8], second: &[u8]) -> bool {
        let dir = tempfile::tempdir().unwrap();
        let (program, staging) = (dir.path().join("rankscope"), dir.path().join("staging"));
        let steps = Steps { staging: &staging, team: None, meter: &Meter::default() };
        let merge = |bytes: &[u8], result: u8| {
            fs::write(&program, bytes).unwrap();
            steps.prepare(resuming_key(&program, "the same logs", false).as_deref()).unwrap();
            steps.run("step", &[Task::default()], |_, _| Ok(result)).unwrap()
        };
        merge(first, 1) == merge(second, 2)
    }

    #[test]
    fn another_build_of_the_same_size_resumes_nothing() {
        let linked = fs::read("/bin/sh").unwrap();
        let id = build_id(Path::new("/bin/sh")).unwrap();
        let mut relinked = linked.clone();
        relinked[memchr::memmem::find(&linked, &id).unwrap()] ^= 1;
        assert!(resumes(&linked, &linked) && !resumes(&linked, &relinked));
        assert!(resumes(b"no ID, 1", b"no ID, 1") && !resumes(b"no ID, 1", b"no ID, 2"));
    }
}
