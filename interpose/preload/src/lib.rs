//! The preloaded library: what the loader sees of the tracer, of `simulate` and of the race
//! detector's side of MPI. It links no MPI.

mod absence;
mod exports;
mod heap;
mod jumps;
mod loader_hooks;
mod next;
mod sampling;
