//! Follows Open MPI's requests, queues and transfers through Peruse callbacks.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::sync::{LazyLock, Mutex};

use rankscope_guest::call;
use rankscope_guest::elf::find_symbol;
use rankscope_guest::mpi::Handle;
use rankscope_guest::os::lock;
use rankscope_rawlog::event::{Gauge, Marker};
use rustc_hash::FxHashSet;

use crate::thread::with_current;

/// Each event, its gauge, and whether it begins or ends something.
const EVENTS: [(&CStr, Gauge, bool); 8] = [
    (c"PERUSE_COMM_REQ_ACTIVATE", Gauge::ActiveRequests, true),
    (c"PERUSE_COMM_REQ_COMPLETE", Gauge::ActiveRequests, false),
    (c"PERUSE_COMM_REQ_INSERT_IN_POSTED_Q", Gauge::PostedQueue, true),
    (c"PERUSE_COMM_REQ_REMOVE_FROM_POSTED_Q", Gauge::PostedQueue, false),
    (c"PERUSE_COMM_MSG_INSERT_IN_UNEX_Q", Gauge::UnexpectedQueue, true),
    (c"PERUSE_COMM_MSG_REMOVE_FROM_UNEX_Q", Gauge::UnexpectedQueue, false),
    (c"PERUSE_COMM_REQ_XFER_BEGIN", Gauge::Transfers, true),
    (c"PERUSE_COMM_REQ_XFER_END", Gauge::Transfers, false),
];

/// Small sends skip some events, so requests are followed by identity and not just counted.
#[derive(Default)]
struct Levels {
    requests: FxHashSet<(Gauge, usize)>,
    values: [i64; 4],
}

static LEVELS: LazyLock<Mutex<Levels>> = LazyLock::new(Mutex::default);

pub struct Events {
    /// The communicator and the handle of each registered event.
    registered: Vec<(Handle, Handle)>,
}

/// The first function of the point-to-point layer that Open MPI selected.
pub fn selected_layer() -> Option<usize> {
    // SAFETY: `mca_pml` is a table of function pointers, filled in by `MPI_Init`.
    find_symbol("mca_pml").map(|table| unsafe { (table as *const usize).read() })
}

impl Events {
    pub fn open() -> Option<Self> {
        // SAFETY: it takes no arguments.
        unsafe { call!(PERUSE_Init()) }.map(|()| Self { registered: Vec::new() })
    }

    pub fn watch(&mut self, comm: Handle) {
        for (index, (name, ..)) in EVENTS.iter().enumerate() {
            let (mut event, mut handle) = (0, 0);
            let callback = on_event as *const ();
            // SAFETY: the arguments are those of `peruse.h`, and the communicator is valid.
            let mut activate = || unsafe {
                call!(PERUSE_Query_event(name.as_ptr(), &raw mut event))?;
                call!(PERUSE_Event_comm_register(event, comm, callback, index, &raw mut handle))?;
                call!(PERUSE_Event_activate(handle)).map(|()| (comm, handle))
            };
            self.registered.extend(activate());
        }
    }

    pub fn unwatch(&mut self, comm: Handle) {
        for (_, handle) in self.registered.extract_if(.., |registered| registered.0 == comm) {
            // SAFETY: the handle is registered, and its communicator still exists.
            unsafe { call!(PERUSE_Event_deactivate(handle)) };
        }
    }
}

extern "C" fn on_event(_event: Handle, request: usize, _details: usize, index: usize) -> c_int {
    with_current(|thread| {
        let (_, gauge, begins) = EVENTS[index];
        // Held while writing, so that the values of all threads are in the order of their times.
        let mut levels = lock(&LEVELS);
        let counts = match (gauge, begins) {
            // A message has no identity until a receive takes it.
            (Gauge::UnexpectedQueue, _) => begins || levels.values[gauge as usize] > 0,
            (_, true) => levels.requests.insert((gauge, request)),
            (_, false) => levels.requests.remove(&(gauge, request)),
        };
        let mut step = |levels: &mut Levels, gauge: Gauge, up: bool| {
            let value = &mut levels.values[gauge as usize];
            *value += if up { 1 } else { -1 };
            if !thread.tracer.is_paused() {
                thread.mark(Marker::State { peruse: true, gauge, value: *value });
            }
        };
        if counts {
            step(&mut levels, gauge, begins);
        }
        if gauge == Gauge::ActiveRequests && !begins {
            for gauge in [Gauge::PostedQueue, Gauge::Transfers] {
                if levels.requests.remove(&(gauge, request)) {
                    step(&mut levels, gauge, false);
                }
            }
        }
    });
    0
}
