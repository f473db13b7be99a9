//! An imported trace's `meta.json`, with a warning for what the file lacks.

use std::collections::BTreeSet;

use rankscope_builder::device::DeviceFacts;
use rankscope_builder::matching::MatchCounts;
use rankscope_builder::{Named, counted_warnings};
use rankscope_trace::{Ending, Meta, Name, RankInfo, Warning};
use rustc_hash::FxHashSet;

use super::outline::{Outline, RankOutline, UNNAMED_CALL};

/// What only the records can tell about a rank.
#[derive(Default)]
pub struct RankFacts {
    /// `None` without any record.
    pub extent_ns: Option<(i64, i64)>,
    pub has_calls: bool,
    /// Calls, regions or states.
    pub has_activity: bool,
    pub has_values: bool,
    /// The names of its regions of kind `state`.
    pub states: FxHashSet<Name>,
    /// The return of `MPI_Init`, and the entry of an `MPI_Finalize` that returned.
    pub init_ns: Option<i64>,
    pub finalize_ns: Option<i64>,
    pub is_paused: bool,
    pub is_nested_too_deep: bool,
    pub is_filtered: bool,
    pub numbers_collectives: bool,
    /// The communicators that it alone is in, and that the outline lacks.
    pub self_comms: BTreeSet<u32>,
    pub uncompleted_collectives: u64,
    pub uncompleted_receives: u64,
    pub collectives_without_comm: u64,
    /// Taken to be among all tasks of its application.
    pub assumed_collectives: u64,
    pub unknown_peers: u64,
    pub sendrecvs_without_message: u64,
    pub unweighed_samples: u64,
    pub device: DeviceFacts,
    /// One more than the last thread that has samples, and than the last that has anything else.
    pub sampled_threads: u32,
    pub other_threads: u32,
}

impl RankFacts {
    /// The thread has more than samples.
    #[inline]
    pub fn see_thread(&mut self, thread: u32) {
        self.other_threads = self.other_threads.max(thread + 1);
    }
}

/// So many collective calls were `misaligned`.
pub fn describe(
    outline: &Outline,
    facts: &[RankFacts],
    functions: FxHashSet<Name>,
    matches: MatchCounts,
    misaligned: u64,
) -> Meta {
    // Where no rank has more than values, they are all that there is to look at.
    let has_activity = facts.iter().any(|rank| rank.has_activity);
    let only_values = |rank: &RankFacts| has_activity && rank.has_values && !rank.has_activity;
    let ranks_where = |applies: &dyn Fn(&RankFacts) -> bool| {
        let ranks = (0..).zip(facts).filter_map(|(rank, facts)| applies(facts).then_some(rank));
        Some(Vec::from_iter(ranks)).filter(|ranks| !ranks.is_empty())
    };
    let of_ranks = [
        ranks_where(&|rank| rank.extent_ns.is_none()).map(Warning::NoRecords),
        ranks_where(&|rank| rank.extent_ns.is_some() && !rank.has_calls && !only_values(rank))
            .map(Warning::NoCalls),
        ranks_where(&only_values).map(Warning::OnlyValues),
        ranks_where(&|rank| rank.has_calls && rank.finalize_ns.is_none()).map(Warning::NoFinalize),
        ranks_where(&|rank| rank.is_nested_too_deep).map(Warning::NestedTooDeep),
    ];
    let sum = |of: fn(&RankFacts) -> u64| facts.iter().map(of).sum();
    let unnamed = functions.iter().filter(|name| name.starts_with(UNNAMED_CALL));
    let counted = counted_warnings(&[
        (sum(|rank| rank.uncompleted_collectives), Warning::UncompletedCollectives),
        (sum(|rank| rank.uncompleted_receives), Warning::UncompletedReceives),
        (sum(|rank| rank.collectives_without_comm), Warning::CollectivesWithoutCommunicator),
        (sum(|rank| rank.assumed_collectives), Warning::AssumedCommunicators),
        (sum(|rank| rank.unknown_peers), Warning::UnknownPeers),
        (sum(|rank| rank.sendrecvs_without_message), Warning::SendrecvsWithoutMessage),
        (sum(|rank| rank.unweighed_samples), Warning::UnweighedSamples),
        (sum(|rank| rank.device.without_launch), Warning::WorkWithoutLaunch),
        (unnamed.count() as u64, Warning::UnnamedFunctions),
        (misaligned, Warning::MisalignedCollectives),
        (matches.alone, Warning::ReceivesWithoutSend),
        (matches.uncertain, Warning::GuessedMatches),
        (matches.backward, Warning::ClocksDisagree),
    ]);
    let of_ranks = of_ranks.into_iter().flatten().collect();

    let is_cut_off = (outline.warnings.iter())
        .any(|warning| matches!(warning, Warning::LineCutOff { .. } | Warning::GzipCutOff));
    let ranks = outline.ranks.iter().zip(facts).map(|(rank, facts)| RankInfo {
        only_values: only_values(facts),
        ..rank_info(rank, facts, is_cut_off)
    });
    let ranks = ranks.collect();
    let states = BTreeSet::from_iter(facts.iter().flat_map(|rank| rank.states.iter().copied()));
    let first_record = facts.iter().filter_map(|rank| Some(rank.extent_ns?.0)).min();
    let begin_ns = facts.iter().filter_map(|rank| rank.init_ns).min().or(first_record);
    let end_ns = facts.iter().filter_map(|rank| rank.finalize_ns.or(Some(rank.extent_ns?.1))).max();
    let functions = functions.into_iter().map(Named::from);
    let meta = rankscope_builder::describe(ranks, functions, end_ns.unwrap_or(0));
    let mut meta = Meta {
        start_unix_ns: outline.start_unix_ns,
        begin_ns: begin_ns.unwrap_or(0),
        last_ns: meta.last_ns.max(outline.last_ns),
        programs: outline.programs.clone(),
        hosts: outline.hosts.clone(),
        thread_states: states.into_iter().collect(),
        receives_without_send: matches.alone,
        warnings: [outline.warnings.clone(), of_ranks, counted].concat(),
        filtered: facts.iter().any(|rank| rank.is_filtered),
        ..meta
    };
    rankscope_builder::describe_devices(&mut meta, facts.iter().map(|rank| &rank.device));
    meta
}

fn rank_info(
    &RankOutline { host, threads, program }: &RankOutline,
    facts: &RankFacts,
    is_cut_off: bool,
) -> RankInfo {
    let host = facts.extent_ns.map(|_| host);
    // As in a recording, threads with only samples come after the rank's own.
    let own_threads = facts.other_threads.max(1);
    // So do those that Paraver has for streams.
    let has_others = facts.sampled_threads > own_threads || !facts.device.streams.is_empty();
    let threads = if has_others { own_threads } else { threads };
    let (from_ns, to_ns) = facts.extent_ns.unwrap_or_default();
    // Without MPI, there is no MPI_Finalize to miss.
    let complete =
        facts.finalize_ns.is_some() || (host.is_some() && !facts.has_calls && !is_cut_off);
    let ending = if complete { Ending::Finished } else { Ending::Unknown };
    RankInfo { host, program, threads, from_ns, to_ns, complete, ending, ..RankInfo::default() }
}
