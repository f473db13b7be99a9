//! Checksums for a Parquet file. They lie just before its footer, where other readers never look:
//! a CRC-32 for each row group, their number, one of all that and the footer, and [`MAGIC`].

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytes::{Buf, Bytes};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};

const MAGIC: &[u8; 4] = b"RSUM";
/// The footer's length, and Parquet's own magic number.
const TAIL_BYTES: u64 = 8;

fn damaged(cause: &str) -> io::Error {
    io::Error::other(cause)
}

fn read(file: &File, range: Range<u64>) -> io::Result<Vec<u8>> {
    if range.end > file.metadata()?.len() || range.start > range.end {
        return Err(damaged("it is cut short"));
    }
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut bytes, range.start).map(|()| bytes)
}

fn read_before(file: &File, end: u64, length: u64) -> io::Result<Vec<u8>> {
    read(file, end.checked_sub(length).ok_or_else(|| damaged("it is cut short"))?..end)
}

/// Where the footer starts, and all from there on.
fn footer(file: &File) -> io::Result<(u64, Vec<u8>)> {
    let size = file.metadata()?.len();
    let tail = read_before(file, size, TAIL_BYTES)?;
    if !tail.ends_with(b"PAR1") {
        return Err(damaged("it is cut short, or no Parquet file"));
    }
    let footer = read_before(file, size, u64::from((&tail[..]).get_u32_le()) + TAIL_BYTES)?;
    Ok((size - footer.len() as u64, footer))
}

pub fn extent(group: &RowGroupMetaData) -> Range<u64> {
    let extents = group.columns().iter().map(|column| {
        let start = column.dictionary_page_offset().unwrap_or(column.data_page_offset()) as u64;
        start..start.saturating_add(column.compressed_size() as u64)
    });
    extents.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}

/// For a file that has just been closed.
pub fn seal(file: &File, metadata: &ParquetMetaData) -> io::Result<()> {
    let (start, footer) = footer(file)?;
    let mut seal = Vec::new();
    for group in metadata.row_groups() {
        seal.extend(crc32fast::hash(&read(file, extent(group))?).to_le_bytes());
    }
    seal.extend((metadata.num_row_groups() as u32).to_le_bytes());
    seal.extend(crc32fast::hash(&[&seal[..], &footer].concat()).to_le_bytes());
    file.write_all_at(&[&seal, &MAGIC[..], &footer].concat(), start)
}

/// The footer, and the row groups' checksums. A file that another program wrote has none.
pub fn read_footer(file: &File) -> io::Result<(ParquetMetaData, Vec<u32>)> {
    let (start, footer) = footer(file)?;
    let mut checksums = Vec::new();
    if let Some(mut end) =
        read_before(file, start, 12).ok().filter(|end| end.ends_with(MAGIC)).map(Bytes::from)
    {
        let (groups, expected) = (end.get_u32_le(), end.get_u32_le());
        let seal = read_before(file, start - 8, 4 * u64::from(groups) + 4)?;
        if crc32fast::hash(&[&seal[..], &footer].concat()) != expected {
            return Err(damaged("its footer has the wrong checksum"));
        }
        checksums.extend(seal.chunks(4).take(groups as usize).map(|mut word| word.get_u32_le()));
    }
    let metadata =
        ParquetMetaDataReader::decode_metadata(&footer[..footer.len() - TAIL_BYTES as usize]);
    Ok((metadata.map_err(io::Error::other)?, checksums))
}

/// One row group's bytes, at their offsets in the file.
pub struct RowGroup {
    start: u64,
    bytes: Bytes,
}

impl RowGroup {
    pub fn read(file: &File, extent: Range<u64>, checksum: Option<u32>) -> io::Result<Self> {
        let bytes = read(file, extent.clone())?;
        if checksum.is_some_and(|stored| stored != crc32fast::hash(&bytes)) {
            return Err(damaged("some of its rows have the wrong checksum"));
        }
        Ok(Self { start: extent.start, bytes: bytes.into() })
    }

    fn inside(&self, offset: u64) -> Result<u64> {
        offset
            .checked_sub(self.start)
            .ok_or_else(|| ParquetError::EOF("before the row group".into()))
    }
}

impl Length for RowGroup {
    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ChunkReader for RowGroup {
    type T = <Bytes as ChunkReader>::T;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        self.bytes.get_read(self.inside(start)?)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        self.bytes.get_bytes(self.inside(start)?, length)
    }
}
