//! The state of a thread that uses files, but has no calls or regions. Its stream is apart from the
//! threads', so that it gets no row in the timeline and no share in the efficiencies.
//!
//! It may first be needed in a signal handler, or inside `malloc`, so nothing here calls that.
#![allow(unsafe_code)]

use std::cell::{RefCell, RefMut};
use std::panic::{self, AssertUnwindSafe};

use rankscope_guest::frame::Registers;
use rankscope_guest::os::{self, Stack, ThreadExit};
use rankscope_guest::processor::thread_words;

use super::folds::{Done, FileFolds};
use super::stream::Stream;
use crate::log::LogError;
use crate::samples;
use crate::sites::SiteFinder;
use crate::tracer::Tracer;

static RETIREMENT: ThreadExit = ThreadExit::new(FileOnlyThread::retire);

pub struct FileOnlyThread {
    stream: Stream,
    sites: SiteFinder,
    folds: FileFolds,
}

fn word() -> *mut Option<Box<RefCell<FileOnlyThread>>> {
    thread_words().wrapping_add(2).cast()
}

impl FileOnlyThread {
    /// Call when the library is loaded: only the first keys of thread-specific data need no `malloc`.
    pub fn prepare() {
        RETIREMENT.arm();
    }

    #[inline(always)]
    fn cell() -> Option<&'static RefCell<Self>> {
        // SAFETY: the word is this thread's own, and is emptied only when the thread ends.
        unsafe { (*word()).as_deref() }
    }

    #[inline(always)]
    fn borrow() -> Option<RefMut<'static, Self>> {
        Self::cell()?.try_borrow_mut().ok()
    }

    /// Call it shielded.
    fn create(tracer: &'static Tracer) -> Result<(), LogError> {
        if Self::cell().is_none() {
            let stream = Stream::for_files(tracer, samples::threads::number_without_stream())?;
            let sites = SiteFinder::new(tracer, Stack::unexplored());
            let thread = Self { stream, sites, folds: FileFolds::default() };
            // SAFETY: the word is this thread's own, and empty.
            unsafe { word().write(Some(Box::new(thread.into()))) };
            RETIREMENT.arm();
        }
        Ok(())
    }

    fn retire() {
        // SAFETY: the thread has left all frames that used it.
        let thread = unsafe { word().replace(None) };
        if let (Some(thread), Some(_)) = (thread, Tracer::recording()) {
            thread.into_inner().stream.close();
        }
    }

    /// False if the operation needs a record.
    #[inline(always)]
    pub fn fold(done: &Done) -> bool {
        Self::borrow().is_some_and(|mut thread| {
            let Self { stream, folds, .. } = &mut *thread;
            folds.extend(done, stream)
        })
    }

    pub fn log(
        tracer: &'static Tracer,
        done: &Done,
        caller: Option<Registers>,
        offset: Option<u64>,
    ) {
        let log = || {
            Self::create(tracer)?;
            if let Some(Self { stream, sites, folds }) = Self::borrow().as_deref_mut() {
                caller.inspect(|caller| sites.stack.explore_down_to(caller.sp));
                folds.begin(done, caller.map_or(0, |caller| sites.path(caller)), offset, stream);
                stream.between_calls();
                folds.keep_open(stream);
            }
            Ok(())
        };
        os::shielded(|| {
            let logged = panic::catch_unwind(AssertUnwindSafe(log)).map_err(LogError::from_panic);
            logged.flatten().unwrap_or_else(|cause| tracer.stop(&cause));
        });
    }
}
