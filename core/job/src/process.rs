//! What `/proc/PID/stat` says of a process on this host.

use std::fs;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProcessStat {
    /// Its first thread has ended, which the others may outlive.
    pub is_zombie: bool,
    pub parent: u32,
    pub group: u32,
    pub has_terminal: bool,
    /// It has waited for some, also before it became this program.
    pub had_children: bool,
    pub threads: u32,
    /// In ticks since the boot. Tells it from a later process with its number.
    pub started: u64,
}

impl ProcessStat {
    /// `None` if `/proc` does not show that number.
    pub fn of(pid: u32) -> Option<Self> {
        Self::parse(&fs::read(format!("/proc/{pid}/stat")).ok()?)
    }

    pub fn own() -> Option<Self> {
        Self::parse(&fs::read("/proc/self/stat").ok()?)
    }

    fn parse(stat: &[u8]) -> Option<Self> {
        // The second field is the program's name in brackets, and may hold any byte.
        let after_name = stat.rsplit(|&byte| byte == b')').next()?;
        let fields = Vec::from_iter(str::from_utf8(after_name).ok()?.split_whitespace());
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3).copied();
        Some(Self {
            is_zombie: field(3)? == "Z",
            parent: field(4)?.parse().ok()?,
            // It is -1 while the process is being reaped.
            group: field(5)?.parse().unwrap_or(0),
            has_terminal: field(7)? != "0",
            had_children: field(11)? != "0",
            threads: field(20)?.parse().ok()?,
            started: field(22)?.parse().ok()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_look_like_fields() {
        let stat = b"1 (a) R 9 \xff) Z 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n";
        let expected = ProcessStat {
            is_zombie: true,
            parent: 4,
            group: 5,
            has_terminal: true,
            had_children: true,
            threads: 20,
            started: 22,
        };
        assert_eq!(ProcessStat::parse(stat), Some(expected));
        assert_eq!(ProcessStat::parse(b"1 (a) Z 4 5"), None);
    }

    #[test]
    fn the_parent_is_the_kernels() {
        let own = ProcessStat::own().unwrap();
        assert_eq!((own.parent, own.is_zombie), (std::os::unix::process::parent_id(), false));
    }
}
