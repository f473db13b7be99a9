//! Which bytes of a buffer a datatype touches. The program may use the gaps between them.

use std::ops::Range;
use std::sync::Arc;

use rankscope_guest::mpi::collective::Block;
use rankscope_guest::mpi::{self, Handle, Mpi};
use rustc_hash::FxHashMap;

use crate::handles::datatypes;
use crate::tracer::note;

/// The race detector's histories take four times the memory that they describe.
const MOST_BYTES: usize = 256 << 20;
/// A list of them takes 16 bytes for each.
const MOST_PIECES: usize = 4 << 20;

pub struct Layout {
    /// The bytes of data in one element.
    pub size: usize,
    pub extent: isize,
    /// Offsets and lengths; none if the datatype is too wide to watch.
    runs: Vec<(isize, usize)>,
}

#[derive(Clone)]
pub struct Buffer {
    pub address: usize,
    pub count: usize,
    pub layout: Arc<Layout>,
}

impl Buffer {
    /// A receive must not write to any byte twice.
    pub fn has_repeats(&self) -> bool {
        let Layout { size, ref runs, .. } = *self.layout;
        // MPICH copies an x86 `long double` by value, which writes only 10 of its 16 bytes.
        let padded = |&(offset, length): &(isize, usize)| {
            let may_end_in_one =
                length % 4 == 2 || (offset + length.cast_signed()).rem_euclid(16) == 10;
            length + if length >= 10 && may_end_in_one { 6 } else { 0 }
        };
        !runs.is_empty() && runs.iter().map(padded).sum::<usize>() < size
    }

    /// Warns if not.
    pub fn has_few_pieces(&self) -> bool {
        let Layout { extent, ref runs, .. } = *self.layout;
        let is_solid = matches!(runs[..], [(_, length)] if length.cast_signed() == extent);
        let are_few = is_solid || self.count.saturating_mul(runs.len()) <= MOST_PIECES;
        (!are_few).then(note_too_large);
        are_few
    }

    /// Visits the start and the length of each piece of its first `limit` bytes of data.
    pub fn for_each_piece(&self, limit: usize, mut visit: impl FnMut(usize, usize)) {
        let Layout { size, extent, ref runs } = *self.layout;
        let bytes = self.count.saturating_mul(size).min(limit);
        match runs[..] {
            _ if bytes > MOST_BYTES => note_too_large(),
            [] => {}
            [(offset, length)] if length.cast_signed() == extent => {
                visit(self.address.wrapping_add_signed(offset), bytes)
            }
            _ => {
                for element in 0..(bytes / size).cast_signed() {
                    let start = self.address.wrapping_add_signed(element.wrapping_mul(extent));
                    for &(offset, length) in runs {
                        visit(start.wrapping_add_signed(offset), length);
                    }
                }
            }
        }
    }
}

fn note_too_large() {
    note(
        "an MPI buffer spans more than 256 MiB or has more than 4 million pieces, and was not watched",
    );
}

#[derive(Default)]
pub struct Layouts {
    /// The communicator on which to unpack.
    pub quiet_comm: Option<Handle>,
    known: FxHashMap<Handle, Arc<Layout>>,
}

impl Layouts {
    /// `None` if it holds no data. The datatype then need not be valid.
    pub fn buffer(&mut self, mpi: &Mpi, buffer: mpi::Buffer) -> Option<Buffer> {
        let mpi::Buffer { address, count, datatype } = buffer;
        (count > 0).then_some(())?;
        if !self.known.contains_key(&datatype) {
            self.known.insert(datatype, Arc::new(self.measure(mpi, datatype)?));
        }
        let layout = self.known.get(&datatype).filter(|layout| layout.size > 0)?.clone();
        Some(Buffer { address, count: count as usize, layout })
    }

    /// The same for a block of a collective.
    pub fn block(&mut self, mpi: &Mpi, block: &Block) -> Option<Buffer> {
        let buffer = self.buffer(mpi, block.buffer)?;
        let unit = if block.is_displaced_in_bytes { 1 } else { buffer.layout.extent };
        let address = buffer.address.wrapping_add_signed(block.displacement.wrapping_mul(unit));
        Some(Buffer { address, ..buffer })
    }

    /// The handle of a freed datatype is reused.
    pub fn forget_all(&mut self) {
        self.known.clear();
    }

    fn measure(&self, mpi: &Mpi, datatype: Handle) -> Option<Layout> {
        datatypes::is_usable(mpi, datatype).then_some(())?;
        let size = mpi.type_size(datatype)? as usize;
        let (extent, span) = mpi.type_extents(datatype)?;
        let runs = match self.quiet_comm {
            _ if span.len() == size => vec![(span.start, size)],
            _ if span.len().max(size) > MOST_BYTES => {
                note_too_large();
                Vec::new()
            }
            Some(comm) => runs_of(&mpi.footprint(datatype, comm).unwrap_or_default(), span),
            None => Vec::new(),
        };
        Some(Layout { size, extent, runs })
    }
}

fn runs_of(footprint: &[u8], span: Range<isize>) -> Vec<(isize, usize)> {
    let (mut runs, mut offset) = (Vec::new(), span.start);
    for run in footprint.chunk_by(|a, b| a == b) {
        if runs.len() > MOST_PIECES {
            note_too_large();
            return Vec::new();
        } else if run[0] != 0 {
            runs.push((offset, run.len()));
        }
        offset += run.len().cast_signed();
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gaps_of_a_datatype_are_left_out() {
        let runs = runs_of(&[1, 1, 0, 0, 1, 0], -2..4);
        let buffer = Buffer {
            address: 100,
            count: 3,
            layout: Arc::new(Layout { size: 3, extent: 8, runs }),
        };
        let mut pieces = Vec::new();
        buffer.for_each_piece(6, |start, length| pieces.push((start, length)));
        assert_eq!(pieces, [(98, 2), (102, 1), (106, 2), (110, 1)]);
    }
}
