//! Receives that are slow because MPI must search many messages that came before theirs.
//!
//! MPI keeps the messages that nobody has asked for yet in a list, in the order of their arrival.
//! The table of messages shows how far down each receive had to look, without any help from MPI.

use std::collections::BTreeMap;

use rankscope_graph::tracks::Code;
use rankscope_trace::{Category, Rank, TraceError, view};
use rustc_hash::FxHashMap;

use crate::facts::Facts;
use crate::median::median;

view! { Received of messages { src, dst, comm, bytes, send_ns, recv_call, probe_call } }
view! { Search of calls { rank, call, function, site, start_ns, duration_ns } }

/// A receive behind fewer messages than the first is quick; behind the second, the search shows.
const SHALLOW: u32 = 16;
const DEEP: u32 = 256;
/// Those behind many must take this many times as long as the quick ones.
const SLOWER: i64 = 4;
/// Stands in for the quick ones where there are none.
const USUAL_RECEIVE_NS: i64 = 500;
/// A larger message's time may be that of copying it.
const SMALL_BYTES: u64 = 16 << 10;
/// A call that takes this many times the median was interrupted.
const INTERRUPTED: i64 = 10;
/// Of the run. With less time in receives on the critical path, the messages are not read.
const LEAST_SHARE: f64 = 0.05;

pub struct Searches {
    pub track: u32,
    pub count: usize,
    pub longest_queue: u32,
    pub median_ns: i64,
    pub quick_ns: Option<i64>,
    /// The critical path's time that goes into searching.
    pub on_path: BTreeMap<Code, f64>,
}

impl Searches {
    /// On the rank that spends most time in the receive that costs the critical path most.
    pub fn find(facts: &Facts, on_path: &BTreeMap<Code, i64>) -> Result<Option<Self>, TraceError> {
        let is_receive = |code: Code| {
            !code.is_computation() && facts.names.function(code.to()).category == Category::Receive
        };
        let receives = on_path.iter().filter(|(code, _)| is_receive(**code));
        let all_ns: f64 = receives.clone().map(|(_, &ns)| ns as f64).sum();
        let costliest = receives
            .max_by_key(|(_, ns)| **ns)
            .filter(|_| all_ns > LEAST_SHARE * facts.runtime_ns as f64);
        let Some(track) = costliest.and_then(|(&code, _)| facts.busiest_in(code)) else {
            return Ok(None);
        };
        let rank = facts.rank(track);
        let depths = depths(facts, rank)?;
        if depths.values().all(|&(depth, _)| depth < DEEP) {
            return Ok(None);
        }

        let (mut quick, mut deep) = (Vec::new(), Vec::new());
        let calls = facts.trace.table::<Search>()?.with_chunks(|chunk| chunk.ranks.contains(&rank));
        calls.for_each(|call| {
            let (true, Some(&(depth, send_ns)), Some(ns)) =
                (call.rank == rank, depths.get(&call.call), call.duration_ns)
            else {
                return;
            };
            // A receive that came before its message waited for it.
            if send_ns <= call.start_ns
                && facts.scope.mask(rank).touches(call.start_ns, call.start_ns)
            {
                match depth {
                    ..SHALLOW => quick.push(ns),
                    DEEP.. => deep.push((
                        ns,
                        depth,
                        Code::inside(facts.names.point(call.function, call.site)),
                    )),
                    _ => {}
                }
            }
        })?;
        let (quick_ns, deep_ns) =
            (median(quick), median(deep.iter().map(|search| search.0).collect()));
        let usual_ns = quick_ns.unwrap_or(USUAL_RECEIVE_NS);
        let Some(median_ns) = deep_ns.filter(|&ns| ns / SLOWER >= usual_ns) else {
            return Ok(None);
        };

        let mut searching = BTreeMap::<Code, f64>::new();
        for &(ns, _, code) in &deep {
            *searching.entry(code).or_default() +=
                (ns.min(median_ns.saturating_mul(INTERRUPTED)) - usual_ns).max(0) as f64;
        }
        searching
            .iter_mut()
            .for_each(|(code, ns)| *ns = ns.min(on_path.get(code).map_or(0.0, |&ns| ns as f64)));
        let longest_queue = deep.iter().map(|search| search.1).max().unwrap_or(0);
        Ok(Some(Self {
            track,
            count: deep.len(),
            longest_queue,
            median_ns,
            quick_ns,
            on_path: searching,
        }))
    }
}

/// For each call that looked for a small message: how many lay before that, and when it was sent.
fn depths(facts: &Facts, rank: Rank) -> Result<FxHashMap<u64, (u32, i64)>, TraceError> {
    // Open MPI keeps a list for each sender on each communicator, and the MPICH family one for all.
    let is_by_sender = facts.meta.mpi_library.contains("Open MPI");
    let mut queues = FxHashMap::<_, Vec<Received>>::default();
    let messages =
        facts.trace.table::<Received>()?.with_chunks(|chunk| chunk.ranks.contains(&rank));
    messages.for_each(|message| {
        if message.dst == rank {
            queues
                .entry(is_by_sender.then_some((message.comm, message.src)))
                .or_default()
                .push(*message);
        }
    })?;
    let mut depths = FxHashMap::default();
    for queue in queues.values() {
        let sent = Vec::from_iter(queue.iter().map(|message| message.send_ns));
        for (message, depth) in queue
            .iter()
            .zip(later_but_smaller(&sent))
            .filter(|(message, _)| message.bytes < SMALL_BYTES)
        {
            let calls = [message.recv_call, message.probe_call].into_iter().flatten();
            depths.extend(calls.map(|call| (call, (depth, message.send_ns))));
        }
    }
    Ok(depths)
}

/// For each value, how many of those after it are smaller. A Fenwick tree counts them.
fn later_but_smaller(values: &[i64]) -> Vec<u32> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable();
    let (mut tree, mut counts) = (vec![0; values.len() + 1], vec![0; values.len()]);
    for (value, count) in values.iter().zip(&mut counts).rev() {
        let smaller = sorted.partition_point(|other| other < value);
        let (mut below, mut above) = (smaller, smaller + 1);
        while below > 0 {
            *count += tree[below];
            below &= below - 1;
        }
        while above < tree.len() {
            tree[above] += 1;
            above += above & above.wrapping_neg();
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_tree_agrees_with_counting(values in proptest::collection::vec(0..20_i64, 0..40)) {
            let counted = (0..values.len()).map(|at| values[at..].iter().filter(|&&later| later < values[at]).count() as u32);
            prop_assert_eq!(later_but_smaller(&values), Vec::from_iter(counted));
        }
    }
}
