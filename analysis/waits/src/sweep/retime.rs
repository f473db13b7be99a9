//! Follows the sweep: writes the run as it would have gone with a processor for every thread.
//!
//! A computation loses the time in which its thread had no processor. A call ends once its partners
//! have come, in the new time, and it has done its own work.

use std::collections::VecDeque;

use rankscope_graph::WaitKind;
use rankscope_graph::cpu_waits::{CpuWaits, Waiting};
use rankscope_graph::tracks::{Code, Dependency, RetimedTracks, Slice, Span, Step, Tracks};
use rankscope_query::Window;
use rankscope_query::names::{Landmark, Names, Point};
use rankscope_query::selection::Mask;
use rankscope_trace::{Category, TraceError};
use rankscope_work::Steps;
use rustc_hash::FxHashMap;

use super::follower::Follower;
use crate::causes::Arrival;
use crate::facts::Facts;
use crate::retiming::{Retiming, TimeMap};

/// A track that waits for this share of the run can hold up calls that are not known to depend on it.
/// The small waits of a large job would otherwise add up to the whole of any call.
const CROWDED_SHARE: f64 = 0.02;
/// A span that spent this share without a processor was not held up by what only may have held it up.
const EXPLAINED_SHARE: f64 = 0.8;
/// A partner that loses its processor does so for longer than this.
const LEAST_STALL_NS: i64 = 250_000;
/// Over all tracks, for turning the new times back into real ones.
const MOST_ANCHORS: usize = 1 << 22;

#[derive(Default)]
struct Place {
    /// The own time of the last two spans here that no wait for a processor touched.
    clean_ns: [i64; 2],
    real_wait_ns: i64,
}

struct TrackState<'a> {
    waiting: &'a Waiting,
    is_crowded: bool,
    /// The track of its rank's first thread.
    first_thread: usize,
    /// Where it has got to, in real and in new time.
    now: Option<(i64, i64)>,
    /// In the new time, of the step that was entered.
    free_since_ns: i64,
    /// The ends of the selected times that are still to come, and the others in the new time.
    edges: VecDeque<i64>,
    new_edges: Vec<i64>,
    map: TimeMap,
    places: FxHashMap<Point, Place>,
    delayed_computing_ns: i64,
    doubt_ns: FxHashMap<Code, i64>,
}

impl TrackState<'_> {
    fn advance(&mut self, real_ns: i64, new_ns: i64) {
        let (from_ns, new_from_ns) = self.now.unwrap_or((real_ns, new_ns));
        while let Some(&edge_ns) = self.edges.front().filter(|&&ns| ns < real_ns) {
            let speed = (new_ns - new_from_ns) as f64 / (real_ns - from_ns) as f64;
            let part_ns = edge_ns - from_ns;
            self.new_edges.push(
                new_from_ns + if part_ns <= 0 { part_ns } else { (part_ns as f64 * speed) as i64 },
            );
            self.edges.pop_front();
        }
        self.map.add(new_ns, real_ns);
        self.now = Some((real_ns, new_ns));
    }

    fn saved_ns(&self) -> i64 {
        self.now.map_or(0, |(real_ns, new_ns)| real_ns - new_ns)
    }

    fn mask(&self) -> Mask {
        let later = self.edges.iter().map(|ns| ns - self.saved_ns());
        let edges = Vec::from_iter(self.new_edges.iter().copied().chain(later));
        Mask::of(edges.chunks_exact(2).map(|pair| Window::new(pair[0], pair[1])))
    }
}

struct Retimer<'a> {
    names: &'a Names,
    real: &'a Tracks,
    tracks: Vec<TrackState<'a>>,
    crowd: &'a Waiting,
    /// Of the span that is being left. `None` stands for anybody.
    partners: Vec<Option<u32>>,
    /// `None` if only the time saved is wanted.
    out: Option<RetimedTracks<'a>>,
}

/// The waits for a processor, ready to be taken out.
pub struct Waits {
    /// By track, with whether it is crowded.
    own: Vec<(Waiting, bool)>,
    /// The sum over the crowded tracks.
    crowd: Waiting,
}

impl Waits {
    pub fn of(facts: &Facts, waits: &CpuWaits) -> Self {
        let tracks = || 0..facts.tracks.all.len();
        let is_crowded = |&track: &usize| {
            facts.cpu_wait_ns[track] as f64 >= CROWDED_SHARE * facts.runtime_ns as f64
        };
        let own = tracks().map(|track| (waits.sum_of([track]), is_crowded(&track))).collect();
        Self { own, crowd: waits.sum_of(tracks().filter(is_crowded)) }
    }

    fn retimer<'a>(&'a self, facts: &'a Facts, out: Option<RetimedTracks<'a>>) -> Retimer<'a> {
        let all = &facts.tracks.all;
        let anchors = if out.is_some() { (MOST_ANCHORS / all.len()).max(1) } else { 1 };
        let states = all.iter().zip(&self.own).map(|(track, (waiting, is_crowded))| TrackState {
            waiting,
            is_crowded: *is_crowded,
            first_thread: all.partition_point(|other| other.lane.rank < track.lane.rank),
            now: None,
            free_since_ns: 0,
            edges: (out.iter().flat_map(|_| track.mask.spans()))
                .flat_map(|span| [span.start_ns, span.end_ns])
                .collect(),
            new_edges: Vec::new(),
            map: TimeMap::new(facts.window().length_ns() / anchors as i64),
            places: FxHashMap::default(),
            delayed_computing_ns: 0,
            doubt_ns: FxHashMap::default(),
        });
        let (tracks, partners) = (states.collect(), Vec::new());
        Retimer {
            names: facts.names,
            real: facts.tracks,
            tracks,
            crowd: &self.crowd,
            partners,
            out,
        }
    }
}

/// About the most time that [`without_cpu_waits`] would save. Unlike that, it takes the slices side by side.
pub fn time_lost_to_cpu_waits(
    facts: &Facts,
    waits: &Waits,
    slices: &[Slice],
    steps: &Steps,
) -> Result<i64, TraceError> {
    let tasks = Vec::from_iter(slices.iter().map(Slice::task));
    let saved_ns = steps.run("retime", &tasks, |task, _| {
        let retimer = super::run(facts, &slices[task], waits.retimer(facts, None))?;
        Ok::<_, TraceError>(retimer.tracks.iter().map(TrackState::saved_ns).max().unwrap_or(0))
    })?;
    Ok(saved_ns.into_iter().sum())
}

pub fn without_cpu_waits(facts: &Facts, waits: &Waits) -> Result<(Tracks, Retiming), TraceError> {
    let retimer = waits.retimer(facts, Some(RetimedTracks::new(facts.tracks)));
    let Retimer { tracks, out, .. } = super::run(facts, &Slice::whole(&facts.tracks.all), retimer)?;

    // Other threads need not last, and so cannot tell when the selected times end.
    let masks = tracks.iter().map(|state| tracks[state.first_thread].mask()).collect();
    let mut retiming = Retiming { real_runtime_ns: facts.runtime_ns, ..Retiming::default() };
    for state in tracks {
        for (point, place) in state.places {
            *retiming.real_waits_ns.entry(point).or_default() += place.real_wait_ns;
        }
        for (code, ns) in state.doubt_ns {
            retiming.doubt_ns.entry(code).and_modify(|most| *most = ns.max(*most)).or_insert(ns);
        }
        retiming.delayed_computing_ns.push(state.delayed_computing_ns);
        retiming.maps.push(state.map);
    }
    Ok((out.expect("it was given").finish(masks)?, retiming))
}

impl Follower for Retimer<'_> {
    fn enter(&mut self, track: usize, step: &Step) -> i64 {
        let (from_ns, to_ns) = (step.free_since_ns, step.span.start_ns);
        if self.tracks[track].now.is_none() {
            // A thread that starts late starts as much earlier as its rank has gained by then.
            let first = &self.tracks[self.tracks[track].first_thread];
            let new_ns = from_ns - first.map.saved_at(from_ns);
            self.tracks[track].advance(from_ns, new_ns);
        }
        let state = &mut self.tracks[track];
        state.free_since_ns = from_ns - state.saved_ns();
        let waited_ns = state.waiting.within(from_ns, to_ns).clamp(0, to_ns - from_ns);
        let selected = |ns| self.real.all[track].mask.share_of(ns, from_ns, to_ns);
        state.delayed_computing_ns += selected(waited_ns);
        // Where the waiting is known only for several steps together, more or less of it may lie here.
        let most_ns = state.waiting.at_most(from_ns, to_ns);
        let doubt_ns = (most_ns - waited_ns).min(to_ns - from_ns - waited_ns);
        if doubt_ns > 0 {
            *state.doubt_ns.entry(step.computation()).or_default() += selected(doubt_ns);
        }
        let start_ns = to_ns - state.saved_ns() - waited_ns;
        state.advance(to_ns, start_ns);
        start_ns
    }

    fn depends_on(&mut self, partner: Option<u32>) {
        self.partners.push(partner);
    }

    fn leave(
        &mut self,
        track: usize,
        step: &Step,
        dependencies: &[Dependency],
        arrivals: &[Arrival],
        bound: i64,
    ) {
        let span = step.span;
        let state = &self.tracks[track];
        let start_ns = span.start_ns - state.saved_ns();
        // When the last partner came, in real and in new time.
        let (mut came_ns, mut new_came_ns) = (span.start_ns, start_ns);
        // No trace says whose task a thread waited for, or when that was done.
        let is_guess = dependencies.iter().any(|end| end.kind() == Some(WaitKind::WaitForTask));
        if !is_guess {
            new_came_ns = new_came_ns.max(bound);
        }
        for arrival in arrivals {
            let time_ns = arrival.time_ns.min(span.end_ns);
            let waited = |track: usize| self.tracks[track].waiting.within(span.start_ns, time_ns);
            let waited_ns =
                waited(track) + if is_guess { waited(arrival.track as usize) } else { 0 };
            let is_explained =
                waited_ns as f64 >= EXPLAINED_SHARE * (time_ns - span.start_ns) as f64;
            if (arrival.binds && !is_guess) || !is_explained {
                (came_ns, new_came_ns) = (came_ns.max(time_ns), new_came_ns.max(arrival.clock));
            }
        }
        // Nothing happens later than it did, whatever the clocks' errors.
        new_came_ns = new_came_ns.min(came_ns);

        let (own_ns, computing_ns) = match span.computing_ns {
            0 => (self.own_ns(track, &span, came_ns), 0),
            _ => self.polling_ns(track, step, came_ns),
        };
        let end_ns = (new_came_ns + own_ns).max(start_ns + computing_ns);
        self.partners.clear();

        let state = &mut self.tracks[track];
        if came_ns > span.start_ns {
            let waited_ns = self.real.all[track]
                .mask
                .overlap(span.start_ns, came_ns)
                .min(new_came_ns - start_ns);
            state.places.entry(span.point).or_default().real_wait_ns += waited_ns;
        }
        state.advance(came_ns, new_came_ns);
        state.advance(span.end_ns, end_ns);
        let span = Span { start_ns, end_ns, computing_ns, point: span.point };
        if let Some(out) = &mut self.out {
            out.write(
                track,
                &Step { free_since_ns: state.free_since_ns, span, ..*step },
                dependencies,
            );
        }
    }
}

impl Retimer<'_> {
    /// What a span would have taken after its last partner came.
    fn own_ns(&mut self, track: usize, span: &Span, came_ns: i64) -> i64 {
        let &Span { start_ns, end_ns, point, .. } = span;
        let waiting = &self.tracks[track].waiting;
        let is = |landmark| self.names.is(point, landmark);
        let real_ns = end_ns - came_ns;
        // A long call does not say when in it the thread waited. That may all have been at its end.
        let waited_ns = waiting.within(start_ns, end_ns);
        let others_ns = || self.others_waited_ns(track, point, came_ns, end_ns);
        let lost_ns = match real_ns - waited_ns {
            // The log need not have a record at both ends of these.
            _ if is(Landmark::Idle) || is(Landmark::Barrier) || is(Landmark::Fork) => {
                waiting.at_most(start_ns, end_ns) + others_ns()
            }
            ..LEAST_STALL_NS => waited_ns,
            // The holder of the lock sets the pace.
            _ if is(Landmark::Critical) => others_ns(),
            _ => waited_ns + others_ns(),
        };
        let most_ns = real_ns - waiting.within(came_ns, end_ns);
        let clean_ns = &mut self.tracks[track].places.entry(point).or_default().clean_ns;
        if lost_ns <= 0 {
            *clean_ns = [clean_ns[1], real_ns];
        }
        // That may take too much away, so the span keeps what its like needs when undisturbed.
        (real_ns - lost_ns).max(clean_ns[0].min(clean_ns[1]).min(most_ns)).clamp(0, real_ns)
    }

    /// A transfer stands still while either end has no processor.
    fn others_waited_ns(&self, track: usize, point: Point, from_ns: i64, to_ns: i64) -> i64 {
        let waited = |track: usize| self.tracks[track].waiting.within(from_ns, to_ns);
        let category = self.names.function(point).category;
        if self.partners.is_empty() && matches!(category, Category::Poll | Category::Io) {
            0
        } else if self.partners.is_empty() || self.partners.contains(&None) {
            self.crowd_besides(track, from_ns, to_ns)
        } else {
            let others = self.partners.iter().flatten().filter(|&&other| other as usize != track);
            others.map(|&other| waited(other as usize)).max().unwrap_or(0)
        }
    }

    /// The waiting of the other crowded tracks.
    fn crowd_besides(&self, track: usize, from_ns: i64, to_ns: i64) -> i64 {
        let TrackState { is_crowded, waiting, .. } = &self.tracks[track];
        let own_ns = if *is_crowded { waiting.within(from_ns, to_ns) } else { 0 };
        (self.crowd.within(from_ns, to_ns) - own_ns).max(0)
    }

    /// For polls with computation between them: what they would have taken after the last partner
    /// came, and that computation.
    fn polling_ns(&mut self, track: usize, step: &Step, came_ns: i64) -> (i64, i64) {
        let span = &step.span;
        let others_ns = self.crowd_besides(track, span.start_ns, span.end_ns);
        let state = &mut self.tracks[track];
        let all_ns = span.end_ns - span.start_ns;
        let waited_ns = state.waiting.within(span.start_ns, span.end_ns).clamp(0, all_ns);
        let kept = |ns: i64| ns - (ns as f64 * waited_ns as f64 / all_ns as f64) as i64;
        // In a loop that spins, the only long gaps are the waits for a processor.
        let is_spin = !self.partners.is_empty() && span.computing_ns <= waited_ns;
        if is_spin {
            return (self.own_ns(track, span, came_ns), 0);
        }
        let mask = &self.real.all[track].mask;
        let delayed_ns = span.computing_ns - kept(span.computing_ns);
        state.delayed_computing_ns += mask.share_of(delayed_ns, span.start_ns, span.end_ns);
        // The loop may have gone on only because another rank had no processor.
        let doubt_ns =
            mask.share_of(others_ns.min(kept(span.computing_ns)), span.start_ns, span.end_ns);
        *state.doubt_ns.entry(step.computation()).or_default() += doubt_ns;
        (kept(span.end_ns - came_ns), kept(span.computing_ns))
    }
}
