//! The trace folder, and the one warning that a job gets.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, fs, io};

use rankscope_guest::os;
use rankscope_job::claim::Claim;
use rankscope_job::launcher;
use rankscope_job::settings::{DEFAULT_DIR, DIR, LOCAL_DIR, RUN};
use rankscope_rawlog::files::{self, META_FILE, RAW_DIR, WARNED_DIR};
use rustc_hash::FxBuildHasher;

/// Fixed at load time, before the program can change its working folder.
pub fn trace_dir() -> &'static Path {
    static TRACE_DIR: OnceLock<PathBuf> = OnceLock::new();
    TRACE_DIR.get_or_init(|| {
        let dir = env::var_os(DIR).filter(|dir| !dir.is_empty()).unwrap_or(DEFAULT_DIR.into());
        std::path::absolute(&dir).unwrap_or(dir.into())
    })
}

/// Where the log is written until the process exits, if not in the trace folder.
pub fn local_dir() -> Option<&'static Path> {
    static DIR: OnceLock<Option<PathBuf>> = OnceLock::new();
    DIR.get_or_init(|| std::path::absolute(env::var_os(LOCAL_DIR)?).ok()).as_deref()
}

pub fn raw_dir() -> PathBuf {
    trace_dir().join(RAW_DIR)
}

pub fn take_over() {
    if let Ok(run) = env::var(RUN) {
        Claim::of(trace_dir(), &run).carry_out();
    }
}

/// Or another program's file of that name.
pub fn has_tables_without_logs() -> bool {
    trace_dir().join(META_FILE).exists() && !files::has_logs(trace_dir())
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
    let dir = raw_dir().join(WARNED_DIR);
    let _ = fs::create_dir(&dir);
    launcher::job().is_some_and(|job| {
        fs::File::create_new(dir.join(format!("{:016x}", FxBuildHasher.hash_one(job))))
            .is_err_and(|cause| cause.kind() == io::ErrorKind::AlreadyExists)
    })
}
