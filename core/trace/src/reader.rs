//! Reads a table chunk by chunk. A chunk is a Parquet row group; its statistics are the index.

use std::fs::{self, File};
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::statistics::Statistics;

use crate::rows::{
    Call, Collective, Members, Message, Object, Partner, Pending, Region, SiteFrame, State, Total,
};
use crate::seal::{self, RowGroup};
use crate::{Meta, Rank, Row, TraceError};

/// Rows are filled in column by column, so a batch must fit in a cache.
const BATCH_ROWS: usize = 1 << 10;

/// A merged trace.
pub struct Trace {
    dir: PathBuf,
    meta: Meta,
}

impl Trace {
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

    /// Checks that every table has its files, and that none is cut short.
    pub fn verify(&self) -> Result<(), TraceError> {
        self.table::<Call>()?;
        self.table::<Message>()?;
        self.table::<Collective>()?;
        self.table::<Region>()?;
        self.table::<State>()?;
        self.table::<SiteFrame>()?;
        self.table::<Members>()?;
        self.table::<Partner>()?;
        self.table::<Pending>()?;
        self.table::<Total>()?;
        self.table::<Object>().map(drop)
    }

    /// Reads the index of the table whose rows are `R`.
    pub fn table<R: Row>(&self) -> Result<Table<R>, TraceError> {
        let dir = self.dir.join(R::TABLE);
        let table = Table::open(&dir)?;
        match self.meta.rows.get(R::TABLE) {
            Some(&expected) if expected != table.rows() => Err(TraceError::damaged(
                &dir,
                format!("it has {} rows, but {} says {expected}", table.rows(), Meta::FILE),
            )),
            _ => Ok(table),
        }
    }
}

/// Up to 65,536 consecutive rows of a table.
#[derive(Debug, Clone)]
pub struct Chunk {
    file: usize,
    row_group: usize,
    checksum: Option<u32>,
    pub rows: usize,
    /// Bounds of [`Row::RANK_COLUMN`]; everything where there is none.
    pub ranks: RangeInclusive<Rank>,
    /// Bounds of [`Row::TIME_COLUMNS`]; everything where there are none.
    pub times_ns: RangeInclusive<i64>,
}

pub struct Table<R> {
    files: Vec<(PathBuf, ArrowReaderMetadata)>,
    chunks: Vec<Chunk>,
    row: PhantomData<R>,
}

impl<R: Row> Table<R> {
    fn open(dir: &Path) -> Result<Self, TraceError> {
        let mut table = Self { files: Vec::new(), chunks: Vec::new(), row: PhantomData };
        for path in parquet_files(dir)? {
            let file = File::open(&path).map_err(|cause| TraceError::read(&path, cause))?;
            let (footer, checksums) =
                seal::read_footer(&file).map_err(|cause| TraceError::damaged(&path, cause))?;
            let footer = with_dictionaries::<R>(footer)
                .map_err(|cause| TraceError::damaged(&path, cause))?;
            for (row_group, group) in footer.metadata().row_groups().iter().enumerate() {
                let ranks = bounds(group, R::RANK_COLUMN.as_slice());
                let rank = |bound: &i64| Rank((*bound).clamp(0, u32::MAX.into()) as u32);
                table.chunks.push(Chunk {
                    file: table.files.len(),
                    row_group,
                    checksum: checksums.get(row_group).copied(),
                    rows: group.num_rows().max(0) as usize,
                    ranks: rank(ranks.start())..=rank(ranks.end()),
                    times_ns: bounds(group, R::TIME_COLUMNS),
                });
            }
            table.files.push((path, footer));
        }
        Ok(table)
    }

    /// In the order of the rows.
    pub fn chunks(&self) -> &[Chunk] {
        &self.chunks
    }

    pub fn rows(&self) -> u64 {
        self.chunks.iter().map(|chunk| chunk.rows as u64).sum()
    }

    /// Visits a chunk's rows in batches. With `columns`, only those are read, which is much
    /// faster; the other fields keep their defaults, as do those that an older trace lacks.
    pub fn scan_chunk(
        &self,
        chunk: &Chunk,
        columns: Option<&[&str]>,
        mut visit: impl FnMut(&[R]),
    ) -> Result<(), TraceError> {
        let (path, footer) = &self.files[chunk.file];
        let file = File::open(path).map_err(|cause| TraceError::read(path, cause))?;
        let group = footer.metadata().row_group(chunk.row_group);
        let bytes = RowGroup::read(&file, group, chunk.checksum)
            .map_err(|cause| TraceError::damaged(path, cause))?;
        let is_needed = |&leaf: &usize| {
            let column = group.column(leaf);
            let nulls = column.statistics().and_then(Statistics::null_count_opt);
            columns.is_none_or(|names| names.contains(&column.column_descr().name()))
                && nulls != Some(chunk.rows as u64)
        };
        let mask = ProjectionMask::leaves(
            footer.parquet_schema(),
            (0..group.num_columns()).filter(is_needed),
        );
        let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, footer.clone())
            .with_row_groups(vec![chunk.row_group])
            .with_projection(mask)
            .with_batch_size(BATCH_ROWS)
            .build()
            .map_err(|cause| TraceError::damaged(path, cause))?;
        let mut rows = Vec::new();
        for batch in batches {
            let batch = batch.map_err(|cause| TraceError::damaged(path, cause))?;
            rows.resize(batch.num_rows(), R::default());
            R::fill(&mut rows, &batch).map_err(|column| {
                TraceError::damaged(path, format!("unexpected values in column `{column}`"))
            })?;
            visit(&rows);
        }
        Ok(())
    }

    pub fn read_chunk(
        &self,
        chunk: &Chunk,
        columns: Option<&[&str]>,
    ) -> Result<Vec<R>, TraceError> {
        let mut rows = Vec::new();
        self.scan_chunk(chunk, columns, |batch| rows.extend_from_slice(batch))?;
        Ok(rows)
    }

    /// Visits every row in order.
    pub fn scan(
        &self,
        columns: Option<&[&str]>,
        mut visit: impl FnMut(&R),
    ) -> Result<(), TraceError> {
        self.chunks.iter().try_for_each(|chunk| {
            self.scan_chunk(chunk, columns, |rows| rows.iter().for_each(&mut visit))
        })
    }

    /// For the tables that do not grow with the length of the run.
    pub fn read_all(&self) -> Result<Vec<R>, TraceError> {
        let mut rows = Vec::new();
        self.scan(None, |row| rows.push(*row))?;
        Ok(rows)
    }
}

/// A missing folder is an empty table; [`Trace::table`] notices if rows were expected.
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

/// Asks for strings as dictionaries.
fn with_dictionaries<R: Row>(footer: ParquetMetaData) -> Result<ArrowReaderMetadata, ParquetError> {
    let plain = ArrowReaderMetadata::try_new(footer.into(), ArrowReaderOptions::new())?;
    let ours = R::fields();
    let retype =
        |stored: &Arc<Field>| match ours.iter().find(|(field, _)| field.name() == stored.name()) {
            Some((field, _)) => Field::clone(stored).with_data_type(field.data_type().clone()),
            None => Field::clone(stored),
        };
    let schema = Schema::new(plain.schema().fields().iter().map(retype).collect::<Vec<_>>());
    ArrowReaderMetadata::try_new(
        plain.metadata().clone(),
        ArrowReaderOptions::new().with_schema(Arc::new(schema)),
    )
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
