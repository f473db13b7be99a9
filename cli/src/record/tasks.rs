//! PVM's tasks are its daemon's children, and so can outlive the command that spawned them.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rankscope_job::host;
use rankscope_merge::Progress;
use rankscope_merge::pvm::Tasks;
use rustix::process::{Pid, Signal, kill_process};

use super::child;
use crate::output;

const PAUSE: Duration = Duration::from_millis(50);
/// For a spawned program to make its first call.
const START: Duration = Duration::from_secs(2);
/// Tasks that make no call for this long may serve for ever.
const PATIENCE: Duration = Duration::from_secs(10);
/// So may those that do.
const LONGEST: Duration = Duration::from_secs(60);

/// For as long as they get on.
pub fn await_them(dir: &Path) {
    let (start, mut progress, mut has_told) = (Instant::now(), Progress::default(), false);
    let mut quiet_since = start;
    while let Some(Tasks { living, are_starting }) = Tasks::of(dir) {
        if progress.has_advanced(dir) {
            quiet_since = Instant::now();
        }
        let patience = if !living.is_empty() { PATIENCE } else { START * u32::from(are_starting) };
        if quiet_since.elapsed() >= patience || start.elapsed() >= LONGEST || child::was_signalled()
        {
            return;
        } else if start.elapsed() > START && !std::mem::replace(&mut has_told, true) {
            output::to_stderr(
                "rankscope: waiting for the tasks that still run; Ctrl-C leaves them running\n",
            );
        }
        thread::sleep(PAUSE.max(start.elapsed() / 20).min(START));
    }
}

/// As `pvm_kill` would, but only on this host.
pub fn end_them(dir: &Path) {
    let living = Tasks::of(dir).into_iter().flat_map(|tasks| tasks.living);
    let own = living.filter(|(host, _)| *host == host::name());
    own.filter_map(|(_, pid)| Pid::from_raw(pid.cast_signed()))
        .for_each(|pid| _ = kill_process(pid, Signal::TERM));
}
