//! Where an export goes. It is written into a hidden folder beside its place, and then moved.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use rankscope_trace::TraceError;
use rankscope_trace::rows::TABLES;
use tempfile::TempDir;

use super::Format;
use crate::{FormatError, otf2, paraver};

pub struct Target {
    dir: PathBuf,
    /// The one to open comes first.
    names: Vec<OsString>,
    draft: TempDir,
}

impl Target {
    pub fn new(
        format: Format,
        path: &Path,
        force: bool,
        inputs: &[PathBuf],
    ) -> Result<Self, FormatError> {
        let parent =
            path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let is_folder = matches!(format, Format::Otf2 | Format::Csv);
        let names_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        if is_folder && path.exists() && !path.is_dir() {
            return Err(FormatError::file(
                path,
                "this is a file, and the export is a folder",
                "pick another name with -o",
            ));
        } else if !is_folder && (names_folder || path.file_name().is_none()) {
            return Err(FormatError::file(
                path,
                "this is a folder, and the export is a file",
                "give -o a file's name",
            ));
        }
        let paths: Vec<PathBuf> = match format {
            Format::Paraver => paraver::files(path).into(),
            Format::Perfetto => vec![path.to_owned()],
            Format::Otf2 => {
                ["otf2", "def", ""].map(|kind| Path::new(otf2::ARCHIVE).with_extension(kind)).into()
            }
            Format::Csv => TABLES.map(|table| Path::new(table).with_extension("csv")).into(),
        };
        let names: Vec<_> =
            paths.iter().filter_map(|path| Some(path.file_name()?.to_owned())).collect();
        let dir = if is_folder { path } else { parent };
        for old in
            names.iter().map(|name| dir.join(name)).filter(|old| old.symlink_metadata().is_ok())
        {
            if old.canonicalize().is_ok_and(|old| inputs.iter().any(|it| old.starts_with(it))) {
                return Err(FormatError::file(
                    &old,
                    "it is a part of the trace that is being exported",
                    "give -o another name",
                ));
            } else if !force {
                return Err(FormatError::file(
                    &old,
                    "it exists",
                    "give -o another name, or replace it with --force",
                ));
            } else if !(old.is_file() || otf2::is_event_folder(&old)) {
                return Err(FormatError::file(
                    &old,
                    "it exists, and no export has made it",
                    "give -o another name",
                ));
            }
        }
        let beside = if dir.is_dir() { dir } else { parent };
        let draft = tempfile::Builder::new().prefix(".rankscope-export").tempdir_in(beside);
        let draft = draft.map_err(|cause| {
            let fix = "check that the folder exists, and that you may write there";
            FormatError::file(path, format!("cannot write: {}", cause.kind()), fix)
        })?;
        Ok(Self { dir: dir.to_owned(), names, draft })
    }

    pub fn draft(&self) -> &Path {
        self.draft.path()
    }

    pub fn first_name(&self) -> &OsString {
        &self.names[0]
    }

    pub fn publish(self) -> Result<Vec<PathBuf>, TraceError> {
        let place = |name: &OsString| {
            let path = self.dir.strip_prefix(".").unwrap_or(&self.dir).join(name);
            let moved = fs::create_dir_all(&self.dir)
                .and_then(|()| if path.is_dir() { fs::remove_dir_all(&path) } else { Ok(()) })
                .and_then(|()| fs::rename(self.draft().join(name), &path));
            moved.map_err(|cause| TraceError::write(&path, cause)).map(|()| path)
        };
        let mut paths = self.names.iter().rev().map(place).collect::<Result<Vec<_>, _>>()?;
        paths.reverse();
        Ok(paths)
    }
}
