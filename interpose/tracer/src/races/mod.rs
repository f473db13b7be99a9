//! The tracer's side of the data race detector. None of it runs, and no label is sent, unless an
//! instrumented program [attaches](attach) its detector.
//!
//! [`calls`] then stands in front of the ordinary wrappers. It describes each call as an
//! [`operation`], shows its buffers to the detector, and has the [`mailbox`] carry labels along with
//! the data. This goes on when the recording ends, since other ranks wait for those labels.

mod attach;
mod calls;
mod collective;
mod layout;
mod mailbox;
mod operation;
mod post;
mod requests;
mod roll_call;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

pub use calls::watched;
use rankscope_detector_interface::Detector;
use rankscope_rawlog::definition::Shutdown;

use crate::mpi::comms;
use crate::os::clock;
use crate::tracer::Tracer;

static WATCHER: OnceLock<Watcher> = OnceLock::new();

struct Watcher {
    tracer: &'static Tracer,
    detector: &'static Detector,
    comms: Mutex<comms::Comms>,
    layouts: Mutex<layout::Layouts>,
    requests: Mutex<requests::Requests>,
    /// `None` unless MPI is running and every rank is instrumented.
    mailbox: Mutex<Option<mailbox::Mailbox>>,
    started_mpi: AtomicBool,
    /// Findings could be false from now on.
    failed: AtomicBool,
}

pub fn is_attached() -> bool {
    WATCHER.get().is_some()
}

/// Drops all later findings, since some order is no longer seen.
pub fn distrust() {
    if WATCHER.get().is_some_and(|watcher| !watcher.failed.swap(true, Relaxed)) {
        attach::note(
            "the race detector could not follow the program's MPI calls; later data races are missing",
        );
    }
}

/// Logs the final counts. A program without MPI has now run to its end.
pub fn exiting() {
    let Some(watcher) = WATCHER.get().filter(|_| Tracer::recording().is_some()) else { return };
    (watcher.detector.flush)();
    if !watcher.started_mpi.load(Relaxed) {
        watcher.tracer.define(Shutdown { ticks: clock::ticks() });
    }
}
