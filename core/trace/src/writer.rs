//! Writes one Parquet file of a table.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, Type};
use parquet::errors::ParquetError;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{self, ColumnDescPtr, SchemaDescriptor};
use zstd::bulk::Compressor;

use crate::column::Layout;
use crate::column_writer::ColumnWriter;
use crate::seal::seal;
use crate::{Row, Trace, TraceError};

/// Small enough to decode within a frame of the viewer, and for 16 bits to index a dictionary.
pub(crate) const CHUNK_ROWS: u64 = 1 << 16;
/// Rows are taken apart column by column, so a batch must fit in the nearest cache.
pub(crate) const BATCH_ROWS: usize = 128;
const ZSTD_LEVEL: i32 = 1;

pub struct TableWriter<R> {
    path: PathBuf,
    file: SerializedFileWriter<File>,
    columns: Vec<ColumnWriter>,
    zstd: Compressor<'static>,
    page: Vec<u8>,
    batch: Box<[R; BATCH_ROWS]>,
    batched: usize,
    /// Of the chunk, before the batch.
    in_columns: usize,
    written: u64,
}

impl<R: Row> TableWriter<R> {
    /// Readers take a table's files in the order of `part`.
    pub fn create(trace_dir: &Path, part: usize) -> Result<Self, TraceError> {
        let dir = trace_dir.join(R::TABLE);
        fs::create_dir_all(&dir).map_err(|cause| TraceError::write(&dir, cause))?;
        let path = part_path(trace_dir, R::TABLE, part);
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(true)
            .open(&path)
            .map_err(|cause| TraceError::write(&path, cause))?;
        let schema = schema(R::LAYOUT).map_err(|cause| failed(&path, cause))?;
        let column = |(column, layout): (&ColumnDescPtr, &Layout)| {
            let has_bounds =
                R::RANK_COLUMN.iter().chain(R::TIME_COLUMNS).any(|&name| name == column.name());
            ColumnWriter::new(column.clone(), layout.packing, has_bounds)
        };
        let columns = schema.columns().iter().zip(R::LAYOUT).map(column).collect();
        let file = SerializedFileWriter::new(file, schema.root_schema_ptr(), Default::default())
            .map_err(|cause| failed(&path, cause))?;
        let zstd = compressor().map_err(|cause| TraceError::write(&path, cause))?;
        Ok(Self {
            path,
            file,
            columns,
            zstd,
            page: Vec::new(),
            batch: Box::new([R::default(); _]),
            batched: 0,
            in_columns: 0,
            written: 0,
        })
    }

    #[inline(always)]
    pub fn push(&mut self, row: R) -> Result<(), TraceError> {
        self.push_with(|| row)
    }

    /// Spares a large row a copy.
    #[inline(always)]
    pub fn push_with(&mut self, row: impl FnOnce() -> R) -> Result<(), TraceError> {
        self.collect(row);
        if self.in_columns as u64 == CHUNK_ROWS { self.write_collected() } else { Ok(()) }
    }

    /// Writes nothing, so the caller must see to the size of the chunk.
    #[inline(always)]
    pub(crate) fn collect(&mut self, row: impl FnOnce() -> R) {
        self.batch[self.batched % BATCH_ROWS] = row();
        self.batched += 1;
        if self.batched == BATCH_ROWS {
            self.add_batch();
        }
    }

    /// With its place. For a writer that has no rows yet.
    pub(crate) fn empty_column(&self, name: &str) -> (usize, ColumnWriter) {
        let place = R::COLUMNS.iter().take_while(|&&other| other != name).count();
        (place, self.columns[place].clone())
    }

    /// Returns the number of rows written.
    pub fn finish(mut self) -> Result<u64, TraceError> {
        if self.in_columns + self.batched > 0 {
            self.write_collected()?;
        }
        let metadata = self.file.finish().map_err(|cause| failed(&self.path, cause))?;
        seal(self.file.inner(), &metadata).map_err(|cause| TraceError::write(&self.path, cause))?;
        Ok(self.written)
    }

    #[inline(never)]
    fn add_batch(&mut self) {
        R::add_to_columns(&self.batch[..self.batched], &mut self.columns);
        self.in_columns += std::mem::take(&mut self.batched);
    }

    #[cold]
    fn write_collected(&mut self) -> Result<(), TraceError> {
        self.write_chunk_with(self.in_columns + self.batched, |_, _| ())
    }

    /// `change` gets each column of the collected rows with its place, and makes so many `rows` of it.
    pub(crate) fn write_chunk_with(
        &mut self,
        rows: usize,
        mut change: impl FnMut(usize, &mut ColumnWriter),
    ) -> Result<(), TraceError> {
        self.add_batch();
        self.columns.iter_mut().enumerate().for_each(|(place, column)| change(place, column));
        (self.in_columns, self.written) = (0, self.written + rows as u64);
        let written = self.write_chunk();
        self.columns.iter_mut().for_each(ColumnWriter::clear);
        written.map_err(|cause| failed(&self.path, cause))
    }

    fn write_chunk(&mut self) -> Result<(), ParquetError> {
        let mut group = self.file.next_row_group()?;
        for column in &self.columns {
            let (bytes, description) = column.encode(&mut self.zstd, &mut self.page)?;
            group.append_column(&bytes, description)?;
        }
        group.close().map(drop)
    }
}

/// Writes a whole table as one file, and returns its number of rows.
pub fn write_table<R: Row>(
    trace_dir: &Path,
    rows: impl IntoIterator<Item = R>,
) -> Result<u64, TraceError> {
    let mut writer = TableWriter::create(trace_dir, 0)?;
    rows.into_iter().try_for_each(|row| writer.push(row))?;
    writer.finish()
}

/// One table's file of a [`TraceWriter`](crate::TraceWriter), made at its first row. It keeps its
/// first error until it is finished.
pub struct Part<R> {
    trace_dir: PathBuf,
    number: usize,
    writer: Option<Result<TableWriter<R>, TraceError>>,
}

impl<R: Row> Part<R> {
    pub(crate) fn new(trace_dir: &Path, number: usize) -> Self {
        Self { trace_dir: trace_dir.to_owned(), number, writer: None }
    }

    #[inline(always)]
    pub fn push(&mut self, row: R) {
        self.push_with(|| row);
    }

    /// Spares a large row a copy.
    #[inline(always)]
    pub fn push_with(&mut self, row: impl FnOnce() -> R) {
        if self.writer.is_none() {
            self.create();
        }
        if let Some(Ok(writer)) = &mut self.writer
            && let Err(cause) = writer.push_with(row)
        {
            self.writer = Some(Err(cause));
        }
    }

    pub fn extend(&mut self, rows: impl IntoIterator<Item = R>) {
        rows.into_iter().for_each(|row| self.push(row));
    }

    /// Copies the table of `source`, but for the rows that `change` drops.
    pub fn copy(
        &mut self,
        source: &Trace,
        mut change: impl FnMut(R) -> Option<R>,
    ) -> Result<(), TraceError> {
        self.leave_empty();
        source.table()?.for_each(|&row| self.extend(change(row)))
    }

    /// Counts as written, so that `copy_rest` passes it over.
    pub fn leave_empty(&mut self) {
        if self.is_untouched() {
            self.create();
        }
    }

    pub(crate) fn is_untouched(&self) -> bool {
        self.writer.is_none()
    }

    #[cold]
    fn create(&mut self) {
        self.writer = Some(TableWriter::create(&self.trace_dir, self.number));
    }

    pub(crate) fn finish(mut self, rows: &mut BTreeMap<String, u64>) -> Result<(), TraceError> {
        // Part 0 always exists, so that even an empty table has a schema.
        if self.number == 0 && !part_path(&self.trace_dir, R::TABLE, 0).exists() {
            self.leave_empty();
        }
        *rows.entry(R::TABLE.to_owned()).or_default() +=
            self.writer.map_or(Ok(0), |writer| writer?.finish())?;
        Ok(())
    }
}

pub fn part_path(trace_dir: &Path, table: &str, part: usize) -> PathBuf {
    trace_dir.join(table).join(format!("part-{part:06}.parquet"))
}

fn schema(columns: &[Layout]) -> Result<SchemaDescriptor, ParquetError> {
    let field = |column: &Layout| {
        types::Type::primitive_type_builder(column.name, column.stored_as)
            .with_repetition(if column.is_nullable {
                Repetition::OPTIONAL
            } else {
                Repetition::REQUIRED
            })
            .with_logical_type(
                (column.stored_as == Type::BYTE_ARRAY).then_some(LogicalType::String),
            )
            .build()
            .map(Arc::new)
    };
    let fields = columns.iter().map(field).collect::<Result<_, _>>()?;
    let root = types::Type::group_type_builder("arrow_schema").with_fields(fields).build()?;
    Ok(SchemaDescriptor::new(Arc::new(root)))
}

/// Short matches in noisy times cost more than they save.
fn compressor() -> io::Result<Compressor<'static>> {
    let mut zstd = Compressor::new(ZSTD_LEVEL)?;
    zstd.set_parameter(zstd::zstd_safe::CParameter::MinMatch(7)).map(|()| zstd)
}

fn failed(path: &Path, cause: ParquetError) -> TraceError {
    let cause = match cause {
        ParquetError::External(cause) => {
            cause.downcast().map_or_else(io::Error::other, |cause| *cause)
        }
        other => io::Error::other(other),
    };
    TraceError::write(path, cause)
}
