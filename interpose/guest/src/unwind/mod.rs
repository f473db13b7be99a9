//! Finds a thread's callers from `.eh_frame`, which every binary has, stripped or not.

mod fingerprint;
mod loaded;
mod rule;
mod walk;

pub use fingerprint::Fingerprint;
pub use loaded::{Loaded, while_unloading};
pub use rule::{Layout, Rule};
pub use walk::{Stopped, Unwinder, Visited, Walked};

/// Lets exceptions pass the tracer's frames in a program that was linked with `-static-libgcc`. Its
/// unwinder hands them to the shared one, which aborts unless it has unwound something itself.
#[allow(unsafe_code)]
pub fn prepare_for_exceptions() {
    unsafe extern "C" {
        fn _Unwind_Backtrace(visit: extern "C" fn(usize, usize) -> i32, data: usize) -> i32;
    }
    extern "C" fn stop(_context: usize, _data: usize) -> i32 {
        const END_OF_STACK: i32 = 5;
        END_OF_STACK
    }
    // SAFETY: the callback reads nothing.
    unsafe { _Unwind_Backtrace(stop, 0) };
}
