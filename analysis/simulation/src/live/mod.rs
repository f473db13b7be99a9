//! Keeps the virtual time of a program while it really runs.
//!
//! Ranks report what they do, and run ahead wherever timing cannot change the outcome. The
//! [`conductor`] plays that on the engine, and [`decisions`] answers the rest in the order of
//! virtual time.

mod conductor;
mod decisions;
mod mailbox;
mod operations;
mod server;
mod timetable;

pub use server::{Failure, Server};

use self::timetable::Timetable;
use crate::Prediction;

/// A run that was simulated to its end.
pub struct Simulated {
    pub prediction: Prediction,
    pub(crate) nodes: Vec<u32>,
    timetables: Vec<Timetable>,
    /// The real time at which the trace begins.
    first_ns: u64,
}

impl Simulated {
    /// The virtual start and end of a call with these times in the trace.
    pub(crate) fn place(&self, rank: usize, trace_ns: [i64; 2]) -> [f64; 2] {
        let real_ns = trace_ns.map(|ns| self.first_ns.saturating_add_signed(ns));
        self.timetables.get(rank).map_or([0.0; 2], |it| it.place(real_ns))
    }
}
