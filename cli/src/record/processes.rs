//! Ends a launcher and all that it has started on this host. A script in between passes no signal on.

use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

/// For a launcher to end the ranks on other hosts.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
struct Process {
    pid: i32,
    parent: i32,
    /// Tells it from a later process with its number.
    started: u64,
}

impl Process {
    /// `None` once it has ended.
    fn read(pid: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        let (parent, started) = (fields.get(1)?.parse().ok()?, fields.get(19)?.parse().ok()?);
        (fields[0] != "Z").then_some(Self { pid, parent, started })
    }

    fn is_alive(&self) -> bool {
        Self::read(self.pid).is_some_and(|now| now.started == self.started)
    }

    fn signal(&self, signal: Signal) {
        if let Some(pid) = Pid::from_raw(self.pid).filter(|_| self.is_alive()) {
            let _ = kill_process(pid, signal);
        }
    }
}

pub fn end_with_descendants(launcher: Pid) {
    let numbers = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all: Vec<_> = numbers
        .filter_map(|entry| Process::read(entry.file_name().to_str()?.parse().ok()?))
        .collect();
    let mut family = Vec::from_iter(Process::read(launcher.as_raw_pid()));
    let mut next = 0;
    while let Some(&Process { pid, .. }) = family.get(next) {
        family.extend(all.iter().filter(|process| process.parent == pid));
        next += 1;
    }
    family.iter().for_each(|process| process.signal(Signal::TERM));
    let start = Instant::now();
    while family.iter().any(Process::is_alive) && start.elapsed() < GRACE {
        thread::sleep(Duration::from_millis(20));
    }
    family.iter().for_each(|process| process.signal(Signal::KILL));
}
