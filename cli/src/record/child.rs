//! Runs the launcher as if `record` were not there: same streams, same signals, same status.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use rankscope_outputs::temporary;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use signal_hook::consts::{
    SIGALRM, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU,
};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

const PASSED_ON: [i32; 8] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU];

/// In seconds. Some launchers then return what they do after a rank's death.
const TIME_LIMITS: [&str; 2] = ["MPIEXEC_TIMEOUT", "I_MPI_JOB_TIMEOUT"];
const KILLED: u8 = 128 + SIGKILL as u8;

static MERGING: AtomicBool = AtomicBool::new(false);
static SIGNALLED: AtomicBool = AtomicBool::new(false);

pub struct Job {
    child: Child,
    start: Instant,
}

pub struct Ended {
    /// As a shell would show it.
    pub status: u8,
    /// The launcher may have been killed, or ran into its time limit, or `record` got a signal for it.
    pub was_stopped: bool,
}

impl Job {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let mut signals = SignalsInfo::<WithOrigin>::new(temporary::not_ignored(PASSED_ON))?;
        let (start, child) = (Instant::now(), command.spawn()?);
        let (pid, leads_session) = (
            Pid::from_child(&child),
            rustix::process::getsid(None).is_ok_and(|leader| leader == rustix::process::getpid()),
        );
        thread::spawn(move || {
            for origin in &mut signals {
                SIGNALLED.store(true, SeqCst);
                // The terminal signals the whole group, and a second Ctrl-C means more to a launcher.
                // Only a hang-up goes to the leader of the session alone.
                let has_it_already = origin.process.is_none()
                    && origin.signal != SIGALRM
                    && !(origin.signal == SIGHUP && leads_session);
                let running = matches!(
                    waitid(
                        WaitId::Pid(pid),
                        WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT
                    ),
                    Ok(None)
                );
                match Signal::from_named_raw(origin.signal) {
                    Some(signal) if running && !has_it_already => drop(kill_process(pid, signal)),
                    _ if running || !MERGING.load(SeqCst) => {}
                    _ => temporary::end_by_signal(origin.signal),
                }
            }
        });
        Ok(Self { child, start })
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Waits for its end, since a script or `env` may yet become the launcher.
    fn is_mpirun(&self) -> bool {
        let _ = waitid(WaitId::Pid(self.pid()), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
        let name =
            fs::read_to_string(format!("/proc/{}/comm", self.child.id())).unwrap_or_default();
        ["mpirun", "mpiexec", "orterun", "prterun"].iter().any(|start| name.starts_with(start))
    }

    fn has_timed_out(&self) -> bool {
        let limits = TIME_LIMITS.iter().filter_map(|name| env::var(name).ok()?.parse::<u64>().ok());
        limits
            .filter(|&seconds| seconds > 0)
            .any(|seconds| self.start.elapsed().as_secs() >= seconds)
    }

    pub fn wait(mut self) -> io::Result<Ended> {
        let is_mpirun = self.is_mpirun();
        let status = self.child.wait()?;
        // The signal that ended the child may reach the other thread a moment later.
        if !status.success() {
            thread::sleep(Duration::from_millis(50));
        }
        // Without a launcher, the program's own crash is the child's.
        let is_killed =
            status.signal().is_some_and(|signal| signal == SIGKILL || PASSED_ON.contains(&signal));
        let status =
            status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8;
        // `mpirun` returns this for a rank, but a script also for `mpirun`, and `srun` for `scancel`.
        let may_be_killed = is_killed || (status == KILLED && !is_mpirun);
        Ok(Ended {
            status,
            was_stopped: SIGNALLED.load(SeqCst) || may_be_killed || self.has_timed_out(),
        })
    }
}

pub fn was_signalled() -> bool {
    SIGNALLED.load(SeqCst)
}

/// Until then, one that comes after the job's end is dropped.
pub fn let_signals_end_this_process() {
    MERGING.store(true, SeqCst);
}
