//! What the tracer and the race detector in an instrumented program ask of each other. They are
//! built apart and may be of different versions, so only C types pass between them.

use std::ffi::{CStr, c_char};

/// The tracer's [`Attach`].
pub const ATTACH: &CStr = c"rankscope_attach_detector";
/// Raised with every change to this module.
pub const VERSION: u32 = 2;

/// Answers `None` if the process is not being recorded.
pub type Attach = extern "C" fn(version: u32, &'static Detector) -> Option<&'static Reporter>;

/// Set in the place of an access that MPI makes. Any other place is a return address.
pub const MPI_PLACE: u64 = 1 << 63;

/// Set in a channel that carries only the ends of transfers, and no message.
pub const LOCAL_CHANNEL: u64 = 1 << 63;

/// A label on its way between ranks.
#[repr(C)]
pub struct Words {
    pub start: *const u32,
    pub length: usize,
}

/// Each function acts for the calling thread.
#[repr(C)]
pub struct Detector {
    /// The label for a message. It stays valid until the thread's next call.
    pub send: extern "C" fn(rank: u32) -> Words,
    /// Something that carries no label may tell another rank of the thread's past.
    pub send_unlabelled: extern "C" fn(),
    /// Adds a label that has arrived to those of a channel.
    pub deliver: unsafe extern "C" fn(rank: u32, channel: u64, label: Words),
    /// Orders the thread after all labels of the channel, and with `close` drops them.
    pub receive: extern "C" fn(channel: u64, close: bool),
    /// Orders the thread after everything that its rank has sent.
    pub receive_unlabelled: extern "C" fn(),
    /// Names a nonblocking call, whose accesses are concurrent with all until it ends; 0 if it cannot.
    pub begin_transfer: extern "C" fn() -> u64,
    /// Adds the end of a transfer to the labels of a channel.
    pub end_transfer: extern "C" fn(transfer: u64, channel: u64),
    /// A transfer of 0 is the thread itself.
    pub access: extern "C" fn(transfer: u64, start: usize, bytes: usize, write: bool, place: u64),
    /// Whether the thread's own accesses are MPI's for now, as in a user's reduction.
    pub ignore_accesses: extern "C" fn(bool),
    /// Reports the final counts.
    pub flush: extern "C" fn(),
    /// Replaces the memory of windows, whose loads and stores are to be reported.
    pub expose: unsafe extern "C" fn(Spans),
    /// The thread enters a call of MPI at these ticks.
    pub entering: extern "C" fn(ticks: u64),
    /// It has returned from one. `completed` names the accesses to windows that ended in it, or is 0.
    pub returned: extern "C" fn(ticks: u64, completed: u64),
}

#[repr(C)]
pub struct Reporter {
    /// Called again, with the same `id`, as more is known.
    pub race: extern "C" fn(&Finding),
    pub warn: unsafe extern "C" fn(*const c_char),
    pub touched: unsafe extern "C" fn(&Touched),
}

/// Each is a start and an end.
#[repr(C)]
pub struct Spans {
    pub start: *const [usize; 2],
    pub length: usize,
}

/// Loads or stores from one place in windows' memory. They come after the calls that had returned
/// by `from`, and before those entered from `until` on. Without spans, it is a completion that
/// other threads' calls have overtaken, and `from` names it.
#[repr(C)]
pub struct Touched {
    pub spans: Spans,
    pub place: u64,
    pub write: bool,
    pub from: u64,
    pub until: u64,
}

/// All instances of one pair of places. The earlier access comes first.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Finding {
    pub id: u32,
    pub places: [u64; 2],
    pub writes: [bool; 2],
    pub count: u64,
    pub first: bool,
}
