//! Where the C library's functions on files enter the tracer. Unless file access is being recorded,
//! their symbols jump straight on.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_guest::frame::Frame;
use rankscope_guest::processor::{ArgumentList, Returned, SavedRegisters};
use rankscope_guest::stdio::File;
use rankscope_guest::{call_with_vectors, elf, os};

use super::call::{Call, descriptor_of};
use super::recorder::IS_ON;
use super::{descriptors, direct, streams};
use crate::symbols::{self, FILE_SYMBOLS, Next};
use crate::thread::FileOnlyThread;
use crate::tracer::Tracer;
use crate::usage::{Action, Usage};

/// Where each symbol jumps, and the address by which it enters the tracer.
static JUMPS: OnceLock<(&[AtomicPtr<()>], usize)> = OnceLock::new();

/// Call when the library is loaded: a signal handler may write, and must not enter the loader.
pub fn loaded(targets: &'static [AtomicPtr<()>]) {
    JUMPS.get_or_init(|| (targets, targets[FILE_SYMBOLS.start].load(Relaxed) as usize));
    FILE_SYMBOLS.filter_map(Next::find_or_substitute).for_each(Next::remember);
    pass_through();
    FileOnlyThread::prepare();
}

/// Safe in a forked child.
pub fn pass_through() {
    let Some((targets, _)) = JUMPS.get() else { return };
    for symbol in FILE_SYMBOLS {
        Next::cached(symbol).inspect(|next| targets[symbol].store(next.address() as _, Relaxed));
    }
}

/// Call shielded, when MPI has started or has shut down.
pub fn start(tracer: &Tracer) {
    let Some(&(targets, entry)) = JUMPS.get().filter(|_| tracer.settings.io) else { return };
    descriptors::remember_process();
    let library =
        |symbol| elf::containing(Next::cached(symbol)?.address(), |found| Some(found.base));
    for symbol in FILE_SYMBOLS {
        let twin = symbols::usage(symbol).and_then(|usage| usage.twin);
        if twin.is_none_or(|twin| library(twin.into()) == library(symbol)) {
            targets[symbol].store(entry as _, Relaxed);
        }
    }
    IS_ON.store(true, Relaxed);
}

/// While MPI starts or shuts down, its own threads use files too.
pub fn suspend() {
    IS_ON.store(false, Relaxed);
}

#[inline(always)]
fn next(symbol: usize) -> Option<Next> {
    Next::cached(symbol).or_else(|| find_early(symbol))
}

/// Another library's constructor has come before ours.
#[cold]
#[inline(never)]
fn find_early(symbol: usize) -> Option<Next> {
    os::shielded(|| Next::find_or_substitute(symbol).inspect(|next| next.remember()))
}

#[inline(never)]
pub extern "C-unwind" fn access(frame: Frame) -> Returned {
    observe(&frame, frame.symbol())
}

/// `fwrite` or `fread`, which some programs call for each number.
pub extern "C-unwind" fn access_items<const WRITES: bool>(frame: Frame) -> Returned {
    // SAFETY: both take the items' address, size and count, and then a stream that the program
    // vouches for.
    unsafe {
        let bytes = frame.word(1).saturating_mul(frame.word(2));
        match (Next::cached(frame.symbol()), File::at(frame.word(3))) {
            (Some(next), Some(stream)) if streams::is_served_alone(stream, WRITES, bytes) => {
                frame.forward(next.address(), 4)
            }
            _ => access(frame),
        }
    }
}

/// The arguments of a variadic function cannot be passed on as they are: their number is unknown.
#[unsafe(naked)]
pub extern "C-unwind" fn access_with_list(frame: Frame) -> Returned {
    call_with_vectors!(with_list)
}

extern "C-unwind" fn with_list(frame: Frame, saved: *mut SavedRegisters) -> Returned {
    let Some(&Usage { list_at: Some(named), twin: Some(twin), .. }) =
        symbols::usage(frame.symbol())
    else {
        return missing();
    };
    // SAFETY: the function has that many named parameters, and all are words. Its twin has the same,
    // and then the list, which has a copy of the word that it replaces.
    unsafe {
        let mut list = ArgumentList::new(&frame, saved, named.into());
        frame.replace(named.into(), (&raw mut list) as usize);
        observe(&frame, twin.into())
    }
}

#[cold]
fn missing() -> Returned {
    os::Errno::of_this_thread().set(libc::ENOSYS);
    Returned::code(-1)
}

#[inline(always)]
fn observe(frame: &Frame, symbol: usize) -> Returned {
    let (Some(usage), Some(next)) = (symbols::usage(symbol), next(symbol)) else {
        return missing();
    };
    let call = Call { frame, usage, next };
    match usage.action {
        Action::OnStream(operation, stream, moved) => streams::on(call, operation, stream, moved),
        Action::OnDescriptor(operation, moved) => direct::on(call, operation, moved),
        Action::OnName(name) => direct::on_name(call, name),
        Action::Open(name) => direct::open(call, Some(name), |returned| returned as c_int),
        Action::OpenStream(name) => {
            // SAFETY: it returns a stream, or null.
            direct::open(call, name, |stream| unsafe { descriptor_of(stream) })
        }
        Action::Reopen => streams::reopen(call),
        Action::Close => direct::close(call, call.int(0)),
        Action::CloseStream => streams::close(call),
        Action::CloseRange => direct::close_range(call, call.word(1) as u32, call.word(2) as u32),
        Action::CloseFrom => direct::close_range(call, u32::MAX, 0),
        Action::Duplicate => direct::duplicate(call),
        Action::Control => direct::control(call),
    }
}
