//! Plays the steps of all tracks so that every signal comes before what waits for it.
//!
//! A track runs on while its dependencies are met. Otherwise it is put back until all others have
//! passed the time at which its span really ended: what has not been signalled by then was not
//! waited for. So the sweep cannot deadlock, whatever is missing from the trace.

mod absences;
mod follower;
mod queue;
mod retime;
mod signals;
mod slices;
mod waits;
pub mod what_if;

use rankscope_graph::WaitKind;
use rankscope_graph::tracks::{Dependency, Slice, Step, StepReader};
use rankscope_trace::TraceError;

use self::absences::{Absences, LONG_NS};
use self::follower::Follower;
use self::queue::{NEVER, Queue};
pub use self::retime::{Waits, time_lost_to_cpu_waits, without_cpu_waits};
use self::signals::{Signal, Signals};
pub use self::slices::find_waits;
pub use self::waits::Clocks;
use crate::causes::Arrival;
use crate::facts::Facts;

/// A track runs at most this far ahead, so that its recent past is still known.
const STEPS_PER_TURN: usize = 16;
/// Longer than any real uncertainty, and short enough not to overflow.
const MAX_SLACK_NS: i64 = 1_000_000_000;

struct Sweep<F> {
    follower: F,
    signals: Signals,
    arrivals: Vec<Arrival>,
    absences: Vec<Absences>,
    /// A signal may seem to come so long after the span that waited for it, as clocks are uncertain.
    slack_ns: i64,
}

pub fn run<F: Follower>(facts: &Facts, slice: &Slice, follower: F) -> Result<F, TraceError> {
    let count = facts.tracks.all.len();
    let uncertainty_ns = facts.meta.hosts.iter().filter_map(|host| host.clock.uncertainty_ns).max();
    let mut sweep = Sweep {
        follower,
        signals: Signals::new(count),
        arrivals: Vec::new(),
        absences: vec![Absences::default(); count],
        slack_ns: 2 * uncertainty_ns.unwrap_or(0).clamp(0, MAX_SLACK_NS),
    };
    let mut tracks: Vec<_> = (0..count)
        .map(|track| (facts.tracks.read(track, slice.blocks[track].clone()), None))
        .collect();
    let mut queue = Queue::new(count);
    while let Some(track) = queue.first() {
        let (reader, entered) = &mut tracks[track];
        queue.set(track, sweep.take_turn(track, reader, entered)?);
    }
    Ok(sweep.follower)
}

impl<F: Follower> Sweep<F> {
    /// Returns the track's place in the queue: twice a time, plus one if it waits for signals, so
    /// that those of the same moment go first.
    fn take_turn(
        &mut self,
        track: usize,
        reader: &mut StepReader,
        entered: &mut Option<Step>,
    ) -> Result<i64, TraceError> {
        if let Some(step) = entered.take() {
            self.leave(track, &step, &reader.dependencies);
        }
        let mut now_ns = 0;
        for _ in 0..STEPS_PER_TURN {
            let Some(step) = reader.read()? else { return Ok(NEVER) };
            let clock = self.follower.enter(track, &step);
            self.absences[track].add(&step, clock);
            let time_ns = step.span.start_ns;
            let is_long = step.span.end_ns - time_ns >= LONG_NS;
            let mut is_met = true;
            for end in &reader.dependencies {
                if end.is_signal() {
                    self.signals
                        .add(end, Signal { track: track as u32, position: 0, time_ns, clock });
                } else {
                    // A long call needs to know what its partners did until its end.
                    let must_see_end = is_long && end.sync().is_of_message();
                    is_met = is_met && !must_see_end && self.signals.are_all_there(end);
                }
            }
            if !is_met {
                *entered = Some(step);
                return Ok(2 * (step.span.end_ns + self.slack_ns) + 1);
            }
            self.leave(track, &step, &reader.dependencies);
            now_ns = step.span.end_ns;
        }
        Ok(2 * now_ns)
    }

    #[inline(always)]
    fn leave(&mut self, track: usize, step: &Step, dependencies: &[Dependency]) {
        let span = &step.span;
        let until_ns = span.end_ns + self.slack_ns;
        let mut bound = i64::MIN;
        self.arrivals.clear();
        for end in dependencies {
            let Some(kind) = end.kind() else { continue };
            let Signal { track, time_ns, clock, .. } = self.signals.pass(end, until_ns);
            if end.binds() {
                bound = bound.max(clock);
            }
            let is_doubtful = kind == WaitKind::LateReceiver || !end.binds();
            let (binds, among) = (end.binds(), end.among);
            let arrival = Arrival { kind, track, time_ns, clock, is_doubtful, binds, among };
            self.follower
                .depends_on((end.sync().is_of_message() && time_ns > i64::MIN).then_some(track));
            if time_ns >= span.start_ns {
                self.arrivals.push(arrival);
            }
            let from_ns = time_ns.max(span.start_ns);
            if span.end_ns - from_ns >= LONG_NS
                && end.sync().is_of_message()
                && time_ns > i64::MIN
                && let Some((time_ns, clock)) =
                    self.absences[track as usize].return_within(from_ns, until_ns)
            {
                self.arrivals.push(Arrival {
                    time_ns,
                    clock,
                    is_doubtful: true,
                    binds: false,
                    ..arrival
                });
            }
        }
        self.follower.leave(track, step, dependencies, &self.arrivals, bound);
    }
}
