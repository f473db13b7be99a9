//! Which file is behind each descriptor. The wrappers say when one is closed or replaced. Since a
//! bare system call can do that unseen, a descriptor that has been idle is looked at again.

use std::ffi::c_int;
use std::process;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use rankscope_guest::os::descriptors::identity;
use rankscope_guest::os::{clock, shielded};
use rankscope_guest::processor::thread_words;
use rankscope_guest::stdio::{Buffer, File};

use super::names;
use crate::tracer::Tracer;

const UNKNOWN: u32 = 0;
/// A socket, a pipe, a device or the like.
const IGNORED: u32 = u32::MAX;
/// Stands for a stream that has been used without being recorded.
const UNMARKED: usize = 1;
const SEVERAL: usize = 1;
const TOO_HIGH: &str = "access to files through descriptors above 65,535 is not recorded";

/// Only the pages that are touched take memory.
static SLOTS: [Slot; 1 << 16] = [const { Slot::new() }; _];
/// No slot from here on is in use.
static END: AtomicUsize = AtomicUsize::new(0);
static PROCESS: AtomicU32 = AtomicU32::new(0);

pub struct Slot {
    /// The number of its name, or one of the two above.
    file: AtomicU32,
    identity: AtomicU64,
    /// In ticks.
    last_use: AtomicU64,
    /// The address of the stream on it, or 0, and its buffer as the last recorded call left it.
    stream: AtomicUsize,
    pending: AtomicUsize,
    unread: AtomicUsize,
    /// The thread that uses the stream, or 0, or [`SEVERAL`].
    thread: AtomicUsize,
}

pub fn remember_process() {
    PROCESS.store(process::id(), Relaxed);
}

/// A child of `vfork` or `clone` has the tracer's memory, and has run no handler of `fork`.
pub fn is_own_process() -> bool {
    process::id() == PROCESS.load(Relaxed)
}

/// `None` if the descriptor is known to be of no interest.
#[inline(always)]
pub fn slot(descriptor: c_int) -> Option<&'static Slot> {
    SLOTS.get(descriptor as usize).filter(|slot| slot.file.load(Relaxed) != IGNORED)
}

pub fn forget(descriptor: c_int) {
    if let Ok(descriptor) = descriptor.try_into() {
        forget_range(descriptor, descriptor);
    }
}

pub fn forget_range(first: u32, last: u32) {
    let end = END.load(Relaxed).min(last as usize + 1);
    let slots = SLOTS.get(first as usize..end).unwrap_or_default();
    let known = || slots.iter().filter(|slot| slot.is_in_use());
    if known().next().is_some() && is_own_process() {
        known().for_each(|slot| slot.reset(UNKNOWN));
    }
}

/// The file that the program has just opened.
pub fn opened(tracer: &Tracer, descriptor: c_int) -> Option<u32> {
    match SLOTS.get(descriptor as usize) {
        Some(slot) => slot.look(tracer, descriptor),
        None => is_own_process().then(|| tracer.note(TOO_HIGH)).and(None),
    }
}

impl Slot {
    const fn new() -> Self {
        Self {
            file: AtomicU32::new(UNKNOWN),
            identity: AtomicU64::new(0),
            last_use: AtomicU64::new(0),
            stream: AtomicUsize::new(0),
            pending: AtomicUsize::new(0),
            unread: AtomicUsize::new(0),
            thread: AtomicUsize::new(0),
        }
    }

    fn is_in_use(&self) -> bool {
        self.file.load(Relaxed) != UNKNOWN || self.stream.load(Relaxed) != 0
    }

    fn reset(&self, file: u32) {
        self.file.store(file, Relaxed);
        self.last_use.store(0, Relaxed);
        for mark in [&self.stream, &self.pending, &self.unread, &self.thread] {
            mark.store(0, Relaxed);
        }
    }

    /// The file and the time. It is looked at again if it has been idle for `trust_ticks`.
    #[inline(always)]
    pub fn file(&self, tracer: &Tracer, descriptor: c_int, trust_ticks: u64) -> Option<(u32, u64)> {
        let (file, now) = (self.file.load(Relaxed), clock::ticks());
        let is_idle = now.saturating_sub(self.last_use.load(Relaxed)) > trust_ticks;
        if is_idle || matches!(file, UNKNOWN | IGNORED) {
            return self.look(tracer, descriptor).map(|file| (file, clock::ticks()));
        }
        Some((file, now))
    }

    #[inline(always)]
    pub fn used_until(&self, ticks: u64) {
        self.last_use.store(ticks, Relaxed);
    }

    #[inline(never)]
    fn look(&self, tracer: &Tracer, descriptor: c_int) -> Option<u32> {
        is_own_process().then_some(())?;
        let (known, identity) = (self.file.load(Relaxed), identity(descriptor));
        if !matches!(known, UNKNOWN | IGNORED) && identity == Some(self.identity.load(Relaxed)) {
            return Some(known);
        }
        let file = identity.and_then(|_| shielded(|| names::of_descriptor(tracer, descriptor)));
        END.fetch_max(descriptor as usize + 1, Relaxed);
        self.identity.store(identity.unwrap_or(0), Relaxed);
        match known {
            // Another thread may have got here first, and be using the stream.
            UNKNOWN => self.file.store(file.unwrap_or(IGNORED), Relaxed),
            _ => self.reset(file.unwrap_or(IGNORED)),
        }
        file
    }

    /// Whether what the program does to the buffer now will be [found](Self::unseen) later.
    #[inline(always)]
    pub fn follows(&self, stream: File) -> bool {
        self.stream.load(Relaxed) == stream.address()
    }

    #[inline(always)]
    pub fn is_of_this_thread(&self) -> bool {
        self.thread.load(Relaxed) == thread_words() as usize
    }

    #[inline(always)]
    pub fn note_thread(&self) {
        match self.thread.load(Relaxed) {
            0 => self.thread.store(thread_words() as usize, Relaxed),
            SEVERAL => {}
            _ if self.is_of_this_thread() => {}
            _ => self.thread.store(SEVERAL, Relaxed),
        }
    }

    /// The bytes that have been put into the buffer, and taken from it, since the last mark.
    #[inline(always)]
    pub fn unseen(&self, stream: File, buffer: &Buffer) -> [usize; 2] {
        if !self.follows(stream) && self.stream.load(Relaxed) != 0 {
            return [0, 0];
        }
        let taken = |unread| self.unread.load(Relaxed).saturating_sub(unread);
        [buffer.pending.saturating_sub(self.pending.load(Relaxed)), buffer.unread.map_or(0, taken)]
    }

    #[inline(always)]
    pub fn mark(&self, stream: File, buffer: &Buffer) {
        self.stream.store(stream.address(), Relaxed);
        self.pending.store(buffer.pending, Relaxed);
        self.unread.store(buffer.unread.unwrap_or(0), Relaxed);
    }

    /// What is in the buffer by the next mark is left out.
    pub fn unmark(&self, descriptor: c_int) {
        END.fetch_max(descriptor as usize + 1, Relaxed);
        self.stream.store(UNMARKED, Relaxed);
    }
}
