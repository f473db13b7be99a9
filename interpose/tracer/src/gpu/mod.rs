//! `--gpu`. CUDA loads the tracer as its tool when it starts, which may be before or after MPI.
//! [`cupti`] then reports the threads' [`calls`] as they happen, and the GPU's [`work`] in buffers.

mod calls;
mod cupti;
mod nccl;
mod records;
mod work;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use rankscope_guest::elf;
use rankscope_guest::os::{self, background, shielded};

use self::cupti::Cupti;
use crate::folder::warn;
use crate::tracer::Tracer;

const FLUSH_EVERY: Duration = Duration::from_secs(1);
/// CUPTI's flush can hang, and the program must still end.
const PATIENCE: Duration = Duration::from_secs(5);

/// Set once CUDA has started. The error is the cause.
static SESSION: OnceLock<Result<Cupti, String>> = OnceLock::new();
/// CUDA's libraries were absent before MPI started, and there afterwards.
static CAME_WITH_MPI: AtomicBool = AtomicBool::new(false);

/// Returns whether the caller should have [`last_flush`] called before CUDA shuts down.
fn start() -> bool {
    let is_first = SESSION.get().is_none() && !os::is_forked();
    is_first
        && shielded(|| {
            let session = SESSION.get_or_init(|| Cupti::start(calls::callback, work::deliver));
            session.is_ok().then(|| background::start("rankscope-gpu", keep_flushing));
            Tracer::recording().inspect(|tracer| report_failure(tracer));
            session.is_ok()
        })
}

fn cupti() -> Option<&'static Cupti> {
    SESSION.get()?.as_ref().ok().filter(|_| !os::is_forked())
}

fn keep_flushing() {
    while background::rest(FLUSH_EVERY) {
        cupti().inspect(|cupti| cupti.flush(false));
    }
}

extern "C" fn last_flush() {
    flush_with_patience(true);
}

/// `is_last` also delivers what is done of buffers that have unfinished work.
fn flush_with_patience(is_last: bool) {
    let (Some(cupti), Some(tracer)) = (cupti(), Tracer::recording()) else { return };
    shielded(|| {
        let (done, flushed) = mpsc::channel();
        let flush = move || shielded(|| (cupti.flush(is_last), done.send(())).1);
        let _ = os::with_all_signals_blocked(|| thread::Builder::new().spawn(flush));
        if flushed.recv_timeout(PATIENCE).is_err() {
            tracer
                .note("CUPTI did not deliver its last records, so the GPU's last work is missing");
        }
    });
}

fn report_failure(tracer: &Tracer) {
    if let Some(Err(cause)) = SESSION.get() {
        give_up(tracer, cause);
    }
}

fn give_up(tracer: &Tracer, cause: &str) {
    let text = format!("a rank's GPU was not recorded: {cause}");
    // `record` prints the notes, and nothing else does as the job ends.
    if std::env::var_os(rankscope_job::settings::RUN).is_none() {
        warn(&text);
    }
    tracer.note(&text);
}

fn has_cuda() -> bool {
    let is_cuda = |name: &[u8]| name.starts_with(b"libcuda.so") || name.starts_with(b"libcudart");
    elf::find_map(|object| is_cuda(object.file_name()).then_some(())).is_some()
}

/// Call these three shielded. An MPI that can use GPUs loads CUDA for any program.
pub fn before_init() {
    CAME_WITH_MPI.store(!has_cuda(), Relaxed);
}

pub fn after_init(tracer: &Tracer) {
    CAME_WITH_MPI.fetch_and(has_cuda(), Relaxed);
    report_failure(tracer);
}

pub fn before_finalize(tracer: &Tracer) {
    match SESSION.get() {
        Some(_) => flush_with_patience(false),
        None if tracer.settings.gpu => give_up(
            tracer,
            "CUDA did not start with rankscope as its tool; check for a driver with nvidia-smi, and that CUDA_INJECTION64_PATH names no other",
        ),
        None if has_cuda() && !CAME_WITH_MPI.load(Relaxed) && !tracer.settings.profile => {
            tracer.note("the program uses CUDA, and its waits for the GPU count as computation; record with --gpu to see the kernels")
        }
        None => {}
    }
}
