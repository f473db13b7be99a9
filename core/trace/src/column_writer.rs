//! Collects one column of a row group, and turns it into pages. The `parquet` crate frames those;
//! its own encoders are too slow for the merge.

use std::collections::hash_map::Entry;
use std::ops::Range;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use rustc_hash::FxHashMap;
use zstd::bulk::Compressor;

use crate::column::{Cell, Field, Packing, Value};
use crate::encodings::{self, Run};

/// As many rows as a word of the bitmap covers.
const WORD_ROWS: usize = 64;
const RECENT_BITS: u32 = 10;

#[derive(Clone)]
pub struct ColumnWriter {
    description: ColumnDescPtr,
    packing: Packing,
    has_bounds: bool,
    rows: usize,
    bitmap: Vec<u64>,
    /// Each row's, or each entry's in a dictionary.
    values: Vec<i64>,
    texts: Vec<&'static str>,
    indexes: Vec<u16>,
    entries: FxHashMap<i64, u16>,
    /// In front of `entries`.
    recent: Box<[Option<(i64, u16)>; 1 << RECENT_BITS]>,
}

impl ColumnWriter {
    pub fn new(description: ColumnDescPtr, packing: Packing, has_bounds: bool) -> Self {
        let (rows, bitmap, values, texts, indexes, entries) = Default::default();
        let recent = Box::new([None; _]);
        Self {
            description,
            packing,
            has_bounds,
            rows,
            bitmap,
            values,
            texts,
            indexes,
            entries,
            recent,
        }
    }

    /// All but a row group's last batch must be whole words of the bitmap.
    #[inline]
    pub fn add<R, C: Field>(&mut self, rows: &[R], field: impl Fn(&R) -> C) {
        self.rows += rows.len();
        for rows in rows.chunks(WORD_ROWS) {
            let Some(first) = rows.iter().find_map(|row| field(row).into_cell()) else {
                self.bitmap.push(0);
                continue;
            };
            let (mut values, mut count, mut word) = ([first; WORD_ROWS], 0, 0);
            for (place, row) in rows.iter().enumerate() {
                let cell = field(row).into_cell();
                values[count % WORD_ROWS] = cell.unwrap_or(first);
                count += usize::from(cell.is_some());
                word |= u64::from(C::NULLABLE && cell.is_some()) << place;
            }
            self.bitmap.push(word);
            self.add_values(&values[..count]);
        }
    }

    #[inline(never)]
    fn add_values<V: Value>(&mut self, values: &[V]) {
        if self.packing != Packing::Dictionary {
            return self.values.extend(values.iter().map(|value| value.word()));
        }
        let (mut indexes, first) = ([0; WORD_ROWS], values[0].word());
        if values.iter().fold(0, |differences, value| differences | value.word() ^ first) == 0 {
            indexes.fill(self.index_of(values[0]));
        } else {
            indexes
                .iter_mut()
                .zip(values)
                .for_each(|(index, &value)| *index = self.index_of(value));
        }
        self.indexes.extend_from_slice(&indexes[..values.len()]);
    }

    #[inline(always)]
    fn index_of(&mut self, value: impl Value) -> u16 {
        let word = value.word();
        let slot =
            ((word as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS)) as usize;
        match self.recent[slot] {
            Some((known, index)) if known == word => index,
            _ => self.look_up(slot, word, value.cell()),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, slot: usize, word: i64, cell: Cell) -> u16 {
        let index = match self.entries.entry(word) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                self.texts.extend(if let Cell::Text(text) = cell { Some(text) } else { None });
                self.values.push(word);
                *entry.insert((self.values.len() - 1) as u16)
            }
        };
        self.recent[slot] = Some((word, index));
        index
    }

    /// Replaces the rows with those that `picks` names. Each is named first in its own order.
    pub fn repeat(&mut self, picks: &[u16]) {
        let (rows, count) = (std::mem::replace(&mut self.rows, picks.len()), self.count());
        if count == 0 || rows == picks.len() {
            return;
        } else if count == rows && self.packing == Packing::Dictionary && self.values.len() == 1 {
            return self.indexes.resize(picks.len(), 0);
        }
        let bitmap = (count < rows).then_some(&mut self.bitmap);
        match self.packing {
            Packing::Dictionary => gather(&mut self.indexes, bitmap, rows, picks),
            _ => gather(&mut self.values, bitmap, rows, picks),
        }
    }

    fn count(&self) -> usize {
        if self.packing == Packing::Dictionary { self.indexes.len() } else { self.values.len() }
    }

    fn write_plain(&self, values: &[i64], out: &mut Vec<u8>) {
        match self.description.physical_type() {
            Type::BOOLEAN => encodings::plain_flags(values, out),
            Type::BYTE_ARRAY => self.texts.iter().for_each(|text| {
                out.extend((text.len() as u32).to_le_bytes());
                out.extend(text.as_bytes());
            }),
            other => encodings::plain_integers(values, other == Type::INT64, out),
        }
    }

    /// The rows and the values of each data page.
    fn pages(&self) -> impl Iterator<Item = (Range<usize>, Run)> {
        let runs = match self.packing {
            Packing::Delta => encodings::delta_runs(&self.values),
            _ => vec![Run { values: 0..self.count(), as_deltas: false }],
        };
        let has_value = |row: &usize| self.bitmap[row / WORD_ROWS] >> (row % WORD_ROWS) & 1 == 1;
        let mut start = 0;
        runs.into_iter().map(move |run| {
            let end = match run.values.end {
                end if end == self.count() => self.rows,
                end if self.count() == self.rows => end,
                _ => {
                    (start..self.rows).filter(has_value).nth(run.values.len()).unwrap_or(self.rows)
                }
            };
            (std::mem::replace(&mut start, end)..end, run)
        })
    }

    fn write_rows(&self, rows: Range<usize>, run: Run, out: &mut Vec<u8>) -> Encoding {
        if self.description.max_def_level() > 0 {
            encodings::definition_levels(&self.bitmap, rows, run.values.len(), out);
        }
        if !self.indexes.is_empty() {
            encodings::dictionary_indexes(&self.indexes, self.values.len(), out);
            Encoding::RLE_DICTIONARY
        } else if run.as_deltas {
            encodings::deltas(&self.values[run.values], out);
            Encoding::DELTA_BINARY_PACKED
        } else {
            self.write_plain(&self.values[run.values], out);
            Encoding::PLAIN
        }
    }

    fn bounds(&self) -> Statistics {
        let least = self.values.iter().copied().min();
        let greatest = self.values.iter().copied().max();
        let nulls = Some((self.rows - self.count()) as u64);
        let narrow = |bound: i64| bound as i32;
        match self.description.physical_type() {
            Type::INT64 => Statistics::int64(least, greatest, None, nulls, false),
            _ => Statistics::int32(least.map(narrow), greatest.map(narrow), None, nulls, false),
        }
    }

    /// Returns the column chunk.
    pub fn encode(
        &self,
        zstd: &mut Compressor,
        plain: &mut Vec<u8>,
    ) -> Result<(Bytes, ColumnCloseResult)> {
        let mut out = TrackedWrite::new(Vec::new());
        let (mut pages, mut used) = (SerializedPageWriter::new(&mut out), vec![Encoding::RLE]);
        let mut plain_bytes = 0;
        let has_dictionary = !self.indexes.is_empty();
        if has_dictionary {
            plain.clear();
            self.write_plain(&self.values, plain);
            let (buf, num_values) = (zstd.compress(plain)?.into(), self.values.len() as u32);
            let page = Page::DictionaryPage {
                buf,
                num_values,
                encoding: Encoding::PLAIN,
                is_sorted: false,
            };
            plain_bytes +=
                pages.write_page(CompressedPage::new(page, plain.len()))?.uncompressed_size;
            used.push(Encoding::PLAIN);
        }
        let mut data_offset = None;
        for (rows, run) in self.pages() {
            plain.clear();
            let num_values = rows.len() as u32;
            let encoding = self.write_rows(rows, run, plain);
            used.extend((!used.contains(&encoding)).then_some(encoding));
            let page = Page::DataPage {
                buf: zstd.compress(plain)?.into(),
                num_values,
                encoding,
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            };
            let written = pages.write_page(CompressedPage::new(page, plain.len()))?;
            plain_bytes += written.uncompressed_size;
            data_offset.get_or_insert(written.offset);
        }
        let bytes = Bytes::from(out.into_inner()?);
        let mut metadata = ColumnChunkMetaData::builder(self.description.clone())
            .set_compression(Compression::ZSTD(Default::default()))
            .set_encodings(used)
            .set_num_values(self.rows as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(plain_bytes as i64)
            .set_dictionary_page_offset(has_dictionary.then_some(0))
            .set_data_page_offset(data_offset.unwrap_or(0) as i64);
        // A reader skips a column that it knows to be empty.
        if self.has_bounds
            || (self.count() == 0 && self.description.physical_type() != Type::BYTE_ARRAY)
        {
            metadata = metadata.set_statistics(self.bounds());
        }
        let result = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: self.rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok((bytes, result))
    }

    pub fn clear(&mut self) {
        self.rows = 0;
        self.bitmap.clear();
        self.values.clear();
        self.texts.clear();
        self.indexes.clear();
        self.entries.clear();
        self.recent.fill(None);
    }
}

/// `bitmap` is given if some of the `rows` have no value.
fn gather<T: Copy>(values: &mut Vec<T>, bitmap: Option<&mut Vec<u64>>, rows: usize, picks: &[u16]) {
    let (filler, mut present) = (values[0], values.drain(..));
    let has_value = |row: usize| {
        bitmap.as_ref().is_none_or(|all| all[row / WORD_ROWS] >> (row % WORD_ROWS) & 1 == 1)
    };
    let cell = |row| {
        has_value(row).then(|| present.next()).flatten().map_or((filler, 0_u8), |value| (value, 1))
    };
    let cells = Vec::from_iter((0..rows).map(cell));
    drop(present);
    let Some(bitmap) = bitmap else {
        return values.extend(picks.iter().map(|&pick| cells[usize::from(pick)].0));
    };
    bitmap.clear();
    for picks in picks.chunks(WORD_ROWS) {
        let (mut found, mut count, mut word) = ([filler; WORD_ROWS], 0, 0);
        for (place, &pick) in picks.iter().enumerate() {
            let (value, is_there) = cells[usize::from(pick)];
            found[count % WORD_ROWS] = value;
            count += usize::from(is_there);
            word |= u64::from(is_there) << place;
        }
        bitmap.push(word);
        values.extend_from_slice(&found[..count]);
    }
}
