//! Threads that were ready to run, but had no processor.

use std::collections::BTreeMap;

use rankscope_profile::crowding::{self, Crowding};
use rankscope_query::selection::RankSet;
use rankscope_trace::Rank;

use super::delays;
use super::finding::{Analysis, Evidence, Finding, STEADY_SHARE, of_run, time};
use crate::facts::Facts;

pub const KIND: &str = "waiting_for_cpu";

pub fn find(analysis @ &Analysis { facts, .. }: &Analysis) -> Vec<Finding> {
    let Some(retiming) = facts.retiming else { return vec![] };
    let moved_ns = delays::gain_of_moved_work_ns(analysis);
    let gain_ns = (retiming.real_runtime_ns - facts.runtime_ns) as f64 + moved_ns;
    let Some(&track) = facts.traced.iter().max_by_key(|&&track| {
        (retiming.delayed_computing_ns[track as usize] + facts.cpu_wait_ns[track as usize], !track)
    }) else {
        return vec![];
    };
    if gain_ns <= STEADY_SHARE * retiming.real_runtime_ns as f64 {
        return vec![];
    }
    // Each rank's longest.
    let mut by_rank = BTreeMap::<Rank, i64>::new();
    for &track in &facts.traced {
        let most_ns = by_rank.entry(facts.rank(track)).or_default();
        *most_ns = facts.cpu_wait_ns[track as usize].max(*most_ns);
    }
    let waited_ns = facts.cpu_wait_ns[track as usize];
    by_rank.retain(|_, ns| *ns >= waited_ns / 3);
    let ranks = RankSet::from_iter(by_rank.keys().map(|rank| rank.0));
    let most_ns = by_rank.values().copied().max().unwrap_or(0) as f64;
    let who = match (facts.meta.ranks[facts.rank(track).index()].threads > 1, ranks.count()) {
        (true, _) => format!("threads of {} are ready to run but have", ranks.in_words()),
        (false, 1) => format!("{} is ready to run but has", ranks.in_words()),
        (false, _) => format!("{} are ready to run but have", ranks.in_words()),
    };
    let text = format!(
        "Waiting for a processor: {who} no processor for {}{} of this {} run. With one for every thread, it would be about {} shorter. {}",
        if ranks.count() > 1 { "up to " } else { "" },
        time(most_ns),
        time(retiming.real_runtime_ns as f64),
        of_run(facts, gain_ns),
        crowding::explain(facts.meta, facts.rank(track), waited_ns as f64),
    );
    let moved = (moved_ns > 0.0).then(|| {
        format!(
            "{} of the gain assumes that work goes to whoever is free: those that had a processor did \
             more of it. If the shares are fixed, that part is an imbalance.",
            time(moved_ns)
        )
    });
    let evidence = Evidence::new(facts, moved.into_iter().collect(), track, facts.window());
    vec![Finding {
        cause_ranks: by_rank.into_keys().collect(),
        ..Finding::new(KIND, text, gain_ns, evidence)
    }]
}

/// For a crowded run in which no gain shows. `facts` are the real ones.
pub fn note(facts: &Facts, findings: &[Finding]) -> Option<String> {
    let is_due =
        facts.scope.covers_run(facts.meta) && findings.iter().all(|found| found.kind != KIND);
    let Crowding { rank, share, reason } = Crowding::of(facts.meta).filter(|_| is_due)?;
    let tied =
        facts.selected_tracks().filter(|track| track.lane.rank == rank && !facts.is_helper(track));
    let busy = facts.meta.ranks[rank.index()].processors.as_ref()?.threads;
    let cost = match busy as usize > tied.count() {
        true => "Not all of its threads are OpenMP's, so the trace cannot tell what that cost.",
        false if !facts.meta.complete => "The trace ends too early to tell what that cost.",
        false => "It would have had to wait for others anyway.",
    };
    Some(format!(
        "Rank {rank} had no processor for {:.0}% of the run. {cost} {reason}",
        100.0 * share
    ))
}
