//! Numbers one rank's collectives: the k-th on a communicator is the k-th on every member.

use rustc_hash::FxHashMap;

/// The next number on each communicator.
#[derive(Clone, Default)]
pub struct Instances(FxHashMap<u32, u64>);

impl Instances {
    /// A number that the events state counts, since earlier calls may be missing from them.
    #[inline]
    pub fn next(&mut self, comm: u32, stated: Option<u64>) -> u64 {
        let next = self.0.entry(comm).or_default();
        let instance = stated.unwrap_or(*next);
        *next = instance.saturating_add(1);
        instance
    }
}
