//! Where an export goes, and which writer makes it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use rankscope_outputs::{Kind, OutputError, OutputSet, Rule};
use rankscope_trace::rows::{CpuWait, Io, Sample, TABLES};
use rankscope_trace::{Rank, Trace, TraceFolder};

use super::{Cut, Exported, Samples, Walk};
use crate::profiles::{firefox, folded, pprof};
use crate::{FormatError, csv, otf2, paraver, perfetto};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Paraver,
    Otf2,
    Perfetto,
    Csv,
    Folded,
    Pprof,
    Firefox,
}

impl Format {
    /// The others need single calls, which a `--profile` run lacks.
    pub fn has_only_samples(self) -> bool {
        matches!(self, Self::Folded | Self::Pprof | Self::Firefox)
    }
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
pub fn export(trace: &TraceFolder, cut: &Cut, target: &Target) -> Result<Exported, FormatError> {
    let files: Vec<_> = target.files.paths().map(Path::to_owned).collect();
    let folder = target.files.draft()?;
    let (format, draft) = (target.format, folder.path());
    let first = &draft.join(files[0].file_name().unwrap_or_default());
    let samples = &Samples::of(trace, cut)?;
    let mut exported = match format {
        Format::Folded => folded::export(samples, first)?,
        Format::Pprof => pprof::export(samples, first)?,
        Format::Firefox => firefox::export(samples, draft, first)?,
        Format::Csv => csv::export(&Trace::open(trace.dir())?, cut, draft)?,
        Format::Paraver | Format::Otf2 | Format::Perfetto => {
            export_timeline(samples, target, draft, first)?
        }
    };
    if format.has_only_samples() && exported.samples == 0 {
        let fix = "select a longer time, or other ranks";
        return Err(FormatError::file(&target.path, "the selection has no samples to write", fix));
    }
    let ranks = (0..).map(Rank).zip(&trace.meta().ranks);
    let split = ranks.filter(|&(rank, info)| cut.has(rank) && cut.splits_totals(info));
    if cut.has_samples && split.count() > 0 && trace.table::<Sample>()?.rows() > 0 {
        exported.lost.push("the samples in totals that reach outside the selection".to_owned());
    }
    exported.lose(trace.meta().warnings.len() as u64, "the trace's warnings");
    target.files.publish(&folder)?;
    Ok(Exported { files, ..exported })
}

fn export_timeline(
    samples: &Samples,
    target: &Target,
    draft: &Path,
    first: &Path,
) -> Result<Exported, FormatError> {
    let trace = &Trace::open(samples.trace.dir())?;
    let has_io = target.format == Format::Perfetto;
    let walk = &Walk::new(trace, samples, draft, has_io)?;
    let mut exported = match target.format {
        Format::Paraver => paraver::export(walk, first)?,
        Format::Otf2 => otf2::export(walk, draft, &target.path)?,
        _ => perfetto::export(walk, first)?,
    };
    if !has_io {
        exported.lose(trace.table::<Io>()?.rows(), "file access through POSIX and stdio");
    }
    if !has_io && trace.meta().ranks.iter().any(|info| !info.streams.is_empty()) {
        exported.lost.push("which ranks share a GPU".to_owned());
    }
    exported.lose(trace.table::<CpuWait>()?.rows(), "the waits for a processor");
    Ok(Exported { samples: walk.samples().count, ..exported })
}

fn names(format: Format, path: &Path) -> Vec<(OsString, Kind)> {
    let file = |path: PathBuf| (path.file_name().unwrap_or_default().to_owned(), Kind::Data);
    let with = |stem, extension| file(Path::new(stem).with_extension(extension));
    match format {
        Format::Paraver => paraver::files(path).map(file).into(),
        Format::Perfetto | Format::Folded | Format::Pprof | Format::Firefox => {
            vec![file(path.to_owned())]
        }
        Format::Otf2 => vec![
            with(otf2::ARCHIVE, "otf2"),
            with(otf2::ARCHIVE, "def"),
            (otf2::ARCHIVE.into(), Kind::DataFolder(&["evt", "def"])),
        ],
        Format::Csv => TABLES.map(|table| with(table, "csv")).into(),
    }
}
