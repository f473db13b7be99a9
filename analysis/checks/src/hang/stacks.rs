//! Groups the threads of an unfinished run by their call paths.

use std::collections::BTreeMap;

use rankscope_trace::rows::{Frame, SiteFrame, ThreadState};
use rankscope_trace::{CallTree, Ending, LastSample, Name, Rank, TraceError, view};

use super::needs::Hang;
use crate::stack::{Activity, Stack, StackFrame};
use crate::words::grouped;

view! { Recent of samples { rank, thread, time_ns, state, frame, count } }

/// A thread that was last seen this long before its rank's end has ended, or is no longer sampled.
const STALE_NS: i64 = 3_000_000_000;
/// One that runs is seen more often than this.
const BUSY_NS: i64 = 500_000_000;
/// A running thread counts as being in the functions that hold this share of its recent samples.
const STEADY_SHARE: f64 = 0.75;
const RECENT_NS: i64 = 1_000_000_000;

type Thread = (Rank, u32);
/// Outermost frame first.
type Path = Vec<StackFrame>;

pub fn of(hang: &Hang) -> Result<Vec<Stack>, TraceError> {
    let mut stacks = [outside_mpi(hang)?, inside_mpi(hang)?].concat();
    stacks.sort_by_key(|stack| (stack.state == Activity::InMpi, stack.ranks.len(), stack.ranks[0]));
    Ok(stacks)
}

/// Each with the time since which the thread is outside MPI.
fn last_samples(hang: &Hang) -> BTreeMap<Thread, (LastSample, i64)> {
    let mut samples = BTreeMap::new();
    for rank in hang.context.ranks() {
        let (info, end) = (hang.context.info(rank), hang.end(rank));
        if !matches!(info.ending, Ending::Running | Ending::Killed) {
            continue;
        }
        for &sample in &info.last_samples {
            // The threads that libraries keep for themselves sleep nearly all the time.
            let still_runs =
                !sample.is_blocked && sample.time_ns > info.to_ns.saturating_sub(BUSY_NS);
            let is_of_interest = sample.thread == 0 || still_runs;
            let since_ns = end.outside_since_ns.get(&sample.thread).copied();
            let since_ns = since_ns.unwrap_or(is_of_interest.then_some(0));
            let is_current = |&since_ns: &i64| {
                sample.time_ns > since_ns.max(info.to_ns.saturating_sub(STALE_NS))
            };
            samples.extend(
                since_ns.filter(is_current).map(|ns| ((rank, sample.thread), (sample, ns))),
            );
        }
    }
    samples
}

fn outside_mpi(hang: &Hang) -> Result<Vec<Stack>, TraceError> {
    let last = last_samples(hang);
    if last.is_empty() {
        return Ok(Vec::new());
    }
    let tree = CallTree::of(hang.context.trace)?;
    let mut recent = BTreeMap::<Thread, Vec<u32>>::new();
    hang.context.trace.table()?.for_each(|row: &Recent| {
        if let Some(&(last, since_ns)) = last.get(&(row.rank, row.thread))
            && (row.state, row.count) == (ThreadState::Running, 1)
            && row.time_ns > since_ns.max(last.time_ns.saturating_sub(RECENT_NS))
        {
            recent.entry((row.rank, row.thread)).or_default().push(row.frame);
        }
    })?;
    let keyed = last.iter().filter_map(|(&thread, &(sample, _))| {
        let path = sampled_path(&tree, sample.frame);
        tree.get(sample.frame)?;
        let key = match sample.is_blocked {
            true => (Activity::Blocked, path.clone()),
            false => (Activity::Running, steady_part(&tree, &path, recent.get(&thread))),
        };
        Some((key, (thread, path)))
    });
    Ok(Vec::from_iter(grouped(keyed).into_iter().map(|((state, _), group)| shared(state, &group))))
}

fn sampled_path(tree: &CallTree, frame: u32) -> Path {
    let convert = |frame: &Frame| StackFrame {
        function: frame.function,
        module: Some(frame.module),
        line: frame.location(),
    };
    let mut path = Vec::from_iter(tree.path(frame).map(convert));
    path.reverse();
    path
}

fn shared_depth(a: &Path, b: &Path) -> usize {
    a.iter().zip(b).take_while(|(a, b)| (a.function, a.module) == (b.function, b.module)).count()
}

/// Without the lines, and without the functions that the thread's loop enters and leaves.
fn steady_part(tree: &CallTree, path: &Path, recent: Option<&Vec<u32>>) -> Path {
    let depth_of = |&frame: &u32| shared_depth(path, &sampled_path(tree, frame));
    let mut depths = Vec::from_iter(recent.into_iter().flatten().map(depth_of));
    depths.sort_unstable();
    let steady = depths.get((depths.len() as f64 * (1.0 - STEADY_SHARE)) as usize);
    let frames = path.iter().take(steady.map_or(path.len(), |&depth| depth.max(1)));
    frames.map(|frame| StackFrame { line: None, ..*frame }).collect()
}

/// What is true of each of the paths.
fn shared(state: Activity, group: &[(Thread, Path)]) -> Stack {
    let mut frames = group[0].1.clone();
    for (_, path) in group {
        frames.truncate(shared_depth(&frames, path));
        for (frame, _) in frames.iter_mut().zip(path).filter(|(a, b)| a.line != b.line) {
            frame.line = None;
        }
    }
    let varies = group.iter().any(|(_, path)| path.len() > frames.len());
    frames.reverse();
    Stack::new(&Vec::from_iter(group.iter().map(|member| member.0)), state, frames, varies)
}

/// Only of the calls whose site does not say it all.
fn inside_mpi(hang: &Hang) -> Result<Vec<Stack>, TraceError> {
    let blocked = || hang.context.ranks().flat_map(|rank| &hang.end(rank).blocked);
    let sites = blocked().filter_map(|blocked| blocked.call.site);
    let mut paths = BTreeMap::from_iter(sites.map(|site| (site, Path::new())));
    hang.context.trace.table()?.for_each(|frame: &SiteFrame| {
        if let Some(path) = paths.get_mut(&frame.site) {
            let function = frame.function.unwrap_or_else(|| frame.location().into());
            let line = frame.file.and(frame.line).map(|_| frame.location());
            path.push(StackFrame { function, module: Some(frame.module), line });
        }
    })?;
    let keyed = blocked().filter_map(|blocked| {
        let call = blocked.call;
        let path = paths.get(&call.site?).filter(|path| path.len() > 1)?;
        Some(((call.function, path), (call.rank, call.thread)))
    });
    let stack = |((function, path), threads): ((Name, &Path), Vec<Thread>)| {
        let call = StackFrame { function, module: None, line: None };
        Stack::new(&threads, Activity::InMpi, [&[call], &path[..]].concat(), false)
    };
    Ok(grouped(keyed).into_iter().map(stack).collect())
}
