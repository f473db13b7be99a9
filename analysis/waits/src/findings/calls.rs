//! Time that the critical path spends inside calls, which no partner explains.

use std::collections::BTreeMap;

use rankscope_text::format::{bytes, count};
use rankscope_trace::Category;

use super::{Evidence, Finding, NOISY_SHARE, STEADY_SHARE, is_worth, of_run, time};
use crate::Facts;
use rankscope_graph::{Code, Total};
use rankscope_query::names::{Landmark, Point};

/// Some communication is the price of running in parallel.
const COMMUNICATION_SHARE: f64 = 0.25;
/// Below this, a message's time is mostly latency.
const SMALL_BYTES: u64 = 4096;
const LISTED: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Cost {
    Communication,
    Io,
    Contention,
}

fn cost_of(facts: &Facts, point: Point) -> Option<Cost> {
    match facts.names.function(point).category {
        _ if facts.names.is(point, Landmark::Critical) => Some(Cost::Contention),
        Category::Lifecycle => None,
        Category::Io => Some(Cost::Io),
        _ => facts.names.is_mpi(point).then_some(Cost::Communication),
    }
}

pub fn find(facts: &Facts, on_path: &BTreeMap<Code, i64>) -> impl Iterator<Item = Finding> {
    [Cost::Communication, Cost::Io, Cost::Contention].into_iter().filter_map(|cost| {
        let is_wanted =
            |code: &Code| code.from().is_none() && cost_of(facts, code.to()) == Some(cost);
        let mut calls: Vec<_> = on_path
            .iter()
            .filter(|(code, _)| is_wanted(code))
            .map(|(&code, &ns)| (code, ns as f64))
            .collect();
        calls.sort_by(|a, b| b.1.total_cmp(&a.1));
        finding(facts, cost, &calls)
    })
}

/// Over the selected threads.
fn total(facts: &Facts, code: Code) -> Total {
    let mut all = Total::default();
    facts
        .selected
        .iter()
        .filter_map(|&lane| facts.steps.lanes[lane].totals.get(&code))
        .for_each(|&it| all.add(it));
    all
}

/// `calls` has the most time first.
fn finding(facts: &Facts, cost: Cost, calls: &[(Code, f64)]) -> Option<Finding> {
    let (code, all_ns) = (calls.first()?.0, calls.iter().map(|call| call.1).sum::<f64>());
    let (place, spent, main) = (facts.describe(code), of_run(facts, all_ns), total(facts, code));
    let (kind, gain_ns, share, text) = match cost {
        // There, it is mostly the time until the rank gets a processor again.
        Cost::Communication if facts.meta.is_crowded() => return None,
        Cost::Communication => {
            let gain_ns = all_ns.min((facts.runtime_ns - facts.ideal_ns) as f64);
            let advice = match main.bytes / main.count.max(1) {
                ..SMALL_BYTES => {
                    "These calls move little data, so make fewer of them, or combine their messages"
                }
                _ => "Send less, or overlap the transfers with computation",
            };
            let text = format!(
                "Communication: apart from waiting, MPI calls take {spent} of the critical path, most of all {place}. \
                 {advice}; that would save at most {}.",
                of_run(facts, gain_ns)
            );
            ("communication", gain_ns, COMMUNICATION_SHARE, text)
        }
        Cost::Io => {
            let text = format!(
                "File access takes {spent} of the critical path, most of all {place}. Writing less often, \
                 collectively or in the background would save up to that much."
            );
            ("io", all_ns, 2.0 * STEADY_SHARE, text)
        }
        Cost::Contention => {
            let text = format!(
                "Contention: threads queue for {spent} of the critical path, most of all {place}. A shorter critical \
                 section or a reduction would save up to that much."
            );
            ("contention", all_ns, NOISY_SHARE, text)
        }
    };
    let known = calls.iter().take(LISTED).filter(|call| call.1 >= STEADY_SHARE * all_ns).map(
        |&(code, ns)| {
            let Total { count: calls, bytes: all_bytes, .. } = total(facts, code);
            let size = bytes(all_bytes / calls.max(1));
            format!(
                "{} {}: {} calls on all ranks, of {size} on average.",
                time(ns),
                facts.describe(code),
                count(calls)
            )
        },
    );
    let time_in =
        |lane: &usize| facts.steps.lanes[*lane].totals.get(&code).map_or(0, |total| total.ns);
    let (lane, window) = (facts.selected.iter().copied().max_by_key(time_in)?, facts.window());
    is_worth(facts, gain_ns, share).then(|| Finding {
        kind,
        text,
        gain_s: gain_ns / 1e9,
        cause_ranks: Vec::new(),
        site: facts.names.location(code.to()).map(str::to_owned),
        from_site: None,
        evidence: Evidence::new(facts, known.collect(), lane, window, window.middle_ns()),
    })
}
