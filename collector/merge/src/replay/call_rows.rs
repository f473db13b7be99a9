//! Writes the `calls` table, and recognises the calls that repeat an earlier one.

use std::path::Path;

use rankscope_builder::RowCounts;
use rankscope_trace::rows::Call;
use rankscope_trace::{CallWriter, Pattern, Timing, TraceError};

use super::operations::Columns;

const SLOT_BITS: u32 = 9;

/// All that the row of a plain call follows from, but for its timing.
#[derive(Clone, Copy, Default)]
pub struct Key([u64; 6]);

impl Key {
    #[inline(always)]
    pub fn new([rank, thread, function, site]: [u32; 4], columns: &Columns) -> Self {
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let &Columns { bytes, peer, tag, comm, object } = columns;
        let present = [peer.is_some(), tag.is_some(), comm.is_some(), object.is_some()];
        let [peer, tag] = [peer, tag].map(|value| value.unwrap_or(0).cast_unsigned());
        let (whose, what) = (pair(rank, thread), pair(function, site));
        let handles = pair(comm.unwrap_or(0), object.unwrap_or(0));
        Self([
            whose,
            what,
            bytes,
            pair(peer, tag),
            handles,
            u32::from_le_bytes(present.map(u8::from)).into(),
        ])
    }

    #[inline(always)]
    fn slot(&self) -> usize {
        let [_, what, bytes, envelope, ..] = self.0;
        let mixed = what ^ bytes.rotate_left(40) ^ envelope.rotate_left(16);
        (mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize
    }

    /// Without a branch for each word, or a trip through memory.
    #[inline(always)]
    fn equals(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).fold(0, |differences, (own, other)| differences | own ^ other)
            == 0
    }
}

pub struct CallRows {
    writer: CallWriter,
    recent: Box<[(Key, Pattern); 1 << SLOT_BITS]>,
}

impl CallRows {
    pub fn create(trace_dir: &Path, part: usize) -> Result<Self, TraceError> {
        let recent = Box::new([Default::default(); _]);
        Ok(Self { writer: CallWriter::create(trace_dir, part)?, recent })
    }

    /// `row` gives the rest, unless a recent call had the same `key`.
    #[inline(always)]
    pub fn push(&mut self, timing: Timing, key: Option<Key>, row: impl FnOnce() -> Call) {
        let mut unique = Pattern::default();
        let mut pattern = &mut unique;
        if let Some(key) = key {
            let slot = &mut self.recent[key.slot()];
            if !slot.0.equals(&key) {
                *slot = (key, Pattern::default());
            }
            pattern = &mut slot.1;
        }
        self.writer.push(timing, pattern, row);
    }

    pub fn finish(self, rows: &mut RowCounts) -> Result<(), TraceError> {
        self.writer.finish(rows)
    }
}
