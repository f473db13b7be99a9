//! Rows that can be searched by rank and time without fitting in memory.

use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use lru::LruCache;
use rankscope_query::Window;
use rankscope_trace::{Rank, Table, View};
use rayon::prelude::*;

use crate::Result;
use crate::rows::{Timed, thread_bit};

const PIECE_ROWS: usize = 1 << 10;
const TABLE_CACHE_BYTES: usize = 48 << 20;
/// Pieces this near to one that is asked for are likely to be next.
const NEAR: usize = 2;

/// A few consecutive rows of one rank.
pub struct Piece<S> {
    block: usize,
    /// Its place in the block.
    number: usize,
    pub rows: Range<usize>,
    rank: Rank,
    /// Covers the rows' ends too, which a chunk's statistics do not: a call may start long before
    /// the window that shows it.
    pub extent: Window,
    /// The [`thread_bit`] of each row.
    pub threads: u64,
    pub summary: S,
}

/// Cuts a block into pieces. `runs` are all its rows, and each has one rank.
pub fn cut<'a, T: Timed, S>(
    block: usize,
    runs: impl Iterator<Item = &'a [T]>,
    summarise: impl Fn(&[T]) -> S,
) -> Vec<Piece<S>> {
    let mut pieces = Vec::<Piece<S>>::new();
    for rows in runs.flat_map(|rows| rows.chunks(PIECE_ROWS)) {
        let first = pieces.last().map_or(0, |last| last.rows.end);
        let (rank, _, extent) = rows[0].place();
        pieces.push(Piece {
            block,
            number: pieces.len(),
            rows: first..first + rows.len(),
            rank,
            extent: rows.iter().map(T::extent).fold(extent, Window::hull),
            threads: rows.iter().fold(0, |bits, row| bits | thread_bit(row.place().1)),
            summary: summarise(rows),
        });
    }
    pieces.sort_by_key(|piece| piece.rank);
    pieces
}

/// Takes the number of a block.
type Reader<T> = Box<dyn Fn(usize) -> Result<Vec<T>> + Send + Sync>;

pub struct Source<T, S> {
    /// The ranks that each block may hold.
    pub blocks: Vec<RangeInclusive<Rank>>,
    pub index: Reader<Piece<S>>,
    pub read: Reader<T>,
    pub cache_bytes: usize,
}

struct Block<S> {
    pieces: OnceLock<Vec<Piece<S>>>,
    /// Held while it is decoded, so that two threads do not both do that.
    reading: Mutex<()>,
}

struct Cache<T> {
    /// By block and piece.
    pieces: LruCache<(usize, usize), Arc<[T]>>,
    rows: usize,
}

pub struct Store<T, S = ()> {
    source: Source<T, S>,
    blocks: Vec<Block<S>>,
    by_rank: Vec<Vec<usize>>,
    cache: Mutex<Cache<T>>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T: Timed + View, S: Send + Sync + 'static> Store<T, S> {
    /// The index is made from the columns of `K` alone.
    pub fn of_table<K>(table: &Table<T>, ranks: usize, summarise: fn(&[K]) -> S) -> Self
    where
        K: Timed + View<Row = T::Row>,
    {
        let blocks = table.chunks().iter().map(|chunk| chunk.ranks.clone()).collect();
        let (keys, table) = (table.view::<K>(), table.clone());
        let index = Box::new(move |block| {
            let rows = keys.read(&keys.chunks()[block])?;
            Ok(cut(block, rows.chunk_by(|a, b| a.place().0 == b.place().0), summarise))
        });
        let read = Box::new(move |block| table.read(&table.chunks()[block]));
        Self::new(Source { blocks, index, read, cache_bytes: TABLE_CACHE_BYTES }, ranks)
    }
}

impl<T: Timed, S: Send + Sync> Store<T, S> {
    pub fn new(source: Source<T, S>, ranks: usize) -> Self {
        let mut by_rank = vec![Vec::new(); ranks];
        let mut blocks = Vec::new();
        for holds in &source.blocks {
            let up_to_last = by_rank.iter_mut().take(holds.end().index().saturating_add(1));
            up_to_last.skip(holds.start().index()).for_each(|of_rank| of_rank.push(blocks.len()));
            blocks.push(Block { pieces: OnceLock::new(), reading: Mutex::new(()) });
        }
        let cache = Mutex::new(Cache { pieces: LruCache::unbounded(), rows: 0 });
        Self { source, blocks, by_rank, cache }
    }

    /// The rank's pieces, in the order of the rows.
    pub fn pieces(&self, rank: Rank) -> Result<impl DoubleEndedIterator<Item = &Piece<S>>> {
        let blocks = self.by_rank.get(rank.index()).into_iter().flatten();
        let indexed = |&block: &usize| self.blocks[block].pieces.get();
        let missing = Vec::from_iter(blocks.clone().filter(|block| indexed(block).is_none()));
        missing.into_par_iter().try_for_each(|&block| self.index(block))?;
        Ok(blocks.filter_map(indexed).flat_map(move |pieces| {
            let first = pieces.partition_point(|piece| piece.rank < rank);
            &pieces[first..pieces.partition_point(|piece| piece.rank <= rank)]
        }))
    }

    /// Visits the rank's rows that overlap the window.
    pub fn visit(&self, rank: Rank, during: Window, mut visit: impl FnMut(&T)) -> Result<()> {
        for piece in self.pieces(rank)?.filter(|piece| piece.extent.overlaps(during)) {
            let rows = self.rows(piece)?;
            rows.iter().filter(|row| row.extent().overlaps(during)).for_each(&mut visit);
        }
        Ok(())
    }

    /// The first answer that `search` gives for one of these pieces.
    pub fn search<'a, A>(
        &'a self,
        mut pieces: impl Iterator<Item = &'a Piece<S>>,
        search: impl Fn(&[T]) -> Option<A>,
    ) -> Result<Option<A>> {
        pieces.find_map(|piece| self.rows(piece).map(|rows| search(&rows)).transpose()).transpose()
    }

    pub fn rows(&self, wanted: &Piece<S>) -> Result<Arc<[T]>> {
        let key = (wanted.block, wanted.number);
        let cached = || lock(&self.cache).pieces.get(&key).cloned();
        if let Some(rows) = cached() {
            return Ok(rows);
        }
        let block = &self.blocks[wanted.block];
        let _reading = lock(&block.reading);
        if let Some(rows) = cached() {
            return Ok(rows);
        }
        let rows = (self.source.read)(wanted.block)?;
        // The rows are missing only if the file was replaced since it was indexed.
        let rows_of =
            |piece: &Piece<S>| Arc::from(rows.get(piece.rows.clone()).unwrap_or_default());
        let pieces = block.pieces.get().into_iter().flatten();
        let pieces = Vec::from_iter(pieces.map(|piece| (piece.number, rows_of(piece))));
        let mut cache = lock(&self.cache);
        cache.shrink_to(self.source.cache_bytes / size_of::<T>());
        for (number, rows) in pieces {
            cache.put((wanted.block, number), rows, number.abs_diff(wanted.number) <= NEAR);
        }
        Ok(cache.pieces.get(&key).cloned().unwrap_or_default())
    }

    pub fn forget_rows(&self) {
        lock(&self.cache).shrink_to(0);
    }

    fn index(&self, number: usize) -> Result<()> {
        let block = &self.blocks[number];
        let _reading = lock(&block.reading);
        if block.pieces.get().is_none() {
            let _ = block.pieces.set((self.source.index)(number)?);
        }
        Ok(())
    }
}

impl<T> Cache<T> {
    /// A piece that only came along with its block is the first to go.
    fn put(&mut self, key: (usize, usize), rows: Arc<[T]>, is_near: bool) {
        if !self.pieces.contains(&key) {
            self.rows += rows.len();
            self.pieces.put(key, rows);
            if !is_near {
                self.pieces.demote(&key);
            }
        }
    }

    /// Once past the limit it goes well below, which leaves room for several blocks.
    fn shrink_to(&mut self, most_rows: usize) {
        let goal = if self.rows > most_rows { most_rows / 4 * 3 } else { most_rows };
        while self.rows > goal
            && let Some((_, rows)) = self.pieces.pop_lru()
        {
            self.rows -= rows.len();
        }
    }
}
