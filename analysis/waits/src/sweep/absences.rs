//! A track's last long stretches outside MPI.
//!
//! Most libraries move a large message only while both ends are inside some MPI call. So a call can
//! wait for a partner that has long since posted its end, until that partner comes back.

use rankscope_graph::tracks::Step;

/// A call or an absence that is shorter than this holds up nothing worth naming.
pub const LONG_NS: i64 = 20_000;
/// More than a track can run ahead in one turn of the sweep.
const KEPT: usize = 24;

#[derive(Clone, Default)]
pub struct Absences {
    next: usize,
    /// When the track left and came back, and the follower's clock then.
    stretches: [(i64, i64, i64); KEPT],
}

impl Absences {
    /// Without a send or a receive under way, it holds nobody up.
    #[inline(always)]
    pub fn add(&mut self, step: &Step, clock: i64) {
        if step.has_open_requests && step.span.start_ns - step.free_since_ns >= LONG_NS {
            self.stretches[self.next] = (step.free_since_ns, step.span.start_ns, clock);
            self.next = (self.next + 1) % KEPT;
        }
    }

    /// When the track came back, in real time and by its clock, if it was away for nearly all of the time from `from_ns` until
    /// then, and that was before `to_ns`.
    pub fn return_within(&self, from_ns: i64, to_ns: i64) -> Option<(i64, i64)> {
        let holds_up = |&&(left_ns, back_ns, _): &&(i64, i64, i64)| {
            (from_ns + LONG_NS..=to_ns).contains(&back_ns)
                && left_ns - from_ns <= (back_ns - from_ns) / 10
        };
        self.stretches.iter().filter(holds_up).map(|&(_, back_ns, clock)| (back_ns, clock)).max()
    }
}
