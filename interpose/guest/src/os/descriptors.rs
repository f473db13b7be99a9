//! Asks the kernel about the program's descriptors. These are bare system calls: no cancellation
//! points, unseen by other tools, and `errno` is kept.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_long};
use std::mem::MaybeUninit;

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_STATX_DONT_SYNC, AT_SYMLINK_NOFOLLOW, S_IFMT, S_IFREG};

use super::keeping_errno;

/// Tells a regular file from all others that are open. `None` for anything else.
#[inline(never)]
pub fn identity(descriptor: c_int) -> Option<u64> {
    let (mode, device, inode) =
        keeping_errno(|| cached_status(descriptor).or_else(|| status_without_statx(descriptor)))?;
    (mode & S_IFMT == S_IFREG).then_some(inode ^ device.wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// A plain `fstat` would ask a file server for the size, and make NFS write its cache back.
fn cached_status(descriptor: c_int) -> Option<(u32, u64, u64)> {
    let mut about = MaybeUninit::<libc::statx>::uninit();
    let (flags, mask) = (AT_EMPTY_PATH | AT_STATX_DONT_SYNC, libc::STATX_TYPE | libc::STATX_INO);
    // SAFETY: the kernel fills it in if the call succeeds.
    let about = unsafe {
        let code = libc::syscall(
            libc::SYS_statx,
            descriptor,
            c"".as_ptr(),
            flags,
            mask,
            about.as_mut_ptr(),
        );
        (code == 0).then(|| about.assume_init_ref())?
    };
    let device = libc::makedev(about.stx_dev_major, about.stx_dev_minor);
    Some((about.stx_mode.into(), device, about.stx_ino))
}

fn status_without_statx(descriptor: c_int) -> Option<(u32, u64, u64)> {
    let mut about = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: as above.
    let about = unsafe {
        let code = libc::syscall(libc::SYS_fstat, descriptor, about.as_mut_ptr());
        (code == 0).then(|| about.assume_init_ref())?
    };
    Some((about.st_mode, about.st_dev, about.st_ino))
}

pub fn position(descriptor: c_int) -> Option<u64> {
    // SAFETY: this moves nothing.
    keeping_errno(|| unsafe { libc::syscall(libc::SYS_lseek, descriptor, 0_i64, libc::SEEK_CUR) })
        .try_into()
        .ok()
}

pub fn is_writable(descriptor: c_int) -> bool {
    // SAFETY: this changes nothing.
    let flags =
        keeping_errno(|| unsafe { libc::syscall(libc::SYS_fcntl, descriptor, libc::F_GETFL) });
    flags as c_int & libc::O_ACCMODE != libc::O_RDONLY
}

/// Stands in for `stat` and its kin, which the C library exports only since version 2.33. The
/// tracer's own calls of them reach its own symbols, and so need somewhere to go.
pub fn substitute(name: &str) -> Option<usize> {
    unsafe extern "C" fn fstatat(folder: c_int, path: usize, about: usize, flags: c_int) -> c_long {
        // SAFETY: the caller's arguments are those of the system call.
        unsafe { libc::syscall(libc::SYS_newfstatat, folder, path, about, flags) }
    }
    unsafe extern "C" fn stat(path: usize, about: usize) -> c_long {
        // SAFETY: as above.
        unsafe { fstatat(AT_FDCWD, path, about, 0) }
    }
    unsafe extern "C" fn lstat(path: usize, about: usize) -> c_long {
        // SAFETY: as above.
        unsafe { fstatat(AT_FDCWD, path, about, AT_SYMLINK_NOFOLLOW) }
    }
    unsafe extern "C" fn fstat(descriptor: c_int, about: usize) -> c_long {
        // SAFETY: as above.
        unsafe { libc::syscall(libc::SYS_fstat, descriptor, about) }
    }
    let function = match name.trim_end_matches("64") {
        "stat" => stat as *const (),
        "lstat" => lstat as *const (),
        "fstat" => fstat as *const (),
        "fstatat" => fstatat as *const (),
        _ => return None,
    };
    Some(function as usize)
}
