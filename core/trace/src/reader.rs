//! Reads a table chunk by chunk.

use std::fs::File;
use std::marker::PhantomData;
use std::sync::Arc;

use rayon::prelude::*;

use crate::column_reader::ColumnReader;
use crate::seal::RowGroup;
use crate::writer::CHUNK_ROWS;
use crate::{Batch, Chunk, Has, Stored, TraceError, View};

/// Rows are filled in column by column, so a batch must fit in a cache.
const BATCH_ROWS: usize = 1 << 10;

/// An open table, whose rows are read as `V`.
#[derive(Clone)]
pub struct Table<V> {
    chunks: Arc<[Chunk]>,
    columns: Vec<&'static str>,
    view: PhantomData<V>,
}

impl<V: View> Table<V> {
    pub(crate) fn of(chunks: Arc<[Chunk]>) -> Self {
        Self { chunks, columns: V::COLUMNS.to_vec(), view: PhantomData }
    }

    /// Other columns of the same chunks.
    pub fn view<W: View<Row = V::Row>>(&self) -> Table<W> {
        Table::of(self.chunks.clone())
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
        let mut rows = Vec::new();
        decode(chunk, &self.columns, &mut |batch, count| {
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
        let mut rows = Vec::with_capacity(chunk.rows.min(CHUNK_ROWS as usize));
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

/// Fills in some number of rows. The error is the name of a malformed column.
type Fill<'a> = &'a mut dyn FnMut(&Batch, usize) -> Result<(), &'static str>;

fn decode(chunk: &Chunk, names: &[&'static str], fill: Fill) -> Result<(), TraceError> {
    let path = &chunk.file.path;
    let file = File::open(path).map_err(|cause| TraceError::read(path, cause))?;
    let bytes = RowGroup::read(&file, chunk.bytes.clone(), chunk.checksum)
        .map_err(|cause| TraceError::damaged(path, cause))?;
    let bytes = Arc::new(bytes);
    let damaged = |cause| TraceError::damaged(path, cause);
    let reader = |&name| {
        let open = |column| ColumnReader::new(name, &column, bytes.clone(), chunk.rows);
        Some(chunk.column(name)?.and_then(open))
    };
    let mut batch =
        Batch(names.iter().filter_map(reader).collect::<Result<_, _>>().map_err(damaged)?);
    for first in (0..chunk.rows).step_by(BATCH_ROWS) {
        let rows = BATCH_ROWS.min(chunk.rows - first);
        batch.0.iter_mut().try_for_each(|column| column.advance(rows)).map_err(damaged)?;
        fill(&batch, rows).map_err(|column| TraceError::unexpected_values(path, column))?;
        // The rows keep what they were filled with.
        batch.0.retain(|column| !column.is_constant);
    }
    Ok(())
}
