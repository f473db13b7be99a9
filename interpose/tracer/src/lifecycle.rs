//! Starting, forking and exiting. Whatever goes wrong, there is one warning and the program runs on.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Once, OnceLock};
use std::{env, fs, panic};

use rankscope_guest::mpi::{self, Mpi};
use rankscope_guest::{elf, os};
use rankscope_job::host;
use rankscope_job::settings::{CONDUCTOR, DIR, RUN, Settings};
use rankscope_rawlog::files::{BYPASSED, META_FILE};

use crate::folder::{self, has_tables_without_logs, local_dir, raw_dir, trace_dir, warn};
use crate::log::{self, Log};
use crate::tracer::Tracer;
use crate::{audit, cache, files, heartbeat, record, samples, symbols};

static START: Once = Once::new();
/// Set by a race detector that has attached: tells it that calls of MPI pass it by.
pub static DETECTOR: OnceLock<fn()> = OnceLock::new();
thread_local!(static STARTING: Cell<bool> = const { Cell::new(false) });

pub fn loaded() {
    trace_dir();
    local_dir();
    os::remember_stderr();
    os::background::keep_running_for_this_thread();
    samples::threads::loaded();
}

pub fn closed_library() {
    cache::CODE.advance();
}

pub fn is_simulated() -> bool {
    env::var_os(CONDUCTOR).is_some()
}

/// Asking MPI for its version may lead back into the tracer.
pub fn is_starting() -> bool {
    STARTING.get()
}

/// Starts tracing at the first MPI call of the process.
pub fn start() -> Option<&'static Tracer> {
    let tracer = start_with(Mpi::detect, None)?;
    if !tracer.mpi.is_linked() {
        warn(
            "an instrumented program must be linked with MPI, not open it later; its calls are not traced",
        );
        DETECTOR.get().inspect(|distrust| distrust());
    }
    Some(tracer).filter(|tracer| tracer.mpi.is_linked())
}

/// An instrumented program is recorded from its start, even if it has no MPI.
pub fn start_for_detector() -> Option<&'static Tracer> {
    start_with(|| if mpi::is_loaded() { Mpi::detect() } else { Mpi::absent() }, None)
}

pub fn start_for_pvm(library: &str) -> Option<&'static Tracer> {
    start_with(Mpi::absent, Some(library))
}

fn start_with(detect: fn() -> Result<Mpi, String>, pvm: Option<&str>) -> Option<&'static Tracer> {
    if os::is_forked() {
        warn("a forked child of a rank calls MPI, and is not traced");
        return None;
    }
    START.call_once(|| {
        STARTING.set(true);
        // The hook belongs to this library's copy of `std`. A panic is reported where it is caught.
        panic::set_hook(Box::new(|_| {}));
        let started = panic::catch_unwind(|| try_start(detect, pvm));
        if let Err(cause) = started.unwrap_or_else(|_| Err("an internal error".to_owned())) {
            warn(&format!("{cause}; the program runs on untraced"));
        }
        STARTING.set(false);
    });
    Tracer::recording()
}

fn try_start(detect: fn() -> Result<Mpi, String>, pvm: Option<&str>) -> Result<(), String> {
    let mut settings = Settings::from_env()?;
    // Matching what is left would need tallies.
    settings.keep_latest &= pvm.is_none();
    let mpi = detect()?;
    // The conductor and the collector must agree on times without a conversion.
    let facts = log::describe_process(pvm.unwrap_or(&mpi.version), &settings, !is_simulated());
    let first_ticks = facts.anchor.ticks;
    let raw = raw_dir();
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
    if !is_simulated() {
        folder::take_over();
    }
    Tracer::install(settings, mpi, log, first_ticks);
    os::in_forked_children(forked);
    rankscope_guest::unwind::prepare_for_exceptions();
    crate::python::find();
    crate::annotations::kokkos::offer_tool();
    heartbeat::start();
    // Samples would be in real time.
    Tracer::recording().filter(|_| !is_simulated()).into_iter().for_each(samples::start);
    Ok(())
}

/// The child shares the mapped blocks with its parent, and must never write to them.
extern "C" fn forked() {
    os::IS_FORKED.store(true, Relaxed);
    Tracer::silence();
    files::pass_through();
}

/// Whether what libraries write in their destructors is worth waiting for, as Fortran's last
/// records are. A sanitizer may end the process in its own.
pub fn outlasts_destructors() -> bool {
    let is_sanitized = || elf::find_symbol("__sanitizer_print_stack_trace").is_some();
    Tracer::recording().is_some_and(|tracer| tracer.settings.io) && !is_sanitized()
}

/// Call before [`exiting`], and not shielded.
pub fn flushing_streams() {
    files::count_buffered();
}

/// `finish` may write its last records.
pub fn exiting(finish: fn()) {
    let _ = panic::catch_unwind(|| match Tracer::installed() {
        _ if os::is_forked() => {}
        Some(tracer) => {
            finish();
            record::pvm::exiting(tracer);
            audit::log_counts(tracer);
            samples::flush(tracer);
            Tracer::silence();
            tracer.log.close();
            let Some(local) = local_dir().filter(|_| !tracer.settings.keep_local) else { return };
            match tracer.log.move_into(&raw_dir()) {
                Ok(()) => drop(fs::remove_dir(local)),
                Err(cause) => warn(&format!(
                    "the log stays in {}: {cause}; `rankscope gather` fetches it",
                    local.display()
                )),
            }
        }
        None if was_bypassed() && !has_tables_without_logs() => {
            let note = raw_dir().join(log::unique_name(BYPASSED));
            let _ =
                fs::create_dir_all(raw_dir()).and_then(|()| fs::write(note, host::command_line()));
        }
        None => {}
    });
}

fn was_bypassed() -> bool {
    !START.is_completed() && symbols::is_first_tracer() && mpi::was_initialised()
}
