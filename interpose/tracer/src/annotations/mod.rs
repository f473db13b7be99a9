//! The user's regions: from `rankscope.h`, from [`nvtx`] and from [`kokkos`].

pub mod kokkos;
mod nvtx;

use rankscope_guest::os::shielded;
use rankscope_rawlog::event::{Marker, Scope};

use crate::thread::{Thread, with_current};

const MAX_NAME_BYTES: usize = 1024;
const LONG_NAME: &str =
    "names of regions were cut after 1,024 bytes; those that begin alike count as one";
/// Bounds the memory of a program that never pops.
const MOST_PUSHED: usize = 1 << 20;
const MANY_RANGES: &str = "over a million ranges were open at once, so further ones are left out";

pub fn number(thread: &mut Thread, name: &[u8]) -> u32 {
    let tracer = thread.tracer;
    if name.len() > MAX_NAME_BYTES {
        tracer.note(LONG_NAME);
    }
    let name = &name[..name.len().min(MAX_NAME_BYTES)];
    thread.region_ids.get(name).copied().unwrap_or_else(|| {
        shielded(|| *thread.region_ids.entry(name.to_vec()).or_insert(tracer.region_id(name)))
    })
}

/// Also while paused, since the other end of the region may not be.
pub fn mark(thread: &mut Thread, name: u32, begins: bool) {
    let (scope, key) = (Scope::User, name.into());
    thread.mark(if begins {
        Marker::Enter { scope, key, site: 0 }
    } else {
        Marker::Leave { scope, key }
    });
    thread.stream.between_calls();
}

/// What MPI annotates inside its calls is not the user's.
fn outside_mpi<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    with_current(|thread| (!thread.is_in_call()).then(|| work(thread)))?
}

/// Each `stack` has its own order.
fn push(stack: usize, name: &[u8]) {
    outside_mpi(|thread| {
        if thread.pushed.len() < MOST_PUSHED {
            let name = number(thread, name);
            thread.pushed.push((stack, name));
            mark(thread, name, true);
        } else {
            thread.tracer.note(MANY_RANGES);
        }
    });
}

/// One that was pushed before the recording began is not there.
fn pop(stack: usize) {
    outside_mpi(|thread| {
        if let Some(at) = thread.pushed.iter().rposition(|pushed| pushed.0 == stack) {
            let (_, name) = thread.pushed.remove(at);
            mark(thread, name, false);
        }
    });
}
