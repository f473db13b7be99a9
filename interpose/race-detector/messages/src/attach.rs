//! The C interface to the detector: it attaches itself, and reports its findings.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::panic;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_calls::FUNCTIONS;
use rankscope_detector_interface::{Detector, Finding, MPI_PLACE, Reporter, VERSION};
use rankscope_guest::call_with_frame;
use rankscope_guest::os::{clock, shielded};
use rankscope_rawlog::definition::{Instrumented, Race, RacingAccess};
use rankscope_tracer::sites::site_at;
use rankscope_tracer::tracer::{Tracer, note};
use rankscope_tracer::{dispatch, folder, lifecycle};

use crate::calls::{matters, watched};
use crate::watcher::{WATCHER, Watcher, distrust};
use crate::windows::touched;

static REPORTER: Reporter = Reporter { race, warn, touched };

#[unsafe(no_mangle)]
extern "C" fn rankscope_attach_detector(
    version: u32,
    detector: &'static Detector,
) -> Option<&'static Reporter> {
    if version != VERSION {
        folder::warn(
            "another version of rankscope instrumented the program, so no data race will be found; link it again",
        );
        return None;
    }
    let tracer = shielded(lifecycle::start_for_detector)?;
    let (comms, layouts, requests, mailbox, started_mpi, failed) = Default::default();
    let watcher =
        Watcher { tracer, detector, comms, layouts, requests, mailbox, started_mpi, failed };
    WATCHER.set(watcher).ok()?;
    lifecycle::DETECTOR.set(distrust).ok()?;
    tracer.define(Instrumented { ticks: clock::ticks() });
    // SAFETY: `enter` is such a function.
    unsafe { dispatch::divert(|function| tracer.mpi.is_linked() && matters(function), enter) };
    Some(&REPORTER)
}

#[unsafe(naked)]
extern "C" fn enter() {
    call_with_frame!(watched)
}

fn describe(tracer: &Tracer, place: u64, is_write: bool) -> RacingAccess {
    if place & MPI_PLACE != 0 {
        let call = FUNCTIONS[usize::from((place >> 32) as u16)].name.to_owned();
        return RacingAccess { site: place as u32, is_write, call };
    }
    RacingAccess { site: site_at(tracer, place as usize), is_write, call: String::new() }
}

extern "C" fn race(finding: &Finding) {
    let trusted = WATCHER.get().is_some_and(|watcher| !watcher.failed.load(Relaxed));
    let Some(tracer) = Tracer::recording().filter(|_| trusted) else { return };
    let Finding { id, places, writes, count, first } = *finding;
    let define = panic::AssertUnwindSafe(|| {
        let [earlier, later] = [0, 1].map(|side| describe(tracer, places[side], writes[side]));
        tracer.define(Race { id, earlier, later, ticks: clock::ticks(), count, first });
    });
    let _ = shielded(|| panic::catch_unwind(define));
}

unsafe extern "C" fn warn(text: *const c_char) {
    // SAFETY: the detector passes a C string.
    note(&unsafe { CStr::from_ptr(text) }.to_string_lossy());
}
