//! When each rank's calls happened, in real and in virtual time.

use crate::Prediction;

/// A run that was simulated to its end.
pub struct Simulated {
    pub prediction: Prediction,
    pub(crate) nodes: Vec<u32>,
    pub(super) timetables: Vec<Timetable>,
    /// The real time at which the trace begins.
    pub(super) first_ns: u64,
}

impl Simulated {
    /// The virtual start and end of a call with these times in the trace.
    pub(crate) fn place(&self, rank: usize, trace_ns: [i64; 2]) -> [f64; 2] {
        let real_ns = trace_ns.map(|ns| self.first_ns.saturating_add_signed(ns));
        self.timetables.get(rank).map_or([0.0; 2], |own| own.place(real_ns))
    }
}

#[derive(Clone, Copy)]
struct Call {
    real_ns: [u64; 2],
    virtual_s: [f64; 2],
}

/// It begins with `MPI_Init`, which ends at virtual time 0.
pub struct Timetable(Vec<Call>);

impl Default for Timetable {
    fn default() -> Self {
        Self(vec![Call { real_ns: [0, u64::MAX], virtual_s: [0.0; 2] }])
    }
}

impl Timetable {
    pub fn enter(&mut self, real_ns: u64, now_s: f64) {
        self.0.push(Call { real_ns: [real_ns, u64::MAX], virtual_s: [now_s; 2] });
    }

    pub fn leave(&mut self, real_ns: u64, now_s: f64) {
        if let Some(open) = self.0.last_mut() {
            (open.real_ns[1], open.virtual_s[1]) = (real_ns, now_s);
        }
    }

    /// The virtual times of a recorded call. The work between folded polls goes in front of them.
    fn place(&self, real_ns: [u64; 2]) -> [f64; 2] {
        let last_entered = |ns| self.0.partition_point(|call| call.real_ns[0] <= ns) - 1;
        let [first, last] = real_ns.map(last_entered);
        let end_s = self.after(last, real_ns[1]);
        if real_ns[0] > self.0[first].real_ns[1] {
            return [self.after(first, real_ns[0]), end_s];
        }
        let between = |pair: &[Call]| pair[1].virtual_s[0] - pair[0].virtual_s[1];
        let work_s: f64 = self.0[first..=last].windows(2).map(between).sum();
        [(self.0[first].virtual_s[0] + work_s).min(end_s), end_s]
    }

    /// A moment between this call's end and the next one's start.
    fn after(&self, call: usize, real_ns: u64) -> f64 {
        let (from_ns, from_s) = (self.0[call].real_ns[1], self.0[call].virtual_s[1]);
        let Some(next) = self.0.get(call + 1).filter(|_| real_ns > from_ns) else { return from_s };
        let share = (real_ns - from_ns) as f64 / (next.real_ns[0] - from_ns) as f64;
        from_s + share * (next.virtual_s[0] - from_s)
    }
}
