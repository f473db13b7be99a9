//! Reads a plain or gzipped file in blocks of whole lines.

use std::io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
use std::io::Read;
use std::path::Path;

use rankscope_text::open_unpacked;
use rankscope_trace::TraceError;

use crate::FormatError;

const BLOCK_BYTES: u64 = 4 << 20;
/// The header of a million ranks takes a fifth of this.
const LONGEST_LINE: usize = 64 << 20;

pub struct Blocks<'a> {
    path: &'a Path,
    input: Box<dyn Read + Send>,
    /// The start of a line that the last block did not end.
    rest: Vec<u8>,
    next_line: u64,
    /// The first block, until it is read.
    peeked: Option<Vec<u8>>,
    has_ended: bool,
    /// The compressed data stops short.
    pub is_cut_off: bool,
}

impl<'a> Blocks<'a> {
    pub fn open(path: &'a Path) -> Result<Self, TraceError> {
        let input = open_unpacked(path).map_err(|cause| TraceError::read(path, cause))?;
        Ok(Self {
            path,
            input,
            rest: Vec::new(),
            next_line: 1,
            peeked: None,
            has_ended: false,
            is_cut_off: false,
        })
    }

    /// The first block, which [`Self::read`] will return too.
    pub fn peek(&mut self) -> Result<&[u8], FormatError> {
        let mut first = Vec::new();
        self.read(&mut first)?;
        Ok(self.peeked.insert(first).as_slice())
    }

    /// Returns the number of the block's first line. Only the file's last line may lack its end.
    pub fn read(&mut self, block: &mut Vec<u8>) -> Result<Option<u64>, FormatError> {
        if let Some(first) = self.peeked.take() {
            *block = first;
            return Ok(Some(1));
        }
        block.clear();
        block.append(&mut self.rest);
        while !self.has_ended {
            let known = block.len();
            block.reserve(BLOCK_BYTES as usize);
            match self.input.by_ref().take(BLOCK_BYTES).read_to_end(block) {
                Ok(bytes) => self.has_ended = (bytes as u64) < BLOCK_BYTES,
                Err(cause) if cause.kind() == UnexpectedEof => {
                    (self.has_ended, self.is_cut_off) = (true, true)
                }
                Err(cause) if matches!(cause.kind(), InvalidInput | InvalidData) => {
                    let cause = format!("cannot unpack: {cause}");
                    return Err(FormatError::file(self.path, cause, "copy the trace again"));
                }
                Err(cause) => return Err(TraceError::read(self.path, cause).into()),
            }
            if let Some(end) = memchr::memrchr(b'\n', &block[known..]).filter(|_| !self.has_ended) {
                self.rest.extend(block.drain(known + end + 1..));
                break;
            } else if block.len() > LONGEST_LINE {
                let cause = format!("it is longer than the limit of {} MiB", LONGEST_LINE >> 20);
                let path = self.path.to_owned();
                return Err(FormatError::Line { path, line: self.next_line, cause });
            }
        }
        let first = self.next_line;
        self.next_line += memchr::memchr_iter(b'\n', block).count() as u64;
        Ok((!block.is_empty()).then_some(first))
    }

    /// Nothing more is read.
    pub fn stop(&mut self) {
        (self.has_ended, self.rest) = (true, Vec::new());
    }
}
