//! Adds up one thread's named regions. A region inside another of its name adds no time, so only
//! the outermost of each name is kept, and memory does not grow with the depth.

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default)]
struct Name {
    /// How many are open, and the start of the outermost.
    depth: u64,
    since: u64,
    /// The ticks that were reported so far.
    reported: u64,
}

#[derive(Clone, Default)]
pub struct RegionTimes {
    /// What lies before these ticks is left out.
    from: u64,
    names: FxHashMap<u32, Name>,
    /// The names that are open, outermost first.
    open: Vec<u32>,
}

impl RegionTimes {
    pub fn new(from: u64) -> Self {
        Self { from, ..Self::default() }
    }

    pub fn enter(&mut self, id: u32, now: u64) {
        let name = self.names.entry(id).or_default();
        if name.depth == 0 {
            name.since = now;
            self.open.push(id);
        }
        name.depth += 1;
    }

    /// Ending a region ends those inside it. `report` gets names and further ticks in them.
    pub fn leave(&mut self, id: u32, now: u64, mut report: impl FnMut(u32, u64)) {
        let name = self.names.entry(id).or_default();
        match name.depth {
            // It began in a block that only the log has, and so holds all that was reported.
            0 if self.open.is_empty() && self.from > 0 => {
                let all = now.saturating_sub(self.from).max(name.reported);
                report(id, all - std::mem::replace(&mut name.reported, all));
            }
            0 => {}
            1 => {
                let place = self.open.iter().rposition(|&open| open == id);
                self.end_from(place.unwrap_or(0), now, report);
            }
            _ => name.depth -= 1,
        }
    }

    pub fn end_all(&mut self, now: u64, report: impl FnMut(u32, u64)) {
        self.end_from(0, now, report);
    }

    fn end_from(&mut self, place: usize, now: u64, mut report: impl FnMut(u32, u64)) {
        for id in self.open.drain(place..) {
            let name = self.names.entry(id).or_default();
            let ticks = now.saturating_sub(name.since.max(self.from));
            (name.depth, name.reported) = (0, name.reported + ticks);
            report(id, ticks);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ticks in `a` and in `b`, if each letter takes one: small to begin, capital to end.
    fn ticks(from: u64, events: &str) -> [u64; 2] {
        let (mut regions, mut sums) = (RegionTimes::new(from), [0; 2]);
        for (now, event) in (from..).zip(events.bytes()) {
            match event {
                b'a'.. => regions.enter((event - b'a').into(), now),
                _ => regions
                    .leave((event - b'A').into(), now, |id, ticks| sums[id as usize] += ticks),
            }
        }
        sums
    }

    #[test]
    fn a_name_counts_once_however_it_nests() {
        assert_eq!(ticks(0, "ababBABAaA"), [8, 5]);
        assert_eq!(ticks(0, &("a".repeat(5000) + &"A".repeat(5000))), [9999, 0]);
        assert_eq!(ticks(0, "abAB"), [2, 1]);
    }

    #[test]
    fn a_recursion_that_began_before_the_totals_counts_once() {
        assert_eq!(ticks(100, "aAAaAA"), [5, 0]);
    }
}
