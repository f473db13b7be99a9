//! Follows the sweep: finds each wait, and keeps each thread's clock on an ideal network, where a
//! call takes no time but for its partners.

use std::mem;
use std::sync::mpsc::SyncSender;

use rankscope_trace::Category;

use super::books::{Batch, Event};
use rankscope_graph::{Arrival, Code, Player, Step, Steps, WaitKind};
use rankscope_query::Window;
use rankscope_query::names::{Landmark, Names, Point};
use rankscope_query::selection::Mask;

/// A doubtful wait counts with only this many fifths against a sure one. In a call that waits both
/// ways, for instance, a small send is done long before its receive is posted.
const DOUBTFUL_FIFTHS: i64 = 4;
/// What is this many times shorter than the mean step, and under 1 µs, is left out of the histories.
const NEGLIGIBLE: f64 = 64.0;
const BATCH_EVENTS: usize = 1024;

struct Thread {
    mask: Mask,
    /// When its last step ended.
    free_since_ns: i64,
    last_point: Point,
    last_entry_ns: i64,
    ideal_ns: i64,
}

pub struct WaitPlayer<'a> {
    names: &'a Names,
    threads: Vec<Thread>,
    negligible_ns: i64,
    batch: Batch,
    books: SyncSender<Batch>,
}

/// By lane.
pub struct Played {
    pub ideal_ns: Vec<i64>,
    pub last_entry_ns: Vec<i64>,
}

impl<'a> WaitPlayer<'a> {
    pub fn new(steps: &Steps, names: &'a Names, runtime_ns: i64, books: SyncSender<Batch>) -> Self {
        let threads = steps.lanes.iter().map(|lane| Thread {
            mask: lane.mask.clone(),
            free_since_ns: lane.start_ns,
            last_point: names.landmark(Landmark::Start, None),
            last_entry_ns: i64::MIN,
            ideal_ns: 0,
        });
        let mean_step_ns =
            runtime_ns as f64 * steps.lanes.len() as f64 / steps.count().max(1) as f64;
        let negligible_ns = ((mean_step_ns / NEGLIGIBLE) as i64).min(1000);
        Self { names, threads: threads.collect(), negligible_ns, batch: Vec::new(), books }
    }

    pub fn finish(mut self) -> Played {
        self.send();
        let (ideal_ns, last_entry_ns) =
            self.threads.iter().map(|it| (it.ideal_ns, it.last_entry_ns)).unzip();
        Played { ideal_ns, last_entry_ns }
    }

    #[inline(always)]
    fn tell(&mut self, lane: usize, event: Event) {
        self.batch.push((lane as u32, event));
        if self.batch.len() == BATCH_EVENTS {
            self.send();
        }
    }

    #[cold]
    fn send(&mut self) {
        // If the other thread has failed, joining it says why.
        let _ = self.books.send(mem::replace(&mut self.batch, Vec::with_capacity(BATCH_EVENTS)));
    }

    #[inline(always)]
    fn ran(&mut self, lane: usize, code: Code, (start_ns, end_ns): (i64, i64), ns: i64) {
        if ns > self.negligible_ns {
            self.tell(lane, Event::Ran { code, during: Window { start_ns, end_ns }, ns });
        }
    }

    /// Returns when the waiting ended, and the time inside the call that went into it.
    #[inline(always)]
    fn wait(&mut self, lane: usize, step: &Step, arrivals: &[Arrival]) -> (i64, i64) {
        let (mut latest, mut most) = (None, 0);
        for arrival in arrivals {
            let fifths = if arrival.is_doubtful { DOUBTFUL_FIFTHS } else { 5 };
            let weight = (arrival.time_ns.min(step.end_ns) - step.start_ns) * fifths;
            // Of a partner's send and receive, the receive is the more likely to hold up a call.
            let is_better = weight > most
                || (weight == most && weight > 0 && arrival.kind == WaitKind::LateReceiver);
            if is_better && arrival.lane as usize != lane {
                (latest, most) = (Some(arrival), weight);
            }
        }
        let Some(&arrival) = latest else { return (step.start_ns, 0) };
        let (from_ns, to_ns) = (step.start_ns, arrival.time_ns.min(step.end_ns));
        let ns = match step.computing_ns {
            0 => to_ns - from_ns,
            _ => {
                ((to_ns - from_ns) as f64 * step.inside_ns() as f64
                    / (step.end_ns - from_ns) as f64) as i64
            }
        };
        let selected_ns = self.threads[lane].mask.share_of(ns, from_ns, to_ns);
        self.tell(
            lane,
            Event::Waited { point: step.point, from_ns, to_ns, ns, selected_ns, arrival },
        );
        (to_ns, ns)
    }
}

impl Player for WaitPlayer<'_> {
    #[inline(always)]
    fn enter(&mut self, lane: usize, step: &Step) -> i64 {
        let thread = &mut self.threads[lane];
        let (gap, code) =
            ((thread.free_since_ns, step.start_ns), Code::between(thread.last_point, step.point));
        thread.ideal_ns += thread.mask.overlap(gap.0, gap.1);
        let clock = thread.ideal_ns;
        self.ran(lane, code, gap, gap.1 - gap.0);
        clock
    }

    #[inline(always)]
    fn leave(&mut self, lane: usize, step: &Step, arrivals: &[Arrival], bound: i64) {
        let (ended_ns, waited_ns) = self.wait(lane, step, arrivals);
        for arrival in arrivals {
            if let Some((group, members)) = arrival.meeting() {
                self.tell(
                    lane,
                    Event::Met { group, members, time_ns: arrival.time_ns, kind: arrival.kind },
                );
            }
        }
        let (whole, own_ns) = ((step.start_ns, step.end_ns), step.inside_ns() - waited_ns);
        self.ran(lane, Code::inside(step.point), (ended_ns, step.end_ns), own_ns);
        self.ran(
            lane,
            Code::between(self.threads[lane].last_point, step.point),
            whole,
            step.computing_ns,
        );

        let thread = &mut self.threads[lane];
        // A better network makes no disk faster.
        let is_io =
            own_ns > self.negligible_ns && self.names.function(step.point).category == Category::Io;
        if is_io || step.computing_ns > 0 {
            thread.ideal_ns += thread.mask.share_of(
                step.computing_ns + if is_io { own_ns } else { 0 },
                whole.0,
                whole.1,
            );
        }
        if bound > thread.ideal_ns && thread.mask.touches(whole.0, whole.1) {
            thread.ideal_ns = bound;
        }
        if step.point.0 != Landmark::End as u32 {
            thread.last_entry_ns = step.start_ns;
        }
        (thread.free_since_ns, thread.last_point) = (step.end_ns, step.point);
    }
}
