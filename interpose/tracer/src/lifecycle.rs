//! Starting, forking and exiting. Whatever goes wrong, there is one warning and the program runs on.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Once, OnceLock};
use std::{env, fs, io, panic};

use rankscope_job::claim::Claim;
use rankscope_job::launcher;
use rankscope_job::settings::{DEFAULT_DIR, DIR, LOCAL_DIR, RUN, Settings};
use rankscope_rawlog::files::{self, BYPASSED, META_FILE, RAW_DIR, WARNED_DIR};
use rustc_hash::FxBuildHasher;

use crate::linking::routing;
use crate::log::{self, Log};
use crate::mpi::{self, Mpi};
use crate::tracer::Tracer;
use crate::{os, races, simulated};

static START: Once = Once::new();
static FORKED: AtomicBool = AtomicBool::new(false);
thread_local!(static STARTING: Cell<bool> = const { Cell::new(false) });

/// Fixed at load time, before the program can change its working folder.
pub fn trace_dir() -> &'static Path {
    static TRACE_DIR: OnceLock<PathBuf> = OnceLock::new();
    TRACE_DIR.get_or_init(|| {
        let dir = env::var_os(DIR).filter(|dir| !dir.is_empty()).unwrap_or(DEFAULT_DIR.into());
        std::path::absolute(&dir).unwrap_or(dir.into())
    })
}

/// Where the log is written until the process exits, if not in the trace folder.
fn local_dir() -> Option<&'static Path> {
    static DIR: OnceLock<Option<PathBuf>> = OnceLock::new();
    DIR.get_or_init(|| std::path::absolute(env::var_os(LOCAL_DIR)?).ok()).as_deref()
}

pub fn loaded() {
    trace_dir();
    local_dir();
    os::remember_stderr();
    os::recover_heap_in_forked_children();
    os::background::keep_running_for_this_thread();
    simulated::loaded();
}

pub fn is_forked() -> bool {
    FORKED.load(Relaxed)
}

/// Asking MPI for its version may lead back into the tracer.
pub fn is_starting() -> bool {
    STARTING.get()
}

/// Starts tracing at the first MPI call of the process.
pub fn start() -> Option<&'static Tracer> {
    let tracer = start_with(Mpi::detect)?;
    if !tracer.mpi.is_linked() {
        warn(
            "an instrumented program must be linked with MPI, not open it later; its calls are not traced",
        );
        races::distrust();
    }
    Some(tracer).filter(|tracer| tracer.mpi.is_linked())
}

/// An instrumented program is recorded from its start, even if it has no MPI.
pub fn start_for_detector() -> Option<&'static Tracer> {
    start_with(|| if mpi::is_loaded() { Mpi::detect() } else { Mpi::absent() })
}

fn start_with(detect: fn() -> Result<Mpi, String>) -> Option<&'static Tracer> {
    if FORKED.load(Relaxed) {
        warn("a forked child of a rank calls MPI, and is not traced");
        return None;
    }
    START.call_once(|| {
        STARTING.set(true);
        // The hook belongs to this library's copy of `std`. A panic is reported where it is caught.
        panic::set_hook(Box::new(|_| {}));
        if let Err(cause) = panic::catch_unwind(|| try_start(detect))
            .unwrap_or_else(|_| Err("an internal error".to_owned()))
        {
            warn(&format!("{cause}; the program runs on untraced"));
        }
        STARTING.set(false);
    });
    Tracer::recording()
}

fn try_start(detect: fn() -> Result<Mpi, String>) -> Result<(), String> {
    let settings = Settings::from_env()?;
    let mpi = detect()?;
    let facts = log::describe_process(&mpi.version, &settings);
    let first_ticks = facts.anchor.ticks;
    let raw = trace_dir().join(RAW_DIR);
    // `record` has looked at the folder already.
    if env::var_os(RUN).is_none() && has_tables_without_logs() {
        return Err(format!(
            "{} would be replaced, and cannot be made again; set {DIR} to another folder",
            trace_dir().join(META_FILE).display()
        ));
    }
    let log = Log::create(&raw, local_dir(), facts, &settings).map_err(|cause| {
        format!("cannot write to {}: {cause}", local_dir().unwrap_or(&raw).display())
    })?;
    // The conductor may yet turn the job away.
    if !simulated::is_asked_for() {
        take_over_folder();
    }
    Tracer::install(settings, mpi, log, first_ticks);
    os::in_forked_children(forked);
    log::start_heartbeat();
    Ok(())
}

pub fn take_over_folder() {
    if let Ok(run) = env::var(RUN) {
        Claim::of(trace_dir(), &run).carry_out();
    }
}

/// Or another program's file of that name.
fn has_tables_without_logs() -> bool {
    trace_dir().join(META_FILE).exists() && !files::has_logs(trace_dir())
}

/// The child shares the mapped blocks with its parent, and must never write to them.
extern "C" fn forked() {
    FORKED.store(true, Relaxed);
    Tracer::silence();
}

pub fn exiting() {
    let _ = panic::catch_unwind(|| match Tracer::installed() {
        _ if FORKED.load(Relaxed) => {}
        Some(tracer) => {
            races::exiting();
            Tracer::silence();
            tracer.log.close();
            if let Some(local) = local_dir().filter(|_| !tracer.settings.keep_local) {
                match tracer.log.move_into(&trace_dir().join(RAW_DIR)) {
                    Ok(()) => drop(fs::remove_dir(local)),
                    Err(cause) => warn(&format!(
                        "the log stays in {}: {cause}; `rankscope gather` fetches it",
                        local.display()
                    )),
                }
            }
        }
        None if !START.is_completed()
            && routing::is_first_tracer()
            && mpi::was_initialised()
            && !has_tables_without_logs() =>
        {
            let raw = trace_dir().join(RAW_DIR);
            let note = raw.join(log::unique_name(BYPASSED));
            let _ = fs::create_dir_all(raw)
                .and_then(|()| fs::write(note, rankscope_job::host::command_line()));
        }
        None => {}
    });
}

/// Prints one warning for the whole job; if the trace folder is unusable, one for each host.
pub fn warn(text: &str) {
    static WARNED: AtomicBool = AtomicBool::new(false);
    os::shielded(|| {
        if !WARNED.swap(true, Relaxed) && os::first_on_host(trace_dir()) && !job_was_warned() {
            os::write_stderr(&format!("rankscope: warning: {text}\n"));
        }
    });
}

fn job_was_warned() -> bool {
    let dir = trace_dir().join(RAW_DIR).join(WARNED_DIR);
    let _ = fs::create_dir(&dir);
    launcher::job().is_some_and(|job| {
        fs::File::create_new(dir.join(format!("{:016x}", FxBuildHasher.hash_one(job))))
            .is_err_and(|cause| cause.kind() == io::ErrorKind::AlreadyExists)
    })
}
