//! NVTX's ranges. Each library that uses NVTX has a table of functions, which it asks us to fill.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int};
use std::sync::Mutex;

use libc::wchar_t;
use rankscope_guest::memory::c_text;
use rankscope_guest::os::{clock, is_forked, lock, shielded};
use rankscope_rawlog::event::Marker;

use super::{MOST_PUSHED, number, outside_mpi};

const CALLBACKS: u32 = 1;
const CORE: c_int = 1;
const CORE2: c_int = 5;
/// What a push and a pop return without a tool.
const NO_DEPTH: c_int = -2;

#[repr(C)]
struct Callbacks {
    size: usize,
    table_of: unsafe extern "C" fn(c_int, &mut *const *mut *const (), &mut u32) -> c_int,
}

#[repr(C)]
struct Attributes {
    _before: [u32; 8],
    message_type: i32,
    message: *const c_char,
}

/// A domain or a registered string is the address of its text here.
static TEXTS: Mutex<BTreeMap<Vec<u8>, CString>> = Mutex::new(BTreeMap::new());
type NameAndStart = (u32, u64);
/// The last number given, and the open ranges by theirs.
static STARTED: Mutex<(u64, BTreeMap<u64, NameAndStart>)> = Mutex::new((0, BTreeMap::new()));

#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(
    export: unsafe extern "C" fn(u32) -> Option<&'static Callbacks>,
) -> c_int {
    let functions = [
        (CORE, 4, start::<Attributes> as *const ()),
        (CORE, 5, start::<c_char> as _),
        (CORE, 6, start::<wchar_t> as _),
        (CORE, 7, end as _),
        (CORE, 8, push::<Attributes> as _),
        (CORE, 9, push::<c_char> as _),
        (CORE, 10, push::<wchar_t> as _),
        (CORE, 11, pop as _),
        (CORE2, 2, start_in as _),
        (CORE2, 3, end_in as _),
        (CORE2, 4, push_in::<Attributes> as _),
        (CORE2, 5, pop_in as _),
        (CORE2, 10, register_in::<c_char> as _),
        (CORE2, 11, register_in::<wchar_t> as _),
        (CORE2, 12, register::<c_char> as _),
        (CORE2, 13, register::<wchar_t> as _),
    ];
    // SAFETY: the numbers and the signatures are those of `nvtxTypes.h`. A table's size is its last index.
    unsafe {
        let Some(callbacks) = export(CALLBACKS) else { return 0 };
        for (module, index, function) in functions {
            let (mut table, mut last) = (std::ptr::null(), 0);
            if (callbacks.table_of)(module, &mut table, &mut last) != 0 && index <= last {
                table
                    .add(index as usize)
                    .read()
                    .as_mut()
                    .into_iter()
                    .for_each(|place| *place = function);
            }
        }
    }
    1
}

/// The forms in which NVTX passes a name.
trait Name {
    /// # Safety
    /// `name` is null, or as NVTX describes it.
    unsafe fn with<T>(name: *const Self, work: impl FnOnce(&[u8]) -> T) -> T;
}

impl Name for c_char {
    unsafe fn with<T>(name: *const Self, work: impl FnOnce(&[u8]) -> T) -> T {
        // SAFETY: the caller's promise.
        work(unsafe { c_text(name) })
    }
}

impl Name for wchar_t {
    unsafe fn with<T>(name: *const Self, work: impl FnOnce(&[u8]) -> T) -> T {
        let units = (0..).map_while(|at| {
            // SAFETY: it ends with a zero.
            unsafe { name.as_ref().map(|_| name.add(at).read()) }.filter(|&unit| unit != 0)
        });
        #[allow(clippy::unnecessary_cast, reason = "its sign depends on the processor")]
        work(String::from_iter(units.filter_map(|unit| char::from_u32(unit as u32))).as_bytes())
    }
}

impl Name for Attributes {
    unsafe fn with<T>(name: *const Self, work: impl FnOnce(&[u8]) -> T) -> T {
        // SAFETY: the type says what the message is: text, wide text, or one of `TEXTS`.
        unsafe {
            match name.as_ref() {
                Some(&Self { message_type: 1 | 3, message, .. }) => Name::with(message, work),
                Some(&Self { message_type: 2, message, .. }) => {
                    Name::with(message.cast::<wchar_t>(), work)
                }
                _ => work(b"(unnamed)"),
            }
        }
    }
}

unsafe extern "C" fn register<N: Name>(name: *const N) -> *const c_char {
    let keep = |text: &[u8]| {
        let copy = || CString::new(text).unwrap_or_default();
        shielded(|| lock(&TEXTS).entry(text.to_vec()).or_insert_with(copy).as_ptr())
    };
    // SAFETY: it is NVTX's own argument. A forked child may find the lock taken.
    if is_forked() { std::ptr::null() } else { unsafe { N::with(name, keep) } }
}

unsafe extern "C" fn register_in<N: Name>(_domain: usize, name: *const N) -> *const c_char {
    // SAFETY: as above.
    unsafe { register(name) }
}

unsafe extern "C" fn push_in<N: Name>(domain: usize, name: *const N) -> c_int {
    // SAFETY: as above.
    unsafe { N::with(name, |name| super::push(domain, name)) };
    NO_DEPTH
}

unsafe extern "C" fn push<N: Name>(name: *const N) -> c_int {
    // SAFETY: as above.
    unsafe { push_in(0, name) }
}

extern "C" fn pop_in(domain: usize) -> c_int {
    super::pop(domain);
    NO_DEPTH
}

extern "C" fn pop() -> c_int {
    pop_in(0)
}

unsafe extern "C" fn start<N: Name>(name: *const N) -> u64 {
    let begin = |name: &[u8]| {
        let name = outside_mpi(|thread| number(thread, name))?;
        shielded(|| {
            let (last, open) = &mut *lock(&STARTED);
            *last += 1;
            if open.len() >= MOST_PUSHED {
                crate::tracer::note(super::MANY_RANGES);
                return None;
            }
            open.insert(*last, (name, clock::ticks()));
            Some(*last)
        })
    };
    // SAFETY: as above.
    unsafe { N::with(name, begin) }.unwrap_or(0)
}

unsafe extern "C" fn start_in(_domain: usize, name: *const Attributes) -> u64 {
    // SAFETY: as above.
    unsafe { start(name) }
}

extern "C" fn end(range: u64) {
    outside_mpi(|thread| {
        if let Some((name, start)) = shielded(|| lock(&STARTED).1.remove(&range)) {
            thread.mark_ended(start, |ticks| Marker::Range { name, ticks });
        }
    });
}

extern "C" fn end_in(_domain: usize, range: u64) {
    end(range);
}
