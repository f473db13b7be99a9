//! How a thread finds its state. The pointer has no destructor, so it still works in exit handlers,
//! which may call `MPI_Finalize`.
#![allow(unsafe_code)]

use std::cell::{RefCell, RefMut};
use std::panic::{self, AssertUnwindSafe};

use rankscope_guest::mpi::Mpi;
use rankscope_guest::os::{self, Errno, ThreadExit};
use rankscope_guest::processor::thread_words;

use super::state::Thread;
use crate::log::LogError;
use crate::samples;
use crate::tracer::Tracer;

static RETIREMENT: ThreadExit = ThreadExit::new(ThreadCell::retire);

pub struct ThreadCell {
    /// Borrowed while the tracer works, so that a call which it causes itself passes through.
    thread: RefCell<Option<Box<Thread>>>,
    errno: Errno,
    pub mpi: &'static Mpi,
}

impl ThreadCell {
    /// The calling thread's, if it has one yet.
    #[inline(always)]
    pub fn existing() -> Option<&'static Self> {
        // SAFETY: the word is null, or what `set` stored on this thread.
        unsafe { (thread_words().read() as *const Self).as_ref() }
    }

    fn set(cell: Option<&'static Self>) {
        // SAFETY: writes only this thread's copy of the word.
        unsafe { thread_words().cast::<Option<&Self>>().write(cell) }
    }

    #[inline(always)]
    pub fn current(tracer: &'static Tracer) -> Option<&'static Self> {
        Self::existing().or_else(|| Self::create_shielded(tracer))
    }

    #[cold]
    #[inline(never)]
    fn create_shielded(tracer: &'static Tracer) -> Option<&'static Self> {
        // A signal handler may have been quicker.
        os::shielded(|| Self::existing().or_else(|| Self::create(tracer)))
    }

    fn create(tracer: &'static Tracer) -> Option<&'static Self> {
        let thread = Thread::new(tracer).inspect_err(|cause| tracer.stop(cause)).ok()?;
        samples::threads::give_number(thread.stream.thread());
        let cell = Box::leak(Box::new(Self {
            thread: RefCell::new(Some(Box::new(thread))),
            errno: Errno::of_this_thread(),
            mpi: &tracer.mpi,
        }));
        Self::set(Some(cell));
        RETIREMENT.arm();
        os::background::keep_running_for_this_thread();
        Some(cell)
    }

    /// Leaves the thread's stream to the next new thread, which a later destructor that calls MPI
    /// counts as.
    fn retire() {
        let cell = Self::existing().inspect(|_| Self::set(None));
        let thread = cell.and_then(|cell| cell.thread.try_borrow_mut().ok()?.take());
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
        let result = panic::catch_unwind(AssertUnwindSafe(
            // So that each wrapper's constants fold into the work.
            #[inline(always)]
            || work(&mut thread),
        ));
        let result = result.map_err(|panic| tracer.stop(&LogError::from_panic(panic))).ok();
        self.errno.set(errno);
        result
    }
}

/// For callbacks from other libraries: does nothing unless the process is being recorded.
pub fn with_current<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    ThreadCell::current(Tracer::recording()?)?.with(work)
}
