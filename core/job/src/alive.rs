//! Signs of life. Parallel file systems may have no locks, or locks that only one host sees, so
//! a process instead writes who it is. Its own host can look it up; the others watch it write.

use std::fs;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use rankscope_rawlog::definition::Alive;

use crate::host;
use crate::process::ProcessStat;

/// Well below the second that Open MPI lets the other ranks live after one has died.
pub const BEAT_EVERY: Duration = Duration::from_millis(250);

fn own_pid_space() -> &'static str {
    static SPACE: OnceLock<Option<String>> = OnceLock::new();
    let find = || {
        // `/proc` may belong to another namespace.
        let seen_as = fs::read_link("/proc/self").ok()?;
        (seen_as.to_str()? == std::process::id().to_string()).then_some(())?;
        let namespace = fs::read_link("/proc/thread-self/ns/pid").ok()?;
        let boot = Some(host::boot_id()).filter(|id| !id.is_empty())?;
        Some(boot + namespace.to_str()?)
    };
    SPACE.get_or_init(find).as_deref().unwrap_or_default()
}

pub fn this_process() -> Alive {
    let started = ProcessStat::own().map(|stat| stat.started);
    let pid_space = started.map(|_| own_pid_space().to_owned()).unwrap_or_default();
    Alive { pid_space, pid: std::process::id(), started: started.unwrap_or(0), unix_ns: 0 }
}

pub fn renewed(sign: &Alive) -> Alive {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Alive { unix_ns: since_1970.as_nanos() as u64, ..sign.clone() }
}

pub fn is_on_this_host(sign: &Alive) -> bool {
    !sign.pid_space.is_empty() && sign.pid_space == own_pid_space()
}

/// Whether the process still runs; `None` if `/proc` does not show its number.
pub fn look_up(sign: &Alive) -> Option<bool> {
    let stat = ProcessStat::of(sign.pid)?;
    let has_ended = stat.is_zombie && stat.threads == 1;
    Some(!has_ended && stat.started == sign.started)
}
