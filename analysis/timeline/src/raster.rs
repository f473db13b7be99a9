//! The whole run at one resolution, for a picture that cannot ask the trace again.

use std::ops::Range;

use rankscope_trace::TraceError;
use rayon::prelude::*;

use super::{Colouring, Mix, Timeline};
use rankscope_query::Grid;

const MOST_ROWS: usize = 128;
const MOST_COLUMNS: usize = 1 << 18;
const FINEST_NS: i64 = 50;

pub struct Raster {
    pub grid: Grid,
    /// Each with its lanes. The classes are functions and states.
    pub rows: Vec<(Range<usize>, Vec<Mix>)>,
}

impl Timeline {
    pub fn raster(&self, most_cells: usize) -> Result<Raster, TraceError> {
        let lanes = self.lanes.all().len();
        let per_row = lanes.div_ceil(MOST_ROWS).max(1);
        let columns = (most_cells / lanes.div_ceil(per_row).max(1)).min(MOST_COLUMNS);
        let grid = Grid {
            window: self.run,
            columns: columns.min((self.run.length_ns() / FINEST_NS) as usize).max(1),
        };
        let layer = self.layer(Colouring::Function, &Default::default(), None);
        let row = |first: usize| {
            let lanes = first..(first + per_row).min(lanes);
            let strip = self.strip(&layer, &Vec::from_iter(lanes.clone()), grid)?;
            Ok((lanes, strip.shades.iter().map(|shade| shade.mix).collect()))
        };
        let rows = (0..lanes)
            .into_par_iter()
            .step_by(per_row)
            .map(row)
            .collect::<Result<_, TraceError>>()?;
        Ok(Raster { grid, rows })
    }
}
