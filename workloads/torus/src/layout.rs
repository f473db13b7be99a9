//! Where an exchange's blocks lie in the caller's buffers.

use std::ops::Range;

use crate::{Block, Error};

/// Its blocks to receive overlap nowhere, and each is as long as the block that is sent to it.
pub struct Layout {
    pub send: Vec<Block>,
    pub receive: Vec<Block>,
    /// The least lengths of the buffers.
    pub send_end: usize,
    pub receive_end: usize,
    /// No block to receive overlaps one to send, if the two buffers are one.
    pub fits_in_place: bool,
}

impl Layout {
    /// `sent` blocks of `length` in a row, and `received` of them.
    pub fn packed(sent: usize, received: usize, length: usize) -> Result<Self, Error> {
        check_length(length)?;
        let row = |count| (0..count).map(|at| (at * length..(at + 1) * length).into()).collect();
        Self::of(row(sent), row(received))
    }

    pub fn scattered(send: Vec<Block>, receive: Vec<Block>, offsets: usize) -> Result<Self, Error> {
        if let Some(found) = [send.len(), receive.len()].into_iter().find(|&n| n != offsets) {
            return Err(Error::BlockCount { found, expected: offsets });
        }
        for (index, (sent, received)) in send.iter().zip(&receive).enumerate() {
            let (sent, received) = (sent.len(), received.len());
            check_length(sent)?;
            if sent != received {
                return Err(Error::BlockLengths { index, sent, received });
            }
        }
        Self::of(send, receive)
    }

    fn of(send: Vec<Block>, receive: Vec<Block>) -> Result<Self, Error> {
        let mut written: Vec<_> = runs(&receive).collect();
        written.sort_unstable_by_key(|run| run.start);
        if written.windows(2).any(|pair| pair[0].end > pair[1].start) {
            return Err(Error::Overlap);
        }
        let fits_in_place = runs(&send).all(|read| {
            let next = written.partition_point(|run| run.end <= read.start);
            written.get(next).is_none_or(|run| run.start >= read.end)
        });
        let end = |blocks| runs(blocks).map(|run| run.end).max().unwrap_or(0);
        let (send_end, receive_end) = (end(&send), end(&receive));
        Ok(Self { send, receive, send_end, receive_end, fits_in_place })
    }

    pub fn lengths(&self) -> Vec<usize> {
        self.receive.iter().map(Block::len).collect()
    }
}

fn runs(blocks: &[Block]) -> impl Iterator<Item = &Range<usize>> {
    blocks.iter().flat_map(|block| &block.runs)
}

fn check_length(length: usize) -> Result<(), Error> {
    i32::try_from(length).map(drop).map_err(|_| Error::BlockTooLong)
}
