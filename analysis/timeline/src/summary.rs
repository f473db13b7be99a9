//! A piece of a lane in a few bins, from which zoomed-out frames are drawn.

use rankscope_query::{Grid, Window};

use crate::cells::{Cell, Cells, Stretch};
use crate::colouring::Class;

const CLASSES: usize = 3;
const WHOLE: f32 = u16::MAX as f32;

/// A [`Cell`], with only its largest classes.
#[derive(Clone, Copy)]
struct Bin {
    classes: [Class; CLASSES],
    parts: [u16; CLASSES],
    busy: u16,
    awake: u16,
    subject: u16,
    longest_ns: f32,
}

impl Bin {
    fn of(mut cell: Cell) -> Self {
        cell.parts.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
        let packed = |part: f32| (part * WHOLE).ceil() as u16;
        Self {
            classes: std::array::from_fn(|at| cell.parts[at].0),
            parts: std::array::from_fn(|at| packed(cell.parts[at].1)),
            busy: packed(cell.busy),
            awake: packed(cell.awake),
            subject: packed(cell.subject),
            longest_ns: cell.longest_ns,
        }
    }

    #[inline]
    fn add_to(&self, cell: &mut Cell, weight: f32) {
        let unpacked = |part: u16| f32::from(part) * (weight / WHOLE);
        for (class, part) in self.classes.into_iter().zip(self.parts).filter(|part| part.1 > 0) {
            cell.add_part(class, unpacked(part));
        }
        cell.busy += unpacked(self.busy);
        cell.awake += unpacked(self.awake);
        cell.subject += unpacked(self.subject);
        cell.longest_ns = cell.longest_ns.max(self.longest_ns);
    }
}

pub struct Summary {
    pub thread: u32,
    whole: Bin,
    bins: Box<[Bin]>,
}

impl Summary {
    /// The stretches are of one lane.
    pub fn of(stretches: &[Stretch], rows_per_bin: usize) -> Self {
        let window = stretches.iter().fold(stretches[0].extent, |all, next| all.hull(next.extent));
        let columns = stretches.len().div_ceil(rows_per_bin);
        let mut cells = Cells::new(Grid { window, columns });
        stretches.iter().for_each(|stretch| cells.add(stretch));
        let bins: Box<[_]> = cells.cells.into_iter().map(Bin::of).collect();
        let mut whole = Cell::default();
        bins.iter().for_each(|bin| bin.add_to(&mut whole, 1.0 / bins.len() as f32));
        Self { thread: stretches[0].thread, whole: Bin::of(whole), bins }
    }

    /// Whether the lane is an OpenMP worker.
    pub fn has_parallel_region(&self) -> bool {
        self.whole.awake > 0
    }

    /// Adds nothing, and returns false, if even the bins are longer than `coarsest_ns`. A bin across
    /// the edge of a column is shared in proportion.
    pub fn add_to(&self, cells: &mut Cells, extent: Window, coarsest_ns: f64) -> bool {
        let is_brief = extent.length_ns() as f64 <= coarsest_ns / 2.0;
        let bins = if is_brief { std::slice::from_ref(&self.whole) } else { &self.bins };
        let bin_ns = Grid { window: extent, columns: bins.len() }.column_ns();
        if bin_ns > coarsest_ns {
            return false;
        }
        let edge_ns = |at: usize| extent.start_ns + (at as f64 * bin_ns) as i64;
        for (at, bin) in bins.iter().enumerate() {
            let window = Window { start_ns: edge_ns(at), end_ns: edge_ns(at + 1) };
            cells.cover(window, |cell, part| bin.add_to(cell, part));
        }
        true
    }
}
