//! How much more the user may write into a folder.
#![allow(unsafe_code)]

use std::ffi::{CString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, mem};

const USER_QUOTA: c_int = 0;
const GROUP_QUOTA: c_int = 1;
const QUOTA_BLOCK_BYTES: u64 = 1024;

pub struct Disk {
    dir: CString,
    /// What `quotactl` knows the file system by.
    device: Option<CString>,
    group: u32,
}

impl Disk {
    /// The disk of `dir`, or of the nearest folder above it that exists.
    pub fn of(dir: &Path) -> Option<Self> {
        const SET_GROUP_ID: u32 = 0o2000;
        let (dir, about) = dir.ancestors().find_map(|dir| Some((dir, dir.metadata().ok()?)))?;
        // SAFETY: no preconditions.
        let own_group = unsafe { libc::getegid() };
        Some(Self {
            dir: CString::new(dir.as_os_str().as_bytes()).ok()?,
            device: device(about.dev()),
            group: if about.mode() & SET_GROUP_ID != 0 { about.gid() } else { own_group },
        })
    }

    /// `None` if it does not say. A project's quota shows as the size of the disk.
    pub fn free_bytes(&self) -> Option<u64> {
        // SAFETY: `statvfs` is plain integers, and the call only fills it in.
        let (space, user) = unsafe {
            let mut about: libc::statvfs = mem::zeroed();
            let is_known = libc::statvfs(self.dir.as_ptr(), &mut about) == 0 && about.f_blocks > 0;
            (is_known.then(|| about.f_bavail.saturating_mul(about.f_frsize)), libc::geteuid())
        };
        let quotas = [self.quota_left(USER_QUOTA, user), self.quota_left(GROUP_QUOTA, self.group)];
        quotas.into_iter().chain([space]).flatten().min()
    }

    fn quota_left(&self, kind: c_int, id: u32) -> Option<u64> {
        let (command, device) = (libc::QCMD(libc::Q_GETQUOTA, kind), self.device.as_ref()?);
        // SAFETY: `dqblk` is plain integers, and is what this command fills in.
        let quota = unsafe {
            let mut quota: libc::dqblk = mem::zeroed();
            let code =
                libc::quotactl(command, device.as_ptr(), id as c_int, (&raw mut quota).cast());
            (code == 0).then_some(quota)?
        };
        let limits = [quota.dqb_bsoftlimit, quota.dqb_bhardlimit];
        let blocks = limits.into_iter().filter(|&blocks| blocks > 0).min()?;
        Some(blocks.saturating_mul(QUOTA_BLOCK_BYTES).saturating_sub(quota.dqb_curspace))
    }
}

fn device(number: u64) -> Option<CString> {
    let wanted = format!("{}:{}", libc::major(number), libc::minor(number));
    let mounts = fs::read("/proc/thread-self/mountinfo").ok()?;
    let mounts = String::from_utf8_lossy(&mounts);
    let line = mounts.lines().find(|line| line.split(' ').nth(2) == Some(&wanted))?;
    CString::new(line.split_once(" - ")?.1.split(' ').nth(1)?).ok()
}
