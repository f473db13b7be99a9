//! One thread's stream of events.

use rankscope_guest::os::{clock, shielded};
use rankscope_rawlog::block::FIRST_THREAD;
use rankscope_rawlog::event::Marker;
use rankscope_rawlog::{Counters, MAX_WORDS, Poll, Position, Written};

use crate::log::{BlockWriter, FULL, LogError};
use crate::tracer::Tracer;

/// A block is normally stored between calls, a little before it is full.
const NEARLY_FULL: usize = FULL - 1024;
/// Polls further apart than this (about 0.1 ms) have computation between them, and are not folded.
const MAX_POLL_GAP_TICKS: u64 = 1 << 18;

pub struct Stream {
    tracer: &'static Tracer,
    writer: BlockWriter,
}

impl Stream {
    pub fn open(tracer: &'static Tracer) -> Result<Self, LogError> {
        Ok(Self { tracer, writer: tracer.log.new_thread(|| tracer.past())? })
    }

    /// For a thread that only uses files, and whose samples have this number.
    pub fn for_files(tracer: &'static Tracer, thread: Option<u32>) -> Result<Self, LogError> {
        Ok(Self { tracer, writer: tracer.log.new_file_stream(thread, || tracer.past())? })
    }

    /// The thread's number in the trace.
    pub fn thread(&self) -> u32 {
        self.writer.header.stream - FIRST_THREAD
    }

    #[inline(always)]
    pub fn write(&mut self, words: &[u64], now: impl FnOnce() -> u64) -> Written {
        let (tracer, writer) = (self.tracer, &mut self.writer);
        if words.len() <= MAX_WORDS && writer.encoder.length() <= FULL {
            return writer.encoder.write(&mut writer.block, words, now);
        }
        writer.write_long(words, now, |writer| store(tracer, writer))
    }

    /// Of the last record.
    #[inline(always)]
    pub fn ticks(&self) -> u64 {
        self.writer.encoder.ticks()
    }

    /// The current block's number, if it has room for a call without being stored.
    #[inline(always)]
    pub fn roomy_block(&self) -> Option<u32> {
        (self.writer.encoder.length() <= NEARLY_FULL).then(|| self.writer.encoder.block())
    }

    /// Only for a shape of the [`Self::roomy_block`].
    #[inline(always)]
    pub fn repeat(&mut self, shape: u32, now: impl FnOnce() -> u64) {
        self.writer.encoder.repeat(&mut self.writer.block, shape, now);
    }

    /// Only after [`Self::roomy_block`]. Returns the record's number.
    #[inline(never)]
    pub fn write_short(&mut self, words: &[u64], ticks: u64) -> u32 {
        self.writer.encoder.write(&mut self.writer.block, words, || ticks).shape
    }

    /// Only after [`Self::roomy_block`].
    pub fn write_counting(&mut self, words: &[u64], ticks: u64) -> Counters {
        self.writer.encoder.write_counting(&mut self.writer.block, words, ticks)
    }

    /// Only for a record of the current block.
    #[inline(always)]
    pub fn update(&mut self, counters: Counters, values: [u64; 4]) {
        self.writer.encoder.update(&mut self.writer.block, counters, values);
    }

    #[inline(always)]
    pub fn position(&self) -> Position {
        self.writer.encoder.position()
    }

    /// As [`rankscope_rawlog::Encoder::take_back`].
    pub fn take_back(&mut self, kept: Written, records: [Written; 2]) -> bool {
        self.writer.encoder.take_back(&mut self.writer.block, kept, records)
    }

    /// As [`rankscope_rawlog::Encoder::take_back_last`].
    pub fn take_back_last(&mut self, last: Written, before: u64) -> bool {
        self.writer.encoder.take_back_last(&mut self.writer.block, last, before)
    }

    /// `needs_entry` is told whether the poll continues a run, and says whether a count will not do.
    #[inline]
    pub fn write_empty_poll(&mut self, poll: &Poll, needs_entry: impl FnOnce(bool) -> bool) {
        let BlockWriter { encoder, block, .. } = &mut self.writer;
        let continues_run = encoder.continues_run(poll.entry, MAX_POLL_GAP_TICKS);
        match (continues_run, needs_entry(continues_run)) {
            _ if encoder.length() > FULL => drop(self.write(poll.exit, || poll.returned)),
            (false, _) => encoder.begin_run(block, poll),
            (true, true) => encoder.extend_run(block, poll),
            (true, false) => encoder.fold(block, poll),
        }
    }

    /// Stores a nearly full block now, where the time that it takes can be told from a call's.
    #[inline(always)]
    pub fn between_calls(&mut self) {
        if self.writer.encoder.length() > NEARLY_FULL {
            self.flush();
        }
    }

    #[cold]
    fn flush(&mut self) {
        let start = clock::ticks();
        if store(self.tracer, &mut self.writer) {
            let end = clock::ticks();
            Marker::Flushed { ticks: end.saturating_sub(start) }
                .encode(|words| self.write(words, || end));
        }
    }

    pub fn close(mut self) {
        Marker::Ended.encode(|words| self.write(words, clock::ticks));
        self.tracer.log.recycle(self.writer);
    }
}

/// On failure the block stays as it is, in the `.rsopen` file, and the recording ends.
fn store(tracer: &Tracer, writer: &mut BlockWriter) -> bool {
    shielded(|| {
        tracer.log.store(writer, || tracer.past()).inspect_err(|cause| tracer.stop(cause)).is_ok()
    })
}
