//! Finds the blocks in a process's files, and loads them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::io::ErrorKind::NotFound;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rankscope_rawlog::block::{BLOCK_BYTES, HEADER_BYTES, Header, LOG_VERSION, MAGIC};
use rankscope_rawlog::files::{PACK, has_kind};
use rankscope_trace::TraceError;

use super::location::Location;
use crate::MergeError;

enum Source {
    /// From the start of the log.
    File(Arc<Location>, Range<u64>),
    /// Copied at once, because its process goes on writing to it.
    Memory(Vec<u8>),
}

/// One copy of a block. A block can be both in the open file and in the log.
struct Copy {
    header: Header,
    source: Source,
    /// The file ends inside it.
    cut_off: bool,
}

#[derive(Default)]
pub struct Block(Vec<Copy>);

pub struct Loaded {
    pub payload: Vec<u8>,
    pub ticks: u64,
    pub cut_off: bool,
}

/// By sequence number.
pub type Stream = BTreeMap<u32, Block>;

impl Block {
    pub fn ticks(&self) -> u64 {
        self.0[0].header.ticks
    }

    pub fn bytes(&self) -> u64 {
        self.0[0].header.length.into()
    }

    /// The best copy that is undamaged.
    pub fn load(&self) -> Option<Loaded> {
        self.0.iter().find_map(|copy| {
            let payload = match &copy.source {
                Source::Memory(payload) => payload.clone(),
                Source::File(location, at) => {
                    let (file, extent) = location.open().ok()?;
                    read_at(&file, extent.start + at.start, (at.end - at.start) as usize).ok()?
                }
            };
            let (ticks, cut_off) = (copy.header.ticks, copy.cut_off);
            (cut_off || copy.header.accepts(&payload)).then_some(Loaded { payload, ticks, cut_off })
        })
    }
}

/// Shorter than `length` at the end of the file.
fn read_at(file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let (mut bytes, mut filled) = (vec![0; length], 0);
    while filled < length {
        match file.read_at(&mut bytes[filled..], offset + filled as u64)? {
            0 => break,
            read => filled += read,
        }
    }
    bytes.truncate(filled);
    Ok(bytes)
}

/// Adds the blocks of one file to `streams`. What lies between blocks is skipped.
pub fn index(
    location: Location,
    in_memory: bool,
    streams: &mut BTreeMap<u32, Stream>,
) -> Result<(), MergeError> {
    let location = Arc::new(location);
    let failed = |cause| TraceError::read(&location.path, cause);
    let (file, extent) = match location.open() {
        // Its process has just exited, and moved the blocks to its log.
        Err(cause) if cause.kind() == NotFound && !has_kind(&location.path, PACK) => return Ok(()),
        other => other.map_err(failed)?,
    };
    let (mut offset, size) = (extent.start, file.metadata().map_err(failed)?.len().min(extent.end));
    while offset + HEADER_BYTES as u64 <= size {
        let Some(header) = Header::parse(&read_at(&file, offset, HEADER_BYTES).map_err(failed)?)
        else {
            let ahead = read_at(&file, offset + 1, BLOCK_BYTES + MAGIC.len()).map_err(failed)?;
            offset += 1 + memchr::memmem::find(&ahead, MAGIC).unwrap_or(BLOCK_BYTES) as u64;
            continue;
        };
        if header.version > LOG_VERSION {
            let path = location.path.clone();
            return Err(MergeError::NewerLog {
                path,
                found: header.version,
                supported: LOG_VERSION,
            });
        }
        let start = offset + HEADER_BYTES as u64;
        offset = start + u64::from(header.length);
        let in_log = start - extent.start..offset.min(size) - extent.start;
        let source = match in_memory {
            true => Source::Memory(read_at(&file, start, header.length as usize).map_err(failed)?),
            false => Source::File(location.clone(), in_log),
        };
        let Block(copies) =
            streams.entry(header.stream).or_default().entry(header.sequence).or_default();
        copies.push(Copy { header, source, cut_off: offset > size });
        copies.sort_by_key(|copy| {
            (copy.cut_off, copy.header.checksum.is_none(), u32::MAX - copy.header.length)
        });
    }
    Ok(())
}
