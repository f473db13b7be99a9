//! An encoder on an open block.

use rankscope_guest::os::clock;
use rankscope_rawlog::block::{BLOCK_BYTES, HEADER_BYTES, Header};
use rankscope_rawlog::{Encoder, MAX_RECORD_BYTES, Page, Written, parts};

use super::open_block::OpenBlock;

/// Past this length the next record might not fit.
pub const FULL: usize = BLOCK_BYTES - HEADER_BYTES - MAX_RECORD_BYTES;

pub struct BlockWriter {
    pub encoder: Encoder,
    pub block: OpenBlock,
    pub header: Header,
}

impl BlockWriter {
    pub fn new(mut block: OpenBlock, stream: u32) -> Self {
        let header = Header::open(stream, 0, clock::ticks());
        block.reset(header);
        Self { encoder: Encoder::new(header.ticks), block, header }
    }

    pub fn committed(&mut self) -> (Header, &[u8]) {
        (self.header, &self.block.payload()[..self.encoder.length()])
    }

    /// Call once the committed bytes are stored elsewhere.
    pub fn next_block(&mut self) {
        self.header =
            Header::open(self.header.stream, self.header.sequence + 1, self.encoder.ticks());
        self.encoder.next_block();
        self.block.reset(self.header);
    }

    /// Writes a record of any length. `make_room` must start a new block, or return false.
    #[inline(never)]
    pub fn write_long(
        &mut self,
        words: &[u64],
        now: impl FnOnce() -> u64,
        mut make_room: impl FnMut(&mut Self) -> bool,
    ) -> Written {
        for (part, is_last) in parts(words) {
            if self.encoder.length() > FULL && !make_room(self) {
                break;
            } else if is_last {
                return self.encoder.write(&mut self.block, part, now);
            }
            self.encoder.write_prefix(&mut self.block, part);
        }
        Written::default()
    }
}
