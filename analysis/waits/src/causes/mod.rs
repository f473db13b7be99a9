//! Keeps each track's history, traces its waits back, and adds them up by cause.

mod blame;
mod history;

use rankscope_graph::WaitKind;
use rankscope_graph::tape::{Block, Spill};
use rankscope_graph::tracks::{Among, Code, Tracks};
use rankscope_query::Window;
use rankscope_query::names::Point;
use rankscope_trace::Rank;

use self::blame::{Blame, Comparer, Side};
use self::history::{Entry, History, Partner};
use crate::wait_log::{Wait, WaitWriter};
use crate::wait_times::{Cause, WaitKey, WaitSum, WaitTimes};

/// A wait is traced back once those at its point add up to this part of all tracks' time. Until
/// then it shares the last verdict. That bounds the work, and leaves every long wait exact.
const TRACED_WAITS: i64 = 300_000;

/// What a span waited for: the last signal of one of its sync points.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub kind: WaitKind,
    pub track: u32,
    pub time_ns: i64,
    /// By the clock of the sweep's follower.
    pub clock: i64,
    /// The span could not have ended before it.
    pub binds: bool,
    /// The span may have been open for another reason, and this only fell within it.
    pub is_doubtful: bool,
    pub among: Among,
}

#[derive(Clone, Copy)]
pub struct Waited {
    pub point: Point,
    pub during: Window,
    /// Without the computation between polls.
    pub ns: i64,
    pub selected_ns: i64,
    pub arrival: Arrival,
}

/// Of one track, in an order in which causes come before their effects.
#[derive(Clone, Copy)]
pub enum Event {
    Ran { code: Code, during: Window, ns: i64 },
    Waited(Waited),
    Synchronised { among: Among, time_ns: i64 },
}

pub trait Listener {
    fn hear(&mut self, track: u32, event: Event);
}

/// One track's waits of one kind at one point, since the last that was traced back.
#[derive(Default)]
struct RecentWaits {
    blame: Blame,
    sum: WaitSum,
    /// Selected or not.
    untraced_ns: i64,
}

impl RecentWaits {
    fn settle(&mut self, track: u32, (point, kind): (Point, WaitKind), times: &mut WaitTimes) {
        let mut sum = std::mem::take(&mut self.sum);
        for &(cause, share) in if sum.ns > 0.0 { self.blame.parts() } else { &[] } {
            let part = WaitSum { ns: sum.ns * f64::from(share), ..sum };
            times.entry(WaitKey { kind, track, point, cause }).or_default().add(&part);
            sum.count = 0;
        }
    }
}

#[derive(Default)]
struct TrackState {
    history: History,
    /// Sorted by point and kind.
    recent: Vec<((Point, WaitKind), RecentWaits)>,
}

pub struct CauseFinder<'a> {
    tracks: Vec<TrackState>,
    /// By track.
    ranks: Vec<Rank>,
    trace_back_ns: i64,
    comparer: Comparer,
    times: WaitTimes,
    log: WaitWriter<'a>,
}

impl Listener for CauseFinder<'_> {
    #[inline(always)]
    fn hear(&mut self, track: u32, event: Event) {
        let history = &mut self.tracks[track as usize].history;
        match event {
            Event::Ran { code, during, ns } => history.push(Entry {
                during,
                ns: ns as f32,
                waited: false,
                is_own_device: false,
                cause: Cause { track, code },
            }),
            Event::Synchronised { among: Among::Group(group), time_ns } => {
                history.meet(Partner::Group(group), time_ns)
            }
            Event::Synchronised { time_ns, .. } => history.all_met_ns = time_ns,
            Event::Waited(ref waited) => self.add_wait(track, waited),
        }
    }
}

impl<'a> CauseFinder<'a> {
    pub fn new(tracks: &Tracks, runtime_ns: i64, spill: &'a Spill) -> Self {
        let count = tracks.all.len();
        let share_ns = (runtime_ns / TRACED_WAITS).saturating_mul(count as i64);
        Self {
            tracks: (0..count).map(|_| TrackState::default()).collect(),
            ranks: tracks.all.iter().map(|track| track.lane.rank).collect(),
            trace_back_ns: if tracks.steps() <= TRACED_WAITS as u64 { 0 } else { share_ns },
            comparer: Comparer::default(),
            times: WaitTimes::default(),
            log: WaitWriter::new(count, spill),
        }
    }

    /// Also returns the blocks of each track's waits.
    pub fn finish(mut self) -> (WaitTimes, Vec<Vec<Block>>) {
        for (track, state) in (0..).zip(&mut self.tracks) {
            for (key, recent) in &mut state.recent {
                recent.settle(track, *key, &mut self.times);
            }
        }
        (self.times, self.log.finish())
    }

    fn add_wait(&mut self, track: u32, waited: &Waited) {
        let &Waited { point, during, ns, selected_ns, ref arrival } = waited;
        let all = &mut self.tracks[track as usize].recent;
        let key = (point, arrival.kind);
        let place = all.binary_search_by_key(&key, |(key, _)| *key).unwrap_or_else(|place| {
            all.insert(place, (key, RecentWaits::default()));
            place
        });
        let recent = &mut all[place].1;
        recent.untraced_ns += ns;
        let is_due = recent.blame.parts().is_empty() || recent.untraced_ns >= self.trace_back_ns;
        let traced = is_due.then(|| self.trace_back(track, during.start_ns, arrival));

        let TrackState { history, recent } = &mut self.tracks[track as usize];
        let recent = &mut recent[place].1;
        let mut since_ns = during.start_ns;
        if let Some(verdict) = traced {
            recent.settle(track, key, &mut self.times);
            (recent.blame, since_ns) = verdict;
            recent.untraced_ns = 0;
        }
        if selected_ns > 0 {
            let longest = Some((during, since_ns));
            recent.sum.add(&WaitSum { ns: selected_ns as f64, count: 1, longest });
        }
        for &(cause, share) in recent.blame.parts() {
            let is_own_device = arrival.kind.between().is_with_device()
                && self.ranks[cause.track as usize] == self.ranks[track as usize];
            history.push(Entry {
                during,
                ns: ns as f32 * share,
                waited: true,
                is_own_device,
                cause,
            });
        }
        history.meet(Partner::Track(arrival.track), arrival.time_ns);
        let cause = recent.blame.parts()[0].0.track as usize;
        let wait = Wait { during, kind: arrival.kind, partner: arrival.track as usize, cause };
        self.log.add(track as usize, &wait);
    }

    /// Also returns since when the two tracks were compared.
    #[inline(never)]
    fn trace_back(&mut self, track: u32, from_ns: i64, arrival: &Arrival) -> (Blame, i64) {
        let history = |track: u32| &self.tracks[track as usize].history;
        let side = |track, arrival_ns| Side { track, history: history(track), arrival_ns };
        let (waiter, late) = (side(track, from_ns), side(arrival.track, arrival.time_ns));
        let meetings = [
            Some(waiter.history.all_met_ns),
            waiter.history.last_met_ns(Partner::Track(late.track)),
            late.history.last_met_ns(Partner::Track(waiter.track)),
            match arrival.among {
                Among::Group(group) => waiter.history.last_met_ns(Partner::Group(group)),
                _ => None,
            },
            // An idle track had no work of its own to compare.
            arrival.kind.between().is_idle().then_some(from_ns),
        ];
        let since_ns =
            meetings.into_iter().flatten().filter(|&ns| ns <= from_ns).max().unwrap_or(0);
        (self.comparer.blame(&waiter, &late, since_ns), since_ns)
    }
}
