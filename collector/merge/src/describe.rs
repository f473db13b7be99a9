//! Writes `meta.json`'s account of a run, with a warning for everything that is partial.

use std::collections::BTreeMap;

use rankscope_calls::ObjectKind;
use rankscope_calls::{Class, Flow};
use rankscope_trace::rows::Matching;
use rankscope_trace::{
    Cache, Category, Ending, FORMAT_VERSION, Function, Host, Meta, RankInfo, Warning,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::data_races::data_races;
use crate::identity::symbols::makes_openmp_tasks;

use crate::matching::Outcome;
use crate::replay::RankFacts;
use crate::run::Run;
use crate::warnings::warnings;

pub fn tracer_has_said(warning: &Warning) -> bool {
    warning.was_printed_by_tracer()
}

/// What replaying and matching found out.
#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    pub ranks: Vec<RankFacts>,
    pub bypassed: usize,
    pub uncertain: u64,
    pub backward: u64,
    pub receives_without_send: u64,
}

impl Findings {
    #[inline(always)]
    pub fn count(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Message { visible: false, .. } => {}
            Outcome::Message { message, .. } if message.matching == Matching::Uncertain => {
                self.uncertain += 1
            }
            Outcome::Message { message, .. } => {
                self.backward += u64::from(message.recv_ns.is_some_and(|ns| ns < message.send_ns))
            }
            Outcome::ReceiveAlone { unexplained, .. } => {
                self.receives_without_send += u64::from(*unexplained)
            }
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.uncertain += other.uncertain;
        self.backward += other.backward;
        self.receives_without_send += other.receives_without_send;
    }
}

pub fn describe(run: &Run, findings: &Findings) -> Meta {
    let (mut programs, mut program_ids, mut functions) =
        (Vec::new(), FxHashMap::default(), BTreeMap::new());
    let mut ranks = vec![RankInfo::default(); run.numbering.logs.len()];
    let (mut begins, mut ends, mut task_makers) = (Vec::new(), Vec::new(), FxHashMap::default());
    for (rank, log) in run.numbering.traced() {
        let (host, facts) = (run.clocks.host_of(rank), &findings.ranks[rank]);
        let ns = |ticks| run.clocks.hosts[host].ns(ticks);
        begins.extend(log.defined.world.as_ref().map(|world| ns(world.ticks)));
        ends.push(log.defined.shutdown.map_or(facts.to_ns, ns));
        functions.extend(
            log.defined
                .functions
                .values()
                .map(|function| (function.name, function.known.map_or(Category::Other, category))),
        );
        ranks[rank] = RankInfo {
            host: Some(host as u32),
            pid: log.process.pid,
            program: *program_ids.entry(&log.process.command).or_insert_with(|| {
                programs.push(log.process.command.clone());
                programs.len() as u32 - 1
            }),
            cpus: log.defined.world.as_ref().map(|world| world.cpus.clone()).unwrap_or_default(),
            threads: facts.threads,
            from_ns: facts.from_ns,
            to_ns: facts.to_ns,
            complete: log.defined.shutdown.is_some() && !facts.damaged,
            ending: match () {
                () if facts.damaged || log.defined.stopped.is_some() => Ending::Unknown,
                () if log.defined.shutdown.is_some() => Ending::Finished,
                () if log.running => Ending::Running,
                () if log.exited => Ending::Exited,
                () => Ending::Killed,
            },
            has_every_call: !(facts.hid_calls || facts.damaged || log.defined.is_profile())
                && log.defined.totals_from.is_none()
                && log.kept_from.is_none()
                && log.defined.stopped.is_none(),
            totals_from_ns: log.defined.totals_from.map(ns),
            may_lack_last_calls: log.unsaved_ns().is_some(),
            cpu_load: log
                .defined
                .load
                .as_ref()
                .map(|it| it.cpu_ns as f64 / it.elapsed_ns.max(1) as f64),
            may_run_tasks: log.defined.shutdown.is_none()
                && facts.threads > 1
                && log.defined.modules.values().any(|module| {
                    *task_makers.entry(&module.path).or_insert_with(|| makes_openmp_tasks(module))
                }),
        };
    }
    let end_ns = ends.into_iter().max().unwrap_or(0);
    let meta = Meta {
        format_version: FORMAT_VERSION,
        complete: ranks.iter().all(|rank| rank.complete) && run.unreadable.is_empty(),
        start_unix_ns: run.clocks.start_unix_ns,
        begin_ns: begins.into_iter().min().unwrap_or(0),
        end_ns,
        last_ns: ranks.iter().map(|rank| rank.to_ns).fold(end_ns, i64::max),
        mpi_library: run
            .numbering
            .traced()
            .next()
            .map(|(_, log)| log.process.mpi_library.clone())
            .unwrap_or_default(),
        programs,
        job_id: run.numbering.traced().find_map(|(_, log)| log.defined.job_id.clone()),
        profile_only: run.is_profile(),
        data_races: data_races(run),
        filtered: findings.ranks.iter().any(|facts| facts.filtered),
        hosts: hosts(run),
        ranks,
        functions: functions
            .into_iter()
            .map(|(name, category)| Function { name, category })
            .collect(),
        receives_without_send: findings.receives_without_send,
        ..Meta::default()
    };
    Meta { warnings: warnings(run, findings, &meta), ..meta }
}

fn hosts(run: &Run) -> Vec<Host> {
    let hosts = run.clocks.hosts.iter().filter_map(|clock| {
        let process = &run.numbering.logs[clock.first_rank].as_ref()?.process;
        let mut caches: Vec<_> = process
            .caches
            .iter()
            .map(|cache| Cache { level: cache.level, bytes: cache.bytes })
            .collect();
        caches.sort_by_key(|cache| cache.bytes);
        let clock_cost_ns = clock.length_ns(process.clock_cost);
        Some(Host {
            name: process.host.clone(),
            cpus: process.cpus_online,
            caches,
            clock_cost_ns,
            clock: clock.fit,
        })
    });
    hosts.collect()
}

pub fn category(function: &rankscope_calls::Function) -> Category {
    use Class::*;
    match function.class {
        _ if function.is_poll() => Category::Poll,
        Init | Finalize | Abort => Category::Lifecycle,
        Send(_) | Start => Category::Send,
        Receive | PartitionedReceive | MatchedReceive | Probe => Category::Receive,
        SendReceive => Category::SendReceive,
        Wait => Category::Wait,
        Collective(Flow::Barrier) => Category::Barrier,
        Collective(_) => Category::Collective,
        NewObject(kind) | FreeObject(kind) | Access(kind) if kind == ObjectKind::File => {
            Category::Io
        }
        NewObject(_) | FreeObject(_) | Access(_) => Category::OneSided,
        _ => Category::Other,
    }
}

/// Such as `rank 3` or `ranks 0-2, 7`.
pub fn rank_list(ranks: &[usize]) -> String {
    const SHOWN: usize = 6;
    let runs: Vec<_> = ranks.chunk_by(|a, b| a + 1 == *b).collect();
    let name = |run: &&[usize]| {
        if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() }
    };
    let list = runs.iter().take(SHOWN).map(name).collect::<Vec<_>>().join(", ");
    match runs.iter().skip(SHOWN).map(|run| run.len()).sum::<usize>() {
        0 if ranks.len() == 1 => format!("rank {list}"),
        0 => format!("ranks {list}"),
        more => format!("ranks {list} and {more} more"),
    }
}
