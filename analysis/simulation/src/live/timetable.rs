//! When one rank's calls happened, in real and in virtual time.

#[derive(Clone, Copy)]
struct Visit {
    real_ns: [u64; 2],
    virtual_s: [f64; 2],
}

/// It begins with `MPI_Init`, which ends at virtual time 0.
pub struct Timetable(Vec<Visit>);

impl Default for Timetable {
    fn default() -> Self {
        Self(vec![Visit { real_ns: [0, u64::MAX], virtual_s: [0.0; 2] }])
    }
}

impl Timetable {
    pub fn enter(&mut self, real_ns: u64, now_s: f64) {
        self.0.push(Visit { real_ns: [real_ns, u64::MAX], virtual_s: [now_s; 2] });
    }

    pub fn leave(&mut self, real_ns: u64, now_s: f64) {
        if let Some(open) = self.0.last_mut() {
            (open.real_ns[1], open.virtual_s[1]) = (real_ns, now_s);
        }
    }

    /// The virtual times of a recorded call. The work between folded polls goes in front of them.
    pub fn place(&self, real_ns: [u64; 2]) -> [f64; 2] {
        let [first, last] = real_ns.map(|ns| self.0.partition_point(|it| it.real_ns[0] <= ns) - 1);
        let end_s = self.after(last, real_ns[1]);
        if real_ns[0] > self.0[first].real_ns[1] {
            return [self.after(first, real_ns[0]), end_s];
        }
        let work_s: f64 =
            self.0[first..=last].windows(2).map(|it| it[1].virtual_s[0] - it[0].virtual_s[1]).sum();
        [(self.0[first].virtual_s[0] + work_s).min(end_s), end_s]
    }

    /// A moment between this visit's end and the next one's start.
    fn after(&self, visit: usize, real_ns: u64) -> f64 {
        let (from_ns, from_s) = (self.0[visit].real_ns[1], self.0[visit].virtual_s[1]);
        let Some(next) = self.0.get(visit + 1).filter(|_| real_ns > from_ns) else { return from_s };
        let share = (real_ns - from_ns) as f64 / (next.real_ns[0] - from_ns) as f64;
        from_s + share * (next.virtual_s[0] - from_s)
    }
}
