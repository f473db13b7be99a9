//! Decodes one column of a row group, a batch of rows at a time.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader as Decoder, get_column_reader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{self, ColumnDescriptor};

use crate::column::{Cells, Field, Value};
use crate::seal::RowGroup;
use crate::writer::CHUNK_ROWS;
use crate::{Name, encodings};

pub struct ColumnReader {
    name: &'static str,
    decoder: Decoder,
    cells: Cells,
    /// All rows have the same value.
    pub is_constant: bool,
}

impl ColumnReader {
    pub fn new(
        name: &'static str,
        column: &ColumnChunkMetaData,
        group: Arc<RowGroup>,
        rows: usize,
    ) -> Result<Self> {
        let mut pages = SerializedPageReader::new(group, column, rows, None)?;
        let mut description = column.column_descr_ptr();
        let mut cells = Cells::default();
        // Another program's chunks may be too large to unpack at once.
        if column.column_type() != Type::BYTE_ARRAY && rows > CHUNK_ROWS as usize {
            let decoder = get_column_reader(description, Box::new(pages));
            return Ok(Self { name, decoder, cells, is_constant: false });
        }
        let mut pages = pages.by_ref().collect::<Result<Vec<_>>>()?;
        let is_constant = is_constant(&pages, rows, description.max_def_level() > 0);
        // Strings are slow to hand out for each row. So the decoder gets a dictionary of the
        // numbers 0, 1, 2… in place of the real one, and yields each row's index.
        if let [Page::DictionaryPage { buf, num_values, .. }, rest @ ..] = &mut pages[..]
            && column.column_type() == Type::BYTE_ARRAY
            && rest.iter().all(|page| {
                matches!(page.encoding(), Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY)
            })
        {
            cells.texts = dictionary(buf, *num_values)?;
            *buf = Bytes::from_iter((0..*num_values).flat_map(u32::to_le_bytes));
            description = Arc::new(ColumnDescriptor::new(
                Arc::new(types::Type::primitive_type_builder(name, Type::INT32).build()?),
                description.max_def_level(),
                description.max_rep_level(),
                description.path().clone(),
            ));
        }
        let decoder = get_column_reader(description, Box::new(Pages(pages.into_iter())));
        Ok(Self { name, decoder, cells, is_constant })
    }

    pub fn advance(&mut self, rows: usize) -> Result<()> {
        let Cells { levels, flags, narrow, wide, texts, is_full } = &mut self.cells;
        levels.clear();
        flags.clear();
        narrow.clear();
        wide.clear();
        let levels = Some(levels);
        let (found, values, _) = match &mut self.decoder {
            Decoder::BoolColumnReader(decoder) => {
                decoder.read_records(rows, levels, None, flags)?
            }
            Decoder::Int32ColumnReader(decoder) => {
                decoder.read_records(rows, levels, None, narrow)?
            }
            Decoder::Int64ColumnReader(decoder) => {
                decoder.read_records(rows, levels, None, wide)?
            }
            // Only other programs write strings without a dictionary.
            Decoder::ByteArrayColumnReader(decoder) => {
                let mut strings = Vec::new();
                let counts = decoder.read_records(rows, levels, None, &mut strings)?;
                *texts = strings.iter().map(|string| text(string.data())).collect::<Result<_>>()?;
                narrow.extend(0..texts.len() as i32);
                counts
            }
            _ => (0, 0, 0),
        };
        *is_full = values == rows;
        match found == rows {
            true => Ok(()),
            false => Err(ParquetError::EOF(format!("column `{}` lacks rows", self.name))),
        }
    }
}

fn is_constant(pages: &[Page], rows: usize, is_nullable: bool) -> bool {
    let [
        Page::DictionaryPage { num_values: 1, .. },
        Page::DataPage { buf, num_values, encoding, .. },
    ] = pages
    else {
        return false;
    };
    let mut without_nulls = Vec::new();
    encodings::definition_levels(&[], 0..rows, rows, &mut without_nulls);
    (*num_values as usize, *encoding) == (rows, Encoding::RLE_DICTIONARY)
        && (!is_nullable || buf.starts_with(&without_nulls))
}

fn text(bytes: &[u8]) -> Result<Name> {
    Ok(str::from_utf8(bytes)?.into())
}

/// Each entry is its length and its bytes.
fn dictionary(mut page: &[u8], entries: u32) -> Result<Vec<Name>> {
    let mut next = || {
        let (length, rest) = page.split_first_chunk()?;
        let entry;
        (entry, page) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some(entry)
    };
    let cut_short = || ParquetError::EOF("a dictionary is cut short".into());
    (0..entries).map(|_| text(next().ok_or_else(cut_short)?)).collect()
}

struct Pages(std::vec::IntoIter<Page>);

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.0.next().map(Ok)
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        Ok(self.0.next())
    }

    /// Only skipping and nested columns need it.
    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        Err(ParquetError::NYI("a nested column".into()))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }
}

/// The columns that were read of some consecutive rows.
pub struct Batch(pub(crate) Vec<ColumnReader>);

impl Batch {
    /// Does nothing if the column was not read. The error is its name.
    pub fn fill<R, F: Field>(
        &self,
        name: &'static str,
        rows: &mut [R],
        set: impl Fn(&mut R, F),
    ) -> Result<(), &'static str> {
        let Some(ColumnReader { cells, .. }) = self.0.iter().find(|column| column.name == name)
        else {
            return Ok(());
        };
        let mut values = F::Value::decode(cells);
        if cells.is_full {
            for (row, value) in rows.iter_mut().zip(values) {
                set(row, F::from_cell(Some(value.ok_or(name)?)).ok_or(name)?);
            }
        } else {
            for (row, &level) in rows.iter_mut().zip(&cells.levels) {
                let cell =
                    if level > 0 { Some(values.next().flatten().ok_or(name)?) } else { None };
                set(row, F::from_cell(cell).ok_or(name)?);
            }
        }
        Ok(())
    }
}
