//! Writes `meta.json`'s account of a run, with a warning for everything that is partial.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_rawlog::definition::Summed;

use rankscope_calls::ObjectKind;
use rankscope_calls::{Class, Flow};
use rankscope_trace::rows::Matching;
use rankscope_trace::{Cache, Category, Ending, FORMAT_VERSION, Function, Host, Meta, RankInfo};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::data_races::data_races;
use crate::identity::symbols::makes_openmp_tasks;
use crate::logs::ProcessLog;
use crate::matching::Outcome;
use crate::replay::RankFacts;
use crate::run::Run;

const ENDED_EARLY: &str = "recording ended early, because";

/// Whether the tracer gave this warning already, while the program ran.
pub fn tracer_has_said(warning: &rankscope_trace::Warning) -> bool {
    warning.to_string().contains(&format!("{ENDED_EARLY} cannot write"))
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
    let warnings =
        totals_warning(&ranks).into_iter().chain(warnings(run, findings)).map(Into::into).collect();
    Meta {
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
        warnings,
        ..Meta::default()
    }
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

/// Why a rank's log is not the whole story, if it is not.
fn shortfall(log: Option<&ProcessLog>, facts: &RankFacts) -> Option<String> {
    let Some(log) = log else {
        return Some("no log (not preloaded, unable to write one, or writing to a folder that was not gathered); calls there are missing".to_owned());
    };
    Some(match (&log.defined.stopped, log.defined.shutdown) {
        _ if facts.damaged => "the log is damaged or cut off; calls are missing, and matches after the gap are uncertain".to_owned(),
        (Some(stopped), None) => format!("{ENDED_EARLY} {}; later calls are missing", stopped.reason),
        (None, None) if log.running => "still running; the numbers cover the run so far".to_owned(),
        (None, None) => "ended without finishing MPI_Finalize (killed, aborted or crashed); the numbers cover the run until then".to_owned(),
        (_, Some(_)) => return None,
    })
}

fn totals_warning(ranks: &[RankInfo]) -> Option<String> {
    let first_s = ranks.iter().filter_map(|rank| rank.totals_from_ns).min()? as f64 / 1e9;
    let affected =
        Vec::from_iter((0..ranks.len()).filter(|&rank| ranks[rank].totals_from_ns.is_some()));
    Some(format!(
        "{}: only totals from {first_s:.3} s on, since the logs had used their share of the free disk space; \
         `summary` counts the later calls, and the other commands show that time as paused",
        rank_list(&affected)
    ))
}

fn warnings(run: &Run, findings: &Findings) -> Vec<String> {
    let mut by_text: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (rank, (log, facts)) in run.numbering.logs.iter().zip(&findings.ranks).enumerate() {
        let limited = log
            .as_ref()
            .and_then(|log| log.kept_from)
            .map(|_| "the size limit dropped the earlier calls".to_owned());
        let misnested = (facts.misnested_regions > 0)
            .then(|| "regions were not ended in the reverse order of their beginning, or began before MPI_Init".to_owned());
        let unsaved = log.as_ref().and_then(|log| log.unsaved_ns()).map(|ns| {
            format!("the calls of the last {} ms may be missing, so one that seems never to have returned may have", ns / 1_000_000)
        });
        for text in
            [shortfall(log.as_deref(), facts), limited, misnested, unsaved].into_iter().flatten()
        {
            by_text.entry(text).or_default().push(rank);
        }
    }
    let mut warnings: Vec<_> =
        by_text.iter().map(|(text, ranks)| format!("{}: {text}", rank_list(ranks))).collect();
    warnings.extend(run.unreadable.first().map(|path| match run.unreadable.len() - 1 {
        0 => format!("{} is empty, or damaged from its start", path.display()),
        more => format!(
            "{} and {more} more logs are empty, or damaged from their start",
            path.display()
        ),
    }));
    let unaligned = run.clocks.hosts.iter().filter(|host| host.fit.uncertainty_ns.is_none());
    let counted = [
        (
            if run.numbering.jobs > 1 { run.numbering.jobs as u64 } else { 0 },
            "separate jobs wrote to this folder; their ranks are numbered one job after the other",
        ),
        (
            findings.bypassed as u64,
            "processes called MPI without passing through the tracer, as through dlsym",
        ),
        (
            findings.ranks.iter().map(|facts| facts.outside).sum(),
            "sends and receives involve processes outside the trace, and are not in `messages`",
        ),
        (
            run.numbering
                .traced()
                .filter_map(|(_, log)| log.defined.newest_totals())
                .flat_map(|it| it.1)
                .filter(|it| it.kind == Summed::ForeignStarts)
                .map(|it| it.count)
                .sum(),
            "calls started persistent requests that another thread made; their bytes and messages are missing",
        ),
        (
            findings.uncertain,
            "messages were matched by an order that is not certain; see the column `matching`",
        ),
        (
            findings.backward,
            "messages appear to arrive before they were sent: the hosts' clocks could not be fully aligned",
        ),
        (
            if run.is_profile() { 0 } else { unaligned.count() as u64 },
            "hosts exchanged no traffic in both directions with the rest; their times rest on their wall clocks",
        ),
    ];
    warnings.extend(
        counted
            .into_iter()
            .filter(|&(count, _)| count > 0)
            .map(|(count, text)| format!("{count} {text}")),
    );
    warnings.extend(
        run.numbering
            .traced()
            .flat_map(|(_, log)| &log.defined.notes)
            .cloned()
            .collect::<BTreeSet<_>>(),
    );
    warnings.extend(run.sites.warnings.iter().cloned());
    warnings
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
