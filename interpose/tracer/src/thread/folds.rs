//! Folds small operations on files: one record for each file and kind, which grows in place until
//! anything else is logged. So a fold never spans an MPI call.

use rankscope_rawlog::event::Marker;
use rankscope_rawlog::file_access::{Amounts, FileAccess, Purpose};
use rankscope_rawlog::{COUNTER_LIMIT, Counters, Position};

use super::stream::Stream;

/// A larger operation has a record of its own.
const SMALL_BYTES: u64 = 64 << 10;
/// Operations further apart than this (0.5 to 2 ms) have computation between them.
pub const MAX_GAP_TICKS: u64 = 1 << 21;
/// From 15 to 70 ms, so that a timeline still shows when the work was done.
const MAX_SPAN_TICKS: u64 = 1 << 26;

/// An operation that has returned.
#[derive(Clone, Copy)]
pub struct Done {
    pub purpose: Purpose,
    pub start: u64,
    pub end: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Default)]
struct Fold {
    /// The code of its purpose, or 0.
    purpose: u32,
    counters: Counters,
    start: u64,
    amounts: Amounts,
}

#[derive(Default)]
pub struct FileFolds {
    /// They are open while the stream is still here.
    position: Position,
    block: Option<u32>,
    folds: [Fold; 16],
    /// How many have begun since anything else was logged.
    begun: usize,
}

impl FileFolds {
    /// False if the operation needs a record.
    #[inline(always)]
    pub fn extend(&mut self, done: &Done, stream: &mut Stream) -> bool {
        if stream.position() != self.position || done.bytes >= SMALL_BYTES {
            return false;
        }
        let mut open = self.folds.iter_mut().take(self.begun);
        let Some(fold) = open.find(|fold| fold.purpose == done.purpose.code()) else {
            return false;
        };
        let Amounts { count, inside_ticks, span_ticks, bytes } = fold.amounts;
        let amounts = Amounts {
            count: count + 1,
            inside_ticks: inside_ticks + done.end.saturating_sub(done.start),
            span_ticks: done.end.saturating_sub(fold.start),
            bytes: bytes + done.bytes,
        };
        // One that began before the last ended has been interrupted by it, in a signal handler.
        let fits = done.start.wrapping_sub(fold.start + span_ticks) <= MAX_GAP_TICKS
            && amounts.span_ticks < MAX_SPAN_TICKS
            && (amounts.count | amounts.bytes) < COUNTER_LIMIT;
        if fits {
            fold.amounts = amounts;
            stream.update(fold.counters, amounts.words());
        }
        fits
    }

    /// Writes the operation's record.
    pub fn begin(&mut self, done: &Done, site: u32, offset: Option<u64>, stream: &mut Stream) {
        let Done { purpose, start, end, bytes } = *done;
        let ticks = end.saturating_sub(start);
        let amounts = Amounts { count: 1, inside_ticks: ticks, span_ticks: ticks, bytes };
        let marker =
            Marker::File(FileAccess { purpose, site, offset, first_ticks: ticks, amounts });
        self.block = stream.roomy_block();
        if stream.position() != self.position {
            self.begun = 0;
        }
        for fold in self.folds.iter_mut().filter(|fold| fold.purpose == purpose.code()) {
            fold.purpose = 0;
        }
        if self.block.is_some() && bytes < SMALL_BYTES && ticks < MAX_SPAN_TICKS {
            let counters = marker.encode(|words| stream.write_counting(words, end));
            let ended = self.folds.iter().take(self.begun).position(|fold| fold.purpose == 0);
            let place = ended.unwrap_or(self.begun % self.folds.len());
            self.folds[place] = Fold { purpose: purpose.code(), counters, start, amounts };
            self.begun += usize::from(ended.is_none());
        } else {
            marker.encode(|words| stream.write(words, || end));
        }
    }

    /// Follows [`Self::begin`]. The records between the two end no fold.
    pub fn keep_open(&mut self, stream: &Stream) {
        if self.block.is_none() || stream.roomy_block() != self.block {
            self.begun = 0;
        }
        self.position = stream.position();
    }
}
