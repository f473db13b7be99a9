//! Ends a launcher and all that it has started on this host. A script in between passes no signal on.

use std::time::{Duration, Instant};
use std::{fs, thread};

use rankscope_job::process::ProcessStat;
use rustix::process::{Pid, Signal, kill_process};

/// For a launcher to end the ranks on other hosts.
const GRACE: Duration = Duration::from_secs(10);

/// `None` once it has ended.
fn living(pid: u32) -> Option<(u32, ProcessStat)> {
    Some((pid, ProcessStat::of(pid).filter(|stat| !stat.is_zombie)?))
}

pub fn end_with_descendants(launcher: Pid) {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let all = Vec::from_iter(pids.filter_map(living));
    // Once it has been waited for, its number may be another process's.
    let launcher = living(launcher.as_raw_pid().cast_unsigned());
    let mut family = Vec::from_iter(launcher.filter(|(_, stat)| stat.parent == std::process::id()));
    let mut next = 0;
    while let Some(&(pid, _)) = family.get(next) {
        family.extend(all.iter().filter(|(_, stat)| stat.parent == pid));
        next += 1;
    }
    let survivors = || {
        let is_same = |&&(pid, then): &&(u32, ProcessStat)| {
            living(pid).is_some_and(|(_, now)| now.started == then.started)
        };
        family.iter().filter(is_same).filter_map(|(pid, _)| Pid::from_raw(pid.cast_signed()))
    };
    survivors().for_each(|pid| _ = kill_process(pid, Signal::TERM));
    let start = Instant::now();
    while survivors().next().is_some() && start.elapsed() < GRACE {
        thread::sleep(Duration::from_millis(20));
    }
    survivors().for_each(|pid| _ = kill_process(pid, Signal::KILL));
}
