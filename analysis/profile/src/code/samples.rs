//! The one pass over the `samples` table.

use rankscope_job::settings::DEFAULT_SAMPLE_HZ;
use rankscope_query::Window;
use rankscope_query::selection::Scope;
use rankscope_trace::rows::{Sample, ThreadState};
use rankscope_trace::{Meta, Rank, TraceFolder};
use rustc_hash::FxHashMap;

use super::weight::{Weight, Weights};
use crate::Result;
use crate::ranks::RankTally;

/// The tracer joins its looks at one sleep in a row, which counts as a sample for each of these.
const LOOK_NS: i64 = 1_000_000_000 / DEFAULT_SAMPLE_HZ as i64;

/// By the innermost frame.
pub type ByFrame = FxHashMap<u32, Weights>;

/// Visits each selected rank that has samples, even if none lies in the selected part of `window`.
pub fn by_rank(
    trace: &TraceFolder,
    scope: &Scope,
    window: Window,
    mut visit: impl FnMut(Rank, &ByFrame),
) -> Result<()> {
    let table = trace.table::<Sample>()?.with_chunks(|chunk| {
        let last = chunk.ranks.end().0.min(trace.meta().ranks.len() as u32);
        (chunk.ranks.start().0..=last).any(|rank| scope.has(Rank(rank)))
    });
    let digest = |chunk: &_| {
        let mut ranks = Vec::<(Rank, ByFrame)>::new();
        table.for_each_batch(chunk, |samples| {
            for samples in samples.chunk_by(|a, b| a.rank == b.rank) {
                let rank = samples[0].rank;
                let Some(choice) = Choice::new(trace.meta(), scope, window, rank) else { continue };
                let mut sums = ranks.pop_if(|last| last.0 == rank).unwrap_or_default().1;
                for sample in samples {
                    if let Some(weights) = choice.weights(sample) {
                        *sums.entry(sample.frame).or_default() += weights;
                    }
                }
                ranks.push((rank, sums));
            }
        })?;
        Ok(ranks)
    };
    // A rank may go on in the next chunk.
    let mut open = None::<(Rank, ByFrame)>;
    table.fold_chunks(digest, |ranks| {
        for (rank, sums) in ranks {
            if let Some((done, sums)) = open.take_if(|open| open.0 != rank) {
                visit(done, &sums);
            }
            let (_, all) = open.get_or_insert_with(|| (rank, ByFrame::default()));
            sums.into_iter().for_each(|(frame, sum)| *all.entry(frame).or_default() += sum);
        }
    })?;
    if let Some((rank, sums)) = open {
        visit(rank, &sums);
    }
    Ok(())
}

/// Which of a rank's samples count.
struct Choice<'a> {
    scope: &'a Scope,
    window: Window,
    /// Later samples were added up, and so have no time of their own.
    totals_from_ns: i64,
    takes_totals: bool,
}

impl<'a> Choice<'a> {
    fn new(meta: &Meta, scope: &'a Scope, window: Window, rank: Rank) -> Option<Self> {
        let info = meta.ranks.get(rank.index()).filter(|_| scope.has(rank))?;
        let totals_from_ns = if meta.profile_only { Some(i64::MIN) } else { info.totals_from_ns };
        Some(Self {
            scope,
            window: window.intersection(scope.window),
            totals_from_ns: totals_from_ns.unwrap_or(i64::MAX),
            takes_totals: RankTally::new(meta, info, scope.mask(rank)).takes_totals(),
        })
    }

    fn weights(&self, sample: &Sample) -> Option<Weights> {
        let is_blocked = sample.state == ThreadState::Blocked;
        let ns = self.selected_ns(sample, is_blocked)?;
        let looks = if is_blocked { (ns / LOOK_NS).max(0).unsigned_abs() } else { 0 };
        let weight = Weight::new(ns, sample.count.max(looks));
        Some(match is_blocked {
            true => Weights { blocked: weight, ..Weights::default() },
            false => Weights { running: weight, ..Weights::default() },
        })
    }

    /// A sample counts where it was taken: spread over its time, it would lend a function to the
    /// regions around it. Only a sleep is known to have lasted, so the window cuts it.
    fn selected_ns(&self, sample: &Sample, is_blocked: bool) -> Option<i64> {
        let &Sample { rank, time_ns, duration_ns, .. } = sample;
        if time_ns > self.totals_from_ns {
            return self.takes_totals.then_some(duration_ns);
        }
        let length_ns = if is_blocked { duration_ns } else { 1 };
        let seen = Window::new(time_ns.saturating_sub(length_ns), time_ns);
        let seen = Some(seen.intersection(self.window)).filter(|seen| seen.length_ns() > 0)?;
        let is_selected = self.scope.mask(rank).touches(seen.end_ns - 1, seen.end_ns);
        is_selected.then_some(if is_blocked { seen.length_ns() } else { duration_ns })
    }
}
