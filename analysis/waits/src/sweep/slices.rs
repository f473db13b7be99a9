//! Sweeps the slices of a run side by side, and puts their results together.

use std::sync::mpsc;
use std::{mem, panic, thread};

use rankscope_graph::tape::{Block, Spill, Spilled};
use rankscope_graph::tracks::Slice;
use rankscope_trace::TraceError;
use rankscope_work::Steps;
use serde::{Deserialize, Serialize};

use super::waits::{Clocks, WaitFinder};
use crate::causes::{CauseFinder, Event, Listener};
use crate::facts::Facts;
use crate::wait_log::WaitLog;
use crate::wait_times::{WaitKey, WaitSum, WaitTimes};

const BATCH_EVENTS: usize = 1024;
const BATCHES_IN_FLIGHT: usize = 32;

#[derive(Serialize, Deserialize)]
struct Swept {
    times: Vec<(WaitKey, WaitSum)>,
    /// These two by track.
    waits: Vec<Vec<Block>>,
    clocks: Vec<Clocks>,
}

/// Also returns each track's clocks at its end.
pub fn find_waits(
    facts: &Facts,
    slices: &[Slice],
    steps: &Steps,
) -> Result<(WaitTimes, WaitLog, Vec<Clocks>), TraceError> {
    let tasks = Vec::from_iter(slices.iter().map(Slice::task));
    let all: u64 = tasks.iter().map(|task| task.weight).sum();
    let (swept, spilled) = Spilled::by_tasks(steps, "sweep", &tasks, |task, spill| {
        let is_most = 2 * tasks[task].weight > all && rayon::current_num_threads() > 1;
        sweep(facts, &slices[task], spill, is_most)
    })?;
    let count = facts.tracks.all.len();
    let (mut times, mut tapes) = (WaitTimes::default(), vec![Vec::new(); count]);
    let mut clocks = vec![Clocks::default(); count];
    for Swept { times: own, waits, clocks: ends } in swept {
        own.into_iter().for_each(|(key, sum)| times.entry(key).or_default().add(&sum));
        tapes.iter_mut().zip(waits).for_each(|(tape, blocks)| tape.extend(blocks));
        // All leave a cut together on an ideal network, so each slice counts from there.
        for (all, own) in clocks.iter_mut().zip(ends) {
            all.ideal_ns += own.ideal_ns;
            all.last_entry_ns = all.last_entry_ns.max(own.last_entry_ns);
        }
    }
    Ok((times, WaitLog::new(spilled, tapes), clocks))
}

/// A slice that `is_most` of the run gets two threads: one finds the waits, and the other their causes.
fn sweep(facts: &Facts, slice: &Slice, spill: &Spill, is_most: bool) -> Result<Swept, TraceError> {
    let mut causes = CauseFinder::new(facts.tracks, facts.runtime_ns, spill);
    let clocks = if is_most {
        thread::scope(|threads| {
            let (sender, batches) = mpsc::sync_channel(BATCHES_IN_FLIGHT);
            let finder = threads.spawn(move || {
                let mut sender = Sender(Vec::new(), sender);
                let clocks = follow(facts, slice, &mut sender);
                sender.send();
                clocks
            });
            for batch in batches {
                batch.iter().for_each(|&(track, event)| causes.hear(track, event));
            }
            finder.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
        })
    } else {
        follow(facts, slice, &mut causes)
    };
    let (times, waits) = causes.finish();
    Ok(Swept { times: Vec::from_iter(times), waits, clocks: clocks? })
}

fn follow(
    facts: &Facts,
    slice: &Slice,
    listener: &mut impl Listener,
) -> Result<Vec<Clocks>, TraceError> {
    super::run(facts, slice, WaitFinder::new(facts, slice, listener)).map(WaitFinder::finish)
}

struct Sender(Vec<(u32, Event)>, mpsc::SyncSender<Vec<(u32, Event)>>);

impl Sender {
    #[cold]
    fn send(&mut self) {
        let _ = self.1.send(mem::replace(&mut self.0, Vec::with_capacity(BATCH_EVENTS)));
    }
}

impl Listener for Sender {
    #[inline(always)]
    fn hear(&mut self, track: u32, event: Event) {
        self.0.push((track, event));
        if self.0.len() == BATCH_EVENTS {
            self.send();
        }
    }
}
