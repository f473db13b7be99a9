//! Follows the sweep: finds each wait, and keeps each track's clock on an ideal network, where a
//! call takes no time but for its partners.

use rankscope_graph::WaitKind;
use rankscope_graph::tracks::{Among, Code, Dependency, Slice, Span, Step, Track};
use rankscope_query::Window;
use rankscope_query::names::{Landmark, Names};
use rankscope_query::selection::Mask;
use rankscope_trace::Category;

use super::follower::Follower;
use crate::causes::{Arrival, Event, Listener, Waited};
use crate::facts::Facts;

/// A doubtful wait counts with only this many fifths against a sure one. In a call that waits both
/// ways, for instance, a small send is done long before its receive is posted.
const DOUBTFUL_FIFTHS: i64 = 4;
/// What is this many times shorter than the mean step, and under 1 µs, is left out of the histories.
const NEGLIGIBLE: f64 = 64.0;

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Clocks {
    pub last_entry_ns: i64,
    pub ideal_ns: i64,
}

impl Default for Clocks {
    fn default() -> Self {
        Self { last_entry_ns: i64::MIN, ideal_ns: 0 }
    }
}

pub struct WaitFinder<'a, L> {
    names: &'a Names,
    /// By track.
    clocks: Vec<(Clocks, Mask)>,
    negligible_ns: i64,
    /// Some calls take as long on any network.
    has_files_or_devices: bool,
    listener: &'a mut L,
}

impl<L: Listener> Follower for WaitFinder<'_, L> {
    #[inline(always)]
    fn enter(&mut self, track: usize, step: &Step) -> i64 {
        let (from_ns, to_ns) = (step.free_since_ns, step.span.start_ns);
        self.ran(track, step.computation(), [from_ns, to_ns], to_ns - from_ns);
        let (clocks, mask) = &mut self.clocks[track];
        clocks.ideal_ns += mask.overlap(from_ns, to_ns);
        clocks.ideal_ns
    }

    #[inline(always)]
    fn leave(
        &mut self,
        track: usize,
        step: &Step,
        _: &[Dependency],
        arrivals: &[Arrival],
        bound: i64,
    ) {
        let Span { start_ns, end_ns, computing_ns, point } = step.span;
        let (ended_ns, waited_ns) = self.wait(track, &step.span, arrivals);
        for &Arrival { among, time_ns, .. } in arrivals {
            if matches!(among, Among::AllRanks | Among::Group(_)) {
                self.tell(track, Event::Synchronised { among, time_ns });
            }
        }
        let own_ns = step.span.inside_ns() - waited_ns;
        self.ran(track, Code::inside(point), [ended_ns, end_ns], own_ns);
        self.ran(track, step.computation(), [start_ns, end_ns], computing_ns);

        let (clocks, mask) = &mut self.clocks[track];
        // A better network makes no disk faster, and no launch.
        let stays = self.has_files_or_devices
            && own_ns > self.negligible_ns
            && (self.names.function(point).category == Category::Io
                || self.names.is_device_call(point));
        if stays || computing_ns > 0 {
            let kept_ns = computing_ns + if stays { own_ns } else { 0 };
            clocks.ideal_ns += mask.share_of(kept_ns, start_ns, end_ns);
        }
        if bound > clocks.ideal_ns && mask.touches(start_ns, end_ns) {
            clocks.ideal_ns = bound;
        }
        if point.0 != Landmark::End as u32 {
            clocks.last_entry_ns = start_ns;
        }
    }
}

impl<'a, L: Listener> WaitFinder<'a, L> {
    pub fn new(facts: &Facts<'a>, slice: &Slice, listener: &'a mut L) -> Self {
        let &Facts { names, tracks, runtime_ns, meta, scope, .. } = facts;
        // No network makes PVM's tasks start earlier.
        let keeps_starts = meta.is_of_pvm() && slice.begins_in.is_empty();
        let clocks = |track: &Track| {
            let rank = track.lane.rank;
            let late_ns = || scope.mask(rank).overlap(0, meta.ranks[rank.index()].from_ns);
            let ideal_ns = if keeps_starts { late_ns() } else { 0 };
            (Clocks { ideal_ns, ..Clocks::default() }, track.mask.clone())
        };
        let clocks = tracks.all.iter().map(clocks).collect();
        let has_files_or_devices = !meta.device_names.is_empty()
            || meta.functions.iter().any(|function| function.category == Category::Io);
        let mean_step_ns =
            runtime_ns as f64 * tracks.all.len() as f64 / tracks.steps().max(1) as f64;
        let negligible_ns = ((mean_step_ns / NEGLIGIBLE) as i64).min(1000);
        let mut finder = Self { names, clocks, negligible_ns, has_files_or_devices, listener };
        // All that counts of the slice before is the rest of the collective that ended it.
        let time_ns = slice.last_entry().map_or(0, |entry| entry.1);
        for (track, span) in slice.begins_in.iter().enumerate() {
            finder.tell(track, Event::Synchronised { among: Among::AllRanks, time_ns });
            finder.ran(
                track,
                Code::inside(span.point),
                [time_ns, span.end_ns],
                span.end_ns - time_ns,
            );
        }
        finder
    }

    /// Returns each track's clocks at its end.
    pub fn finish(self) -> Vec<Clocks> {
        self.clocks.into_iter().map(|(clocks, _)| clocks).collect()
    }

    /// Returns when the waiting ended, and the time inside the span that went into it.
    #[inline(always)]
    fn wait(&mut self, track: usize, span: &Span, arrivals: &[Arrival]) -> (i64, i64) {
        let &Span { start_ns, point, .. } = span;
        let (mut latest, mut most) = (None, 0);
        for arrival in arrivals {
            let fifths = if arrival.is_doubtful { DOUBTFUL_FIFTHS } else { 5 };
            let weight = (arrival.time_ns.min(span.end_ns) - start_ns) * fifths;
            // Of a partner's send and receive, the receive is the more likely to hold up a call.
            let wins_tie = weight == most && weight > 0 && arrival.kind == WaitKind::LateReceiver;
            if (weight > most || wins_tie) && arrival.track as usize != track {
                (latest, most) = (Some(arrival), weight);
            }
        }
        let Some(&arrival) = latest else { return (start_ns, 0) };
        let end_ns = arrival.time_ns.min(span.end_ns);
        let mut ns = end_ns - start_ns;
        if span.computing_ns != 0 {
            ns = (ns as f64 * span.inside_ns() as f64 / (span.end_ns - start_ns) as f64) as i64;
        }
        let selected_ns = self.clocks[track].1.share_of(ns, start_ns, end_ns);
        let during = Window { start_ns, end_ns };
        self.tell(track, Event::Waited(Waited { point, during, ns, selected_ns, arrival }));
        (end_ns, ns)
    }

    #[inline(always)]
    fn ran(&mut self, track: usize, code: Code, [start_ns, end_ns]: [i64; 2], ns: i64) {
        if ns > self.negligible_ns {
            self.tell(track, Event::Ran { code, during: Window { start_ns, end_ns }, ns });
        }
    }

    #[inline(always)]
    fn tell(&mut self, track: usize, event: Event) {
        self.listener.hear(track as u32, event);
    }
}
