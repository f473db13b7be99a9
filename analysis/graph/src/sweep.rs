//! Plays the steps of all threads so that every post comes before what awaits it.
//!
//! A thread runs on while its gates are complete. Otherwise it is put back until all others have
//! passed the time at which its step really ended: what has not been posted by then was not waited
//! for. So the sweep cannot deadlock, whatever is missing from the trace.

use rankscope_trace::TraceError;

use super::absences::{Absences, LONG_NS};
use super::edge::Edge;
use super::gates::{Gates, Post};
use super::queue::{NEVER, Queue};
use super::{Step, StepReader, Steps, WaitKind};

/// A thread runs at most this far ahead, so that its recent past is still known to a [`Player`].
const STEPS_PER_TURN: usize = 16;

/// What a step waited for: the last post of one of its gates.
#[derive(Debug, Clone, Copy)]
pub struct Arrival {
    pub kind: WaitKind,
    pub lane: u32,
    pub time_ns: i64,
    /// The step may have been open for another reason, and this only fell within it.
    pub is_doubtful: bool,
    group: u32,
    members: u32,
}

impl Arrival {
    /// Where all waited for all: their group's number, and how many they were.
    pub fn meeting(&self) -> Option<(u32, u32)> {
        (self.group > 0 && self.kind != WaitKind::EarlyScan).then_some((self.group, self.members))
    }
}

pub trait Player {
    /// The thread begins a step. Returns its own clock, which goes with the step's posts.
    fn enter(&mut self, lane: usize, step: &Step) -> i64;
    /// `bound` is the latest clock among the posts that bind the step.
    fn leave(&mut self, lane: usize, step: &Step, arrivals: &[Arrival], bound: i64);
}

struct Sweep<'a, P> {
    player: &'a mut P,
    gates: Gates,
    arrivals: Vec<Arrival>,
    absences: Vec<Absences>,
    slack_ns: i64,
}

/// A post may seem to come up to `slack_ns` after the step that waited for it, as clocks are uncertain.
pub fn sweep(steps: &Steps, slack_ns: i64, player: &mut impl Player) -> Result<(), TraceError> {
    let reader = |lane: usize| {
        StepReader::new(&steps.spilled, &steps.lanes[lane].tape, 0..steps.lanes[lane].tape.len())
    };
    let mut threads: Vec<_> = (0..steps.lanes.len()).map(|lane| (reader(lane), None)).collect();
    let mut queue = Queue::new(threads.len());
    let mut absences = vec![Absences::default(); threads.len()];
    absences.iter_mut().zip(&steps.lanes).for_each(|(it, lane)| it.free_since_ns = lane.start_ns);
    let mut sweep = Sweep {
        player,
        gates: Gates::new(steps.lanes.len()),
        arrivals: Vec::new(),
        absences,
        slack_ns,
    };
    while let Some(lane) = queue.first() {
        let (reader, entered) = &mut threads[lane];
        queue.set(lane, sweep.take_turn(lane, reader, entered)?.unwrap_or(NEVER));
    }
    Ok(())
}

impl<P: Player> Sweep<'_, P> {
    /// Returns the thread's place in the queue: twice a time, plus one if it waits for posts, so
    /// that those of the same moment go first.
    fn take_turn(
        &mut self,
        lane: usize,
        reader: &mut StepReader,
        entered: &mut Option<Step>,
    ) -> Result<Option<i64>, TraceError> {
        if let Some(step) = entered.take() {
            self.leave(lane, &step, &reader.edges);
        }
        let mut now_ns = 0;
        for _ in 0..STEPS_PER_TURN {
            let Some(step) = reader.read()? else { return Ok(None) };
            let clock = self.player.enter(lane, &step);
            self.absences[lane].end(step.start_ns);
            self.absences[lane].free_since_ns = step.end_ns;
            let (is_long, mut is_complete) = (step.end_ns - step.start_ns >= LONG_NS, true);
            for edge in &reader.edges {
                if edge.gate().is_of_message() && edge.uses > 0 {
                    self.absences[lane].pending += if edge.is_post() { 1 } else { -1 };
                }
                if edge.is_post() {
                    self.gates.post(
                        edge.gate(),
                        Post {
                            lane: lane as u32,
                            position: edge.tag,
                            time_ns: step.start_ns,
                            clock,
                        },
                    );
                } else {
                    // A long call needs to know what its partners did until its end.
                    is_complete = is_complete
                        && !(is_long && edge.gate().is_of_message())
                        && self.gates.is_complete(edge);
                }
            }
            if !is_complete {
                *entered = Some(step);
                return Ok(Some(2 * (step.end_ns + self.slack_ns) + 1));
            }
            self.leave(lane, &step, &reader.edges);
            now_ns = step.end_ns;
        }
        Ok(Some(2 * now_ns))
    }

    #[inline(always)]
    fn leave(&mut self, lane: usize, step: &Step, edges: &[Edge]) {
        self.arrivals.clear();
        let mut bound = i64::MIN;
        for edge in edges {
            let Some(kind) = edge.awaits() else { continue };
            let post = self.gates.pass(edge, step.end_ns + self.slack_ns);
            if edge.binds() {
                bound = bound.max(post.clock);
            }
            let is_doubtful = kind == WaitKind::LateReceiver || !edge.binds();
            let arrival = Arrival {
                kind,
                lane: post.lane,
                time_ns: post.time_ns,
                is_doubtful,
                group: edge.tag,
                members: edge.posts,
            };
            if post.time_ns >= step.start_ns {
                self.arrivals.push(arrival);
            }
            let from_ns = post.time_ns.max(step.start_ns);
            if step.end_ns - from_ns >= LONG_NS
                && edge.gate().is_of_message()
                && post.time_ns > i64::MIN
            {
                let back_ns = self.absences[post.lane as usize]
                    .return_within(from_ns, step.end_ns + self.slack_ns);
                self.arrivals.extend(back_ns.map(|time_ns| Arrival {
                    time_ns,
                    is_doubtful: true,
                    ..arrival
                }));
            }
        }
        self.player.leave(lane, step, &self.arrivals, bound);
    }
}
