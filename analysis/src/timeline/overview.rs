//! Bins for the whole run, from which zoomed-out frames are drawn without reading the tables.

use super::bins::Bins;
use super::stretch::Stretch;
use super::{Activity, Grid, Lanes, Window};

/// 80 MB.
const TOTAL_BINS: usize = 1 << 20;
const MAX_BINS_PER_LANE: usize = 1 << 16;
/// With fewer rows than this in a column, reading them is quick, and exact.
const ROWS_PER_BIN: usize = 16;

pub struct Overview {
    grid: Grid,
    bins: Vec<Bins>,
    workers: Vec<bool>,
}

impl Overview {
    pub fn new(extent: Window, lanes: usize, rows: usize) -> Self {
        let per_lane = TOTAL_BINS.min(rows / ROWS_PER_BIN) / lanes.max(1);
        let grid = Grid { window: extent, columns: per_lane.clamp(1, MAX_BINS_PER_LANE) };
        let bins = (0..lanes).map(|_| Bins::new(grid)).collect();
        Self { grid, bins, workers: vec![false; lanes] }
    }

    pub fn add(&mut self, stretches: &[Stretch], lanes: &Lanes) {
        for stretch in stretches {
            for index in stretch.lanes(lanes) {
                let lane = lanes.all()[index];
                self.bins[index].add(stretch, lane.recorded);
                self.workers[index] |= lane.thread > 0 && stretch.activity == Activity::Computation;
            }
        }
    }

    /// Whether the thread is an OpenMP worker. Other threads compute when nothing else is known.
    pub fn is_worker(&self, lane: usize) -> bool {
        self.workers[lane]
    }

    /// `None` if the grid is finer than the bins.
    pub fn resampled(&self, lane: usize, grid: Grid) -> Option<Bins> {
        (grid.column_ns() >= self.grid.column_ns()).then(|| self.bins[lane].resampled(grid))
    }
}
