//! Makes a job of PVM's tasks: gives them ranks, and makes communicators of their contexts and groups.

mod groups;

use std::path::Path;

use rankscope_calls::{Origin, PVM};
use rankscope_rawlog::definition::{COMM_WORLD, Comm, Context, Killed, Run};
use rankscope_rawlog::event::ANY;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::logs::{Aliases, Inventory, LogFolder, ProcessLog};

/// A task whose last sign of life is so much older than the order to end it had died by itself.
const DEAD_BEFORE_NS: u64 = 1_500_000_000;

/// The tasks of a run that may not be over.
pub struct Tasks {
    /// Hosts and process IDs.
    pub living: Vec<(String, u32)>,
    /// Some were spawned, and have no log yet.
    pub are_starting: bool,
}

impl Tasks {
    /// `None` unless it is a run of PVM.
    pub fn of(dir: &Path) -> Option<Self> {
        let (processes, folder) = (Inventory::of(dir).ok()?.processes().ok()?, LogFolder::of(dir));
        let mut logs =
            processes.iter().filter_map(|files| ProcessLog::read(files, &folder).ok()?).peekable();
        logs.peek().filter(|first| first.is_of_pvm())?;
        let logs = Vec::from_iter(logs);
        let living = logs.iter().filter(|log| log.running);
        let living = living.map(|log| (log.process.host.clone(), log.process.pid)).collect();
        Some(Self { living, are_starting: spawned_without_log(logs.iter()) > 0 })
    }
}

fn spawned_without_log<'a>(logs: impl Iterator<Item = &'a ProcessLog> + Clone) -> usize {
    let known = FxHashSet::from_iter(logs.clone().flat_map(|log| &log.defined.task.tids));
    logs.flat_map(|log| &log.defined.task.spawned).filter(|tid| !known.contains(tid)).count()
}

pub(crate) fn number_tasks(logs: &mut [ProcessLog]) {
    let mut tasks = Vec::from_iter(logs.iter_mut().filter(|log| !log.defined.task.tids.is_empty()));
    tasks.sort_by_key(|log| log.process.unix_ns);
    let (mut rest, mut number) = (&mut tasks[..], 0);
    while !rest.is_empty() {
        // A task ID repeats only under a new daemon.
        let mut seen = FxHashSet::default();
        let count = rest.iter().take_while(|log| seen.insert(log.defined.task.tids[0])).count();
        let job;
        (job, rest) = rest.split_at_mut(count);
        number += 1;
        number_job(job, &format!("{PVM} {number}"));
    }
}

/// The tasks that were started by hand come first, and then the others in the order of spawning.
fn number_job(tasks: &mut [&mut ProcessLog], name: &str) {
    let spawned = tasks.iter().flat_map(|log| log.defined.task.spawned.iter().copied());
    let order = FxHashMap::from_iter(spawned.zip(0_usize..));
    tasks.sort_by_key(|log| order.get(&log.defined.task.tids[0]));
    let named = tasks
        .iter()
        .zip(0..)
        .flat_map(|(log, rank)| log.defined.task.tids.iter().map(move |&tid| (tid, rank)));
    let ranks = Aliases::new(named.collect());
    let killed = Vec::from_iter(tasks.iter().flat_map(|log| log.defined.task.killed.clone()));
    let (size, missing) = (tasks.len() as u32, spawned_without_log(tasks.iter().map(|log| &**log)));
    if missing > 0 && !tasks.iter().any(|log| log.running) {
        tasks[0].defined.notes.push(format!(
            "{missing} of the spawned tasks left no log: they never called a shared PVM library, or their hosts do not see the tracer or this folder"
        ));
    }
    let lacks_parent = |log: &&mut ProcessLog| {
        log.defined.task.parent > 0 && !ranks.contains_key(&log.defined.task.parent)
    };
    let has_outsiders = missing > 0 || tasks.iter().any(lacks_parent);
    let outsider =
        has_outsiders.then_some(Run { within: Run::UNKNOWN, first: 0, count: 1, stride: 1 });
    let all = Vec::from_iter([members(0, size)].into_iter().chain(outsider));
    for (rank, log) in (0..).zip(tasks.iter_mut()) {
        log.process.launcher_job = name.to_owned();
        log.defined.world.iter_mut().for_each(|world| (world.rank, world.size) = (rank, size));
        end_if_killed(log, &killed);
        let base = Context { comm: COMM_WORLD, context: 0 };
        for Context { comm, context } in [base].into_iter().chain(log.defined.task.contexts.clone())
        {
            let made = (format!("{PVM}_CONTEXT_{context}"), context.cast_unsigned().into());
            add_comm(log, comm, made, &all, &ranks);
        }
    }
    groups::add(tasks);
}

/// Ending the workers is how many programs finish.
fn end_if_killed(log: &mut ProcessLog, killed: &[Killed]) {
    let last = log.last_anchor().clone();
    let lived_ns = last.monotonic_ns.saturating_sub(log.process.anchor.monotonic_ns);
    let latest_ns = log.process.unix_ns.saturating_add(lived_ns).saturating_add(DEAD_BEFORE_NS);
    let hits = |order: &Killed| {
        (order.tid == ANY || log.defined.task.tids.contains(&order.tid))
            && order.unix_ns <= latest_ns
            && !log.defined.task.tids.iter().any(|tid| order.gone.contains(tid))
    };
    if !log.running && killed.iter().any(hits) {
        log.defined.shutdown.get_or_insert(last.ticks);
    }
}

fn members(first: u32, count: u32) -> Run {
    Run { within: Run::OWN_WORLD, first, count, stride: 1 }
}

/// The `tag` tells it from the others.
fn add_comm(
    log: &mut ProcessLog,
    id: u32,
    (created_by, tag): (String, u64),
    members: &[Run],
    aliases: &Aliases,
) {
    let (parent, rank, remote, entered, returned) = Default::default();
    let (origin, local) = (Origin::Assembled, members.to_vec());
    log.defined.comms.push(Comm {
        id,
        origin,
        created_by,
        parent,
        tag,
        rank,
        local,
        remote,
        entered,
        returned,
    });
    log.defined.task.aliases.insert(id, aliases.clone());
}
