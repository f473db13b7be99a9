//! The wrapper behind PVM's symbols: which processes and calls are traced, and how tracing reaches spawned tasks.
#![allow(unsafe_code)]

use std::env;
use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;

use rankscope_calls::{Class, Detail, FUNCTIONS, PVM};
use rankscope_guest::frame::Frame;
use rankscope_guest::os::clock;
use rankscope_guest::processor::Returned;
use rankscope_guest::pvm::{Call, Pvm};
use rankscope_guest::{mpi, os};
use rankscope_job::settings::DIR;

use crate::folder::{trace_dir, warn};
use crate::lifecycle;
use crate::record::pvm::{begin, end, note_inner, packing};
use crate::symbols::{self, KINDS, Kind, Next};
use crate::thread::with_current;
use crate::tracer::Tracer;

const SYSTEM_ERROR: i32 = -14;
/// The group server and the console.
const PVMS_PROGRAMS: [&str; 2] = ["pvmgs", "pvm"];

/// `None` in a process that is not traced.
static LIBRARY: OnceLock<Option<Pvm>> = OnceLock::new();

pub extern "C-unwind" fn traced(frame: Frame) -> Returned {
    let symbol = frame.symbol();
    let Some(next) = next(symbol) else {
        return Returned::code(SYSTEM_ERROR);
    };
    let library = LIBRARY.get().unwrap_or_else(|| os::shielded(|| LIBRARY.get_or_init(start)));
    let (Some(pvm), Some(id), Some(_)) = (library, symbols::function(symbol), Tracer::recording())
    else {
        return next.call(&frame);
    };
    let mut spare_tids = Vec::new();
    // SAFETY: it is the function of the frame's own symbol.
    let call = &unsafe { Call::new(pvm, &FUNCTIONS[usize::from(id)], &frame) };
    if pvm.is_caller_of(&frame) {
        let returned = next.call(&frame);
        with_current(|_| note_inner(call, returned.error()));
        return returned;
    }
    // A task gets its context as it enrols, and its first call may never return.
    if call.function.class != Class::Finalize && pvm.tid().is_none() && os::shielded(is_spawned) {
        pvm.enrol();
    }
    if call.function.detail == Detail::SpawnTasks {
        os::shielded(|| export_settings(pvm));
        call.provide_tids(&mut spare_tids);
    }
    let begun = with_current(|thread| begin(thread, call, id));
    let returned = next.call(&frame);
    begun.and_then(|begun| with_current(|thread| end(thread, call, begun, returned.error())));
    returned
}

pub extern "C-unwind" fn packing(frame: Frame) -> Returned {
    let Some(next) = next(frame.symbol()) else { return Returned::code(SYSTEM_ERROR) };
    let pvm = LIBRARY.get().and_then(Option::as_ref).filter(|pvm| !pvm.is_caller_of(&frame));
    let (Some(_), Kind::Packing { unpacks }) = (pvm, KINDS[frame.symbol()]) else {
        return next.call(&frame);
    };
    let (start, returned) = (clock::ticks(), next.call(&frame));
    with_current(|thread| packing::add(thread, unpacks, start));
    returned
}

fn next(symbol: usize) -> Option<Next> {
    Next::cached(symbol)
        .or_else(|| os::shielded(|| Next::find(symbol).inspect(|next| next.remember())))
}

fn is_spawned() -> bool {
    env::var("PVMEPID").is_ok_and(|pid| pid == std::process::id().to_string())
}

fn start() -> Option<Pvm> {
    let program = env::current_exe().unwrap_or_default();
    // A daemon that a traced run has started passes the tracer on to the tasks of later runs.
    let is_exported =
        env::var("PVM_EXPORT").is_ok_and(|all| all.split(':').any(|name| name == DIR));
    if PVMS_PROGRAMS.iter().any(|name| program.ends_with(name)) || (is_spawned() && !is_exported) {
        return None;
    }
    let pvm = match Pvm::find() {
        _ if mpi::is_loaded() => Err("the program has MPI too"),
        _ if lifecycle::is_simulated() => Err("only MPI can be simulated"),
        found => found.ok_or("its library is not that of PVM 3.4"),
    };
    let pvm = pvm.inspect_err(|cause| warn(&format!("PVM is not traced, since {cause}"))).ok()?;
    lifecycle::start_for_pvm(&format!("{PVM} {}", pvm.version)).map(|_| pvm)
}

/// Tasks are the daemon's children, and get only the variables that are named. The program may have reset that list.
fn export_settings(pvm: &Pvm) {
    if env::var_os(DIR).is_none() {
        os::environment::add(DIR, trace_dir().as_os_str().as_encoded_bytes());
    }
    let names = env::vars_os().map(|(name, _)| name.into_vec());
    let ours = names.filter(|name| name == b"LD_PRELOAD" || name.starts_with(b"RANKSCOPE_"));
    ours.filter_map(|name| CString::new(name).ok()).for_each(|name| pvm.export(&name));
}
