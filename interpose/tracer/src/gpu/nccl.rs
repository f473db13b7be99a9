//! NCCL's profiler plug-in, in version 4. It says which kernels of the ranks are one collective.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};
use std::hash::{DefaultHasher, Hash, Hasher};

use rankscope_guest::memory::c_text;
use rankscope_rawlog::device::Device;
use rankscope_rawlog::event::Marker;

use crate::thread::ThreadCell;

const GROUP: u8 = 1;
const COLLECTIVE: u8 = 1 << 1;

struct Communicator {
    id: u64,
    members: u32,
}

#[repr(C)]
struct Event {
    kind: u8,
    _parent: usize,
    _rank: c_int,
    /// Counts the communicator's calls of this function.
    sequence: u64,
    function: *const c_char,
}

#[repr(C)]
struct Plugin {
    name: &'static u8,
    init: extern "C" fn(&mut *mut Communicator, &mut c_int, usize, u64, c_int, c_int) -> c_int,
    start: unsafe extern "C" fn(&Communicator, &mut usize, &Event) -> c_int,
    stop: extern "C" fn() -> c_int,
    record_state: extern "C" fn() -> c_int,
    finalize: extern "C" fn(Option<Box<Communicator>>) -> c_int,
}

#[unsafe(no_mangle)]
static ncclProfiler_v4: Plugin =
    Plugin { name: &b"rankscope\0"[0], init, start, stop: ignore, record_state: ignore, finalize };

extern "C" fn init(
    context: &mut *mut Communicator,
    events: &mut c_int,
    _name: usize,
    id: u64,
    _nodes: c_int,
    members: c_int,
) -> c_int {
    *context = Box::into_raw(Box::new(Communicator { id, members: members.cast_unsigned() }));
    *events = (GROUP | COLLECTIVE).into();
    0
}

/// NCCL calls it just after the kernel's launch, on the same thread. In a graph it calls from a
/// thread that launches nothing.
unsafe extern "C" fn start(comm: &Communicator, handle: &mut usize, event: &Event) -> c_int {
    // NCCL 2.27 reports only the collectives of a group that has a handle.
    *handle = usize::from(event.kind == GROUP);
    if let Some(cell) = ThreadCell::existing().filter(|_| event.kind == COLLECTIVE) {
        cell.with(|thread| {
            let (correlation, mut hasher) = (thread.last_launch.take()?, DefaultHasher::new());
            // SAFETY: a collective's event names its function.
            (comm.id, unsafe { c_text(event.function) }, event.sequence).hash(&mut hasher);
            let id = hasher.finish() >> 2;
            thread.mark(Marker::Device(Device::Collective {
                correlation,
                id,
                members: comm.members,
            }));
            Some(())
        });
    }
    0
}

extern "C" fn ignore() -> c_int {
    0
}

extern "C" fn finalize(_: Option<Box<Communicator>>) -> c_int {
    0
}
