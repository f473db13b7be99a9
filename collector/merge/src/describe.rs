//! `meta.json`'s account of a run.

use rankscope_rawlog::definition::{Load, Module};
use rankscope_trace::{Cache, Ending, Host, Meta, RankInfo};
use rustc_hash::FxHashMap;

use crate::clock::HostClock;
use crate::data_races::data_races;
use crate::identity::symbols::makes_openmp_tasks;
use crate::logs::ProcessLog;
use crate::passes::Merged;
use crate::replay::RankFacts;
use crate::run::Run;
use crate::warnings::warnings;

/// So many processes have `bypassed` the tracer.
pub fn describe(merged: &Merged, bypassed: u64) -> Meta {
    let run = &merged.run;
    let logs = || run.numbering.traced().map(|(_, log)| log);
    let mut ranks = vec![RankInfo::default(); run.numbering.logs.len()];
    let (mut programs, mut program_ids) = (Vec::new(), FxHashMap::default());
    let (mut begins, mut ends) = (Vec::new(), Vec::new());
    let mut task_makers = FxHashMap::default();
    for (rank, log) in run.numbering.traced() {
        let facts = &merged.ranks[rank];
        let clock = run.clocks.of_rank(rank);
        begins.extend(log.defined.world.as_ref().map(|world| clock.ns(world.ticks)));
        ends.push(log.defined.shutdown.map_or(facts.to_ns, |ticks| clock.ns(ticks)));
        let makes_tasks = |module: &Module| {
            *task_makers.entry(module.path.clone()).or_insert_with(|| makes_openmp_tasks(module))
        };
        ranks[rank] = RankInfo {
            host: Some(run.clocks.host_of(rank) as u32),
            program: *program_ids.entry(&log.process.command).or_insert_with(|| {
                programs.push(log.process.command.clone());
                programs.len() as u32 - 1
            }),
            may_run_tasks: log.defined.shutdown.is_none()
                && facts.threads > 1
                && log.defined.modules.values().any(makes_tasks),
            ..rank_info(log, facts, clock)
        };
    }
    let functions = logs().flat_map(|log| log.defined.functions.values().copied());
    let meta = rankscope_builder::describe(ranks, functions, ends.into_iter().max().unwrap_or(0));
    let mut meta = Meta {
        complete: meta.complete && run.unreadable.is_empty(),
        start_unix_ns: run.clocks.start_unix_ns,
        begin_ns: begins.into_iter().min().unwrap_or(0),
        mpi_library: logs().next().map(|log| log.process.mpi_library.clone()).unwrap_or_default(),
        programs,
        job_id: logs().find_map(|log| log.defined.job_id.clone()),
        hosts: run.clocks.hosts.iter().filter_map(|clock| host(run, clock)).collect(),
        receives_without_send: merged.gathered.matches.unexplained,
        warnings: warnings(merged, bypassed, &meta),
        rows: merged.gathered.rows.clone(),
        derived_states: merged.derived_states,
        filtered: merged.ranks.iter().any(|facts| facts.filtered),
        profile_only: run.is_profile(),
        buffers: logs().any(|log| log.defined.watches_buffers),
        data_races: data_races(run),
        ..meta
    };
    rankscope_builder::describe_devices(&mut meta, merged.ranks.iter().map(|facts| &facts.device));
    meta
}

fn rank_info(log: &ProcessLog, facts: &RankFacts, clock: &HostClock) -> RankInfo {
    let defined = &log.defined;
    let is_cut = facts.damaged || defined.stopped.is_some();
    let has_totals = defined.is_profile() || defined.totals_from.is_some();
    let busy_cpus = |load: &Load| load.cpu_ns as f64 / load.elapsed_ns.max(1) as f64;
    RankInfo {
        pid: log.process.pid,
        cpus: defined.world.as_ref().map(|world| world.cpus.clone()).unwrap_or_default(),
        threads: facts.threads,
        from_ns: facts.from_ns,
        to_ns: facts.to_ns,
        complete: defined.shutdown.is_some() && !facts.damaged,
        ending: match defined.shutdown {
            _ if is_cut => Ending::Unknown,
            Some(_) => Ending::Finished,
            None if log.running => Ending::Running,
            None if log.exited => Ending::Exited,
            None => Ending::Killed,
        },
        has_every_call: !(is_cut || has_totals || facts.hid_calls || log.kept_from.is_some()),
        totals_from_ns: defined.totals_from.map(|ticks| clock.ns(ticks)),
        may_lack_last_calls: log.unsaved_ns().is_some(),
        thread_level: defined.thread_level.filter(|_| defined.starts == 1),
        processors: defined.processors.clone(),
        last_samples: facts.last_samples.clone(),
        cpu_load: defined.load.as_ref().map(busy_cpus),
        ..RankInfo::default()
    }
}

fn host(run: &Run, clock: &HostClock) -> Option<Host> {
    let process = &run.numbering.logs[clock.first_rank].as_ref()?.process;
    let caches =
        process.caches.iter().map(|cache| Cache { level: cache.level, bytes: cache.bytes });
    let mut caches = Vec::from_iter(caches);
    caches.sort_by_key(|cache| cache.bytes);
    Some(Host {
        name: process.host.clone(),
        cpus: process.cpus_online,
        caches,
        clock_cost_ns: clock.length_ns(process.clock_cost),
        clock: clock.fit,
    })
}
