//! Adds up stretches, column by column and in any order.

use rankscope_query::{Grid, Window};
use rankscope_trace::Rank;

use crate::activity::Activity;
use crate::colouring::Class;
use crate::rows::Timed;

/// Past this many classes in a column, a new one replaces the smallest.
const CLASSES: usize = 6;

/// A call, a region, a wait or a computation, as one colouring sees it.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub extent: Window,
    pub rank: Rank,
    pub thread: u32,
    /// For a call, the number of its function; else 0.
    pub function: u16,
    pub class: Class,
    /// [`SUBJECT`], and the density out of [`DENSE`]. Together, they keep a stretch at 32 bytes.
    weight: u16,
}

/// The colouring is about it, so it counts for a column's share and for its longest event.
const SUBJECT: u16 = 1 << 15;
const DENSE: u16 = SUBJECT - 1;

impl Stretch {
    pub fn new(rank: Rank, thread: u32, extent: Window, class: Class, is_subject: bool) -> Self {
        let weight = DENSE | if is_subject { SUBJECT } else { 0 };
        Self { extent, rank, thread, function: 0, class, weight }
    }

    /// For folded polls, between which the program computed.
    pub fn set_density(&mut self, share: f32) {
        self.weight = self.weight & SUBJECT | (share.min(1.0) * f32::from(DENSE)) as u16;
    }
}

impl Timed for Stretch {
    fn place(&self) -> (Rank, u32, Window) {
        (self.rank, self.thread, self.extent)
    }
}

/// Times are parts of the column's width, summed over its lanes.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub parts: [(Class, f32); CLASSES],
    /// In anything but computation or idling.
    pub busy: f32,
    /// OpenMP workers inside parallel regions.
    pub awake: f32,
    pub subject: f32,
    pub longest_ns: f32,
    /// The recorded time: of OpenMP workers, and of other threads.
    pub recorded: [f32; 2],
}

impl Cell {
    #[inline]
    pub fn add_part(&mut self, class: Class, part: f32) {
        let mut smallest = 0;
        for at in 0..CLASSES {
            if self.parts[at].0 == class || self.parts[at].1 == 0.0 {
                self.parts[at] = (class, self.parts[at].1 + part);
                return;
            }
            if self.parts[at].1 < self.parts[smallest].1 {
                smallest = at;
            }
        }
        if part > self.parts[smallest].1 {
            self.parts[smallest] = (class, part);
        }
    }
}

pub struct Cells {
    start_ns: i64,
    columns_per_ns: f64,
    pub cells: Vec<Cell>,
}

impl Cells {
    pub fn new(grid: Grid) -> Self {
        let cells = vec![Cell::default(); grid.columns];
        Self { start_ns: grid.window.start_ns, columns_per_ns: 1.0 / grid.column_ns(), cells }
    }

    #[inline]
    pub fn add(&mut self, stretch: &Stretch) {
        let density = f32::from(stretch.weight & DENSE) / f32::from(DENSE);
        let is_awake = stretch.class == Class::state(Activity::Computation);
        self.cover(stretch.extent, |cell, part| {
            let part = part * density;
            if is_awake {
                cell.awake += part;
                return;
            }
            cell.add_part(stretch.class, part);
            if !stretch.class.is_inside_call() && !stretch.class.is_sample() {
                cell.busy += part;
            }
            if stretch.weight & SUBJECT != 0 {
                cell.subject += part;
                cell.longest_ns = cell.longest_ns.max(stretch.extent.length_ns() as f32 * density);
            }
        });
    }

    /// Visits each cell that the window touches, with how much of it.
    #[inline]
    pub fn cover(&mut self, window: Window, mut visit: impl FnMut(&mut Cell, f32)) {
        let position = |time_ns: i64| (time_ns - self.start_ns) as f64 * self.columns_per_ns;
        let (from, to) = (position(window.start_ns).max(0.0), position(window.end_ns));
        let mut column = from as i64;
        while (column as usize) < self.cells.len() && (column as f64) < to {
            let part = (to.min(column as f64 + 1.0) - from.max(column as f64)) as f32;
            // Rounding can leave a sliver in a neighbour.
            if part > 1e-12 {
                visit(&mut self.cells[column as usize], part);
            }
            column += 1;
        }
    }
}
