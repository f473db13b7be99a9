//! Tells whether a path leads to something that the command reads, under whatever name.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub fn leads_to(path: &Path, wanted: &Metadata) -> bool {
    fs::metadata(path).is_ok_and(|found| (found.dev(), found.ino()) == (wanted.dev(), wanted.ino()))
}

/// Whether replacing `output` would replace one of the inputs, or something in one that is a folder.
pub fn would_be_replaced(inputs: &[PathBuf], output: &Path) -> bool {
    // A terminal may well be both read and written.
    let Some(found) = fs::metadata(output).ok().filter(|found| found.is_file() || found.is_dir())
    else {
        return false;
    };
    let output = output.canonicalize().unwrap_or_else(|_| output.to_owned());
    let has_other_names = found.is_file() && found.nlink() > 1;
    inputs.iter().any(|input| {
        leads_to(input, &found)
            || input
                .canonicalize()
                .is_ok_and(|input| output.starts_with(&input) || input.starts_with(&output))
            || (has_other_names && folder_holds(input, &found))
    })
}

fn folder_holds(folder: &Path, wanted: &Metadata) -> bool {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| leads_to(&entry.path(), wanted))
}
