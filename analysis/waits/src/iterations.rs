//! The program's iterations: each begins with the costliest computation of the costliest loop.

use rankscope_calls::{Detail, Function};
use rankscope_graph::tracks::{Code, Total};
use rankscope_query::names::Landmark;
use rankscope_query::{Window, seconds};
use rankscope_trace::{Rank, TraceError};
use rankscope_work::stored::is_printing;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::facts::Facts;
use crate::median::median_of;

const FEWEST: u64 = 4;
/// Computations belong to one loop if their counts differ by at most this factor.
const SAME_LOOP: f64 = 1.15;
/// So many passes of an OpenMP region between two MPI calls are taken for parts of one step.
const MOST_USES: usize = 4;
/// Other ways to the same call begin an iteration too, if they compute at least this share as long.
const SIMILAR: f64 = 0.25;
/// An outlier exceeds the median by this many median deviations, and by this share.
const DEVIATIONS: i64 = 6;
const LEAST_EXCESS: f64 = 0.25;
const LISTED_OUTLIERS: usize = 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Iterations {
    pub count: usize,
    pub median_s: f64,
    /// From the start of the first to the end of the last.
    pub total_s: f64,
    /// The rank on which they were found, and the computation that begins each.
    pub rank: Rank,
    pub marker: String,
    pub outlier_count: usize,
    /// What all outliers take beyond the median.
    pub excess_s: f64,
    /// The longest first.
    pub outliers: Vec<Outlier>,
    #[serde(skip_serializing_if = "is_printing")]
    pub(crate) track: u32,
    /// In real time.
    #[serde(skip_serializing_if = "is_printing")]
    pub(crate) during: Window,
    /// The outliers are long tasks from a queue, during which the other ranks work on.
    #[serde(skip_serializing_if = "is_printing")]
    pub(crate) are_long_tasks: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Outlier {
    /// From 0, within the selection.
    pub index: usize,
    pub start_s: f64,
    pub duration_s: f64,
    #[serde(skip_serializing_if = "is_printing")]
    pub during: Window,
}

impl Iterations {
    pub(crate) fn find(facts: &Facts) -> Result<Option<Self>, TraceError> {
        let first_threads =
            facts.selected.iter().filter(|&&track| facts.track(track).lane.thread == 0);
        let Some((_, heaviest, track)) =
            first_threads.filter_map(|&track| main_loop(facts, track)).max()
        else {
            return Ok(None);
        };
        let bounds = bounds(facts, track, heaviest)?;
        let (count, length) =
            (bounds.len().saturating_sub(1), |index: usize| bounds[index + 1] - bounds[index]);
        if (count as u64) < FEWEST {
            return Ok(None);
        }
        let typical_ns = median_of(count, length);
        let deviation_ns = median_of(count, |index| (length(index) - typical_ns).abs());
        let least_excess_ns = (typical_ns as f64 * LEAST_EXCESS) as i64;
        let limit_ns = typical_ns + deviation_ns.saturating_mul(DEVIATIONS).max(least_excess_ns);
        let mut slow: Vec<_> = (0..count).filter(|&index| length(index) > limit_ns).collect();
        slow.sort_by_key(|&index| -length(index));
        let outlier = |&index: &usize| {
            let during = facts.real_window(track, Window::new(bounds[index], bounds[index + 1]));
            Outlier {
                index,
                start_s: seconds(during.start_ns),
                duration_s: seconds(length(index)),
                during,
            }
        };
        let are_long_tasks = match slow.first() {
            Some(_) if are_drawn(facts, track, count) => !keep_step(facts, track, &bounds)?,
            Some(&worst) => {
                let during = Window::new(bounds[worst], bounds[worst + 1]);
                another_goes_on(facts, (track, heaviest), during)?
            }
            None => false,
        };
        Ok(Some(Self {
            count,
            median_s: seconds(typical_ns),
            total_s: seconds(bounds[count] - bounds[0]),
            rank: facts.rank(track),
            track,
            during: facts.real_window(track, Window::new(bounds[0], bounds[count])),
            are_long_tasks,
            marker: facts.describe(heaviest),
            outlier_count: slow.len(),
            excess_s: seconds(slow.iter().map(|&index| length(index) - typical_ns).sum()),
            outliers: slow.iter().take(LISTED_OUTLIERS).map(outlier).collect(),
        }))
    }
}

fn ends_in(facts: &Facts, code: Code, is_wanted: fn(&Function) -> bool) -> bool {
    Function::named(&facts.names.function(code.to()).name).is_some_and(is_wanted)
}

/// Whether about each iteration fetches from a window, as from a shared counter.
fn are_drawn(facts: &Facts, track: u32, count: usize) -> bool {
    facts.track(track).computations().any(|(code, total)| {
        2 * total.count >= count as u64 && ends_in(facts, code, |call| call.detail == Detail::Fetch)
    })
}

/// Whether a rank that does more iterations still goes through them in the second half of this one.
fn another_goes_on(
    facts: &Facts,
    (track, heaviest): (u32, Code),
    slow: Window,
) -> Result<bool, TraceError> {
    let count_on = |track: u32| facts.track(track).totals.get(&heaviest).map(|total| total.count);
    let busiest = facts.selected.iter().copied().max_by_key(|&other| count_on(other));
    let Some(other) = busiest.filter(|&other| count_on(other) > count_on(track)) else {
        return Ok(false);
    };
    let (mut reader, mut done) = (facts.tracks.read(other as usize, ..), 0);
    while let Some(step) = reader.read()?.filter(|step| step.span.start_ns < slow.end_ns) {
        let is_late = step.free_since_ns > slow.start_ns.midpoint(slow.end_ns);
        done += u64::from(is_late && step.computation() == heaviest);
    }
    Ok(done >= FEWEST)
}

/// Whether half of the iterations or more have a collective call.
fn keep_step(facts: &Facts, track: u32, bounds: &[i64]) -> Result<bool, TraceError> {
    let codes = facts.track(track).computations().map(|(code, _)| code);
    let collectives = FxHashSet::from_iter(
        codes.filter(|&code| ends_in(facts, code, |call| call.is_collective() || call.is_joint())),
    );
    let (mut reader, mut with_one, mut counted) = (facts.tracks.read(track as usize, ..), 0, 0);
    while let Some(step) = reader.read()? {
        if collectives.contains(&step.computation()) {
            let next = bounds.partition_point(|&bound_ns| bound_ns <= step.span.start_ns);
            with_one += usize::from(counted < next && next < bounds.len());
            counted = next;
        }
    }
    Ok(2 * with_one + 1 >= bounds.len())
}

/// The time of the track's costliest loop, and its costliest computation. A step with many calls is
/// cut into many computations, each of which may be shorter than a rare one.
fn main_loop(facts: &Facts, track: u32) -> Option<(i64, Code, u32)> {
    let often = candidates(facts, track).filter(|(_, total)| total.count + 1 >= FEWEST);
    // Set-up that repeats a few times is often slow only once.
    let usual_ns = |total: &Total| total.ns - total.longest_excess_ns();
    let mut often = Vec::from_iter(often.map(|(code, total)| (total.count, usual_ns(total), code)));
    often.sort_unstable();
    let (mut first, mut ns) = (0, 0);
    let loops = often.iter().enumerate().map(|(last, &(count, own_ns, _))| {
        ns += own_ns;
        while SAME_LOOP * (often[first].0 as f64) < count as f64 {
            ns -= often[first].1;
            first += 1;
        }
        (ns, first, last)
    });
    let (ns, first, last) = loops.max()?;
    let &(_, _, code) = often[first..=last].iter().max_by_key(|&&(_, ns, code)| (ns, code))?;
    Some((ns, code, track))
}

/// A thread's tasks and its turns in a critical section repeat, but are no steps of the program.
/// Nor are the chunks of a loop, which an imported trace separates by states, nor launches.
fn candidates<'a>(facts: &'a Facts, track: u32) -> impl Iterator<Item = (Code, &'a Total)> {
    use Landmark::{Critical, Fork, NoTask, Task, Taskwait};
    let all = move || facts.track(track).computations();
    let forks = all().any(|(code, _)| facts.names.is(code.to(), Fork));
    all().filter(move |(code, _)| {
        let follows = |landmark| code.from().is_some_and(|from| facts.names.is(from, landmark));
        let is_chunk = forks && code.from().is_some_and(|from| facts.names.is_state(from));
        let is_turn = [Task, NoTask, Taskwait, Critical].into_iter().any(follows);
        !(is_chunk
            || is_turn
            || facts.names.is_device_call(code.to())
            || facts.names.is(code.to(), Critical))
    })
}

/// The start of each iteration, and the end of the last.
fn bounds(facts: &Facts, number: u32, heaviest: Code) -> Result<Vec<i64>, TraceError> {
    let track = facts.track(number);
    let mean = |total: &Total| total.ns as f64 / total.count.max(1) as f64;
    let least = SIMILAR * mean(&track.totals[&heaviest]);
    let similar = || candidates(facts, number).filter(|(_, total)| mean(total) >= least);
    let markers: FxHashSet<_> =
        similar().map(|(code, _)| code).filter(|code| code.to() == heaviest.to()).collect();
    // Without another way in, the loop begins with a call, and its last computation leads out of it.
    let is_way_out = |(code, total): &(Code, &Total)| {
        markers.len() == 1 && code.from() == heaviest.from() && total.count == 1
    };
    let ways_out: FxHashSet<_> = similar().filter(is_way_out).map(|(code, _)| code).collect();
    // Where `bounds` has one. It may yet turn out to lie before the loop or inside it.
    let mut way_out = None;

    let mut reader = facts.tracks.read(number as usize, ..);
    // For each bound: whether an MPI call came since the one before.
    let (mut bounds, mut follow_calls, mut has_called) = (Vec::new(), Vec::new(), true);
    // The last iteration ends where the code first leaves what all the others went through.
    let mut first_seen = FxHashMap::<Code, usize>::default();
    let mut has_left = false;
    let mut end_ns = None;
    while let Some(step) = reader.read()? {
        let code = step.computation();
        if !track.mask.touches(step.free_since_ns, step.span.start_ns) {
            continue;
        }
        let is_way_out = way_out.is_none() && ways_out.contains(&code);
        if is_way_out || markers.contains(&code) {
            bounds.truncate(way_out.unwrap_or(usize::MAX));
            follow_calls.truncate(bounds.len());
            way_out = is_way_out.then_some(bounds.len());
            bounds.push(step.free_since_ns);
            follow_calls.push(std::mem::take(&mut has_called));
            has_left = false;
        } else {
            has_left |= *first_seen.entry(code).or_insert(bounds.len()) == bounds.len();
        }
        has_called |= facts.names.is_mpi(step.span.point);
        if !has_left {
            end_ns = Some(if is_way_out { step.span.start_ns } else { step.span.end_ns });
        }
    }
    // An OpenMP region has no call path, so only the MPI calls around its uses tell them apart.
    let after_calls = follow_calls.iter().filter(|&&follows| follows).count();
    if after_calls as u64 >= FEWEST && bounds.len() <= MOST_USES * after_calls {
        let mut follow_calls = follow_calls.into_iter();
        bounds.retain(|_| follow_calls.next() == Some(true));
    }
    bounds.extend(end_ns);
    Ok(bounds)
}
