//! The rows for one rank's samples.

use std::collections::BTreeMap;

use rankscope_rawlog::definition::Summed;
use rankscope_trace::rows::{Sample, ThreadState};
use rankscope_trace::{LastSample, Rank, TraceWriter};

use super::RankFacts;
use super::thread_numbers::ThreadNumbers;
use crate::logs::ProcessLog;
use crate::run::Run;

/// Adds to `facts` where an unfinished rank's threads were last seen.
pub fn write(
    run: &Run,
    rank: Rank,
    log: &ProcessLog,
    facts: &mut RankFacts,
    threads: &mut ThreadNumbers,
    tables: &mut TraceWriter,
) {
    if !log.defined.has_call_paths {
        return;
    }
    let (frames, clock) = (run.code.local_frames(log), run.clocks.of_rank(rank.index()));
    let mut row = |thread: u32, ticks, path, is_blocked, microseconds: u64| {
        let frame = (*frames.get(&path)?)?;
        Some(Sample {
            rank,
            thread: threads.of(thread),
            time_ns: clock.ns(ticks),
            duration_ns: microseconds.saturating_mul(1000).try_into().ok()?,
            state: if is_blocked { ThreadState::Blocked } else { ThreadState::Running },
            frame,
            count: 1,
        })
    };
    facts.damaged |= !log.running && log.has_damaged_samples();
    let mut last = BTreeMap::<u32, LastSample>::new();
    log.for_each_sample(|logged, is_in_totals| {
        let is_blocked = logged.is_blocked;
        let found = row(logged.thread, logged.ticks, logged.path, is_blocked, logged.microseconds);
        let Some(sample @ Sample { thread, time_ns, frame, .. }) = found else { return };
        if last.get(&thread).is_none_or(|last| last.time_ns <= time_ns) {
            last.insert(thread, LastSample { thread, time_ns, is_blocked, frame });
        }
        if !is_in_totals && log.kept_from.is_none_or(|from| logged.ticks >= from) {
            tables.samples.push(sample);
        }
    });

    let end = log.defined.shutdown.or(log.defined.newest_totals()).unwrap_or(0);
    let sums = log
        .defined
        .newest_sums()
        .filter(|sum| matches!(sum.kind, Summed::Running | Summed::Blocked));
    for sum in
        BTreeMap::from_iter(sums.map(|sum| ((sum.site, sum.id, sum.kind as u8), sum))).into_values()
    {
        let found = row(sum.site, end, sum.id, sum.kind == Summed::Blocked, sum.ticks);
        // Inside the run, which ends just before its last moment.
        tables.samples.extend(found.map(|row| Sample {
            count: sum.count,
            time_ns: row.time_ns - 1,
            ..row
        }));
    }
    if log.defined.shutdown.is_none() {
        facts.last_samples = last.into_values().collect();
    }
}
