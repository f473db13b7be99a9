//! What a table's footers say, in a twentieth of the memory. A chunk is a Parquet row group.

use std::fs::{self, File};
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::statistics::Statistics;
use parquet::schema::types::{SchemaDescPtr, TypePtr};
use rayon::prelude::*;

use crate::column::Layout;
use crate::{Rank, Row, TraceError, seal};

/// Up to 65,536 consecutive rows of a table.
#[derive(Debug, Clone)]
pub struct Chunk {
    pub(crate) file: Arc<PartFile>,
    pub(crate) bytes: Range<u64>,
    pub(crate) checksum: Option<u32>,
    /// Without those that are null throughout.
    columns: Arc<[StoredColumn]>,
    /// How many rows of the table come before.
    pub first_row: u64,
    pub rows: usize,
    /// Bounds of [`Row::RANK_COLUMN`]; everything where there is none.
    pub ranks: RangeInclusive<Rank>,
    /// Bounds of [`Row::TIME_COLUMNS`]; everything where there are none.
    pub times_ns: RangeInclusive<i64>,
}

#[derive(Debug)]
pub(crate) struct PartFile {
    pub path: PathBuf,
    schema: SchemaDescPtr,
}

#[derive(Debug)]
struct StoredColumn {
    /// In the schema.
    place: usize,
    start: i64,
    length: i64,
    compression: Compression,
}

impl Chunk {
    pub fn may_hold(&self, ranks: &Range<u32>) -> bool {
        self.ranks.start().0 < ranks.end && self.ranks.end().0 >= ranks.start
    }

    /// `None` if it has no values.
    pub(crate) fn column(&self, name: &str) -> Option<Result<ColumnChunkMetaData, ParquetError>> {
        let all = self.file.schema.columns();
        let own = self.columns.iter().find(|own| all[own.place].path().parts() == [name])?;
        let column = ColumnChunkMetaData::builder(all[own.place].clone())
            .set_compression(own.compression)
            .set_data_page_offset(own.start)
            .set_total_compressed_size(own.length);
        Some(column.build())
    }
}

pub(crate) fn read<R: Row>(dir: &Path) -> Result<Arc<[Chunk]>, TraceError> {
    let of_files = Vec::from_par_iter(parquet_files(dir)?.into_par_iter().map(of_file::<R>));
    let (mut chunks, mut rows) = (Vec::new(), 0);
    for of_file in of_files {
        for chunk in of_file? {
            let first_row = rows;
            rows += chunk.rows as u64;
            chunks.push(Chunk { first_row, ..chunk });
        }
    }
    Ok(chunks.into())
}

fn of_file<R: Row>(path: PathBuf) -> Result<Vec<Chunk>, TraceError> {
    let file = File::open(&path).map_err(|cause| TraceError::read(&path, cause))?;
    let (footer, checksums) =
        seal::read_footer(&file).map_err(|cause| TraceError::damaged(&path, cause))?;
    if let Some(column) = R::LAYOUT.iter().find(|column| has_other_type(&footer, column)) {
        return Err(TraceError::unexpected_values(&path, column.name));
    }
    let file = Arc::new(PartFile { path, schema: footer.file_metadata().schema_descr_ptr() });
    let chunk = |(number, group): (usize, &RowGroupMetaData)| {
        let (ranks, rows) = (bounds(group, R::RANK_COLUMN.as_slice()), group.num_rows().max(0));
        let rank = |bound: &i64| Rank((*bound).clamp(0, u32::MAX.into()) as u32);
        let stored = |(place, column): (usize, &ColumnChunkMetaData)| {
            let nulls = column.statistics().and_then(Statistics::null_count_opt);
            (nulls != Some(rows as u64)).then(|| StoredColumn {
                place,
                start: column.dictionary_page_offset().unwrap_or(column.data_page_offset()),
                length: column.compressed_size(),
                compression: column.compression(),
            })
        };
        Chunk {
            file: file.clone(),
            bytes: seal::extent(group),
            checksum: checksums.get(number).copied(),
            columns: group.columns().iter().enumerate().filter_map(stored).collect(),
            first_row: 0,
            rows: rows as usize,
            ranks: rank(ranks.start())..=rank(ranks.end()),
            times_ns: bounds(group, R::TIME_COLUMNS),
        }
    };
    Ok(footer.row_groups().iter().enumerate().map(chunk).collect())
}

/// A missing folder is an empty table; `TraceFolder::table` notices if rows were expected.
pub(crate) fn parquet_files(dir: &Path) -> Result<Vec<PathBuf>, TraceError> {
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
