//! Follows the sweep: finds each wait, and keeps each track's clock on an ideal network, where a
//! call takes no time but for its partners.

use std::mem;
use std::sync::mpsc::SyncSender;

use rankscope_graph::WaitKind;
use rankscope_graph::tracks::{Among, Code, Dependency, Span, Step};
use rankscope_query::Window;
use rankscope_query::names::{Landmark, Names};
use rankscope_query::selection::Mask;
use rankscope_trace::Category;

use super::follower::Follower;
use crate::causes::{Arrival, Batch, Event, Waited};
use crate::facts::Facts;

/// A doubtful wait counts with only this many fifths against a sure one. In a call that waits both
/// ways, for instance, a small send is done long before its receive is posted.
const DOUBTFUL_FIFTHS: i64 = 4;
/// What is this many times shorter than the mean step, and under 1 µs, is left out of the histories.
const NEGLIGIBLE: f64 = 64.0;
const BATCH_EVENTS: usize = 1024;

pub struct Clocks {
    mask: Mask,
    pub last_entry_ns: i64,
    pub ideal_ns: i64,
}

pub struct WaitFinder<'a> {
    names: &'a Names,
    /// By track.
    clocks: Vec<Clocks>,
    negligible_ns: i64,
    batch: Batch,
    causes: SyncSender<Batch>,
}

impl Follower for WaitFinder<'_> {
    #[inline(always)]
    fn enter(&mut self, track: usize, step: &Step) -> i64 {
        let (from_ns, to_ns) = (step.free_since_ns, step.span.start_ns);
        self.ran(track, step.computation(), [from_ns, to_ns], to_ns - from_ns);
        let clocks = &mut self.clocks[track];
        clocks.ideal_ns += clocks.mask.overlap(from_ns, to_ns);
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

        let clocks = &mut self.clocks[track];
        // A better network makes no disk faster, and no launch.
        let stays = own_ns > self.negligible_ns
            && (self.names.function(point).category == Category::Io
                || self.names.is_device_call(point));
        if stays || computing_ns > 0 {
            let kept_ns = computing_ns + if stays { own_ns } else { 0 };
            clocks.ideal_ns += clocks.mask.share_of(kept_ns, start_ns, end_ns);
        }
        if bound > clocks.ideal_ns && clocks.mask.touches(start_ns, end_ns) {
            clocks.ideal_ns = bound;
        }
        if point.0 != Landmark::End as u32 {
            clocks.last_entry_ns = start_ns;
        }
    }
}

impl<'a> WaitFinder<'a> {
    pub fn new(facts: &Facts<'a>, causes: SyncSender<Batch>) -> Self {
        let &Facts { names, tracks, runtime_ns, .. } = facts;
        let masks = tracks.all.iter().map(|track| track.mask.clone());
        let clocks = masks.map(|mask| Clocks { mask, last_entry_ns: i64::MIN, ideal_ns: 0 });
        let mean_step_ns =
            runtime_ns as f64 * tracks.all.len() as f64 / tracks.steps().max(1) as f64;
        let negligible_ns = ((mean_step_ns / NEGLIGIBLE) as i64).min(1000);
        Self { names, clocks: clocks.collect(), negligible_ns, batch: Vec::new(), causes }
    }

    /// Returns each track's clocks at its end.
    pub fn finish(mut self) -> Vec<Clocks> {
        self.send();
        self.clocks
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
        let selected_ns = self.clocks[track].mask.share_of(ns, start_ns, end_ns);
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
        self.batch.push((track as u32, event));
        if self.batch.len() == BATCH_EVENTS {
            self.send();
        }
    }

    #[cold]
    fn send(&mut self) {
        // If the other thread has failed, joining it says why.
        let _ = self.causes.send(mem::replace(&mut self.batch, Vec::with_capacity(BATCH_EVENTS)));
    }
}
