//! Calls on descriptors and on names.
#![allow(unsafe_code)]

use std::ffi::c_int;

use rankscope_guest::os::descriptors::position;
use rankscope_guest::os::{Errno, clock, shielded};
use rankscope_guest::processor::Returned;
use rankscope_rawlog::file_access::Operation;

use super::call::{Call, text};
use super::descriptors::{self, is_own_process};
use super::names;
use super::recorder::Recorder;
use crate::usage::{Direct, Name};

/// Under a microsecond: too short to close a descriptor and open another with its number.
const TRUST_TICKS: u64 = if cfg!(target_arch = "aarch64") { 1 << 9 } else { 1 << 11 };

#[inline(never)]
pub fn on(call: Call, operation: Operation, moved: Direct) -> Returned {
    // The request is the program's again as soon as it is complete.
    let request = matches!(moved, Direct::Requested).then(|| {
        // SAFETY: the C library is about to read it too.
        let request = unsafe { (call.word(0) as *const libc::aiocb).as_ref() }?;
        Some((request.aio_fildes, request.aio_nbytes as isize, request.aio_offset))
    });
    let (requested_of, requested, requested_at) = request.flatten().unwrap_or((-1, 0, 0));
    let descriptor = match moved {
        Direct::Nothing(at) | Direct::Returned(at) => call.int(at),
        Direct::ReturnedAt(_) | Direct::Formatted => call.int(0),
        Direct::Copied => call.int(2),
        Direct::Requested => requested_of,
    };
    let watched = descriptors::slot(descriptor).and_then(|slot| {
        let recorder = Recorder::new(call.frame.caller())?;
        Some((slot, recorder, slot.file(recorder.tracer, descriptor, TRUST_TICKS)?))
    });
    let returned = call.perform();
    let Some((slot, recorder, (file, start))) = watched else { return returned };
    let end = clock::ticks();
    slot.used_until(end);
    let bytes = match moved {
        Direct::Nothing(_) => 0,
        Direct::Returned(_) | Direct::ReturnedAt(_) | Direct::Copied => returned.word() as isize,
        Direct::Formatted => returned.word() as c_int as isize,
        Direct::Requested if returned.word() as c_int == 0 => requested,
        Direct::Requested => 0,
    };
    let bytes = bytes.max(0) as u64;
    recorder.log((file, operation), [start, end], bytes, || match moved {
        Direct::Nothing(_) | Direct::Copied => None,
        // With -1, `pwritev2` uses the file's own position.
        Direct::ReturnedAt(at) if call.word(at) as isize >= 0 => Some(call.word(at) as u64),
        Direct::Requested => requested_at.try_into().ok(),
        _ => position(descriptor)?.checked_sub(bytes),
    });
    returned
}

#[inline(never)]
pub fn on_name(call: Call, name: Name) -> Returned {
    let Some(recorder) = Recorder::new(call.frame.caller()) else { return call.perform() };
    let (start, returned, end) = (clock::ticks(), call.perform(), clock::ticks());
    if let Some(file) = named(call, &recorder, name, returned.word() as c_int == 0) {
        recorder.log((file, Operation::Metadata), [start, end], 0, || None);
    }
    returned
}

/// After most errors, the name may not even be readable.
fn named(call: Call, recorder: &Recorder, name: Name, succeeded: bool) -> Option<u32> {
    let errno = Errno::of_this_thread().get();
    let exists = succeeded || errno == libc::EEXIST;
    ((exists || errno == libc::ENOENT) && is_own_process()).then_some(())?;
    let (folder, path) = match name {
        Name::Path(at) => (libc::AT_FDCWD, call.word(at)),
        Name::PathIn(at) => (call.int(at), call.word(at + 1)),
    };
    // SAFETY: the kernel has read it.
    shielded(|| names::of_path(recorder.tracer, folder, unsafe { text(path) }, exists))
}

#[inline(never)]
pub fn open(call: Call, name: Option<Name>, descriptor_of: fn(usize) -> c_int) -> Returned {
    let recorder = Recorder::new(call.frame.caller());
    let (start, returned, end) = (clock::ticks(), call.perform(), clock::ticks());
    let descriptor = descriptor_of(returned.word());
    descriptors::forget(descriptor);
    let Some(recorder) = recorder else { return returned };
    let file = match descriptor {
        0.. => descriptors::opened(recorder.tracer, descriptor),
        _ => name.and_then(|name| named(call, &recorder, name, false)),
    };
    file.inspect(|&file| recorder.log((file, Operation::Open), [start, end], 0, || None));
    returned
}

#[inline(never)]
pub fn close(call: Call, descriptor: c_int) -> Returned {
    let watched = descriptors::slot(descriptor).and_then(|slot| {
        let recorder = Recorder::new(call.frame.caller())?;
        Some((recorder, slot.file(recorder.tracer, descriptor, TRUST_TICKS)?.0))
    });
    // Before, since another thread may get the number before this call returns.
    descriptors::forget(descriptor);
    let Some((recorder, file)) = watched else { return call.perform() };
    let (start, returned, end) = (clock::ticks(), call.perform(), clock::ticks());
    recorder.log((file, Operation::Close), [start, end], 0, || None);
    returned
}

#[inline(never)]
pub fn close_range(call: Call, last: u32, flags: u32) -> Returned {
    if flags & libc::CLOSE_RANGE_CLOEXEC == 0 {
        descriptors::forget_range(call.word(0) as u32, last);
    }
    call.perform()
}

#[inline(never)]
pub fn duplicate(call: Call) -> Returned {
    let returned = call.perform();
    if returned.word() as c_int != call.int(0) {
        descriptors::forget(returned.word() as c_int);
    }
    returned
}

#[inline(never)]
pub fn control(call: Call) -> Returned {
    match call.int(1) {
        libc::F_DUPFD | libc::F_DUPFD_CLOEXEC => duplicate(call),
        libc::F_SETLK | libc::F_SETLKW | libc::F_OFD_SETLK | libc::F_OFD_SETLKW => {
            on(call, Operation::Metadata, Direct::Nothing(0))
        }
        _ => call.perform(),
    }
}
