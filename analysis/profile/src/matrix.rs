//! The communication matrix, shrunk to fit a screen.

use std::ops::RangeInclusive;

use rankscope_trace::Rank;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::Profile;
use crate::collectives::{Collectives, FlowRow};
use crate::messages::Traffic;

/// What a matrix counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum Transfers {
    /// Point-to-point.
    #[default]
    Messages,
    Collectives,
    Both,
}

/// Rows are senders and columns receivers. Each stands for a group of consecutive ranks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Matrix {
    ranks: usize,
    group_size: usize,
    cells: Vec<Traffic>,
}

impl Matrix {
    pub fn of(profile: &Profile, transfers: Transfers, max_side: usize) -> Self {
        let ranks = profile.ranks;
        let group_size = ranks.div_ceil(max_side.max(1)).max(1);
        let side = ranks.div_ceil(group_size);
        let mut matrix = Self { ranks, group_size, cells: vec![Traffic::default(); side * side] };
        if transfers != Transfers::Collectives {
            profile.pairs.iter().for_each(|pair| matrix.add(pair.src, pair.dst, pair.traffic));
        }
        if transfers != Transfers::Messages {
            matrix.add_collectives(&profile.collectives);
        }
        matrix
    }

    fn add(&mut self, src: Rank, dst: Rank, traffic: Traffic) {
        if src.max(dst).index() < self.ranks {
            let at = src.index() / self.group_size * self.side() + dst.index() / self.group_size;
            self.cells[at].add(traffic);
        }
    }

    /// What goes to all members is added once for each column, however many ranks that has.
    fn add_collectives(&mut self, collectives: &Collectives) {
        let size = self.group_size;
        let column = |rank: &Rank| rank.index() / size;
        for flows in collectives.flows.chunk_by(|a, b| a.comm == b.comm) {
            let mut groups = collectives.groups[&flows[0].comm].clone();
            groups.iter_mut().for_each(|group| group.sort_unstable());
            let columns = groups
                .each_ref()
                .map(|group| Vec::from_iter(group.chunk_by(|a, b| column(a) == column(b))));
            for &FlowRow { src, dst, traffic, .. } in flows {
                if let Some(dst) = dst {
                    self.add(src, dst, traffic);
                    continue;
                }
                let is_to_second = !groups[1].is_empty() && groups[0].binary_search(&src).is_ok();
                for members in &columns[usize::from(is_to_second)] {
                    let others =
                        (members.len() - usize::from(members.binary_search(&src).is_ok())) as u64;
                    let [count, bytes] =
                        [traffic.count, traffic.bytes].map(|it| it.saturating_mul(others));
                    self.add(src, members[0], Traffic { count, bytes });
                }
            }
        }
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
