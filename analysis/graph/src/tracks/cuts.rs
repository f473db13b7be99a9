//! Cuts the graph by time, at collectives that no dependency reaches past.

use std::ops::Range;

use rankscope_query::names::Names;
use rankscope_trace::rows::{Call, Collective};
use rankscope_trace::{Category, Trace, TraceError};
use rankscope_work::Task;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::dependency::{Among, Dependency, SyncPoint};
use super::span::{Span, Step};
use super::track::Track;

/// These bound the slices. Each has a cost, and another for each of its tracks.
const MOST_SLICES: u64 = 128;
const LEAST_STEPS: u64 = 250_000;
const LEAST_STEPS_OF_TRACK: u64 = 400;

/// One track's part in a blocking collective of all ranks, with no request open. Its block ends there.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Cut {
    pub sync: SyncPoint,
    pub span: Span,
    pub next_block: usize,
    /// The messages that the track has sent so far, less those that it has received.
    pub net_sent: i64,
}

/// A part of the run that can be swept apart from the others.
pub struct Slice {
    /// By track.
    pub blocks: Vec<Range<usize>>,
    /// By track: the collective that it begins in. Empty for the first slice.
    pub begins_in: Vec<Span>,
}

impl Slice {
    pub fn whole(tracks: &[Track]) -> Self {
        Self {
            blocks: tracks.iter().map(|track| 0..track.blocks.len()).collect(),
            begins_in: Vec::new(),
        }
    }

    /// The track that came last to the collective that it begins in, and when.
    pub fn last_entry(&self) -> Option<(usize, i64)> {
        self.begins_in.iter().map(|span| span.start_ns).enumerate().max_by_key(|entry| entry.1)
    }

    pub fn task(&self) -> Task {
        Task::weighing(self.blocks.iter().map(|blocks| blocks.len() as u64).sum())
    }
}

impl Cut {
    /// One in so many collectives is tried. That follows from the trace alone, and so do the results.
    /// `None` for a small trace, and if a rank has several tracks, since the others go on meanwhile.
    pub fn every(trace: &Trace, tracks: usize) -> Result<Option<u64>, TraceError> {
        let (ranks, steps) =
            (trace.meta().ranks.len().max(1) as u64, trace.table::<Call>()?.rows());
        let slices = MOST_SLICES.min(steps / LEAST_STEPS.max(LEAST_STEPS_OF_TRACK * ranks));
        let least = (trace.table::<Collective>()?.rows() / ranks).div_ceil(slices.max(1)).max(1);
        // A prime meets each of the collectives of a loop in turn.
        let is_prime = |number: &u64| (2..=number.isqrt()).all(|part| !number.is_multiple_of(part));
        Ok((least..).find(is_prime).filter(|_| slices > 1 && tracks as u64 == ranks))
    }

    #[inline(always)]
    pub fn sync_of(step: &Step, ends: &[Dependency], every: u64) -> Option<SyncPoint> {
        let [signal, wait] = ends else { return None };
        let is_cut =
            wait.among == Among::AllRanks && signal.is_signal() && signal.sync() == wait.sync();
        let is_quiet = !step.has_open_requests && step.span.computing_ns == 0;
        Some(wait.sync()).filter(|sync| is_cut && is_quiet && sync.is_one_in(every))
    }
}

pub(super) fn slices(tracks: &[Track], names: &Names) -> Vec<Slice> {
    let mut by_sync = FxHashMap::<_, Vec<&Cut>>::default();
    for track in tracks {
        // Otherwise the tracks' clocks on an ideal network would not be equal afterwards.
        let is_plain = |&&Cut { span, .. }: &&Cut| {
            track.mask.touches(span.start_ns, span.end_ns)
                && names.function(span.point).category != Category::Io
        };
        track
            .cuts
            .iter()
            .filter(is_plain)
            .for_each(|cut| by_sync.entry(cut.sync).or_default().push(cut));
    }
    let (mut slices, mut rest) = (Vec::new(), Slice::whole(tracks));
    let of_first = tracks.first().map_or(&[][..], |track| &track.cuts);
    for cuts in of_first.iter().filter_map(|cut| by_sync.remove(&cut.sync)) {
        let last_entry_ns = cuts.iter().map(|cut| cut.span.start_ns).max().unwrap_or(0);
        let holds = |(cut, rest): (&&Cut, &Range<usize>)| {
            cut.span.end_ns >= last_entry_ns && cut.next_block > rest.start
        };
        let in_flight: i64 = cuts.iter().map(|cut| cut.net_sent).sum();
        if (cuts.len(), in_flight) == (tracks.len(), 0) && cuts.iter().zip(&rest.blocks).all(holds)
        {
            let before = |(cut, rest): (&&Cut, &mut Range<usize>)| {
                std::mem::replace(&mut rest.start, cut.next_block)..cut.next_block
            };
            let blocks = cuts.iter().zip(&mut rest.blocks).map(before).collect();
            let begins_in =
                std::mem::replace(&mut rest.begins_in, cuts.iter().map(|cut| cut.span).collect());
            slices.push(Slice { blocks, begins_in });
        }
    }
    slices.push(rest);
    slices
}
