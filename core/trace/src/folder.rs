//! Opens a trace's folder.

use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use crate::rows::TABLES;
use crate::{Chunk, Meta, Row, Table, TraceError, View, index};

/// The tables of any run, even of one that `record --profile` kept only totals of.
pub struct TraceFolder {
    dir: PathBuf,
    meta: Meta,
    /// By table, once it has been opened.
    indexes: Mutex<FxHashMap<&'static str, Arc<[Chunk]>>>,
    fingerprint: OnceLock<Option<String>>,
}

impl TraceFolder {
    pub fn open(dir: &Path) -> Result<Self, TraceError> {
        let (indexes, fingerprint) = Default::default();
        Ok(Self { dir: dir.to_owned(), meta: Meta::read(dir)?, indexes, fingerprint })
    }

    /// The folder that holds the tables.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn meta(&self) -> &Meta {
        &self.meta
    }

    /// Opens the table that `V` is a view of. Its footers are read the first time.
    pub fn table<V: View>(&self) -> Result<Table<V>, TraceError> {
        let dir = self.dir.join(V::Row::TABLE);
        let indexes = || self.indexes.lock().unwrap_or_else(PoisonError::into_inner);
        let known = indexes().get(V::Row::TABLE).cloned();
        let chunks = known.map_or_else(|| index::read::<V::Row>(&dir), Ok)?;
        indexes().insert(V::Row::TABLE, chunks.clone());
        let table = Table::of(chunks);
        match self.meta.rows.get(V::Row::TABLE) {
            Some(&expected) if expected != table.rows() => Err(TraceError::damaged(
                &dir,
                format!("it has {} rows, but {} says {expected}", table.rows(), Meta::FILE),
            )),
            _ => Ok(table),
        }
    }

    /// Of the trace's files, as they were when it was first asked for.
    pub fn fingerprint(&self) -> Option<&str> {
        self.fingerprint.get_or_init(|| self.stamp_files()).as_deref()
    }

    fn stamp_files(&self) -> Option<String> {
        let mut paths = vec![self.dir.join(Meta::FILE)];
        for table in TABLES {
            paths.extend(index::parquet_files(&self.dir.join(table)).ok()?);
        }
        let stamp = |path: &PathBuf| {
            let file = path.metadata().ok()?;
            Some(format!("{}:{}.{} ", file.size(), file.mtime(), file.mtime_nsec()))
        };
        let description = crc32fast::hash(serde_json::to_string(&self.meta).ok()?.as_bytes());
        paths.iter().map(stamp).chain([Some(description.to_string())]).collect()
    }

    pub fn rows_of_largest_table(&self) -> u64 {
        self.meta.rows.values().copied().max().unwrap_or(0)
    }

    /// Refuses a `--profile` run. `named` is what the user called it; its tables may be in a cache.
    pub fn with_calls(self, named: &Path) -> Result<Trace, TraceError> {
        match self.meta.profile_only {
            true => Err(TraceError::ProfileOnly { path: named.to_owned() }),
            false => Ok(Trace(self)),
        }
    }
}

/// A run whose single calls were recorded. An analysis that needs them takes this.
pub struct Trace(TraceFolder);

impl Trace {
    pub fn open(dir: &Path) -> Result<Self, TraceError> {
        TraceFolder::open(dir)?.with_calls(dir)
    }
}

impl From<Trace> for TraceFolder {
    fn from(trace: Trace) -> Self {
        trace.0
    }
}

impl Deref for Trace {
    type Target = TraceFolder;

    fn deref(&self) -> &TraceFolder {
        &self.0
    }
}
