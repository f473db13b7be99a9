//! Calls on stdio streams. The C library's own reads and writes pass no wrapper, so these count the
//! bytes where the program hands them over.
//!
//! `putc_unlocked` and `getc_unlocked` are compiled into the program. So each call also compares the
//! buffer with how the last one left it, and counts the difference as one more operation. Single
//! characters and numbers that the buffer can serve are left to that too, since timing them would
//! cost several times as much as they do.
#![allow(unsafe_code)]

use std::ffi::c_int;

use rankscope_guest::os::descriptors::position;
use rankscope_guest::os::{clock, keeping_errno};
use rankscope_guest::processor::Returned;
use rankscope_guest::stdio::{Buffer, File};
use rankscope_rawlog::file_access::Operation;

use super::call::{Call, descriptor_of, text};
use super::descriptors::{self, Slot};
use super::direct;
use super::recorder::Recorder;
use crate::thread::MAX_GAP_TICKS;
use crate::usage::{Buffered, Name, Stream};

/// No program closes a descriptor behind its stream's back and goes on within this time.
const TRUST_TICKS: u64 = MAX_GAP_TICKS / 16;

/// One number, as XDR writes them.
const UNTIMED_BYTES: usize = 4;

/// A stream on a file that is recorded.
#[derive(Clone, Copy)]
struct Watched {
    stream: File,
    descriptor: c_int,
    slot: &'static Slot,
    recorder: Recorder,
    file: u32,
    start: u64,
}

impl Watched {
    #[inline(always)]
    fn new(stream: File, recorder: impl FnOnce() -> Option<Recorder>) -> Option<Self> {
        let descriptor = stream.descriptor();
        let (slot, recorder) = (descriptors::slot(descriptor)?, recorder()?);
        if recorder.tracer.is_paused() {
            slot.unmark(descriptor);
            return None;
        }
        let (file, start) = slot.file(recorder.tracer, descriptor, TRUST_TICKS)?;
        Some(Self { stream, descriptor, slot, recorder, file, start })
    }

    /// Call it with the stream locked.
    fn take_unseen(&self) -> [usize; 2] {
        let buffer = self.stream.buffer();
        let unseen = self.slot.unseen(self.stream, &buffer);
        self.slot.mark(self.stream, &buffer);
        unseen
    }

    #[inline(never)]
    fn log_unseen(recorder: &Recorder, file: u32, ticks: u64, unseen: [usize; 2]) {
        for (operation, bytes) in [Operation::Write, Operation::Read].into_iter().zip(unseen) {
            if bytes > 0 {
                recorder.log((file, operation), [ticks; 2], bytes as u64, || None);
            }
        }
    }
}

#[inline(always)]
pub fn on(call: Call, operation: Operation, stream: Stream, moved: Buffered) -> Returned {
    let address = match stream {
        Stream::Argument(at) => call.word(at),
        Stream::Input => File::standard_input(),
        Stream::Output => File::standard_output(),
    };
    // SAFETY: the program vouches for its stream.
    let Some(stream) = (unsafe { File::at(address) }) else {
        return if matches!(moved, Buffered::Flushed) { flush_all(call) } else { call.perform() };
    };
    let Some(slot) = descriptors::slot(stream.descriptor()) else { return call.perform() };
    slot.note_thread();
    let bytes = match moved {
        Buffered::Character => 1,
        Buffered::Items(size) => call.word(size).saturating_mul(call.word(size + 1)),
        _ => usize::MAX,
    };
    match moved {
        _ if bytes <= UNTIMED_BYTES && slot.follows(stream) && !Recorder::is_paused() => {
            // Another thread could fill the buffer, and this call would then empty it unseen.
            let _locked = call.usage.locks.then(|| stream.lock());
            if stream.serves(operation == Operation::Write, bytes) {
                return call.perform();
            }
        }
        // A loop may flush nothing after each poll.
        Buffered::Flushed if stream.buffer().pending == 0 && !stream.serves(false, 1) => {
            return call.perform();
        }
        _ => {}
    }
    timed(call, operation, stream, moved)
}

/// Whether the call needs neither timing nor the lock, since no other thread has used the stream.
#[inline(always)]
pub fn is_served_alone(stream: File, is_write: bool, bytes: usize) -> bool {
    let is_alone = |slot: &Slot| slot.follows(stream) && slot.is_of_this_thread();
    bytes <= UNTIMED_BYTES
        && stream.serves(is_write, bytes)
        && descriptors::slot(stream.descriptor()).is_some_and(is_alone)
        && !Recorder::is_paused()
}

#[inline(never)]
fn timed(call: Call, operation: Operation, stream: File, moved: Buffered) -> Returned {
    let recorder = || Recorder::even_if_paused(Some(call.frame.caller()));
    let Some(Watched { descriptor, slot, recorder, file, start, .. }) =
        Watched::new(stream, recorder)
    else {
        return call.perform();
    };
    let locked = call.usage.locks.then(|| stream.lock());
    let before = stream.buffer();
    let unseen = slot.unseen(stream, &before);
    let returned = call.perform();
    let after = stream.buffer();
    slot.mark(stream, &after);
    drop(locked);
    let end = clock::ticks();
    slot.used_until(end);
    if unseen != [0, 0] {
        Watched::log_unseen(&recorder, file, start, unseen);
    }
    let bytes = bytes(call, moved, returned.word(), [&before, &after]) as u64;
    recorder.log((file, operation), [start, end], bytes, || match operation {
        Operation::Write => {
            (position(descriptor)? + after.pending as u64).checked_sub(after.unread? as u64 + bytes)
        }
        Operation::Read => position(descriptor)?.checked_sub(after.unread? as u64 + bytes),
        _ => None,
    });
    returned
}

#[inline(always)]
fn bytes(call: Call, moved: Buffered, returned: usize, [before, after]: [&Buffer; 2]) -> usize {
    let code = returned as c_int;
    match moved {
        Buffered::Flushed | Buffered::Moved => 0,
        Buffered::Items(size) => returned.wrapping_mul(call.word(size)),
        Buffered::Length => (returned as isize).max(0) as usize,
        // SAFETY: it is null, or the line that was read.
        Buffered::ReturnedText => unsafe { text(returned) }.len(),
        Buffered::Scanned => after.read_since(before),
        _ if code < 0 => 0,
        Buffered::Printed => code as usize,
        Buffered::Character => 1,
        Buffered::Text | Buffered::Line => {
            // SAFETY: the C library has written it out.
            unsafe { text(call.word(0)) }.len() + usize::from(matches!(moved, Buffered::Line))
        }
    }
}

/// Counts what is left in the buffer of a stream that is about to end. Returns its descriptor.
fn finish(call: Call, address: usize) -> c_int {
    // SAFETY: the program vouches for its stream.
    let Some(stream) = (unsafe { File::at(address) }) else { return -1 };
    let recorder = || Recorder::even_if_paused(Some(call.frame.caller()));
    if let Some(watched) = Watched::new(stream, recorder) {
        let locked = stream.lock();
        let unseen = watched.take_unseen();
        drop(locked);
        Watched::log_unseen(&watched.recorder, watched.file, watched.start, unseen);
    }
    stream.descriptor()
}

#[inline(never)]
pub fn close(call: Call) -> Returned {
    direct::close(call, finish(call, call.word(0)))
}

#[inline(never)]
pub fn reopen(call: Call) -> Returned {
    descriptors::forget(finish(call, call.word(2)));
    // SAFETY: it returns the stream, or null.
    direct::open(call, Some(Name::Path(0)), |stream| unsafe { descriptor_of(stream) })
}

/// The time goes to the file that has most to write.
#[inline(never)]
fn flush_all(call: Call) -> Returned {
    let recorder = Recorder::even_if_paused(Some(call.frame.caller()));
    let Some((recorder, file)) = recorder.and_then(|by| Some((by, mark_all(by)?))) else {
        return call.perform();
    };
    let (start, returned, end) = (clock::ticks(), call.perform(), clock::ticks());
    recorder.log((file, Operation::Sync), [start, end], 0, || None);
    mark_all(recorder);
    returned
}

/// Counts what is in all buffers, and marks them. Returns the file with the fullest.
fn mark_all(recorder: Recorder) -> Option<u32> {
    let mut fullest = (0, None);
    keeping_errno(|| {
        File::for_each(|stream| {
            let Some(watched) = Watched::new(stream, || Some(recorder)) else { return };
            Watched::log_unseen(&recorder, watched.file, watched.start, watched.take_unseen());
            let pending = stream.buffer().pending;
            fullest = fullest.max((pending, (pending > 0).then_some(watched.file)));
        });
    });
    fullest.1
}

/// Call at exit, when the C library is about to write all buffers out.
pub fn count_buffered() {
    Recorder::even_if_paused(None).and_then(mark_all);
}
