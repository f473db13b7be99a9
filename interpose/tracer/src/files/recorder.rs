//! Decides whether the calling thread's file access is recorded now, and logs it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_guest::frame::Registers;
use rankscope_guest::os::is_on_own_stack;
use rankscope_rawlog::file_access::{Operation, Purpose};

use crate::thread::{Done, FileOnlyThread, ThreadCell};
use crate::tracer::Tracer;

/// MPI has started, and is not shutting down.
pub static IS_ON: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub struct Recorder {
    pub tracer: &'static Tracer,
    in_mpi: bool,
    caller: Option<Registers>,
}

impl Recorder {
    /// `None` for the tracer's own work, and for MPI's unless that is MPI-IO.
    #[inline(always)]
    pub fn even_if_paused(caller: Option<Registers>) -> Option<Self> {
        let tracer = Tracer::recording().filter(|_| IS_ON.load(Relaxed) && !is_on_own_stack())?;
        let in_mpi = match ThreadCell::existing() {
            Some(cell) => {
                let thread = cell.borrow().filter(|thread| thread.repeating == 0)?;
                thread.open.last().map_or(Some(false), |call| call.uses_files.then_some(true))?
            }
            None => false,
        };
        Some(Self { tracer, in_mpi, caller })
    }

    #[inline(always)]
    pub fn new(caller: Registers) -> Option<Self> {
        Self::even_if_paused(Some(caller)).filter(|recorder| !recorder.tracer.is_paused())
    }

    #[inline(always)]
    pub fn is_paused() -> bool {
        Tracer::installed().is_some_and(Tracer::is_paused)
    }

    /// The offset is asked for only if the operation needs a record of its own.
    #[inline(always)]
    pub fn log(
        &self,
        (file, operation): (u32, Operation),
        [start, end]: [u64; 2],
        bytes: u64,
        offset: impl Fn() -> Option<u64>,
    ) {
        let purpose = Purpose { file, operation, in_mpi: self.in_mpi };
        let done = Done { purpose, start, end, bytes };
        let is_folded = match ThreadCell::existing() {
            Some(cell) => cell.borrow().is_some_and(|mut thread| thread.fold_file_access(&done)),
            None => FileOnlyThread::fold(&done),
        };
        if !is_folded {
            self.log_apart(&done, &offset);
        }
    }

    #[inline(never)]
    fn log_apart(&self, done: &Done, offset: &dyn Fn() -> Option<u64>) {
        let Some(cell) = ThreadCell::existing() else {
            return FileOnlyThread::log(self.tracer, done, self.caller, offset());
        };
        cell.with(|thread| {
            let site = self.caller.map_or(0, |caller| thread.sites.path(caller));
            thread.log_file_access(done, site, offset());
        });
    }
}
