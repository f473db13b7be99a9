//! The `.rslog` file, to which finished blocks are appended.

use std::io;

use rankscope_guest::os::clock;
use rankscope_guest::os::files::GuardedFile;
use rankscope_rawlog::block::{HEADER_BYTES, Header};

pub fn write_sealed(
    file: &GuardedFile,
    offset: u64,
    header: Header,
    payload: &[u8],
) -> io::Result<()> {
    file.write_at(&[&header.sealed(payload).to_bytes(), payload].concat(), offset)
}

/// A place at which the file can be cut.
#[derive(Clone, Copy)]
pub struct Mark {
    offset: u64,
    /// Later than every event before it.
    pub ticks: u64,
}

pub struct SealedFile {
    file: &'static GuardedFile,
    pub bytes: u64,
    marks: Vec<Mark>,
}

impl SealedFile {
    pub fn new(file: &'static GuardedFile) -> Self {
        Self { file, bytes: 0, marks: vec![Mark { offset: 0, ticks: clock::ticks() }] }
    }

    pub fn append(&mut self, header: Header, payload: &[u8]) -> io::Result<()> {
        write_sealed(self.file, self.bytes, header, payload)?;
        self.bytes += (HEADER_BYTES + payload.len()) as u64;
        if self.marks.last().is_some_and(|last| self.bytes > last.offset + last.offset / 16) {
            self.marks.push(Mark { offset: self.bytes, ticks: clock::ticks() });
        }
        Ok(())
    }

    pub fn last_mark_within(&self, bytes: u64) -> Mark {
        self.marks[self.marks.partition_point(|mark| mark.offset <= bytes) - 1]
    }

    /// Shows `keeps` each block after the mark, and closes the file up over those that it rejects.
    pub fn thin_out(
        &mut self,
        from: Mark,
        mut keeps: impl FnMut(Header, &[u8]) -> bool,
    ) -> io::Result<()> {
        let (mut offset, mut kept) = (from.offset, Vec::new());
        while let Some((header, payload)) = self.read(offset) {
            offset += (HEADER_BYTES + payload.len()) as u64;
            if keeps(header, &payload) {
                kept.push((header, payload));
            }
        }
        self.file.truncate(from.offset)?;
        self.bytes = from.offset;
        self.marks.retain(|mark| mark.offset <= from.offset);
        // Some file systems free the space only when they commit.
        self.file.sync();
        kept.into_iter().try_for_each(|(header, payload)| self.append(header, &payload))
    }

    fn read(&self, offset: u64) -> Option<(Header, Vec<u8>)> {
        (offset < self.bytes).then_some(())?;
        let header = Header::parse(&self.file.read_at(HEADER_BYTES, offset).ok()?)?;
        let payload =
            self.file.read_at(header.length as usize, offset + HEADER_BYTES as u64).ok()?;
        header.accepts(&payload).then_some((header, payload))
    }
}
