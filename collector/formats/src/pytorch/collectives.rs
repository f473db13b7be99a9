//! Finds the NCCL kernels of different ranks that are one collective.
//!
//! The files do not number them, and each rank's profile may begin at another. But the members of a
//! collective are all inside when the first one leaves.

use std::collections::BTreeMap;

use rankscope_trace::{Name, Rank};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy)]
pub struct Kernel {
    pub rank: Rank,
    /// Its place among its file's events.
    pub event: usize,
    /// Its process group, and its name.
    pub kind: (Name, Name),
    pub start_ns: i64,
    pub end_ns: i64,
}

/// By rank and event: the collective's number, and its members.
pub type Matched = FxHashMap<(Rank, usize), (u64, u32)>;

pub fn matched(kernels: &[Kernel]) -> Matched {
    let (mut by_kind, mut matched) = (BTreeMap::<_, Vec<_>>::new(), Matched::default());
    kernels.iter().for_each(|kernel| by_kind.entry(kernel.kind).or_default().push(kernel));
    for mut all in by_kind.into_values() {
        all.sort_by_key(|kernel| kernel.end_ns);
        let mut rest = &all[..];
        while let [first, ..] = rest {
            let mut ranks = FxHashSet::default();
            let joins =
                |kernel: &&&Kernel| kernel.start_ns <= first.end_ns && ranks.insert(kernel.rank);
            let members;
            (members, rest) = rest.split_at(rest.iter().take_while(joins).count());
            let collective = (matched.len() as u64, members.len() as u32);
            matched.extend(
                members
                    .iter()
                    .filter(|_| members.len() > 1)
                    .map(|kernel| ((kernel.rank, kernel.event), collective)),
            );
        }
    }
    matched
}
