//! The program's loads and stores in the memory of windows. Other ranks' accesses are not known here,
//! so each is reported with the calls of MPI that its label places it between.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_detector_interface::{Spans, Touched};
use rankscope_labels::{DvLabel, Stamp};

use crate::detector::{self, lock};
use crate::thread::with_strand;

/// A thread that knows of none of so many calls counts as following the one before them.
const REMEMBERED_CALLS: usize = 1024;
const MOST_SPANS: usize = 1 << 22;

/// Of all windows together.
static BOUNDS: [AtomicUsize; 2] = [AtomicUsize::new(0), AtomicUsize::new(0)];
static WINDOWS: Mutex<Windows> = Mutex::new(Windows {
    memory: Vec::new(),
    returns: VecDeque::new(),
    forgotten: 0,
    accesses: BTreeMap::new(),
    completions: Vec::new(),
});

/// An identifier, its version, a place, and whether that writes.
type Origin = (u32, u32, u64, bool);

struct Windows {
    memory: Vec<[usize; 2]>,
    /// With their ticks.
    returns: VecDeque<(Stamp, u64)>,
    forgotten: u64,
    /// Their `from`, and their spans.
    accesses: BTreeMap<Origin, (u64, Vec<[usize; 2]>)>,
    /// With its name, and whether a call has been entered that does not know of it.
    completions: Vec<(Stamp, u64, bool)>,
}

#[inline(always)]
pub fn may_hold(start: usize, bytes: usize) -> bool {
    start < BOUNDS[1].load(Relaxed) && start.saturating_add(bytes) > BOUNDS[0].load(Relaxed)
}

pub fn note(label: &DvLabel, [start, end]: [usize; 2], write: bool, place: u64) {
    let Windows { memory, returns, forgotten, accesses, .. } = &mut *lock(&WINDOWS);
    if !memory.iter().any(|window| window[0] < end && start < window[1]) {
        return;
    }
    let Stamp { id, version } = label.stamp();
    let (_, spans) = accesses.entry((id, version, place, write)).or_insert_with(|| {
        let known = returns.iter().rfind(|(stamp, _)| label.vector().covers(*stamp));
        (known.map_or(*forgotten, |&(_, ticks)| ticks), Vec::new())
    });
    let is_full = spans.len() >= MOST_SPANS;
    match spans.last_mut() {
        Some(last) if start <= last[1] && last[0] <= end => *last = [last[0].min(start), last[1].max(end)],
        _ if is_full => detector::warn(c"a line accessed over 4 million separate pieces of a window between two calls; the rest were not compared with one-sided calls"),
        _ => spans.push([start, end]),
    }
}

pub unsafe extern "C" fn expose(spans: Spans) {
    // SAFETY: the tracer passes a slice.
    let spans = unsafe { std::slice::from_raw_parts(spans.start, spans.length) };
    with_strand(|_| {
        lock(&WINDOWS).memory = spans.to_vec();
        BOUNDS[0].store(spans.iter().map(|span| span[0]).min().unwrap_or(0), Relaxed);
        BOUNDS[1].store(spans.iter().map(|span| span[1]).max().unwrap_or(0), Relaxed);
    });
}

pub extern "C" fn entering(until: u64) {
    with_strand(|strand| {
        let (past, mut windows) = (strand.label.vector(), lock(&WINDOWS));
        let report = |spans: &[[usize; 2]], place, write, from| {
            let spans = Spans { start: spans.as_ptr(), length: spans.len() };
            detector::touched(&Touched { spans, place, write, from, until });
        };
        windows.accesses.retain(|&(id, version, place, write), (from, spans)| {
            past.covers(Stamp { id, version }).then(|| report(spans, place, write, *from)).is_none()
        });
        windows.completions.retain_mut(|(stamp, name, is_overtaken)| {
            let is_known = past.covers(*stamp);
            if is_known && *is_overtaken {
                report(&[], 0, false, *name);
            }
            *is_overtaken = true;
            !is_known
        });
    });
}

pub extern "C" fn returned(ticks: u64, completed: u64) {
    with_strand(|strand| {
        let (stamp, mut windows) = (strand.label.stamp(), lock(&WINDOWS));
        if windows.returns.len() >= REMEMBERED_CALLS {
            windows.forgotten = windows.returns.pop_front().map_or(0, |(_, ticks)| ticks);
        }
        windows.returns.push_back((stamp, ticks));
        if completed != 0 && windows.completions.len() < REMEMBERED_CALLS {
            windows.completions.push((stamp, completed, false));
        }
        // Or the thread's next access could pass for a repeat of one before the call.
        strand.label.advance();
    });
}
