//! The state that each thread keeps for itself.

use std::cell::{RefCell, RefMut};
use std::panic::{self, AssertUnwindSafe};

use rankscope_rawlog::event::Marker;
use rustc_hash::FxHashMap;

use crate::linking::thread_word;
use crate::log::{LogError, Stream};
use crate::mpi::Mpi;
use crate::os::counters::Counters;
use crate::os::{self, Errno, ThreadExit, clock};
use crate::record::repeat::Memo;
use crate::record::{HandleCaches, PollHistory, RequestLists, Scratch};
use crate::sites::SiteFinder;
use crate::tracer::Tracer;

static RETIREMENT: ThreadExit = ThreadExit::new(ThreadCell::retire);

pub struct OpenCall {
    pub sp: usize,
    pub pc: usize,
    pub logged: bool,
}

pub struct Thread {
    pub tracer: &'static Tracer,
    pub stream: Stream,
    pub sites: SiteFinder,
    pub handles: HandleCaches,
    pub memo: Memo,
    pub lists: RequestLists,
    pub polls: PollHistory,
    /// The calls in progress, outermost first.
    pub open: Vec<OpenCall>,
    /// The stack pointer of a call in progress that took the short cut, and is not in `open`; else 0.
    pub repeating: usize,
    /// That call's return address. Each empty poll clears it, and so can tell if such a call came between.
    pub repeating_pc: usize,
    /// Taken by a call for as long as MPI may write to it.
    pub spare: Option<Box<Scratch>>,
    pub words: Vec<u64>,
    pub region_ids: FxHashMap<Vec<u8>, u32>,
    pub counters: Option<Counters>,
}

impl Thread {
    pub fn mark(&mut self, marker: Marker) {
        marker.encode(|words| self.stream.write(words, clock::ticks));
    }
}

pub struct ThreadCell {
    /// Borrowed while the tracer works, so that a call which it causes itself passes through.
    thread: RefCell<Option<Box<Thread>>>,
    errno: Errno,
    pub mpi: &'static Mpi,
}

impl ThreadCell {
    #[inline(always)]
    pub fn current(tracer: &'static Tracer) -> Option<&'static Self> {
        thread_word::get().or_else(|| Self::create_shielded(tracer))
    }

    #[cold]
    #[inline(never)]
    fn create_shielded(tracer: &'static Tracer) -> Option<&'static Self> {
        // A signal handler may have been quicker.
        os::shielded(|| thread_word::get().or_else(|| Self::create(tracer)))
    }

    fn create(tracer: &'static Tracer) -> Option<&'static Self> {
        let stream = Stream::open(tracer).inspect_err(|cause| tracer.stop(cause)).ok()?;
        let thread = Thread {
            tracer,
            stream,
            sites: SiteFinder::new(),
            handles: HandleCaches::default(),
            memo: Memo::default(),
            lists: RequestLists::default(),
            polls: PollHistory::default(),
            open: Vec::new(),
            repeating: 0,
            repeating_pc: 0,
            spare: None,
            words: Vec::new(),
            region_ids: FxHashMap::default(),
            counters: tracer.settings.counters.then(|| Counters::open(|text| tracer.note(text))),
        };
        let cell = Box::leak(Box::new(Self {
            thread: RefCell::new(Some(Box::new(thread))),
            errno: Errno::of_this_thread(),
            mpi: &tracer.mpi,
        }));
        thread_word::set(Some(cell));
        RETIREMENT.arm();
        os::background::keep_running_for_this_thread();
        Some(cell)
    }

    /// Gives the thread's open block to the next new thread. A later destructor that calls MPI
    /// starts a new stream.
    fn retire() {
        let thread = thread_word::get()
            .inspect(|_| thread_word::set(None))
            .and_then(|cell| cell.thread.try_borrow_mut().ok()?.take());
        if let (Some(thread), Some(_)) = (thread, Tracer::recording()) {
            thread.stream.close();
        }
    }

    /// For work that makes no system call and cannot panic.
    #[inline(always)]
    pub fn borrow(&self) -> Option<RefMut<'_, Box<Thread>>> {
        RefMut::filter_map(self.thread.try_borrow_mut().ok()?, Option::as_mut).ok()
    }

    /// Runs the tracer's own work. The program sees neither its `errno` nor its panics.
    #[inline(always)]
    pub fn with<T>(&self, work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
        let (tracer, mut thread) = (Tracer::recording()?, self.borrow()?);
        let errno = self.errno.get();
        let result = panic::catch_unwind(AssertUnwindSafe(|| work(&mut thread)));
        let result = result.map_err(|panic| tracer.stop(&LogError::from_panic(panic))).ok();
        self.errno.set(errno);
        result
    }
}

/// For callbacks from other libraries: does nothing unless the process is being recorded.
pub fn with_current(work: impl FnOnce(&mut Thread)) {
    if let Some(cell) = Tracer::recording().and_then(ThreadCell::current) {
        cell.with(work);
    }
}
