//! Reads a table chunk by chunk. A chunk is a Parquet row group; its statistics are the index.

use std::fs::{self, File};
use std::marker::PhantomData;
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::statistics::Statistics;
use parquet::schema::types::TypePtr;
use rayon::prelude::*;

use crate::column::Layout;
use crate::column_reader::ColumnReader;
use crate::seal::{self, RowGroup};
use crate::{Batch, Has, Rank, Row, Stored, TraceError, View};

/// Rows are filled in column by column, so a batch must fit in a cache.
const BATCH_ROWS: usize = 1 << 10;

/// Up to 65,536 consecutive rows of a table.
#[derive(Debug, Clone)]
pub struct Chunk {
    file: usize,
    row_group: usize,
    checksum: Option<u32>,
    /// How many rows of the table come before.
    pub first_row: u64,
    pub rows: usize,
    /// Bounds of [`Row::RANK_COLUMN`]; everything where there is none.
    pub ranks: RangeInclusive<Rank>,
    /// Bounds of [`Row::TIME_COLUMNS`]; everything where there are none.
    pub times_ns: RangeInclusive<i64>,
}

impl Chunk {
    pub fn may_hold(&self, ranks: &Range<u32>) -> bool {
        self.ranks.start().0 < ranks.end && self.ranks.end().0 >= ranks.start
    }
}

/// An open table, whose rows are read as `V`.
#[derive(Clone)]
pub struct Table<V> {
    files: Arc<[(PathBuf, ParquetMetaData)]>,
    chunks: Arc<[Chunk]>,
    columns: Vec<&'static str>,
    view: PhantomData<V>,
}

impl<R: Row> Table<R> {
    pub(crate) fn open(dir: &Path) -> Result<Self, TraceError> {
        let mut files = Vec::new();
        let mut chunks = Vec::<Chunk>::new();
        for path in parquet_files(dir)? {
            let file = File::open(&path).map_err(|cause| TraceError::read(&path, cause))?;
            let (footer, checksums) =
                seal::read_footer(&file).map_err(|cause| TraceError::damaged(&path, cause))?;
            if let Some(column) = R::LAYOUT.iter().find(|column| has_other_type(&footer, column)) {
                return Err(unexpected_values(&path, column.name));
            }
            for (row_group, group) in footer.row_groups().iter().enumerate() {
                let ranks = bounds(group, R::RANK_COLUMN.as_slice());
                let rank = |bound: &i64| Rank((*bound).clamp(0, u32::MAX.into()) as u32);
                chunks.push(Chunk {
                    file: files.len(),
                    first_row: chunks.last().map_or(0, |last| last.first_row + last.rows as u64),
                    row_group,
                    checksum: checksums.get(row_group).copied(),
                    rows: group.num_rows().max(0) as usize,
                    ranks: rank(ranks.start())..=rank(ranks.end()),
                    times_ns: bounds(group, R::TIME_COLUMNS),
                });
            }
            files.push((path, footer));
        }
        Ok(Self {
            files: files.into(),
            chunks: chunks.into(),
            columns: R::COLUMNS.to_vec(),
            view: PhantomData,
        })
    }
}

impl<V: View> Table<V> {
    /// Other columns of the same chunks, without opening the files again.
    pub fn view<W: View<Row = V::Row>>(&self) -> Table<W> {
        Table {
            files: self.files.clone(),
            chunks: self.chunks.clone(),
            columns: W::COLUMNS.to_vec(),
            view: PhantomData,
        }
    }

    /// Spares reading a column that this run has no use for. Its field is then zero or `None`.
    pub fn only_if<C: Stored>(mut self, is_needed: bool, _column: C) -> Self
    where
        V: Has<C>,
    {
        self.columns.retain(|&name| is_needed || name != C::NAME);
        self
    }

    /// The table without the other chunks, which their bounds rule out.
    pub fn with_chunks(&self, mut is_wanted: impl FnMut(&Chunk) -> bool) -> Self {
        let chunks = self.chunks.iter().filter(|chunk| is_wanted(chunk)).cloned().collect();
        Self { chunks, ..self.clone() }
    }

    /// In the order of the rows.
    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    pub fn rows(&self) -> u64 {
        self.chunks.iter().map(|chunk| chunk.rows as u64).sum()
    }

    /// Visits a chunk's rows in order. A column that an older trace lacks is zero or `None`.
    pub fn for_each_batch(
        &self,
        chunk: &Chunk,
        mut visit: impl FnMut(&[V]),
    ) -> Result<(), TraceError> {
        let (path, footer) = &self.files[chunk.file];
        let mut rows = Vec::new();
        decode(path, footer, chunk, &self.columns, &mut |batch, count| {
            rows.resize(count, V::default());
            V::fill(&mut rows, batch).map(|()| visit(&rows))
        })
    }

    pub fn for_each_in(&self, chunk: &Chunk, mut visit: impl FnMut(&V)) -> Result<(), TraceError> {
        self.for_each_batch(chunk, |rows| rows.iter().for_each(&mut visit))
    }

    /// Visits every row in order.
    pub fn for_each(&self, mut visit: impl FnMut(&V)) -> Result<(), TraceError> {
        self.chunks.iter().try_for_each(|chunk| self.for_each_in(chunk, &mut visit))
    }

    /// Stops at the first error.
    pub fn try_for_each<E: From<TraceError>>(
        &self,
        mut visit: impl FnMut(&V) -> Result<(), E>,
    ) -> Result<(), E> {
        self.chunks.iter().try_for_each(|chunk| self.read(chunk)?.iter().try_for_each(&mut visit))
    }

    pub fn read(&self, chunk: &Chunk) -> Result<Vec<V>, TraceError> {
        let mut rows = Vec::new();
        self.for_each_batch(chunk, |batch| rows.extend_from_slice(batch))?;
        Ok(rows)
    }

    /// For rare rows: reads only the columns of `Key` unless the chunk has one.
    pub fn read_where<Key>(
        &self,
        chunk: &Chunk,
        is_wanted: impl Fn(&Key) -> bool,
    ) -> Result<Vec<V>, TraceError>
    where
        Key: View<Row = V::Row> + for<'a> From<&'a V>,
    {
        let mut has_any = false;
        self.view()
            .for_each_batch(chunk, |keys| has_any = has_any || keys.iter().any(&is_wanted))?;
        let mut rows = Vec::new();
        if has_any {
            self.for_each_batch(chunk, |batch| {
                rows.extend(batch.iter().filter(|&row| is_wanted(&row.into())))
            })?;
        }
        Ok(rows)
    }

    /// Digests chunks in parallel and combines the digests in the table's order. Only a few digests
    /// exist at a time, so memory does not grow with the table.
    pub fn fold_chunks<Digest: Send>(
        &self,
        digest: impl Fn(&Chunk) -> Result<Digest, TraceError> + Sync,
        mut combine: impl FnMut(Digest),
    ) -> Result<(), TraceError> {
        for chunks in self.chunks.chunks(4 * rayon::current_num_threads()) {
            let digests: Vec<_> = chunks.par_iter().map(&digest).collect();
            digests.into_iter().try_for_each(|digest| digest.map(&mut combine))?;
        }
        Ok(())
    }

    /// For the tables that do not grow with the length of the run.
    pub fn read_all(&self) -> Result<Vec<V>, TraceError> {
        let mut rows = Vec::new();
        self.for_each(|row| rows.push(*row))?;
        Ok(rows)
    }
}

/// A missing folder is an empty table; `TraceFolder::table` notices if rows were expected.
fn parquet_files(dir: &Path) -> Result<Vec<PathBuf>, TraceError> {
    let entries = match fs::read_dir(dir) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .map_err(|cause| TraceError::read(dir, cause))?,
    };
    // Copies made on macOS come with `._NAME` files beside the real ones.
    let is_part = |name: &str| name.ends_with(".parquet") && !name.starts_with('.');
    let mut paths: Vec<_> = entries
        .iter()
        .filter(|entry| entry.file_name().to_str().is_some_and(is_part))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    Ok(paths)
}

/// Fills in some number of rows. The error is the name of a malformed column.
type Fill<'a> = &'a mut dyn FnMut(&Batch, usize) -> Result<(), &'static str>;

fn decode(
    path: &Path,
    footer: &ParquetMetaData,
    chunk: &Chunk,
    names: &[&'static str],
    fill: Fill,
) -> Result<(), TraceError> {
    let file = File::open(path).map_err(|cause| TraceError::read(path, cause))?;
    let group = footer.row_group(chunk.row_group);
    let bytes = RowGroup::read(&file, group, chunk.checksum)
        .map_err(|cause| TraceError::damaged(path, cause))?;
    let bytes = Arc::new(bytes);
    let damaged = |cause| TraceError::damaged(path, cause);
    let reader = |&name| {
        let column =
            group.columns().iter().find(|column| column.column_path().parts() == [name])?;
        let nulls = column.statistics().and_then(Statistics::null_count_opt);
        (nulls != Some(chunk.rows as u64))
            .then(|| ColumnReader::new(name, column, bytes.clone(), chunk.rows))
    };
    let mut batch =
        Batch(names.iter().filter_map(reader).collect::<Result<_, _>>().map_err(damaged)?);
    for first in (0..chunk.rows).step_by(BATCH_ROWS) {
        let rows = BATCH_ROWS.min(chunk.rows - first);
        batch.0.iter_mut().try_for_each(|column| column.advance(rows)).map_err(damaged)?;
        fill(&batch, rows).map_err(|column| unexpected_values(path, column))?;
    }
    Ok(())
}

fn has_other_type(footer: &ParquetMetaData, column: &Layout) -> bool {
    let is_other =
        |stored: &&TypePtr| stored.is_group() || stored.get_physical_type() != column.stored_as;
    footer
        .file_metadata()
        .schema()
        .get_fields()
        .iter()
        .filter(is_other)
        .any(|stored| stored.name() == column.name)
}

fn unexpected_values(path: &Path, column: &str) -> TraceError {
    TraceError::damaged(path, format!("unexpected values in column `{column}`"))
}

fn bounds(group: &RowGroupMetaData, names: &[&str]) -> RangeInclusive<i64> {
    let of_column = |statistics: &Statistics| match statistics {
        Statistics::Int32(values) => {
            Some((i64::from(*values.min_opt()?), i64::from(*values.max_opt()?)))
        }
        Statistics::Int64(values) => Some((*values.min_opt()?, *values.max_opt()?)),
        _ => None,
    };
    let (least, greatest) = group
        .columns()
        .iter()
        .filter(|column| names.contains(&column.column_descr().name()))
        .filter_map(|column| of_column(column.statistics()?))
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        .unwrap_or((i64::MIN, i64::MAX));
    least..=greatest
}
