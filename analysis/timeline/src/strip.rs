//! One row of the timeline across a window.

use std::ops::Range;

use rankscope_query::Grid;
use rankscope_query::names::Point;
use rankscope_trace::Name;
use rayon::prelude::*;

use crate::activity::Activity;
use crate::cells::{Cell, Cells};
use crate::colouring::Class;
use crate::layer::Layer;
use crate::{Result, Timeline};

/// Fewer columns have no room for a name.
const WIDE_COLUMNS: f64 = 4.0;
/// Rounding must not let a class show through one that fills the same time inside it.
const TIE: f32 = 1e-4;
/// In a row of many lanes, summaries may be this many columns wide, so that few rows are read.
const MOST_BLUR: usize = 4;

/// What a column of a row holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Shade {
    /// What took most of it.
    pub class: Class,
    /// The part of the recorded time that the colouring is about; `None` if none was recorded.
    pub share: Option<f32>,
    /// The longest such event that touches it.
    pub longest_ns: f32,
    pub mix: Mix,
}

/// A column as two parts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Mix {
    /// Of the calls and regions, the one that took most.
    pub busiest: Class,
    /// The part that they all took.
    pub busy: f32,
    /// Most of what is left: computation, idling or unrecorded time.
    pub rest: Activity,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Strip {
    pub shades: Vec<Shade>,
    /// In a row of one lane, the calls that fill several columns.
    pub wide_calls: Vec<(Range<usize>, Name)>,
}

impl Timeline {
    /// The cost depends on the columns and the lanes, and hardly on the number of calls.
    pub fn strip(&self, layer: &Layer, lanes: &[usize], grid: Grid) -> Result<Strip> {
        let mut cells = Cells::new(grid);
        let mut wide_calls = Vec::new();
        let coarsest_ns = grid.column_ns() * lanes.len().isqrt().min(MOST_BLUR) as f64;
        let wide_ns = if lanes.len() == 1 { WIDE_COLUMNS * coarsest_ns } else { f64::INFINITY };
        let edge = |time_ns| grid.position(time_ns).round() as usize;
        for lane in lanes.iter().map(|&index| self.lanes.all()[index]) {
            let mut is_worker = lane.stream().is_some();
            let pieces = layer.0.pieces(lane.rank)?;
            for piece in pieces.filter(|piece| piece.summary.thread == lane.thread) {
                is_worker |= piece.summary.has_parallel_region();
                if !piece.extent.overlaps(grid.window)
                    || piece.summary.add_to(&mut cells, piece.extent, coarsest_ns)
                {
                    continue;
                }
                let stretches = layer.0.rows(piece)?;
                for stretch in stretches.iter().filter(|row| row.extent.overlaps(grid.window)) {
                    cells.add(stretch);
                    let shown = stretch.extent.intersection(grid.window);
                    if stretch.function > 0 && shown.length_ns() as f64 >= wide_ns {
                        let name = self.names.brief(Point(stretch.function.into())).into();
                        wide_calls.push((edge(shown.start_ns)..edge(shown.end_ns), name));
                    }
                }
            }
            cells.cover(lane.recorded, |cell, part| cell.recorded[usize::from(!is_worker)] += part);
        }
        let shades = cells.cells.iter().map(|cell| shade(cell, lanes.len() as f32)).collect();
        Ok(Strip { shades, wide_calls })
    }

    /// [`Shade::share`] of all threads together.
    pub fn shares(&self, layer: &Layer, grid: Grid) -> Result<Vec<Option<f32>>> {
        let mut lanes = Vec::from_iter(0..self.lanes.all().len());
        lanes.retain(|&lane| self.lanes.all()[lane].stream().is_none());
        let group = |lanes: &[usize]| Ok((self.strip(layer, lanes, grid)?, lanes.len() as f32));
        let groups = lanes.par_chunks(MOST_BLUR * MOST_BLUR).map(group);
        let groups = groups.collect::<Result<Vec<_>>>()?;
        let mean = |column: usize| {
            let part =
                |(strip, lanes): &(Strip, f32)| Some((strip.shades[column].share? * lanes, *lanes));
            let (sum, lanes) =
                groups.iter().filter_map(part).reduce(|a, b| (a.0 + b.0, a.1 + b.1))?;
            Some(sum / lanes)
        };
        Ok((0..grid.columns).map(mean).collect())
    }
}

/// Computation and idling are what is left of the recorded time.
fn shade(cell: &Cell, lanes: f32) -> Shade {
    let [of_workers, of_others] = cell.recorded;
    let recorded = of_workers + of_others;
    let sum = |wanted: fn(Class) -> bool| {
        cell.parts.iter().filter(|part| wanted(part.0)).map(|part| part.1).sum::<f32>()
    };
    let paused =
        sum(|class| class == Class::state(Activity::Paused)) * of_workers / recorded.max(TIE);
    let awake = (of_others + cell.awake + paused).max(cell.busy).min(recorded);
    let rest = [
        (Activity::Unrecorded, lanes - recorded),
        (Activity::Idle, recorded - awake),
        (Activity::Computation, awake - cell.busy),
    ];
    let waited = sum(Class::is_inside_call);
    // Nested regions of one name add up to more than the column.
    let parts = cell.parts.map(|(class, part)| {
        (class, if class == Class::UNCOLOURED { part - waited } else { part }.min(recorded))
    });
    let sampled = parts.into_iter().filter(|part| part.0.is_sample()).reduce(larger);
    let parts = parts.into_iter().filter(|part| !part.0.is_sample());
    let all = rest
        .map(|(activity, part)| (Class::state(activity), part))
        .into_iter()
        .chain(parts.clone());
    let most = all.clone().map(|(_, part)| part).fold(0.0, f32::max);
    let tied = all.filter(|(_, part)| *part >= most - TIE);
    let class = tied.map(|(class, _)| class).max().unwrap_or_default();
    let function = sampled.filter(|_| class == Class::state(Activity::Computation));
    Shade {
        class: function.map_or(class, |part| part.0),
        share: (recorded > 0.0).then(|| (cell.subject / recorded).min(1.0)),
        longest_ns: cell.longest_ns,
        mix: Mix {
            busiest: parts.reduce(larger).unwrap_or_default().0,
            busy: (cell.busy / lanes).min(1.0),
            rest: rest.into_iter().reduce(larger).map_or(Activity::Unrecorded, |part| part.0),
        },
    }
}

fn larger<T>(a: (T, f32), b: (T, f32)) -> (T, f32) {
    if b.1 > a.1 { b } else { a }
}
