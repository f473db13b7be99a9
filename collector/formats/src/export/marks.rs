//! Sorts each rank's regions, states, samples, file access and GPU events by their starts.

use std::path::Path;

use rankscope_trace::rows::{DeviceEvent, Io, Region, State};
use rankscope_trace::{Meta, Rank, TraceError};

use super::nesting::Item;
use super::samples::{Samples, Sums};
use super::spool::{Names, Spool, Spooled};
use crate::sorter::{Key, Words};

const STATE: u64 = 0;
const REGION: u64 = 1;
const SAMPLE: u64 = 2;
const IO: u64 = 3;
const DEVICE: u64 = 4;

pub struct Marks {
    pub spool: Spool,
    /// By rank.
    pub threads: Vec<u32>,
    pub samples: Sums,
}

pub fn longer_first(start_ns: i64, end_ns: Option<i64>) -> Key {
    (start_ns, end_ns.map_or(i64::MIN, i64::saturating_neg))
}

/// It comes after all that begins then.
fn moment(time_ns: i64) -> Key {
    (time_ns, i64::MAX)
}

impl Marks {
    pub fn sort(samples: &Samples, scratch: &Path, wants_io: bool) -> Result<Self, TraceError> {
        let &Samples { trace, cut, .. } = samples;
        let mut spool = Spool::create_in(scratch)?;
        trace.table()?.try_for_each(|region @ &Region { rank, start_ns, .. }| {
            let key = longer_first(start_ns, region.end_ns());
            let is_in = cut.has(rank) && cut.touches(start_ns, region.end_ns());
            if is_in { region.push(&mut spool, rank, key, REGION) } else { Ok(()) }
        })?;
        trace.table()?.try_for_each(|state @ &State { rank, time_ns, .. }| {
            let is_in = cut.has(rank) && cut.touches(time_ns, Some(time_ns));
            if is_in { state.push(&mut spool, rank, moment(time_ns), STATE) } else { Ok(()) }
        })?;
        trace.table()?.try_for_each(|row @ &DeviceEvent { rank, start_ns, .. }| {
            let is_in = cut.has(rank) && cut.touches(start_ns, Some(row.end_ns()));
            if is_in {
                row.push(&mut spool, rank, longer_first(start_ns, Some(row.end_ns())), DEVICE)
            } else {
                Ok(())
            }
        })?;
        let mut threads = Vec::from_iter(trace.meta().ranks.iter().map(|info| info.threads.max(1)));
        let mut added = 0;
        let mut see = |rank: Rank, thread: u32| {
            let known = &mut threads[rank.index()];
            added += (u64::from(thread) + 1).saturating_sub((*known).into());
            if added > Meta::MOST_THREADS {
                return Err(TraceError::damaged(
                    trace.dir(),
                    format!("it names a thread {thread}"),
                ));
            }
            *known = (*known).max(thread + 1);
            Ok(())
        };
        let sums = samples.try_for_each(|sample| {
            see(sample.rank, sample.thread)?;
            sample.push(&mut spool, sample.rank, moment(sample.time_ns), SAMPLE)
        })?;
        trace.table()?.with_chunks(|_| wants_io).try_for_each(|io: &Io| {
            if !cut.has_io(io) {
                return Ok(());
            }
            see(io.rank, io.thread)?;
            io.push(&mut spool, io.rank, moment(io.start_ns), IO)
        })?;
        Ok(Self { spool: spool.finish()?, threads, samples: sums })
    }
}

pub fn unpack(_: Key, kind: u64, words: Words, labels: &Names) -> Item {
    match kind {
        STATE => Item::Value(Spooled::unpack(words, labels)),
        SAMPLE => Item::Sample(Spooled::unpack(words, labels)),
        DEVICE => Item::Device(Spooled::unpack(words, labels)),
        IO => Item::Io(Spooled::unpack(words, labels)),
        _ => Item::Region(Spooled::unpack(words, labels)),
    }
}
