//! NVIDIA's tracing library, which is loaded at run time.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, ptr};

use rankscope_calls::DeviceCall;
use rankscope_guest::elf;
use rankscope_guest::memory::c_text;
use rankscope_guest::os::{is_forked, shielded};

use super::records::{self, Record};

const DRIVER_API: u32 = 1;
/// Above the number of the driver's functions.
const MOST_FUNCTIONS: u32 = 2048;
const MULTIPLE_SUBSCRIBERS: c_int = 39;
const NAMES: [&str; 4] = ["libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8", "libcupti.so"];
/// In words, which gives the alignment that records need.
type Buffer = [u64; 1 << 17];

/// Gets CUPTI's clock, some records, and how many it has had to drop.
pub type Deliver = fn(&dyn Fn() -> u64, &mut dyn Iterator<Item = Record>, usize);
type Request = extern "C" fn(&mut *mut Buffer, &mut usize, &mut usize);
type Complete = unsafe extern "C" fn(usize, u32, *mut Buffer, usize, usize);

macro_rules! functions {
    ($($field:ident: $symbol:literal ($($argument:ty),*);)*) => {
        #[derive(Clone, Copy)]
        pub struct Cupti {
            $($field: unsafe extern "C" fn($($argument),*) -> c_int,)*
        }

        impl Cupti {
            /// # Safety
            /// `library` is a handle of CUPTI.
            unsafe fn of(library: *mut c_void) -> Option<Self> {
                // SAFETY: these are the signatures in its headers.
                Some(Self { $($field: unsafe {
                    std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn($($argument),*) -> c_int>>(libc::dlsym(library, $symbol.as_ptr()))?
                },)* })
            }
        }
    };
}

functions! {
    subscribe: c"cuptiSubscribe" (&mut usize, extern "C" fn(), usize);
    unsubscribe: c"cuptiUnsubscribe" (usize);
    function_name: c"cuptiGetCallbackName" (u32, u32, &mut *const c_char);
    enable_callback: c"cuptiEnableCallback" (u32, usize, u32, u32);
    register: c"cuptiActivityRegisterCallbacks" (Request, Complete);
    enable: c"cuptiActivityEnable" (u32);
    next_record: c"cuptiActivityGetNextRecord" (*mut Buffer, usize, &mut *const u8);
    dropped: c"cuptiActivityGetNumDroppedRecords" (usize, u32, &mut usize);
    flush_all: c"cuptiActivityFlushAll" (u32);
    now: c"cuptiGetTimestamp" (&mut u64);
}

/// Buffers may come before the session has been stored.
static RECEIVER: OnceLock<(Cupti, Deliver)> = OnceLock::new();

#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    if std::panic::catch_unwind(super::start).unwrap_or(false) {
        // SAFETY: the library is never unloaded.
        unsafe { libc::atexit(super::last_flush) };
    }
    1
}

/// A copy that is loaded, then those beside CUDA's runtime, which suit the driver, and then any.
fn candidates() -> Vec<PathBuf> {
    let loaded = |start: &str| {
        elf::find_map(|object| {
            let path = || PathBuf::from(String::from_utf8_lossy(object.name).into_owned());
            object.file_name().starts_with(start.as_bytes()).then(path)
        })
    };
    let runtime = loaded("libcudart.so").and_then(|path| Some(path.parent()?.to_owned()));
    let beside =
        ["", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64", "../../cuda_cupti/lib"];
    let beside = runtime.iter().flat_map(|dir| beside.map(|folder| dir.join(folder)));
    let homes = ["CUDA_HOME", "CUDA_PATH"]
        .into_iter()
        .filter_map(env::var_os)
        .chain(["/usr/local/cuda".into()]);
    let homes = homes.flat_map(|home| {
        ["lib64", "extras/CUPTI/lib64"].map(|folder| Path::new(&home).join(folder))
    });
    let folders = beside.chain([PathBuf::new()]).chain(homes);
    loaded("libcupti")
        .into_iter()
        .chain(folders.flat_map(|dir| NAMES.map(|name| dir.join(name))))
        .collect()
}

impl Cupti {
    /// `callback` gets the driver's launches and waits. The error is the cause, and a fix.
    pub fn start(callback: extern "C" fn(), deliver: Deliver) -> Result<Self, String> {
        let open = |path: PathBuf| {
            let name = CString::new(path.as_os_str().as_encoded_bytes()).ok()?;
            // SAFETY: the name is a string, and a library of that name is CUPTI.
            unsafe {
                let library = libc::dlopen(name.as_ptr(), libc::RTLD_NOW);
                // The program must not find our error.
                libc::dlerror();
                Some((Self::of(ptr::NonNull::new(library)?.as_ptr())?, path))
            }
        };
        let (cupti, path) = candidates()
            .into_iter()
            .find_map(open)
            .ok_or("libcupti was not found; add its folder to LD_LIBRARY_PATH, or set CUDA_HOME")?;
        RECEIVER.get_or_init(|| (cupti, deliver));
        cupti.subscribe_to_all(callback).map(|()| cupti).map_err(|code| match code {
            MULTIPLE_SUBSCRIBERS => "another profiler is using CUPTI; run without it".to_owned(),
            _ => format!(
                "{} failed with error {code}; check that it is no newer than the driver",
                path.display()
            ),
        })
    }

    fn subscribe_to_all(&self, callback: extern "C" fn()) -> Result<(), c_int> {
        let check = |code| if code == 0 { Ok(()) } else { Err(code) };
        let mut subscriber = 0;
        // SAFETY: the callbacks have CUPTI's signatures, and a function's name is a static string.
        unsafe {
            check((self.subscribe)(&mut subscriber, callback, 0))?;
            let enabled = check((self.register)(request, complete)).and_then(|()| {
                records::KINDS.into_iter().try_for_each(|kind| check((self.enable)(kind)))
            });
            enabled.inspect_err(|_| _ = (self.unsubscribe)(subscriber))?;
            for function in 1..MOST_FUNCTIONS {
                let mut name = c"".as_ptr();
                if (self.function_name)(DRIVER_API, function, &mut name) != 0 {
                    continue;
                }
                if str::from_utf8(c_text(name)).ok().and_then(DeviceCall::named).is_some() {
                    (self.enable_callback)(1, subscriber, DRIVER_API, function);
                }
            }
        }
        Ok(())
    }

    pub fn flush(&self, is_forced: bool) {
        // SAFETY: no preconditions.
        unsafe { (self.flush_all)(is_forced.into()) };
    }
}

extern "C" fn request(buffer: &mut *mut Buffer, bytes: &mut usize, most_records: &mut usize) {
    // The C library's, since CUPTI may hold it across a fork.
    // SAFETY: no preconditions. CUPTI takes null for a refusal.
    *buffer = unsafe { libc::malloc(size_of::<Buffer>()) }.cast();
    (*bytes, *most_records) = (size_of::<Buffer>(), 0);
}

unsafe extern "C" fn complete(
    context: usize,
    stream: u32,
    buffer: *mut Buffer,
    _: usize,
    valid_bytes: usize,
) {
    // SAFETY: the buffer is one of `request`'s, which CUPTI is done with, and steps through for us.
    unsafe {
        if let Some((cupti, deliver)) = RECEIVER.get().filter(|_| !is_forked()) {
            let (mut dropped, mut record) = (0, ptr::null());
            (cupti.dropped)(context, stream, &mut dropped);
            let now = || {
                let mut ns = 0;
                (cupti.now)(&mut ns);
                ns
            };
            let next = || {
                (valid_bytes > 0 && (cupti.next_record)(buffer, valid_bytes, &mut record) == 0)
                    .then(|| Record::read(record))
            };
            let work = || deliver(&now, &mut std::iter::from_fn(next).flatten(), dropped);
            let _ = shielded(|| std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)));
        }
        libc::free(buffer.cast());
    }
}
