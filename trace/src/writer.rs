//! Writes one Parquet file of a table.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::ColumnPath;

use crate::table::Packing;
use crate::{Row, TraceError};

/// Small enough to decode within a frame of the viewer, large enough to compress well.
const CHUNK_ROWS: usize = 1 << 16;
const BATCH_ROWS: usize = 1 << 12;

pub struct TableWriter<R> {
    path: PathBuf,
    schema: SchemaRef,
    file: ArrowWriter<File>,
    batch: Vec<R>,
    written: u64,
}

impl<R: Row> TableWriter<R> {
    /// Readers take a table's files in the order of `part`.
    pub fn create(trace_dir: &Path, part: usize) -> Result<Self, TraceError> {
        let dir = trace_dir.join(R::TABLE);
        fs::create_dir_all(&dir).map_err(|cause| TraceError::write(&dir, cause))?;
        let path = dir.join(format!("part-{part:06}.parquet"));
        let file = File::create(&path).map_err(|cause| TraceError::write(&path, cause))?;
        let schema = Arc::new(Schema::new(
            R::fields().into_iter().map(|(field, _)| field).collect::<Vec<_>>(),
        ));
        // Without Arrow's own metadata, other readers see plain strings.
        let options = ArrowWriterOptions::new()
            .with_properties(properties::<R>())
            .with_skip_arrow_metadata(true);
        let file = ArrowWriter::try_new_with_options(file, schema.clone(), options)
            .map_err(|cause| failed(&path, cause))?;
        Ok(Self { path, schema, file, batch: Vec::new(), written: 0 })
    }

    #[inline]
    pub fn push(&mut self, row: R) -> Result<(), TraceError> {
        self.batch.push(row);
        if self.batch.len() == BATCH_ROWS { self.write_batch() } else { Ok(()) }
    }

    /// Returns the number of rows written.
    pub fn finish(mut self) -> Result<u64, TraceError> {
        self.write_batch()?;
        self.file.close().map_err(|cause| failed(&self.path, cause))?;
        Ok(self.written)
    }

    fn write_batch(&mut self) -> Result<(), TraceError> {
        RecordBatch::try_new(self.schema.clone(), R::to_columns(&self.batch))
            .map_err(ParquetError::from)
            .and_then(|batch| self.file.write(&batch))
            .map_err(|cause| failed(&self.path, cause))?;
        self.written += self.batch.len() as u64;
        self.batch.clear();
        Ok(())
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

fn properties<R: Row>() -> WriterProperties {
    let mut builder = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_max_row_group_row_count(Some(CHUNK_ROWS))
        .set_data_page_row_count_limit(CHUNK_ROWS)
        .set_write_batch_size(BATCH_ROWS)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true);
    for &name in R::RANK_COLUMN.iter().chain(R::TIME_COLUMNS) {
        builder = builder.set_column_statistics_enabled(name.into(), EnabledStatistics::Chunk);
    }
    for (field, packing) in R::fields() {
        let path = ColumnPath::from(field.name().as_str());
        builder =
            builder.set_column_dictionary_enabled(path.clone(), packing == Packing::Dictionary);
        if packing == Packing::Delta {
            builder = builder.set_column_encoding(path, Encoding::DELTA_BINARY_PACKED);
        }
    }
    builder.build()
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
