//! How much of each column one lane spent on each activity.

use super::stretch::Stretch;
use super::{Activity, Grid, Window};

/// Parts of a column, by [`Activity::layer`]. Computation holds parallel regions only.
type Parts = [f32; Activity::COUNT];

/// Rounding must not let an activity show through one that fills the same time inside it.
const TIE: f32 = 1e-4;

/// Stretches can be added in any order, which is what lets one scan fill the bins of all lanes.
pub struct Bins {
    grid: Grid,
    parts: Vec<Parts>,
}

impl Bins {
    pub fn new(grid: Grid) -> Self {
        Self { grid, parts: vec![Parts::default(); grid.columns] }
    }

    pub fn add(&mut self, stretch: &Stretch, recorded: Window) {
        let layer = stretch.activity.layer();
        for (column, part) in self.covered_by(stretch.extent.intersection(recorded)) {
            self.parts[column][layer] += part * stretch.density;
        }
    }

    /// The same time on a coarser grid. A bin across an edge is shared in proportion.
    pub fn resampled(&self, grid: Grid) -> Self {
        let mut coarse = Self::new(grid);
        let first = self.grid.position(grid.window.start_ns);
        let bins_per_column = grid.column_ns() / self.grid.column_ns();
        for (column, sums) in coarse.parts.iter_mut().enumerate() {
            let from = first + column as f64 * bins_per_column;
            for (bin, part) in overlaps(from, from + bins_per_column, self.grid.columns) {
                let weight = part / bins_per_column as f32;
                sums.iter_mut().zip(&self.parts[bin]).for_each(|(sum, own)| *sum += own * weight);
            }
        }
        coarse
    }

    /// The activity that takes most of each column. A `worker` idles outside parallel regions.
    pub fn dominant(&self, recorded: Window, worker: bool) -> Vec<Activity> {
        let mut activities = vec![Activity::Unrecorded; self.grid.columns];
        for (column, recorded) in self.covered_by(recorded) {
            let mut parts = self.parts[column];
            let computation = Activity::Computation.layer();
            let paused = parts[Activity::Paused.layer()];
            let busy: f32 = parts[computation + 1..].iter().sum();
            let awake = if worker { (parts[computation] + paused).max(busy) } else { recorded };
            parts[computation] = awake.min(recorded) - busy;
            parts[Activity::Idle.layer()] = recorded - awake;
            parts[Activity::Unrecorded.layer()] = 1.0 - recorded;
            // Nested regions of one name add up to more than the column.
            let parts = parts.map(|part| part.min(recorded.max(1.0 - recorded)));
            let most = parts.into_iter().fold(0.0, f32::max);
            let layer = parts.iter().rposition(|&part| part >= most - TIE);
            activities[column] = Activity::ALL[layer.unwrap_or(0)];
        }
        activities
    }

    fn covered_by(&self, window: Window) -> impl Iterator<Item = (usize, f32)> + use<> {
        let (from, to) = (self.grid.position(window.start_ns), self.grid.position(window.end_ns));
        overlaps(from, to, self.grid.columns)
    }
}

/// Each column that the positions `from..to` touch, and how much of it.
fn overlaps(from: f64, to: f64, columns: usize) -> impl Iterator<Item = (usize, f32)> {
    let touched = from as usize..(to as usize).saturating_add(1).min(columns);
    let part = move |left: f64| (to.min(left + 1.0) - from.max(left)) as f32;
    touched.map(move |column| (column, part(column as f64))).filter(|&(_, part)| part > 0.0)
}
