//! Recognises another tool's trace by its first bytes.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rankscope_outputs::trace_folder::{IMPORTED, holds_trace};
use rankscope_trace::{Meta, Trace, TraceError};

use crate::{FormatError, otf2, paraver, pytorch};

/// Raised when a file would import differently, so that kept imports are made again.
const IMPORTER_VERSION: u32 = 5;
const OTF2_MAGIC: &[u8] = b"OTF2";

pub enum Source {
    Paraver(PathBuf),
    /// The anchor file.
    Otf2(PathBuf),
    /// One file for each rank, and at least one.
    PyTorch(Vec<PathBuf>),
}

impl Source {
    /// `path` may also be a folder with one such trace. `None` for anything else.
    pub fn find(path: &Path) -> Result<Option<Self>, FormatError> {
        if path.is_dir() {
            return if holds_trace(path) { Ok(None) } else { Self::find_in(path) };
        }
        let (named, mut start) =
            (Self::by_name(path).or_else(|| Self::of_ranks(&[path.into()])), Vec::new());
        // A pipe can be read only once, and is no trace.
        let read = match path.is_file() {
            true => File::open(path).and_then(|file| file.take(16).read_to_end(&mut start)),
            false => fs::metadata(path).map(|_| 0),
        };
        let is_otf2 = start.get(2..).is_some_and(|rest| rest.starts_with(OTF2_MAGIC));
        match read {
            Err(cause) if named.is_some() => Err(TraceError::read(path, cause).into()),
            _ if is_otf2 => Ok(Some(Self::Otf2(path.into()))),
            _ if paraver::begins(&start) => Ok(Some(Self::Paraver(path.into()))),
            _ => Ok(named),
        }
    }

    /// `None` unless all are named as the PyTorch profiler's files are.
    pub fn of_ranks(paths: &[PathBuf]) -> Option<Self> {
        let is_json = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            name != Meta::FILE && name.trim_end_matches(".gz").ends_with(".json")
        };
        (!paths.is_empty() && paths.iter().all(is_json)).then(|| Self::PyTorch(paths.to_vec()))
    }

    fn by_name(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        if name.ends_with(".otf2") {
            return Some(Self::Otf2(path.into()));
        }
        (name.ends_with(".prv") || name.ends_with(".prv.gz")).then(|| Self::Paraver(path.into()))
    }

    fn find_in(dir: &Path) -> Result<Option<Self>, FormatError> {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        let visible =
            entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        let mut paths = Vec::from_iter(visible.map(|entry| entry.path()));
        let mut found = Vec::from_iter(paths.iter().filter_map(|path| Self::by_name(path)));
        // As `tensorboard_trace_handler` names them.
        paths.retain(|path| {
            path.to_string_lossy().trim_end_matches(".gz").ends_with(".pt.trace.json")
        });
        paths.sort();
        found.extend(Self::of_ranks(&paths));
        if found.len() > 1 {
            let names = found.iter().filter_map(|source| source.path().file_name());
            let mut names = Vec::from_iter(names.map(|name| name.to_string_lossy()));
            names.sort();
            let cause =
                format!("holds {} traces: {}", names.len(), names[..names.len().min(8)].join(", "));
            return Err(FormatError::file(dir, cause, "name the file of the one that you want"));
        }
        Ok(found.pop())
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Paraver(path) | Self::Otf2(path) => path,
            Self::PyTorch(paths) => &paths[0],
        }
    }

    pub fn files(&self) -> Vec<PathBuf> {
        let [first, second] = match self {
            Self::Paraver(path) => ["pcf", "row"].map(|kind| paraver::companion(path, kind)),
            Self::Otf2(path) => ["def", ""].map(|kind| path.with_extension(kind)),
            Self::PyTorch(paths) => return paths.clone(),
        };
        vec![self.path().to_owned(), first, second]
    }

    /// Changes when the files do. An import keeps it as its `raw_fingerprint`.
    pub fn fingerprint(&self) -> String {
        let state = |file: Metadata| (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
        let states = Vec::from_iter(
            self.files().iter().map(|path| fs::metadata(path).map(state).unwrap_or_default()),
        );
        format!("{IMPORTED} {IMPORTER_VERSION} {states:x?}")
    }

    /// Writes a trace into a folder that holds none.
    pub fn import(&self, dir: &Path) -> Result<Trace, FormatError> {
        let raw_fingerprint = self.fingerprint();
        let meta = match self {
            Self::Paraver(path) => paraver::import(path, dir),
            Self::Otf2(path) => otf2::import(path, dir),
            Self::PyTorch(paths) => pytorch::import(paths, dir),
        };
        Meta { raw_fingerprint, ..meta? }.write(dir)?;
        Ok(Trace::open(dir)?)
    }

    /// The trace in `dir`, if it is this one as it is now.
    pub fn imported_in(&self, dir: &Path) -> Option<Trace> {
        let trace = Trace::open(dir).ok()?;
        (trace.meta().raw_fingerprint == self.fingerprint() && trace.verify().is_ok())
            .then_some(trace)
    }
}
