//! The limits that control groups, of either version, put on this process's processors.

use std::path::{Path, PathBuf};

use crate::host::{cpu_numbers, text};

/// A limit on processor time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quota {
    /// In thousandths of a processor.
    pub share: u64,
    /// How long the group has been held back for it, summed over the processors.
    pub throttled_ns: u64,
}

/// The folders of this process's group and of those around it, the innermost first. A container
/// sees only some of them.
fn folders(controller: &str) -> Vec<PathBuf> {
    let groups = text("/proc/self/cgroup");
    let path_for = |wanted: &str| {
        groups.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
            controllers.split(',').any(|name| name == wanted).then_some(path)
        })
    };
    let (mount, path) = match path_for(controller) {
        Some(path) => (controller, path),
        None => ("", path_for("").unwrap_or_default()),
    };
    let root = Path::new("/sys/fs/cgroup").join(mount);
    Path::new(path).ancestors().map(|group| root.join(group)).collect()
}

/// How many processors the group may use. A scheduler sets this to the job's share of the host.
pub fn granted_cpus() -> Option<u32> {
    let files = folders("cpuset").into_iter().flat_map(|group| {
        ["cpuset.cpus.effective", "cpuset.effective_cpus"].map(|file| group.join(file))
    });
    files.map(|file| cpu_numbers(&text(file)).count() as u32).find(|&count| count > 0)
}

/// The tightest one.
pub fn quota() -> Option<Quota> {
    folders("cpu").iter().filter_map(|group| quota_of(group)).min()
}

fn quota_of(group: &Path) -> Option<Quota> {
    let limit =
        ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"].map(|file| text(group.join(file)));
    Quota::parse(&limit.join(" "), || text(group.join("cpu.stat")))
}

impl Quota {
    /// `limit` has the time and its period. No limit reads `max` or `-1`.
    fn parse(limit: &str, statistics: impl FnOnce() -> String) -> Option<Self> {
        let mut numbers = limit.split_whitespace().map(|number| number.parse::<u64>().ok());
        let share = numbers.next()??.saturating_mul(1000).checked_div(numbers.next()??)?;
        let throttled = |line: &str| match line.split_once(' ')? {
            ("throttled_usec", us) => us.parse::<u64>().ok()?.checked_mul(1000),
            ("throttled_time", ns) => ns.parse().ok(),
            _ => None,
        };
        Some(Self { share, throttled_ns: statistics().lines().find_map(throttled).unwrap_or(0) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The formats are those in the kernel's `cgroup-v2.rst` and `sched-bwc.rst`.
    #[test]
    fn quotas_of_both_versions_are_read() {
        let parse = |limit, statistics: &str| Quota::parse(limit, || statistics.to_owned());
        let half = Some(Quota { share: 500, throttled_ns: 7000 });
        assert_eq!(parse("50000 100000  ", "usage_usec 9\nnr_throttled 2\nthrottled_usec 7"), half);
        assert_eq!(parse(" 25000 50000", "nr_throttled 2\nthrottled_time 7000"), half);
        assert_eq!(["max 100000  ", " -1 100000", "  "].map(|limit| parse(limit, "")), [None; 3]);
    }
}
