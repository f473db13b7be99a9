//! How this process's threads fare with the kernel's scheduler, and who else uses their processors.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rankscope_rawlog::definition::Processors;
use rustix::fs::Dir;

use crate::host::{cpu_binding_of, cpu_numbers, text};
use crate::{cgroup, launcher};

/// The unit of `/proc/stat`, on every architecture that rankscope runs on.
const USER_TICK_NS: u64 = 10_000_000;
/// A thread that runs this many times less than the busiest is a helper, like MPI's own.
const HELPER: u64 = 10;
const LEAST_BUSY_NS: u64 = 5_000_000;

/// A thread's nanoseconds on a processor, and in the queue for one.
pub fn scheduled(schedstat: &Path) -> Option<[u64; 2]> {
    let mut line = [0; 64];
    let length = File::open(schedstat).ok()?.read(&mut line).ok()?;
    let mut numbers = str::from_utf8(&line[..length]).ok()?.split(' ').map(str::parse);
    Some([numbers.next()?.ok()?, numbers.next()?.ok()?])
}

/// How long this thread has been ready to run without a processor. The file is not kept open, since
/// a descriptor for each thread could use up the program's.
pub fn waited_ns() -> Option<u64> {
    Some(scheduled(Path::new("/proc/thread-self/schedstat"))?[1])
}

/// What [`scheduled`] says of each thread, by its folder.
type Tasks = BTreeMap<PathBuf, [u64; 2]>;

/// The tracer may ask in a signal handler, and `fs::read_dir` would call the program's `malloc`.
fn tasks() -> Tasks {
    const TASKS: &str = "/proc/self/task";
    let entries = File::open(TASKS).ok().and_then(|folder| Dir::new(folder).ok());
    let ids = entries.into_iter().flatten().map_while(Result::ok);
    let ids = ids.filter_map(|entry| entry.file_name().to_str().ok()?.parse::<u32>().ok());
    let times = |task: PathBuf| Some((task.clone(), scheduled(&task.join("schedstat"))?));
    ids.filter_map(|id| times(format!("{TASKS}/{id}").into())).collect()
}

/// Each processor's time in any process.
fn busy_ns() -> BTreeMap<u32, u64> {
    let of_line = |line: &str| {
        let (cpu, times) = line.strip_prefix("cpu")?.split_once(' ')?;
        // In user mode, at a low priority, and in the kernel.
        let ticks: u64 =
            times.split(' ').take(3).filter_map(|ticks| ticks.parse::<u64>().ok()).sum();
        Some((cpu.parse().ok()?, ticks * USER_TICK_NS))
    };
    text("/proc/stat").lines().filter_map(of_line).collect()
}

/// The monotonic clock, and the processor time of this process.
#[derive(Clone, Copy)]
pub struct Clocks {
    pub wall_ns: u64,
    pub cpu_ns: u64,
}

pub struct Survey {
    first: Clocks,
    first_busy_ns: BTreeMap<u32, u64>,
    first_throttled_ns: u64,
    first_tasks: Tasks,
    /// These keep what threads that have ended since added to them.
    threads: u32,
    bindings: BTreeSet<String>,
    waited_ns: u64,
}

impl Survey {
    pub fn begin(first: Clocks) -> Self {
        let first_throttled_ns = cgroup::quota().unwrap_or_default().throttled_ns;
        let (threads, bindings, waited_ns) = Default::default();
        Self {
            first,
            first_busy_ns: busy_ns(),
            first_throttled_ns,
            first_tasks: tasks(),
            threads,
            bindings,
            waited_ns,
        }
    }

    /// `None` if the kernel keeps no account of the waits.
    pub fn so_far(&mut self, now: Clocks) -> Option<Processors> {
        let mut tasks = tasks();
        for (task, times) in &mut tasks {
            let first = self.first_tasks.get(task).copied().unwrap_or_default();
            *times = [0, 1].map(|which| times[which].saturating_sub(first[which]));
        }
        let most_ns = tasks.values().map(|&[ran, _]| ran).max().filter(|&ns| ns > 0)?;
        tasks.retain(|_, [ran, _]| *ran >= (most_ns / HELPER).max(LEAST_BUSY_NS));
        self.threads = self.threads.max(tasks.len() as u32);
        self.waited_ns = self.waited_ns.max(tasks.values().map(|[_, waited]| waited).sum());
        self.bindings.extend(tasks.keys().map(|task| cpu_binding_of(task)));

        let cpus = Vec::from_iter(self.bindings.iter().cloned()).join(",");
        let now_busy_ns = busy_ns();
        let busy = |cpu| now_busy_ns.get(&cpu)?.checked_sub(*self.first_busy_ns.get(&cpu)?);
        let quota = cgroup::quota().unwrap_or_default();
        Some(Processors {
            elapsed_ns: now.wall_ns.saturating_sub(self.first.wall_ns),
            threads: self.threads,
            waited_ns: self.waited_ns,
            own_ns: now.cpu_ns.saturating_sub(self.first.cpu_ns),
            busy_ns: BTreeSet::from_iter(cpu_numbers(&cpus)).into_iter().filter_map(busy).sum(),
            cpus,
            granted: cgroup::granted_cpus().unwrap_or(0),
            quota: quota.share,
            throttled_ns: quota.throttled_ns.saturating_sub(self.first_throttled_ns),
            launcher: launcher::name().unwrap_or_default().to_owned(),
        })
    }
}
