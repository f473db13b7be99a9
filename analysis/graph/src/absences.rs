//! A thread's last long stretches outside MPI.
//!
//! Most libraries move a large message only while both ends are inside some MPI call. So a call can
//! wait for a partner that has long since posted its end, until that partner comes back.

/// A call or an absence that is shorter than this holds up nothing worth naming.
pub const LONG_NS: i64 = 20_000;
/// More than a thread can run ahead in one turn of the sweep.
const KEPT: usize = 24;

#[derive(Clone, Default)]
pub struct Absences {
    pub free_since_ns: i64,
    /// Sends and receives that were begun and not completed. Without one, it holds nobody up.
    pub pending: i32,
    next: usize,
    spans: [(i64, i64); KEPT],
}

impl Absences {
    #[inline(always)]
    pub fn end(&mut self, time_ns: i64) {
        if time_ns - self.free_since_ns >= LONG_NS && self.pending > 0 {
            self.spans[self.next] = (self.free_since_ns, time_ns);
            self.next = (self.next + 1) % KEPT;
        }
    }

    /// When the thread came back, if it was away for nearly all of the time from `from_ns` until
    /// then, and that was before `to_ns`.
    pub fn return_within(&self, from_ns: i64, to_ns: i64) -> Option<i64> {
        let holds_up = |&&(left_ns, back_ns): &&(i64, i64)| {
            (from_ns + LONG_NS..=to_ns).contains(&back_ns)
                && left_ns - from_ns <= (back_ns - from_ns) / 10
        };
        self.spans.iter().filter(holds_up).map(|span| span.1).max()
    }
}
