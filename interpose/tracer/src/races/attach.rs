//! The C interface to the detector: it attaches itself, reports its findings, and trades labels.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::panic;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_calls::FUNCTIONS;
use rankscope_detector_interface::{Detector, Finding, MPI_PLACE, Reporter, VERSION, Words};
use rankscope_rawlog::definition::{Instrumented, Race, RacingAccess};

use super::{WATCHER, Watcher, calls};
use crate::lifecycle;
use crate::linking::exports::{KINDS, Kind};
use crate::linking::routing;
use crate::linking::trampoline::enter_watched;
use crate::os::{clock, shielded};
use crate::tracer::{Tracer, lock};

static REPORTER: Reporter = Reporter { race, warn };

#[unsafe(no_mangle)]
extern "C" fn rankscope_attach_detector(
    version: u32,
    detector: &'static Detector,
) -> Option<&'static Reporter> {
    if version != VERSION {
        lifecycle::warn(
            "another version of rankscope instrumented the program, so no data race will be found; link it again",
        );
        return None;
    }
    let tracer = shielded(lifecycle::start_for_detector)?;
    let watcher = Watcher {
        tracer,
        detector,
        comms: Mutex::default(),
        layouts: Mutex::default(),
        requests: Mutex::default(),
        mailbox: Mutex::default(),
        started_mpi: false.into(),
        failed: false.into(),
    };
    WATCHER.set(watcher).ok()?;
    tracer.define(Instrumented { ticks: clock::ticks() });
    for (symbol, kind) in KINDS.iter().enumerate().filter(|_| tracer.mpi.is_linked()) {
        if matches!(kind, Kind::Mpi(entrance) if calls::matters(entrance.function())) {
            routing::divert(symbol, enter_watched);
        }
    }
    Some(&REPORTER)
}

/// The calling thread's label, for a message from `rank`.
pub fn label(detector: &Detector, rank: i32) -> Vec<u32> {
    let Words { start, length } = (detector.send)(rank.cast_unsigned());
    // SAFETY: the words stay valid until this thread's next call of the detector.
    unsafe { std::slice::from_raw_parts(start, length) }.to_vec()
}

pub fn deliver(detector: &Detector, rank: i32, channel: u64, label: &[u32]) {
    let words = Words { start: label.as_ptr(), length: label.len() };
    // SAFETY: the words are a slice that outlives the call.
    unsafe { (detector.deliver)(rank.cast_unsigned(), channel, words) }
}

/// The place of the accesses that an MPI call makes.
pub fn place_of_call(function: u16, site: u32) -> u64 {
    MPI_PLACE | u64::from(function) << 32 | u64::from(site)
}

fn describe(tracer: &Tracer, place: u64, is_write: bool) -> RacingAccess {
    if place & MPI_PLACE != 0 {
        let call = FUNCTIONS[usize::from((place >> 32) as u16)].name.to_owned();
        return RacingAccess { site: place as u32, is_write, call };
    }
    let mut catalogue = lock(&tracer.sites);
    let place = catalogue.place(tracer, place as usize);
    RacingAccess { site: catalogue.site(tracer, &[place]), is_write, call: String::new() }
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

/// Tells the reader of the trace, if it is still being written.
pub fn note(text: &str) {
    Tracer::recording().inspect(|tracer| tracer.note(text));
}
