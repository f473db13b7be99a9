//! A table that can be searched by rank and time without fitting in memory.

use std::ops::Range;
use std::sync::Arc;

use rankscope_trace::{Chunk, Rank, Row, Table, Trace, TraceError};
use rustc_hash::FxHashMap;

use super::Window;
use crate::profile::fold_chunks;

const PIECE_ROWS: usize = 1 << 10;
/// About 200 MB of calls, the widest rows.
const CACHED_PIECES: usize = 1 << 10;

pub trait Timed: Row {
    /// The columns that the opening scan reads.
    const SCANNED: &[&str];
    fn rank(&self) -> Rank;
    fn thread(&self) -> u32;
    fn extent(&self) -> Window;
}

/// A few consecutive rows of one rank.
pub struct Piece {
    chunk: usize,
    rows: Range<usize>,
    /// Covers the rows' ends too, which a chunk's statistics do not: a call may start long before
    /// the window that shows it.
    pub extent: Window,
    /// One bit for each thread's number, modulo 64.
    threads: u64,
}

impl Piece {
    fn of<R: Timed>(rows: &[R], first_row: usize) -> Self {
        Self {
            chunk: 0,
            rows: first_row..first_row + rows.len(),
            extent: rows.iter().map(R::extent).fold(rows[0].extent(), Window::hull),
            threads: rows.iter().fold(0, |bits, row| bits | 1 << (row.thread() % 64)),
        }
    }

    pub fn may_hold(&self, thread: u32) -> bool {
        self.threads & 1 << (thread % 64) != 0
    }
}

struct Cached<R> {
    rows: Arc<[R]>,
    /// 0 until it is asked for, so that a piece that only came along with its chunk goes first.
    last_use: u64,
}

pub struct Store<R> {
    table: Table<R>,
    pieces: Vec<Piece>,
    by_rank: FxHashMap<Rank, Vec<usize>>,
    cache: FxHashMap<usize, Cached<R>>,
    uses: u64,
}

impl<R: Timed> Store<R> {
    /// Scans the table once. `combine` gets the digest of each piece, in the order of their ids.
    pub fn index<Digest: Send>(
        table: Table<R>,
        digest: impl Fn(&[R]) -> Digest + Sync,
        mut combine: impl FnMut(Digest),
    ) -> Result<Self, TraceError> {
        let cut = |chunk: &Chunk| {
            let (mut found, mut first_row) = (Vec::new(), 0);
            table.scan_chunk(chunk, Some(R::SCANNED), |batch| {
                let of_one_rank = batch.chunk_by(|a, b| a.rank() == b.rank());
                for rows in of_one_rank.flat_map(|rows| rows.chunks(PIECE_ROWS)) {
                    found.push((rows[0].rank(), Piece::of(rows, first_row), digest(rows)));
                    first_row += rows.len();
                }
            })?;
            Ok(found)
        };
        let (mut pieces, mut by_rank) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
        let mut chunk = 0;
        fold_chunks(&table, cut, |found| {
            for (rank, piece, digest) in found {
                by_rank.entry(rank).or_default().push(pieces.len());
                pieces.push(Piece { chunk, ..piece });
                combine(digest);
            }
            chunk += 1;
        })?;
        Ok(Self { table, pieces, by_rank, cache: FxHashMap::default(), uses: 0 })
    }

    pub fn open(trace: &Trace) -> Result<Self, TraceError> {
        Self::index(trace.table()?, |_| (), |()| ())
    }

    /// The ids of the rank's pieces that `wanted` accepts, in the table's order.
    pub fn find(&self, rank: Rank, wanted: impl Fn(&Piece) -> bool) -> Vec<usize> {
        let of_rank = self.by_rank.get(&rank).into_iter().flatten();
        of_rank.copied().filter(|&id| wanted(&self.pieces[id])).collect()
    }

    /// Visits the rank's rows that overlap the window.
    pub fn visit(
        &mut self,
        rank: Rank,
        window: Window,
        mut visit: impl FnMut(&R),
    ) -> Result<(), TraceError> {
        for id in self.find(rank, |piece| piece.extent.overlaps(window)) {
            self.rows(id)?.iter().filter(|row| row.extent().overlaps(window)).for_each(&mut visit);
        }
        Ok(())
    }

    /// The first answer that `search` gives for one of these pieces.
    pub fn search<T>(
        &mut self,
        ids: impl IntoIterator<Item = usize>,
        search: impl Fn(&[R]) -> Option<T>,
    ) -> Result<Option<T>, TraceError> {
        ids.into_iter()
            .find_map(|id| self.rows(id).map(|rows| search(&rows)).transpose())
            .transpose()
    }

    pub fn rows(&mut self, id: usize) -> Result<Arc<[R]>, TraceError> {
        if !self.cache.contains_key(&id) {
            self.make_room();
            self.load_chunk(self.pieces[id].chunk)?;
        }
        self.uses += 1;
        let cached = self.cache.get_mut(&id).expect("loading a chunk caches all of its pieces");
        cached.last_use = self.uses;
        Ok(cached.rows.clone())
    }

    fn load_chunk(&mut self, chunk: usize) -> Result<(), TraceError> {
        let rows = self.table.read_chunk(&self.table.chunks()[chunk], None)?;
        let first = self.pieces.partition_point(|piece| piece.chunk < chunk);
        for (id, piece) in (first..).zip(&self.pieces[first..]) {
            if piece.chunk != chunk {
                break;
            }
            // The rows are missing only if the file was replaced since it was scanned.
            let rows = rows.get(piece.rows.clone()).unwrap_or_default();
            self.cache.entry(id).or_insert_with(|| Cached { rows: rows.into(), last_use: 0 });
        }
        Ok(())
    }

    fn make_room(&mut self) {
        let Some(excess @ 1..) = self.cache.len().checked_sub(CACHED_PIECES) else { return };
        let mut by_age: Vec<_> = self.cache.iter().map(|(&id, at)| (at.last_use, id)).collect();
        by_age.sort_unstable();
        for (_, id) in &by_age[..excess] {
            self.cache.remove(id);
        }
    }
}
