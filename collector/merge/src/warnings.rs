//! Warns of everything that is partial or uncertain about a run.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rankscope_builder::counted_warnings;
use rankscope_job::conductor::REAL_TIMES;
use rankscope_rawlog::definition::Summed;
use rankscope_trace::{Meta, Warning};

use crate::identity::symbols::Unusable;
use crate::logs::{Definitions, ProcessLog};
use crate::passes::Merged;
use crate::ranks::Numbering;
use crate::replay::RankFacts;

/// How a log's reason for stopping begins, if its disk refused it.
const WRITE_FAILED: &str = "cannot write";

/// What is wrong with one rank, in the order of the warnings.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Problem<'a> {
    OnlyTotals,
    Killed,
    NoLog,
    Stopped(&'a str),
    Misnested,
    Running,
    Unsaved(Reverse<u64>),
    Damaged,
    StartDropped,
}

fn problems<'a>(log: Option<&'a ProcessLog>, facts: &RankFacts) -> Vec<Problem<'a>> {
    let Some(log) = log else { return vec![Problem::NoLog] };
    let ending = match &log.defined.stopped {
        _ if facts.damaged => Some(Problem::Damaged),
        _ if log.defined.shutdown.is_some() => None,
        Some(stopped) => Some(Problem::Stopped(&stopped.reason)),
        None if log.running => Some(Problem::Running),
        None => Some(Problem::Killed),
    };
    let others = [
        log.defined.totals_from.map(|_| Problem::OnlyTotals),
        log.kept_from.map(|_| Problem::StartDropped),
        facts.misnested_regions.then_some(Problem::Misnested),
        log.unsaved_ns().map(Reverse).map(Problem::Unsaved),
    ];
    ending.into_iter().chain(others.into_iter().flatten()).collect()
}

fn of_ranks(merged: &Merged, meta: &Meta) -> Vec<Warning> {
    let mut affected = BTreeMap::<Problem, Vec<u32>>::new();
    for (rank, (log, facts)) in (0..).zip(merged.run.numbering.logs.iter().zip(&merged.ranks)) {
        for problem in problems(log.as_deref(), facts) {
            affected.entry(problem).or_default().push(rank);
        }
    }
    let from_ns = meta.totals_from_ns().unwrap_or(0);
    let warning = |(problem, ranks)| match problem {
        Problem::OnlyTotals => Warning::OnlyTotals { ranks, from_ns },
        Problem::Killed => Warning::Killed(ranks),
        Problem::NoLog => Warning::NoLog(ranks),
        Problem::Stopped(reason) => {
            let write_failed = reason.starts_with(WRITE_FAILED);
            Warning::RecordingStopped { ranks, reason: reason.to_owned(), write_failed }
        }
        Problem::Misnested => Warning::MisnestedRegions(ranks),
        Problem::Running => Warning::StillRunning(ranks),
        Problem::Unsaved(Reverse(ns)) => Warning::LastCallsUnsaved { ranks, ns },
        Problem::Damaged => Warning::DamagedLog(ranks),
        Problem::StartDropped => Warning::StartDropped(ranks),
    };
    affected.into_iter().map(warning).collect()
}

/// The processes that a launcher started as the ranks of one job, and that MPI made jobs of one
/// rank. Tools that the ranks of a true job start inherit its variables, and do not count.
fn unjoined(numbering: &Numbering) -> Vec<&ProcessLog> {
    let mut launches = BTreeMap::<_, Vec<_>>::new();
    for (_, log) in numbering.traced().filter(|(_, log)| log.process.launcher_rank >= 0) {
        if let Some(world) = log.defined.world.as_ref().filter(|world| !world.spawned) {
            // A launcher may name one job differently on each host, so only its size is compared.
            launches.entry(log.process.launcher_size).or_default().push((world.size, log));
        }
    }
    launches.retain(|&size, members| {
        let rank = |&(_, log): &(u32, &ProcessLog)| log.process.launcher_rank;
        size > 1
            && members.iter().all(|&(size, _)| size == 1)
            && members.iter().any(|member| rank(member) != rank(&members[0]))
    });
    launches.into_values().flatten().map(|(_, log)| log).collect()
}

pub fn warnings(merged: &Merged, bypassed: u64, meta: &Meta) -> Vec<Warning> {
    let (run, matches) = (&merged.run, merged.gathered.matches);
    let (mut all, unjoined) = (of_ranks(merged, meta), unjoined(&run.numbering));
    if let Some(first) = unjoined.first() {
        let (processes, library) = (unjoined.len() as u64, first.process.mpi_library.clone());
        all.insert(0, Warning::WrongLauncher { processes, library });
    }
    let jobs = Some(run.numbering.jobs).filter(|&jobs| jobs > unjoined.len().max(1));
    if let [first, more @ ..] = &run.unreadable[..] {
        all.push(Warning::UnreadableLogs { first: first.display().to_string(), more: more.len() });
    }
    let definitions = || run.numbering.traced().map(|(_, log)| &log.defined);
    let sums = definitions().flat_map(Definitions::newest_sums);
    let foreign_starts = sums.filter(|sum| sum.kind == Summed::ForeignStarts);
    let unaligned = run.clocks.hosts.iter().filter(|host| host.fit.uncertainty_ns.is_none());
    all.extend(counted_warnings(&[
        (jobs.unwrap_or(0) as u64, Warning::SeveralJobs),
        (bypassed, Warning::TracerBypassed),
        (merged.ranks.iter().map(|facts| facts.outside).sum(), Warning::PeersOutsideTrace),
        (foreign_starts.map(|sum| sum.count).sum(), Warning::ForeignStarts),
        (matches.uncertain, Warning::UncertainMatches),
        (matches.untold, Warning::UntoldReceives),
        (matches.backward - matches.backward_and_uncertain, Warning::BackwardMessages),
        (if run.is_profile() { 0 } else { unaligned.count() as u64 }, Warning::UnalignedHosts),
    ]));
    for text in definitions().flat_map(|defined| &defined.notes).cloned().collect::<BTreeSet<_>>() {
        all.push(if text == REAL_TIMES { Warning::RealTimes } else { Warning::Note { text } });
    }
    for &(path, problem) in &run.code.unresolved {
        let has_changed = problem == Unusable::Changed;
        all.push(Warning::NoSymbols { path: path.to_string(), has_changed });
    }
    all
}
