//! The program's iterations: each begins with the computation that repeats and takes the most time.

use rankscope_trace::{Rank, TraceError};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::Facts;
use rankscope_graph::{Code, LaneSteps, StepReader, Total};
use rankscope_query::names::{Landmark, Point};
use rankscope_query::{Window, seconds};

const FEWEST: u64 = 4;
/// Other ways to the same call begin an iteration too, if they compute at least this share as long.
const SIMILAR: f64 = 0.25;
/// An outlier exceeds the median by this many median deviations, and by this share.
const DEVIATIONS: i64 = 6;
const LEAST_EXCESS: f64 = 0.25;
const LISTED_OUTLIERS: usize = 20;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Iterations {
    pub count: usize,
    pub median_s: f64,
    /// The rank on which they were found, and the computation that begins each.
    pub rank: Rank,
    pub marker: String,
    pub outlier_count: usize,
    /// What all outliers take beyond the median.
    pub excess_s: f64,
    /// The longest first.
    pub outliers: Vec<Outlier>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Outlier {
    /// From 0, within the selection.
    pub index: usize,
    pub start_s: f64,
    pub duration_s: f64,
    #[serde(skip)]
    pub during: Window,
}

impl Iterations {
    pub(super) fn find(facts: &Facts) -> Result<Option<Self>, TraceError> {
        let repeating = |lane: usize| {
            let totals = facts.steps.lanes[lane].totals.iter();
            let candidates =
                totals.filter(|(code, total)| code.from().is_some() && total.count + 1 >= FEWEST);
            candidates.map(move |(&code, total)| (total.ns, code, lane)).max()
        };
        let first_threads =
            facts.selected.iter().copied().filter(|&lane| facts.lanes.all()[lane].thread == 0);
        let Some((_, heaviest, lane)) = first_threads.filter_map(repeating).max() else {
            return Ok(None);
        };
        let bounds = bounds(facts, &facts.steps.lanes[lane], heaviest)?;
        let lengths: Vec<_> = bounds.windows(2).map(|pair| pair[1] - pair[0]).collect();
        if (lengths.len() as u64) < FEWEST {
            return Ok(None);
        }
        let typical_ns = median(lengths.clone());
        let deviation_ns = median(lengths.iter().map(|ns| (ns - typical_ns).abs()).collect());
        let limit_ns = typical_ns
            + deviation_ns
                .saturating_mul(DEVIATIONS)
                .max((typical_ns as f64 * LEAST_EXCESS) as i64);
        let mut slow: Vec<_> =
            (0..lengths.len()).filter(|&index| lengths[index] > limit_ns).collect();
        slow.sort_by_key(|&index| -lengths[index]);
        let outlier = |&index: &usize| Outlier {
            index,
            start_s: seconds(bounds[index]),
            duration_s: seconds(lengths[index]),
            during: Window::new(bounds[index], bounds[index + 1]),
        };
        Ok(Some(Self {
            count: lengths.len(),
            median_s: seconds(typical_ns),
            rank: facts.rank(lane as u32),
            marker: facts.describe(heaviest),
            outlier_count: slow.len(),
            excess_s: seconds(slow.iter().map(|&index| lengths[index] - typical_ns).sum()),
            outliers: slow.iter().take(LISTED_OUTLIERS).map(outlier).collect(),
        }))
    }
}

/// The start of each iteration, and the end of the last.
fn bounds(facts: &Facts, lane: &LaneSteps, heaviest: Code) -> Result<Vec<i64>, TraceError> {
    let mean = |total: &Total| total.ns as f64 / total.count.max(1) as f64;
    let least = SIMILAR * mean(&lane.totals[&heaviest]);
    let is_similar = |(code, total): &(&Code, &Total)| {
        code.from().is_some() && code.to() == heaviest.to() && mean(total) >= least
    };
    let mut markers: FxHashSet<_> =
        lane.totals.iter().filter(is_similar).map(|(&code, _)| code).collect();
    // Without another way in, the loop begins with a call, and its last computation leads out of it.
    let is_way_out = |(code, total): &(&Code, &Total)| {
        code.from() == heaviest.from() && total.count == 1 && mean(total) >= least
    };
    let way_out =
        lane.totals.iter().find(is_way_out).map(|(&code, _)| code).filter(|_| markers.len() == 1);
    markers.extend(way_out);

    let mut reader = StepReader::new(&facts.steps.spilled, &lane.tape, 0..lane.tape.len());
    let (mut free_ns, mut last) = (lane.start_ns, Point(Landmark::Start as u32));
    let (mut bounds, mut end_ns) = (Vec::new(), None);
    // The last iteration ends where the code first leaves what all the others went through.
    let (mut seen, mut has_left) = (FxHashMap::<Code, usize>::default(), false);
    while let Some(step) = reader.read()? {
        let code = Code::between(last, step.point);
        if lane.mask.touches(free_ns, step.start_ns) {
            if markers.contains(&code) {
                bounds.push(free_ns);
                has_left = false;
            }
            has_left |= !markers.contains(&code)
                && *seen.entry(code).or_insert(bounds.len()) == bounds.len();
            if !has_left {
                end_ns = Some(if way_out == Some(code) { step.start_ns } else { step.end_ns });
            }
        }
        (free_ns, last) = (step.end_ns, step.point);
    }
    bounds.extend(end_ns);
    Ok(bounds)
}

fn median(mut values: Vec<i64>) -> i64 {
    let middle = (values.len() - 1) / 2;
    *values.select_nth_unstable(middle).1
}
