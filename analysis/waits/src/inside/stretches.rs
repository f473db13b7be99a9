//! The stretches of computation that a finding blames, and those to compare them with.

use rankscope_graph::tracks::Code;
use rankscope_query::Window;
use rankscope_query::selection::Mask;
use rankscope_trace::rows::Sample;
use rankscope_trace::{CallTree, TraceError};
use rustc_hash::FxHashSet;

use super::regions::Regions;
use super::tally::Tally;
use super::walk::{Passed, walk_samples};
use crate::facts::Facts;
use crate::path::CriticalPath;

/// Of each side. More would add time, and hardly any certainty.
pub const MOST_TRACKS: usize = 64;

#[derive(Debug, Clone, PartialEq)]
pub struct Stretches {
    /// Empty for all.
    pub codes: Vec<Code>,
    pub contrast: Contrast,
    /// The difference that is to be explained is at least this.
    pub least_ns: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Contrast {
    /// Both are in order. Serial code has no others.
    Tracks { late: Vec<u32>, others: Vec<u32> },
    /// Whoever is on the critical path, with those that are not.
    Turns,
    /// The longest, with the track's others.
    Once { track: u32 },
    /// Some iterations, with the others of the loop. In real time.
    Iterations { track: u32, slow: Vec<Window>, all: Window, count: usize },
}

const LATE: usize = 0;
const OTHERS: usize = 1;

impl Stretches {
    /// The late side and the other. Samples in `left_out` frames belong to another finding.
    pub(super) fn tally(
        &self,
        facts: &Facts,
        (tree, left_out): (&CallTree, &FxHashSet<u32>),
        path: &CriticalPath,
    ) -> Result<[Tally; 2], TraceError> {
        let codes = FxHashSet::from_iter(self.codes.iter().copied());
        let has = |code| codes.is_empty() || codes.contains(&code);
        let tally = |tracks: &[u32], side_of: &dyn Fn(&Passed<Sample>) -> Option<usize>| {
            tally(facts, (tree, left_out), tracks, side_of)
        };
        let per_step = |[late, others]: [Tally; 2]| {
            let scale = late.steps as f64 / others.steps.max(1) as f64;
            [late, others.scaled(scale)]
        };
        Ok(match self.contrast {
            Contrast::Tracks { ref late, ref others } => {
                let [late, others] = [late, others].map(|tracks| spread(tracks));
                let runs = |tracks: &[u32], code| {
                    tracks.iter().any(|&track| facts.total(track, code).is_some())
                };
                // Where the others make other calls, the same work ends in other places.
                let mut counterparts = FxHashSet::default();
                if self.codes.iter().any(|&code| !runs(&others, code)) {
                    let all = others.iter().flat_map(|&track| facts.track(track).computations());
                    counterparts.extend(all.map(|(code, _)| code));
                    counterparts.retain(|&code| !runs(&late, code));
                }
                let mut tracks = [&late[..], &others].concat();
                tracks.sort_unstable();
                let [of_late, of_others] = tally(&tracks, &|step| {
                    let is_late = || late.binary_search(&step.track).is_ok();
                    match has(step.code) {
                        true => Some(if is_late() { LATE } else { OTHERS }),
                        false => counterparts.contains(&step.code).then_some(OTHERS),
                    }
                })?;
                [(of_late, late), (of_others, others)]
                    .map(|(tally, tracks)| tally.scaled(1.0 / tracks.len().max(1) as f64))
            }
            Contrast::Turns => {
                let on_path = path.real_times(facts);
                let mut tracks = facts.traced.clone();
                tracks
                    .retain(|&track| codes.iter().any(|&code| facts.total(track, code).is_some()));
                per_step(tally(&tracks, &|step| {
                    let is_late = || step.lies_in(&on_path[step.track as usize]);
                    has(step.code).then(|| if is_late() { LATE } else { OTHERS })
                })?)
            }
            Contrast::Once { track } => per_step(tally(&[track], &|step| {
                let total = facts.total(track, step.code).filter(|_| has(step.code))?;
                Some(if step.ns() >= total.longest_ns { LATE } else { OTHERS })
            })?),
            Contrast::Iterations { track, ref slow, all, count } => {
                let scale = slow.len() as f64 / count.saturating_sub(slow.len()).max(1) as f64;
                let slow = Mask::of(slow.iter().copied());
                let [late, others] = tally(&[track], &|step| {
                    let middle_ns = step.during().middle_ns();
                    let side = if slow.touches(middle_ns, middle_ns) { LATE } else { OTHERS };
                    all.contains(middle_ns).then_some(side)
                })?;
                [late, others.scaled(scale)]
            }
        })
    }
}

fn spread(tracks: &[u32]) -> Vec<u32> {
    tracks.iter().copied().step_by(tracks.len().div_ceil(MOST_TRACKS).max(1)).collect()
}

fn tally(
    facts: &Facts,
    (tree, left_out): (&CallTree, &FxHashSet<u32>),
    tracks: &[u32],
    side_of: &dyn Fn(&Passed<Sample>) -> Option<usize>,
) -> Result<[Tally; 2], TraceError> {
    let mut sides = <[Tally; 2]>::default();
    let mut regions = Regions::load(facts, tracks)?;
    if tree.frames().is_empty() && regions.is_empty() {
        return Ok(sides);
    }
    walk_samples(facts, tree, tracks, |step| {
        let Some(side) = side_of(step).map(|side| &mut sides[side]) else { return };
        let ns = step.ns() as f64;
        side.ns += ns;
        side.steps += u64::from(ns > 0.0);
        step.computing().for_each(|sample| side.add(sample));
        regions.during(facts, step.track, step.during(), |name, real_ns| {
            let share = real_ns as f64 / step.real_ns().max(real_ns).max(1) as f64;
            *side.regions.entry(name).or_default() += share * ns;
        });
    })?;
    sides.iter_mut().for_each(|side| side.leave_out(left_out));
    Ok(sides)
}
