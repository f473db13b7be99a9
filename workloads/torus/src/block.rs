use std::ops::Range;

use crate::error::check_same_dimensions;
use crate::{Error, Neighbourhood};

/// The elements of a buffer that make up a block: runs of indices, in the order of sending.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Block {
    pub(crate) runs: Vec<Range<usize>>,
}

impl From<Range<usize>> for Block {
    fn from(run: Range<usize>) -> Self {
        Self::from_iter([run])
    }
}

impl FromIterator<Range<usize>> for Block {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(runs: I) -> Self {
        Self { runs: runs.into_iter().filter(|run| !run.is_empty()).collect() }
    }
}

impl Block {
    /// A box within an array of this shape, whose last index changes fastest.
    pub fn subarray(shape: &[usize], ranges: &[Range<usize>]) -> Result<Self, Error> {
        check_same_dimensions(|| "the box".into(), ranges.len(), shape.len())?;
        let elements = shape.iter().try_fold(1usize, |product, &side| product.checked_mul(side));
        if elements.is_none() || ranges.iter().zip(shape).any(|(range, &side)| range.end > side) {
            return Err(Error::OutsideArray);
        }
        let (last, outer) = ranges.split_last().ok_or(Error::Dimensions(0))?;
        let mut rows = vec![0];
        for (range, side) in outer.iter().zip(shape) {
            rows =
                rows.iter().flat_map(|row| range.clone().map(move |at| row * side + at)).collect();
        }
        let starts = rows.iter().map(|row| row * shape[outer.len()]);
        Ok(starts.map(|start| start + last.start.min(last.end)..start + last.end).collect())
    }

    /// The blocks to send and to receive that fill the halo of an array of `cells`. The halo is
    /// one cell wide on each side, and every coordinate of an offset must be −1, 0 or 1.
    pub fn halos(
        cells: &[usize],
        neighbourhood: &Neighbourhood,
    ) -> Result<(Vec<Self>, Vec<Self>), Error> {
        check_same_dimensions(|| "the array".into(), cells.len(), neighbourhood.dimensions())?;
        let shape: Vec<_> = cells.iter().map(|side| side.saturating_add(2)).collect();
        let along_axis = |(&step, &side): (&i32, &usize)| match step {
            _ if side == 0 || side > usize::MAX - 2 => Err(Error::OutsideArray),
            -1 => Ok((1..2, side + 1..side + 2)),
            0 => Ok((1..side + 1, 1..side + 1)),
            1 => Ok((side..side + 1, 0..1)),
            _ => Err(Error::OutsideArray),
        };
        let pair = |offset: &[i32]| {
            let (edge, halo): (Vec<_>, Vec<_>) =
                offset.iter().zip(cells).map(along_axis).collect::<Result<_, _>>()?;
            Ok((Self::subarray(&shape, &edge)?, Self::subarray(&shape, &halo)?))
        };
        neighbourhood.offsets().map(pair).collect()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.runs.iter().fold(0, |sum, run| sum.saturating_add(run.len()))
    }

    /// Whether it has no element.
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }
}
