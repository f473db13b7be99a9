//! What a folder holds, where a trace is concerned.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use rankscope_rawlog::files::{self, LOCAL_DIR_NOTE, META_FILE, RAW_DIR};
use rankscope_schema::TABLES;
use serde::Deserialize;

use crate::place::folder_of;

/// How the `raw_fingerprint` of an import begins.
pub const IMPORTED: &str = "import";
/// The `raw_fingerprint` of a prediction.
pub const PREDICTED: &str = "prediction";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Holding {
    /// The folder may be missing, or have files that a trace would leave alone.
    Nothing,
    /// No trace, but this file, which one would replace. It is the path itself if that is no folder.
    InTheWay(PathBuf),
    /// An import or a prediction, which can be made again.
    Derived,
    /// Of a program that really ran, also under `simulate`, with its logs or without. A trace that
    /// is damaged or of a newer format counts as one.
    Recorded,
}

#[derive(Deserialize)]
struct Description {
    raw_fingerprint: String,
    start_unix_ns: i64,
    warnings: Vec<String>,
}

impl Description {
    fn read(dir: &Path) -> Option<Self> {
        serde_json::from_str(&our_meta(dir)?).ok()
    }

    fn is_derived(&self) -> bool {
        self.raw_fingerprint.starts_with(IMPORTED) || self.raw_fingerprint == PREDICTED
    }
}

pub fn holding(dir: &Path) -> Holding {
    if dir.exists() && !dir.is_dir() {
        Holding::InTheWay(dir.to_owned())
    } else if has_logs(dir) {
        Holding::Recorded
    } else if Description::read(dir).is_some_and(|described| described.is_derived()) {
        Holding::Derived
    } else if our_meta(dir).is_some() {
        Holding::Recorded
    } else {
        file_in_the_way(dir).map_or(Holding::Nothing, Holding::InTheWay)
    }
}

/// Recorded or derived, and perhaps damaged.
pub fn holds_trace(dir: &Path) -> bool {
    has_logs(dir) || our_meta(dir).is_some()
}

/// In its own folder, or still on the hosts that ran it.
pub fn has_logs(dir: &Path) -> bool {
    dir.join(RAW_DIR).join(LOCAL_DIR_NOTE).exists() || files::has_logs(dir)
}

/// A `meta.json` that is no trace's, not even a damaged one. A program may write it beside the logs.
pub fn has_foreign_meta(dir: &Path) -> bool {
    let has_tables =
        || TABLES.iter().any(|table| dir.join(table).join("part-000000.parquet").exists());
    dir.join(META_FILE).symlink_metadata().is_ok() && our_meta(dir).is_none() && !has_tables()
}

/// Its text, which may be damaged.
fn our_meta(dir: &Path) -> Option<String> {
    let path = Some(dir.join(META_FILE)).filter(|path| path.is_file())?;
    let text = String::from_utf8_lossy(&fs::read(path).ok()?).into_owned();
    let has = |key: &str| text.contains(&format!("\"{key}\""));
    (has("format_version") && (has("raw_fingerprint") || has("start_unix_ns"))).then_some(text)
}

fn file_in_the_way(dir: &Path) -> Option<PathBuf> {
    let is_part = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        name.starts_with(b"part-") && name.ends_with(b".parquet")
    };
    let in_table = |table: &&str| match fs::read_dir(dir.join(table)) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).find(is_part),
        Err(cause) => (cause.kind() != NotFound).then(|| dir.join(table)),
    };
    let meta = Some(dir.join(META_FILE)).filter(|path| path.symlink_metadata().is_ok());
    meta.or_else(|| TABLES.iter().find_map(in_table))
}

/// Release 0.1.0 described a prediction just as a simulated run. Only beside the trace that it was
/// made from does it show what it is: the same run, with one more warning.
pub(crate) fn is_unmarked_prediction(dir: &Path, of: &Path) -> bool {
    let both = Description::read(dir).zip(Description::read(of));
    !has_logs(dir)
        && both.is_some_and(|(found, source)| {
            found.raw_fingerprint.is_empty()
                && found.start_unix_ns == source.start_unix_ns
                && found.warnings.len() > source.warnings.len()
        })
}

/// The files and folders of which a trace consists.
pub fn own_names() -> impl Iterator<Item = &'static str> {
    TABLES.into_iter().chain([META_FILE, RAW_DIR])
}

/// The trace that `path` is a part of, or would become one of.
pub(crate) fn owner(path: &Path) -> Option<&Path> {
    let is_own = |name: &OsStr| own_names().any(|own| name == own);
    path.ancestors()
        .map_while(|part| Some((part.file_name()?, folder_of(part))))
        .find(|&(name, dir)| is_own(name) && holds_trace(dir))
        .map(|(_, dir)| dir)
}
