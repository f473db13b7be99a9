//! Where an export goes, and which writer makes it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use rankscope_outputs::{Kind, OutputError, OutputSet, Rule};
use rankscope_trace::Trace;
use rankscope_trace::rows::CpuWait;
use rankscope_trace::rows::TABLES;

use super::{Cut, Exported, Walk};
use crate::{FormatError, csv, otf2, paraver, perfetto};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Paraver,
    Otf2,
    Perfetto,
    Csv,
}

pub struct Target {
    format: Format,
    /// As the user gave it.
    path: PathBuf,
    /// The one to open comes first.
    files: OutputSet,
}

impl Target {
    pub fn claim(format: Format, path: &Path, rule: &mut Rule) -> Result<Self, OutputError> {
        let parent =
            path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let is_folder = matches!(format, Format::Otf2 | Format::Csv);
        let names_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        if !is_folder && (names_folder || path.file_name().is_none()) {
            let cause = "this is a folder, and the export is a file";
            return Err(OutputError::refused(path, cause, "give -o a file's name"));
        }
        fs::metadata(parent).map_err(OutputError::unwritable(path))?;
        let files = rule.files_in(if is_folder { path } else { parent }, names(format, path))?;
        Ok(Self { format, path: path.to_owned(), files })
    }
}

/// Nothing appears until all is written.
pub fn export(trace: &Trace, cut: &Cut, target: &Target) -> Result<Exported, FormatError> {
    let files: Vec<_> = target.files.paths().map(Path::to_owned).collect();
    let folder = target.files.draft()?;
    let draft = folder.path();
    let first = &draft.join(files[0].file_name().unwrap_or_default());
    let mut exported = match target.format {
        Format::Paraver => paraver::export(&Walk::new(trace, cut, draft)?, first)?,
        Format::Otf2 => otf2::export(&Walk::new(trace, cut, draft)?, draft, &target.path)?,
        Format::Perfetto => perfetto::export(&Walk::new(trace, cut, draft)?, first)?,
        Format::Csv => csv::export(trace, cut, draft)?,
    };
    if !matches!(target.format, Format::Csv) {
        exported.lose(trace.table::<CpuWait>()?.rows(), "the waits for a processor");
    }
    exported.lose(trace.meta().warnings.len() as u64, "the trace's warnings");
    target.files.publish(&folder)?;
    Ok(Exported { files, ..exported })
}

fn names(format: Format, path: &Path) -> Vec<(OsString, Kind)> {
    let file = |path: PathBuf| (path.file_name().unwrap_or_default().to_owned(), Kind::Data);
    let with = |stem, extension| file(Path::new(stem).with_extension(extension));
    match format {
        Format::Paraver => paraver::files(path).map(file).into(),
        Format::Perfetto => vec![file(path.to_owned())],
        Format::Otf2 => vec![
            with(otf2::ARCHIVE, "otf2"),
            with(otf2::ARCHIVE, "def"),
            (otf2::ARCHIVE.into(), Kind::DataFolder(&["evt", "def"])),
        ],
        Format::Csv => TABLES.map(|table| with(table, "csv")).into(),
    }
}
