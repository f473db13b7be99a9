//! Tells the loops that poll until something comes from those that poll while they work.

use rustc_hash::FxHashMap;

/// Of a site's empty polls. If the program went on after so many, it does not wait there.
const PASSING_SHARE: f64 = 0.25;

/// Of one thread. It judges a site by its past.
#[derive(Default)]
pub struct Polls {
    /// By site: the empty polls since the last call that communicated.
    run: FxHashMap<Option<u32>, u64>,
    /// By site: the empty polls in runs that waited, and in those that the program left.
    ended: FxHashMap<Option<u32>, [u64; 2]>,
}

impl Polls {
    /// Returns whether they are made in passing.
    pub fn add_empty(&mut self, site: Option<u32>, count: u64) -> bool {
        let own = self.run.entry(site).or_default();
        *own = own.saturating_add(count);
        let [waiting, passing] = self.ended.get(&site).map_or([0.0; 2], |ns| ns.map(|n| n as f64));
        passing > PASSING_SHARE * (waiting + passing)
    }

    /// A wait ends with a success in one of its own polls, or with receiving what a probe has found.
    #[inline(always)]
    pub fn add_other(&mut self, site: Option<u32>, receives: impl FnOnce() -> bool) {
        if !self.run.is_empty() {
            let is_left = !self.run.contains_key(&site) && !receives();
            for (site, count) in self.run.drain() {
                let own = &mut self.ended.entry(site).or_default()[usize::from(is_left)];
                *own = own.saturating_add(count);
            }
        }
    }
}
