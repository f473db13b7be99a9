//! Opens a trace's folder.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use crate::{Meta, Row, Table, TraceError, View};

/// The tables of any run, even of one that `record --profile` kept only totals of.
pub struct TraceFolder {
    dir: PathBuf,
    meta: Meta,
}

impl TraceFolder {
    pub fn open(dir: &Path) -> Result<Self, TraceError> {
        Ok(Self { dir: dir.to_owned(), meta: Meta::read(dir)? })
    }

    /// The folder that holds the tables.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn meta(&self) -> &Meta {
        &self.meta
    }

    /// Opens the table that `V` is a view of, which reads its index.
    pub fn table<V: View>(&self) -> Result<Table<V>, TraceError> {
        let dir = self.dir.join(V::Row::TABLE);
        let table = Table::<V::Row>::open(&dir)?.view();
        match self.meta.rows.get(V::Row::TABLE) {
            Some(&expected) if expected != table.rows() => Err(TraceError::damaged(
                &dir,
                format!("it has {} rows, but {} says {expected}", table.rows(), Meta::FILE),
            )),
            _ => Ok(table),
        }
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
