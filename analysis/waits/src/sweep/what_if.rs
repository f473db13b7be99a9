//! Follows the sweep: replays the run with some computations cut short. A call ends once its
//! partners have come, in the new time, and it has done its own work.

use rankscope_graph::tracks::{Code, Dependency, Slice, Step, Track};
use rankscope_trace::TraceError;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::follower::Follower;
use crate::causes::Arrival;
use crate::facts::Facts;

/// Of a long run, so many slices stand for all.
const MOST_SLICES: usize = 16;
/// Lets a track that another one starts begin as early as that allows.
const LONG_AGO_NS: i64 = i64::MAX / 4;

/// By track and code: the share of each pass that goes.
pub type Cuts = FxHashMap<(u32, Code), f64>;

struct Replay<'a> {
    tracks: &'a [Track],
    cuts: &'a Cuts,
    /// By track: how far it is ahead of the real run.
    ahead_ns: Vec<i64>,
    /// By track: when it last entered a call in the selected time, really and now.
    last_entries_ns: Vec<Option<[i64; 2]>>,
    removed_ns: f64,
}

fn starts_itself(track: &Track) -> bool {
    track.lane.thread == 0 && track.lane.stream().is_none()
}

/// How much sooner the run would end. `None` if the slices that were replayed do not show the change.
pub fn gain_ns(facts: &Facts, cuts: &Cuts) -> Result<Option<f64>, TraceError> {
    let removed_ns = |(&(track, code), share)| Some(share * facts.total(track, code)?.ns as f64);
    let all_removed_ns: f64 = cuts.iter().filter_map(removed_ns).sum();
    let (tracks, slices) = (&facts.tracks.all[..], facts.tracks.slices(facts.names));
    let replay = |slice: &Slice| {
        let ahead_ns = tracks.iter().map(|own| if starts_itself(own) { 0 } else { LONG_AGO_NS });
        let (ahead_ns, last_entries_ns) = (ahead_ns.collect(), vec![None; tracks.len()]);
        let start = Replay { tracks, cuts, ahead_ns, last_entries_ns, removed_ns: 0.0 };
        let done = super::run(facts, slice, start)?;
        let entries = || done.last_entries_ns.iter().flatten();
        let [real_ns, new_ns] = [0, 1].map(|at| entries().map(|both| both[at]).max().unwrap_or(0));
        Ok([(real_ns - new_ns) as f64, done.removed_ns])
    };
    let sample = slices.par_iter().step_by(slices.len().div_ceil(MOST_SLICES));
    let sums = sample.map(replay).collect::<Result<Vec<_>, TraceError>>()?;
    let [saved_ns, removed_ns] = [0, 1].map(|at| sums.iter().map(|own| own[at]).sum::<f64>());
    let is_telling = removed_ns > 0.5 * all_removed_ns * sums.len() as f64 / slices.len() as f64;
    Ok(is_telling.then(|| saved_ns * all_removed_ns / removed_ns))
}

impl Follower for Replay<'_> {
    fn enter(&mut self, track: usize, step: &Step) -> i64 {
        let (own, Step { free_since_ns, span, .. }) = (&self.tracks[track], step);
        if let Some(share) = self.cuts.get(&(track as u32, step.computation())) {
            let polling_ns = own.mask.share_of(span.computing_ns, span.start_ns, span.end_ns);
            let computing_ns = own.mask.overlap(*free_since_ns, span.start_ns) + polling_ns;
            let removed_ns = share * computing_ns as f64;
            self.ahead_ns[track] += removed_ns as i64;
            self.removed_ns += removed_ns;
        }
        let entry_ns = span.start_ns - self.ahead_ns[track];
        if starts_itself(own) && own.mask.touches(*free_since_ns, span.start_ns) {
            self.last_entries_ns[track] = Some([span.start_ns, entry_ns]);
        }
        entry_ns
    }

    fn leave(&mut self, track: usize, step: &Step, _: &[Dependency], came: &[Arrival], bound: i64) {
        let span = step.span;
        let last_ns = came.iter().map(|arrival| arrival.time_ns).fold(span.start_ns, i64::max);
        let clocks = came.iter().map(|arrival| arrival.clock).chain([bound]);
        let new_last_ns = clocks.fold(span.start_ns - self.ahead_ns[track], i64::max);
        self.ahead_ns[track] = last_ns - new_last_ns;
    }
}
