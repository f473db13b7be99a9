//! Threads, signals and `errno`.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::hash::BuildHasher;
use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::{io, ptr};

use crate::memory::{Memory, Probed};

/// Set in a child that a traced process has forked.
pub static IS_FORKED: AtomicBool = AtomicBool::new(false);

pub fn is_forked() -> bool {
    IS_FORKED.load(Relaxed)
}

/// A panic ends the recording, so poisoned data is never relied on.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Valid on the thread that made it, which the raw pointer keeps it from leaving.
pub struct Errno(*mut c_int);

impl Errno {
    pub fn of_this_thread() -> Self {
        // SAFETY: no preconditions.
        Self(unsafe { libc::__errno_location() })
    }

    #[inline(always)]
    pub fn get(&self) -> c_int {
        // SAFETY: the location lives as long as this thread.
        unsafe { *self.0 }
    }

    #[inline(always)]
    pub fn set(&self, value: c_int) {
        // SAFETY: as in `get`.
        unsafe { *self.0 = value }
    }
}

pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let errno = Errno::of_this_thread();
    let saved = errno.get();
    let result = work();
    errno.set(saved);
    result
}

/// The kernel's number for the calling thread.
pub fn thread_id() -> libc::pid_t {
    // SAFETY: no preconditions. The C library has a function for it only since version 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as libc::pid_t }
}

pub fn posix_thread() -> usize {
    // SAFETY: no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// Gives the calling thread an empty table of descriptors of its own, so that the files that it
/// opens take no number from the program. False if the kernel refuses.
pub fn use_own_descriptors() -> bool {
    const CLOSE_RANGE_UNSHARE: u32 = 2;
    // SAFETY: only the thread's new copy of the table is emptied.
    unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, CLOSE_RANGE_UNSHARE) == 0 }
}

pub fn descriptor_limit() -> u64 {
    // SAFETY: no preconditions.
    unsafe { libc::sysconf(libc::_SC_OPEN_MAX) as u64 }
}

pub fn page_bytes() -> usize {
    // SAFETY: no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The device and the inode behind a descriptor, if that is a regular file.
fn regular_file(descriptor: c_int) -> Option<(u64, u64)> {
    // SAFETY: `stat` is plain integers, and the call only fills it in.
    unsafe {
        let mut about: libc::stat = mem::zeroed();
        (libc::fstat(descriptor, &mut about) == 0 && about.st_mode & libc::S_IFMT == libc::S_IFREG)
            .then_some((about.st_dev, about.st_ino))
    }
}

static FIRST_STDERR: OnceLock<Option<(u64, u64)>> = OnceLock::new();

pub fn remember_stderr() {
    FIRST_STDERR.get_or_init(|| regular_file(libc::STDERR_FILENO));
}

/// One write, so that lines from several ranks do not mix. Call it [shielded](super::shielded).
pub fn write_stderr(text: &str) {
    // The program may have closed it, and got its number for a file of results.
    let file = regular_file(libc::STDERR_FILENO);
    if file.is_some() && FIRST_STDERR.get() != Some(&file) {
        return;
    }
    // SAFETY: the pointer and the length describe `text`, and the set is filled in before it is read.
    unsafe {
        if libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) < 0 {
            // The signal that comes with the failure is pending, and would end the program.
            let mut raised = mem::zeroed();
            match Errno::of_this_thread().get() {
                libc::EPIPE => libc::sigaddset(&mut raised, libc::SIGPIPE),
                libc::EFBIG => libc::sigaddset(&mut raised, libc::SIGXFSZ),
                _ => return,
            };
            libc::sigtimedwait(&raised, ptr::null_mut(), &mem::zeroed());
        }
    }
}

/// Moves a descriptor out of the way of a closed standard stream, and of the low numbers that
/// programs pick.
pub fn out_of_the_way(descriptor: OwnedFd) -> OwnedFd {
    // SAFETY: duplicating an open descriptor gives one that nothing else owns.
    unsafe {
        match libc::fcntl(descriptor.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 200) {
            ..0 => descriptor,
            high => OwnedFd::from_raw_fd(high),
        }
    }
}

/// True for the first living process on this host that asks about `key`. It holds a name in the
/// abstract socket namespace, which needs no disk and vanishes with the process.
pub fn first_on_host(key: &Path) -> bool {
    let name = format!("rankscope-{:016x}", rustc_hash::FxBuildHasher.hash_one(key));
    match SocketAddr::from_abstract_name(name).and_then(|address| UnixDatagram::bind_addr(&address))
    {
        Ok(socket) => {
            mem::forget(out_of_the_way(socket.into()));
            true
        }
        Err(cause) => cause.kind() != io::ErrorKind::AddrInUse,
    }
}

pub fn in_forked_children(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the handler stays valid.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// A thread that `spawn` starts takes none of the program's signals.
pub fn with_all_signals_blocked<T>(spawn: impl FnOnce() -> T) -> T {
    let (mut all, mut old) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled in before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), old.as_mut_ptr());
        let spawned = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, old.as_ptr(), ptr::null_mut());
        spawned
    }
}

/// The calling thread's stack.
pub struct Stack(Range<usize>);

impl Stack {
    pub fn of_this_thread() -> Self {
        let (mut attributes, mut start, mut length) = (MaybeUninit::uninit(), ptr::null_mut(), 0);
        // SAFETY: the attributes are used only after they were filled in.
        unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
                libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut length);
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
            }
        }
        Self(start as usize..start as usize + length)
    }

    /// Only its end, which takes no `malloc` to find. The kernel keeps its random bytes above the
    /// first thread's frames, and the C library its facts about any other.
    pub fn unexplored() -> Self {
        let end = match thread_id().cast_unsigned() == std::process::id() {
            // SAFETY: no preconditions.
            true => unsafe { libc::getauxval(libc::AT_RANDOM) as usize },
            false => posix_thread(),
        };
        Self(end & !7..end & !7)
    }

    /// Takes in a live frame, unless a guard page or a gap shows it to be on another stack.
    pub fn explore_down_to(&mut self, sp: usize) {
        const MOST_BYTES: usize = 64 << 20;
        let mut memory = Probed::default();
        let mut pages = (sp..self.0.start).step_by(page_bytes());
        if self.0.start.wrapping_sub(sp) < MOST_BYTES && pages.all(|at| memory.word(at).is_some()) {
            self.0.start = sp;
        }
    }

    pub fn contains(&self, address: usize) -> bool {
        self.0.contains(&address)
    }

    /// Reads a word at or above the return address of a live frame, whose caller has the stack
    /// pointer `sp`. `None` elsewhere, as on a coroutine's stack.
    #[inline]
    pub fn read(&self, address: usize, sp: usize) -> Option<usize> {
        let live = self.0.contains(&sp)
            && (sp - 8..self.0.end).contains(&address)
            && address.is_multiple_of(8);
        // SAFETY: the stack is mapped from a live frame up to its end.
        live.then(|| unsafe { (address as *const usize).read_volatile() })
    }
}
