//! Puts an import or a prediction in its place, all or nothing.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::Result;
use rankscope_merge::{Lock, folder};
use rankscope_outputs::temporary::without_interruption;
use rankscope_outputs::{OutputError, TraceOutput};
use rankscope_trace::rows::TABLES;
use rankscope_trace::{Meta, TraceError};

/// Makes the folder if it is missing, and keeps other commands out until the lock is dropped.
pub fn lock(dir: &Path) -> Result<Lock, OutputError> {
    fs::create_dir_all(dir).and_then(|()| folder::lock(dir)).map_err(OutputError::unwritable(dir))
}

/// Moves the tables out of `draft`. The caller holds the [`lock`].
pub fn publish(output: &TraceOutput, draft: &Path, meta: Meta) -> Result<()> {
    output.check_again()?;
    let move_tables = |staging: &Path| {
        for table in TABLES {
            match fs::rename(draft.join(table), staging.join(table)) {
                Err(cause) if cause.kind() != ErrorKind::NotFound => {
                    return Err(TraceError::write(output.dir(), cause));
                }
                _ => {}
            }
        }
        Ok(meta)
    };
    Ok(without_interruption(|| folder::replace_tables(output.dir(), move_tables))?)
}
