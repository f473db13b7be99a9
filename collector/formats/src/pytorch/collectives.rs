//! Finds the NCCL kernels of different ranks that are one collective.
//!
//! The files do not number them, and each rank's profile may begin at another. But the members of a
//! collective are all inside when the first one leaves, and leave at nearly one time. Where the hosts'
//! clocks disagree they do not, and no match is better than a wait in the wrong direction.

use std::collections::BTreeMap;

use rankscope_trace::{Name, Rank};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most by which the members' ends differ, on top of a twentieth of the first one's length.
const APART_NS: i64 = 2_000_000;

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
            let latest_ns =
                first.end_ns.saturating_add(APART_NS + (first.end_ns - first.start_ns) / 20);
            let joins = |kernel: &&&Kernel| {
                kernel.start_ns <= first.end_ns
                    && kernel.end_ns <= latest_ns
                    && ranks.insert(kernel.rank)
            };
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

#[test]
fn kernels_that_overlap_but_end_far_apart_are_not_one_collective() {
    for (skew_ms, expected) in [(1, 2), (20, 0)] {
        let kernels =
            [(0, 0, 50), (1, 10 + skew_ms, 50 + skew_ms)].map(|(rank, start_ms, end_ms)| Kernel {
                rank: Rank(rank),
                event: 0,
                kind: Default::default(),
                start_ns: start_ms * 1_000_000,
                end_ns: end_ms * 1_000_000,
            });
        assert_eq!(matched(&kernels).len(), expected);
    }
}
