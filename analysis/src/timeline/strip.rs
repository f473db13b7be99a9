//! One lane across a window.

use std::ops::Range;

use rankscope_trace::{Label, TraceError};

use super::bins::Bins;
use super::stretch::Stretch;
use super::{Activity, Grid, Timeline};

/// Fewer columns have no room for a name.
const WIDE_COLUMNS: f64 = 4.0;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Strip {
    /// What took most of each column.
    pub activities: Vec<Activity>,
    /// The calls that fill several columns. Zoomed out on a large trace there are none.
    pub wide_calls: Vec<(Range<usize>, Label)>,
}

impl Timeline {
    pub fn strip(&mut self, lane: usize, grid: Grid) -> Result<Strip, TraceError> {
        let mut wide_calls = Vec::new();
        let bins = match self.overview.resampled(lane, grid) {
            Some(bins) => bins,
            None => self.exact_bins(lane, grid, &mut wide_calls)?,
        };
        let activities =
            bins.dominant(self.lanes.all()[lane].recorded, self.overview.is_worker(lane));
        Ok(Strip { activities, wide_calls })
    }

    fn exact_bins(
        &mut self,
        index: usize,
        grid: Grid,
        wide_calls: &mut Vec<(Range<usize>, Label)>,
    ) -> Result<Bins, TraceError> {
        let lane = self.lanes.all()[index];
        let visible = grid.window.intersection(lane.recorded);
        let mut bins = Bins::new(grid);
        self.calls.visit(lane.rank, visible, |call| {
            if call.thread == lane.thread
                && let Some(stretch) = Stretch::of_call(call, &self.names)
            {
                bins.add(&stretch, visible);
                let shown = stretch.extent.intersection(visible);
                let (from, to) = (grid.position(shown.start_ns), grid.position(shown.end_ns));
                if to - from >= WIDE_COLUMNS {
                    wide_calls.push((from.round() as usize..to.round() as usize, call.function));
                }
            }
        })?;
        self.regions.visit(lane.rank, visible, |region| {
            let in_lane = |stretch: &Stretch| stretch.lanes(&self.lanes).contains(&index);
            if let Some(stretch) = Stretch::of_region(region).filter(in_lane) {
                bins.add(&stretch, visible);
            }
        })?;
        Ok(bins)
    }
}
