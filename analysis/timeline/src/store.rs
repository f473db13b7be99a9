//! Rows that can be searched by rank and time without fitting in memory.

use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rankscope_trace::{Rank, Row, Table, TraceError};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use rankscope_query::Window;

const PIECE_ROWS: usize = 1 << 10;
const TABLE_CACHE_BYTES: usize = 48 << 20;
/// Pieces this near to one that is asked for are likely to be next.
const NEAR: usize = 2;

pub trait Timed: Copy + Send + Sync + 'static {
    /// For a table, the columns that its index is made from.
    const SCANNED: &[&str] = &[];
    fn rank(&self) -> Rank;
    fn thread(&self) -> u32;
    fn extent(&self) -> Window;
}

/// A few consecutive rows of one rank.
pub struct Piece<S> {
    block: usize,
    number: usize,
    rows: Range<usize>,
    rank: Rank,
    /// Covers the rows' ends too, which a chunk's statistics do not: a call may start long before
    /// the window that shows it.
    pub extent: Window,
    /// One bit for each thread's number, modulo 64.
    threads: u64,
    pub summary: S,
}

impl<S> Piece<S> {
    pub fn may_hold(&self, thread: u32) -> bool {
        self.threads & 1 << (thread % 64) != 0
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }
}

/// Reads a block. If the flag is set, only an index is wanted.
pub type Read<T> = Box<dyn Fn(usize, bool) -> Result<Vec<T>, TraceError> + Send + Sync>;

pub type Summarise<T, S> = Box<dyn Fn(&[T]) -> S + Send + Sync>;
/// A block, and a piece of it.
type Key = (usize, usize);

pub struct Source<T, S> {
    /// The ranks that each block may hold.
    pub blocks: Vec<RangeInclusive<Rank>>,
    pub read: Read<T>,
    pub summarise: Summarise<T, S>,
    /// Rows of different threads get different pieces.
    pub parts_threads: bool,
    pub cache_bytes: usize,
}

struct Block<S> {
    pieces: OnceLock<Vec<Piece<S>>>,
    /// Held while it is decoded, so that two threads do not both do that.
    reading: Mutex<()>,
}

struct Cache<T> {
    /// Each with its last use; 0 for a piece that only came along with its block.
    pieces: FxHashMap<Key, (Arc<[T]>, u64)>,
    rows: usize,
    uses: u64,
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

impl<T: Timed + Row, S: Send + Sync + 'static> Store<T, S> {
    pub fn of_table(table: Arc<Table<T>>, ranks: usize, summarise: fn(&[T]) -> S) -> Self {
        let source = Source {
            blocks: table.chunks().iter().map(|chunk| chunk.ranks.clone()).collect(),
            read: Box::new(move |block, for_index| {
                table.read_chunk(&table.chunks()[block], for_index.then_some(T::SCANNED))
            }),
            summarise: Box::new(summarise),
            parts_threads: false,
            cache_bytes: TABLE_CACHE_BYTES,
        };
        Self::new(source, ranks)
    }
}

impl<T: Timed, S: Send + Sync> Store<T, S> {
    pub fn new(source: Source<T, S>, ranks: usize) -> Self {
        let mut by_rank = vec![Vec::new(); ranks];
        for (block, holds) in source.blocks.iter().enumerate() {
            let holders = by_rank
                .iter_mut()
                .take(holds.end().index().saturating_add(1))
                .skip(holds.start().index());
            holders.for_each(|blocks| blocks.push(block));
        }
        let blocks = source
            .blocks
            .iter()
            .map(|_| Block { pieces: OnceLock::new(), reading: Mutex::new(()) })
            .collect();
        Self {
            source,
            blocks,
            by_rank,
            cache: Mutex::new(Cache { pieces: FxHashMap::default(), rows: 0, uses: 0 }),
        }
    }

    /// The rank's pieces, in the order of the rows.
    pub fn pieces(
        &self,
        rank: Rank,
    ) -> Result<impl DoubleEndedIterator<Item = &Piece<S>> + Clone, TraceError> {
        let blocks = self.by_rank.get(rank.index()).map_or(&[][..], Vec::as_slice);
        let missing: Vec<_> =
            blocks.iter().filter(|&&block| self.blocks[block].pieces.get().is_none()).collect();
        missing.into_par_iter().try_for_each(|&block| self.index(block))?;
        Ok(blocks.iter().filter_map(|&block| self.blocks[block].pieces.get()).flat_map(
            move |pieces| {
                &pieces[pieces.partition_point(|it| it.rank < rank)
                    ..pieces.partition_point(|it| it.rank <= rank)]
            },
        ))
    }

    /// Visits the rank's rows that overlap the window.
    pub fn visit(
        &self,
        rank: Rank,
        window: Window,
        mut visit: impl FnMut(&T),
    ) -> Result<(), TraceError> {
        for piece in self.pieces(rank)?.filter(|piece| piece.extent.overlaps(window)) {
            self.rows(piece)?
                .iter()
                .filter(|row| row.extent().overlaps(window))
                .for_each(&mut visit);
        }
        Ok(())
    }

    /// The first answer that `search` gives for one of these pieces.
    pub fn search<'a, A>(
        &'a self,
        mut pieces: impl Iterator<Item = &'a Piece<S>>,
        search: impl Fn(&[T]) -> Option<A>,
    ) -> Result<Option<A>, TraceError> {
        pieces.find_map(|piece| self.rows(piece).map(|rows| search(&rows)).transpose()).transpose()
    }

    pub fn rows(&self, piece: &Piece<S>) -> Result<Arc<[T]>, TraceError> {
        let (cached, block) =
            (|| lock(&self.cache).get((piece.block, piece.number)), &self.blocks[piece.block]);
        if let Some(rows) = cached() {
            return Ok(rows);
        }
        let _reading = lock(&block.reading);
        if let Some(rows) = cached() {
            return Ok(rows);
        }
        let rows = (self.source.read)(piece.block, false)?;
        // The rows are missing only if the file was replaced since it was indexed.
        let rows_of =
            |piece: &Piece<S>| Arc::<[T]>::from(rows.get(piece.rows.clone()).unwrap_or_default());
        let all: Vec<_> =
            block.pieces.get().into_iter().flatten().map(|it| (it.number, rows_of(it))).collect();
        let mut cache = lock(&self.cache);
        cache.shrink_to(self.source.cache_bytes / size_of::<T>());
        for (number, rows) in all {
            cache.put((piece.block, number), rows, number.abs_diff(piece.number) <= NEAR);
        }
        Ok(cache.get((piece.block, piece.number)).unwrap_or_default())
    }

    pub fn forget_rows(&self) {
        lock(&self.cache).shrink_to(0);
    }

    fn index(&self, block: usize) -> Result<(), TraceError> {
        let _reading = lock(&self.blocks[block].reading);
        if self.blocks[block].pieces.get().is_some() {
            return Ok(());
        }
        let (rows, mut pieces) = ((self.source.read)(block, true)?, Vec::<Piece<S>>::new());
        let belong_together = |a: &T, b: &T| {
            a.rank() == b.rank() && (!self.source.parts_threads || a.thread() == b.thread())
        };
        for rows in rows.chunk_by(belong_together).flat_map(|rows| rows.chunks(PIECE_ROWS)) {
            let first = pieces.last().map_or(0, |last| last.rows.end);
            pieces.push(Piece {
                block,
                number: pieces.len(),
                rows: first..first + rows.len(),
                rank: rows[0].rank(),
                extent: rows.iter().map(T::extent).fold(rows[0].extent(), Window::hull),
                threads: rows.iter().fold(0, |bits, row| bits | 1 << (row.thread() % 64)),
                summary: (self.source.summarise)(rows),
            });
        }
        pieces.sort_by_key(|piece| piece.rank);
        self.blocks[block].pieces.get_or_init(|| pieces);
        Ok(())
    }
}

impl<T> Cache<T> {
    fn get(&mut self, key: Key) -> Option<Arc<[T]>> {
        let (rows, last_use) = self.pieces.get_mut(&key)?;
        self.uses += 1;
        *last_use = self.uses;
        Some(Arc::clone(rows))
    }

    fn put(&mut self, key: Key, rows: Arc<[T]>, is_near: bool) {
        self.pieces.entry(key).or_insert_with(|| {
            self.rows += rows.len();
            (rows, if is_near { self.uses } else { 0 })
        });
    }

    /// Once past the limit it goes well below, so that this is rare.
    fn shrink_to(&mut self, most_rows: usize) {
        if self.rows <= most_rows {
            return;
        }
        let mut by_age: Vec<_> =
            self.pieces.iter().map(|(&key, (_, last_use))| (*last_use, key)).collect();
        by_age.sort_unstable_by(|a, b| b.cmp(a));
        while let Some((_, key)) = by_age.pop().filter(|_| self.rows > most_rows / 4 * 3) {
            self.rows -= self.pieces.remove(&key).map_or(0, |(rows, _)| rows.len());
        }
    }
}
