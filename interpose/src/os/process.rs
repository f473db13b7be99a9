//! Threads, signals and `errno`.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::hash::BuildHasher;
use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;
use std::sync::OnceLock;
use std::{io, ptr};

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

pub fn page_bytes() -> usize {
    // SAFETY: no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// One write, so that lines from several ranks do not mix.
pub fn write_stderr(text: &str) {
    // SAFETY: the pointer and the length describe `text`.
    unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
}

/// True for the first living process on this host that asks about `key`. It holds a name in the
/// abstract socket namespace, which needs no disk and vanishes with the process.
pub fn first_on_host(key: &Path) -> bool {
    let name = format!("rankscope-{:016x}", rustc_hash::FxBuildHasher.hash_one(key));
    match SocketAddr::from_abstract_name(name).and_then(|address| UnixDatagram::bind_addr(&address))
    {
        Ok(socket) => {
            mem::forget(socket);
            true
        }
        Err(cause) => cause.kind() != io::ErrorKind::AddrInUse,
    }
}

pub fn in_forked_children(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the handler stays valid.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// Runs `handler` when this thread ends, but not when it ends the whole process.
pub fn at_thread_exit(handler: fn()) {
    unsafe extern "C" fn run(handler: *mut c_void) {
        // SAFETY: the key's only values are the handlers stored below.
        unsafe { mem::transmute::<*mut c_void, fn()>(handler)() }
    }
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    let key = KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: `key` is writable, and the library is never unloaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(run)) } == 0).then_some(key)
    });
    if let Some(key) = *key {
        // SAFETY: the key was created above.
        unsafe { libc::pthread_setspecific(key, handler as *const c_void) };
    }
}

/// The new thread takes none of the program's signals.
pub fn spawn_quiet_thread(name: &str, body: fn()) -> io::Result<()> {
    let (mut all, mut old) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled in before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), old.as_mut_ptr());
        let spawned =
            std::thread::Builder::new().name(name.to_owned()).stack_size(256 << 10).spawn(body);
        libc::pthread_sigmask(libc::SIG_SETMASK, old.as_ptr(), ptr::null_mut());
        spawned.map(drop)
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

    /// Reads a word of a live frame. `None` elsewhere, as on a coroutine's stack.
    #[inline]
    pub fn read(&self, address: usize) -> Option<usize> {
        let here = (&raw const address) as usize;
        let live = self.0.contains(&here)
            && (here..self.0.end).contains(&address)
            && address.is_multiple_of(8);
        // SAFETY: the stack is mapped from the current frame up to its end.
        live.then(|| unsafe { (address as *const usize).read_volatile() })
    }
}
