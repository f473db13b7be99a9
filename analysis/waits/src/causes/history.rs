//! What a track did lately, and when it last met others.

use rankscope_query::Window;
use rustc_hash::FxHashMap;

use crate::wait_times::Cause;

/// When there are this many entries, the older half is summed up by cause.
const ENTRIES: usize = 192;
const MOST_SUMS: usize = 48;
const PARTNERS: usize = 16;

/// `ns` spread evenly over a stretch of time: in the track's own code, or in waiting for `cause`.
#[derive(Clone, Copy)]
pub struct Entry {
    pub during: Window,
    pub ns: f32,
    pub waited: bool,
    /// It waited for its own rank's GPU, or for that GPU's host.
    pub is_own_device: bool,
    pub cause: Cause,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Partner {
    Track(u32),
    Group(u32),
}

#[derive(Default)]
pub struct History {
    /// By end.
    entries: Vec<Entry>,
    partners: [Option<(Partner, i64)>; PARTNERS],
    /// When all ranks last waited for each other.
    pub all_met_ns: i64,
}

impl Partner {
    fn slot(self) -> usize {
        let number = match self {
            Self::Track(track) => track,
            Self::Group(group) => !group.wrapping_add(1),
        };
        (number.wrapping_mul(0x9e37_79b9) >> 28) as usize % PARTNERS
    }
}

impl History {
    #[inline]
    pub fn push(&mut self, entry: Entry) {
        if self.entries.len() >= ENTRIES {
            self.shorten();
        }
        self.entries.push(entry);
    }

    pub fn meet(&mut self, partner: Partner, time_ns: i64) {
        self.partners[partner.slot()] = Some((partner, time_ns));
    }

    pub fn last_met_ns(&self, partner: Partner) -> Option<i64> {
        Some(self.partners[partner.slot()].filter(|met| met.0 == partner)?.1)
    }

    /// The latest first, each with its time within `from_ns..to_ns`.
    pub fn within(&self, from_ns: i64, to_ns: i64) -> impl Iterator<Item = (&Entry, f64)> {
        let recent =
            self.entries.iter().rev().take_while(move |entry| entry.during.end_ns > from_ns);
        recent.filter(move |entry| entry.during.start_ns < to_ns).map(move |entry| {
            let Window { start_ns, end_ns } = entry.during;
            let inside_ns = (end_ns.min(to_ns) - start_ns.max(from_ns)).max(0);
            (entry, f64::from(entry.ns) * inside_ns as f64 / (end_ns - start_ns).max(1) as f64)
        })
    }

    #[cold]
    fn shorten(&mut self) {
        let mut sums = FxHashMap::<_, Entry>::default();
        let older = self.entries.drain(..ENTRIES / 2);
        for entry in older.filter(|entry| entry.during.end_ns > self.all_met_ns) {
            let sum = sums.entry((entry.waited, entry.cause)).or_insert(Entry { ns: 0.0, ..entry });
            sum.during.start_ns = sum.during.start_ns.min(entry.during.start_ns);
            sum.during.end_ns = entry.during.end_ns;
            sum.ns += entry.ns;
        }
        let mut sums: Vec<_> = sums.into_values().collect();
        sums.sort_unstable_by(|a, b| b.ns.total_cmp(&a.ns));
        sums.truncate(MOST_SUMS);
        sums.sort_unstable_by_key(|sum| sum.during.end_ns);
        self.entries.splice(..0, sums);
    }
}
