//! The results of analyses of large traces, kept for the next command that needs them.
//!
//! A result is stored as JSON. A field that users' JSON lacks is marked
//! `#[serde(skip_serializing_if = "stored::is_printing")]`, and so is stored too.

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;

use rankscope_trace::{Ending, TraceFolder};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{note, own_build};

/// A smaller trace takes under a second.
const LEAST_ROWS: u64 = 1_000_000;
/// The oldest results go, to leave so many bytes.
const MOST_BYTES: u64 = 256 << 20;

static FOLDER: OnceLock<fn() -> Option<PathBuf>> = OnceLock::new();
thread_local!(static IS_STORING: Cell<bool> = const { Cell::new(false) });

/// Nothing is stored until this is called.
pub fn keep_in(folder: fn() -> Option<PathBuf>) {
    FOLDER.get_or_init(|| folder);
}

pub fn is_printing<T>(_: &T) -> bool {
    !IS_STORING.get()
}

/// The place for one result. A failure only means that it is worked out again.
pub struct Slot(Option<(PathBuf, String)>);

impl Slot {
    /// `question` is all that the result depends on, besides the traces.
    pub fn of<'a>(traces: impl IntoIterator<Item = &'a TraceFolder>, question: &str) -> Self {
        let traces = Vec::from_iter(traces);
        let is_running = |trace: &&TraceFolder| {
            trace.meta().ranks.iter().any(|info| info.ending == Ending::Running)
        };
        let is_large = traces.iter().any(|trace| trace.rows_of_largest_table() >= LEAST_ROWS);
        let place = || {
            let files: String =
                traces.iter().map(|trace| trace.fingerprint()).collect::<Option<_>>()?;
            let key = format!("{} {files} {question}", own_build()?);
            Some((FOLDER.get()?()?.join(format!("{:08x}", crc32fast::hash(key.as_bytes()))), key))
        };
        Self((is_large && !traces.iter().any(is_running)).then(place).flatten())
    }

    pub fn get<T: DeserializeOwned>(&self) -> Option<T> {
        let (path, key) = self.0.as_ref()?;
        let (_, json) = note::read::<(String, String)>(path).filter(|found| found.0 == *key)?;
        serde_json::from_str(&json).ok()
    }

    pub fn put(&self, result: &impl Serialize) {
        let Some((path, key)) = &self.0 else { return };
        IS_STORING.set(true);
        let json = serde_json::to_string(result);
        IS_STORING.set(false);
        let _ = json.map(|json| note::write(path, &(key, json)));

        let entries = path.parent().and_then(|folder| fs::read_dir(folder).ok());
        let mut all = Vec::from_iter(entries.into_iter().flatten().flatten().filter_map(|entry| {
            let file = entry.metadata().ok()?;
            Some((file.modified().ok()?, file.len(), entry.path()))
        }));
        all.sort();
        let mut bytes = 0;
        for (_, length, path) in all.into_iter().rev() {
            bytes += length;
            let _ = (bytes > MOST_BYTES).then(|| fs::remove_file(path));
        }
    }

    pub fn get_or<T: Serialize + DeserializeOwned, E>(
        &self,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        self.get().map_or_else(|| work().inspect(|result| self.put(result)), Ok)
    }
}
