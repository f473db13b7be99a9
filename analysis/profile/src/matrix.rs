//! The communication matrix, shrunk to fit a screen.

use std::ops::RangeInclusive;

use crate::Profile;
use crate::messages::Traffic;

/// Rows are senders and columns receivers. Each stands for a group of consecutive ranks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Matrix {
    ranks: usize,
    group_size: usize,
    cells: Vec<Traffic>,
}

impl Matrix {
    pub fn of(profile: &Profile, max_side: usize) -> Self {
        let ranks = profile.ranks;
        let group_size = ranks.div_ceil(max_side.max(1)).max(1);
        let side = ranks.div_ceil(group_size);
        let mut cells = vec![Traffic::default(); side * side];
        for pair in profile.pairs.iter().filter(|pair| pair.src.max(pair.dst).index() < ranks) {
            let (row, column) = (pair.src.index() / group_size, pair.dst.index() / group_size);
            cells[row * side + column].add(pair.traffic);
        }
        Self { ranks, group_size, cells }
    }

    pub fn side(&self) -> usize {
        self.ranks.div_ceil(self.group_size)
    }

    pub fn group_size(&self) -> usize {
        self.group_size
    }

    /// The ranks of a row or column below [`Self::side`].
    pub fn ranks(&self, group: usize) -> RangeInclusive<usize> {
        group * self.group_size..=((group + 1) * self.group_size).min(self.ranks) - 1
    }

    pub fn cell(&self, row: usize, column: usize) -> Traffic {
        self.cells[row * self.side() + column]
    }

    /// The greatest count and the most bytes of any cell.
    pub fn peak(&self) -> Traffic {
        self.cells.iter().fold(Traffic::default(), |peak, cell| Traffic {
            count: peak.count.max(cell.count),
            bytes: peak.bytes.max(cell.bytes),
        })
    }
}
