//! The whole run at one resolution, for a picture that cannot ask the trace again.

use std::ops::Range;

use rankscope_query::Grid;
use rayon::prelude::*;

use crate::colouring::Colouring;
use crate::strip::Mix;
use crate::{Result, Timeline};

const MOST_ROWS: usize = 128;
const MOST_COLUMNS: usize = 1 << 18;
const FINEST_NS: i64 = 50;

pub struct Raster {
    pub grid: Grid,
    /// Each with its lanes. The classes are functions and states.
    pub rows: Vec<(Range<usize>, Vec<Mix>)>,
}

impl Timeline {
    pub fn raster(&self, most_cells: usize) -> Result<Raster> {
        let lanes = Vec::from_iter(0..self.lanes.all().len());
        let rows = lanes.par_chunks(lanes.len().div_ceil(MOST_ROWS).max(1));
        let finest = (self.run.length_ns() / FINEST_NS) as usize;
        let columns = (most_cells / rows.len().max(1)).min(finest).clamp(1, MOST_COLUMNS);
        let grid = Grid { window: self.run, columns };
        let layer = self.layer(Colouring::Function, &Default::default(), None);
        let rows = rows.map(|lanes| {
            let shades = self.strip(&layer, lanes, grid)?.shades;
            Ok((lanes[0]..lanes[0] + lanes.len(), shades.iter().map(|shade| shade.mix).collect()))
        });
        Ok(Raster { grid, rows: rows.collect::<Result<_>>()? })
    }
}
