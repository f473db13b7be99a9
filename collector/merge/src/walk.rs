//! Cuts the work on one rank into stretches of time. Each has files of its own, so that idle cores can
//! take it, and a later merge of a running job can keep it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rankscope_trace::{Rank, TraceError, part_path};
use rankscope_work::{Share, Stretches};
use rustc_hash::FxHashMap;

use crate::parts::Part;
use crate::replay::{Gathered, Sink};

/// What a stretch gives besides its rows.
pub trait Piece: Clone + Default + Send {
    fn append(&mut self, later: Self);
}

impl Piece for () {
    fn append(&mut self, (): Self) {}
}

pub trait Walk: Sync {
    type State: Clone + Send;
    type Piece: Piece;

    fn start(&self) -> Self::State;
    /// Where to cut what is left, for at most so many stretches.
    fn cuts(&self, state: &Self::State, stretches: usize) -> Vec<u64>;
    /// To a cut, or else to the end. The state after it does not depend on the sink.
    fn advance(
        &self,
        state: &mut Self::State,
        until: Option<u64>,
        sink: &mut Sink,
    ) -> io::Result<Self::Piece>;
    /// For one stretch that is not the last.
    fn fork(&self, state: &mut Self::State) -> Self::State {
        state.clone()
    }
    /// Whether all that led to it stays as it is when the logs grow.
    fn is_final(&self, state: &Self::State) -> bool;
}

/// Where the stretches of a pass write.
pub struct Output<'a> {
    pub dir: &'a Path,
    /// For the files with a number, or else a closed one.
    pub sink: &'a (dyn Fn(Option<usize>) -> Result<Sink, TraceError> + Sync),
}

impl Output<'_> {
    fn failed(&self) -> impl Fn(io::Error) -> TraceError {
        |cause| TraceError::write(self.dir, cause)
    }

    /// For a rank that shares its part.
    pub fn whole<W: Walk>(&self, walk: &W, sink: &mut Sink) -> Result<W::Piece, TraceError> {
        walk.advance(&mut walk.start(), None, sink).map_err(self.failed())
    }

    /// For a rank that has `part` to itself. Returns what each stretch has gathered.
    pub fn in_stretches<W: Walk>(
        &self,
        walk: &W,
        part: &Part,
        shelf: Option<&Shelf<W::State, W::Piece>>,
        share: &Share,
    ) -> Result<(W::Piece, Vec<Gathered>), TraceError> {
        let rank = Rank(part.ranks.start);
        let fresh =
            || Kept { state: walk.start(), piece: W::Piece::default(), stretches: Vec::new() };
        let mut kept = shelf.and_then(|shelf| shelf.take(rank)).unwrap_or_else(fresh);
        let cuts = walk.cuts(&kept.state, part.files.len() - kept.stretches.len());
        let first_file = part.files.start + kept.stretches.len();
        let relay = Relay { walk, output: self, cuts: &cuts, first_file, keeps: shelf.is_some() };
        let (mut piece, mut stretches) = (kept.piece.clone(), kept.stretches.clone());
        for done in share.relay(&relay, &mut kept.state.clone(), cuts.len() + 1)? {
            if let Some(state) = done.final_start {
                kept = Kept { state, piece: piece.clone(), stretches: stretches.clone() };
            }
            piece.append(done.piece);
            stretches.push(done.gathered);
        }
        if let Some(shelf) = shelf {
            let earlier = first_file - part.files.start;
            shelf
                .exchange_files(&kept.stretches, earlier, part, self.dir)
                .map_err(self.failed())?;
            shelf.put(rank, kept);
        }
        Ok((piece, stretches))
    }
}

struct Relay<'a, W> {
    walk: &'a W,
    output: &'a Output<'a>,
    cuts: &'a [u64],
    first_file: usize,
    keeps: bool,
}

struct Done<W: Walk> {
    piece: W::Piece,
    gathered: Gathered,
    /// The state before the last stretch, if it is to be kept.
    final_start: Option<W::State>,
}

impl<W: Walk> Stretches for Relay<'_, W> {
    type State = W::State;
    type Result = Done<W>;
    type Error = TraceError;

    fn fork(&self, state: &mut W::State) -> W::State {
        self.walk.fork(state)
    }

    fn skim(&self, state: &mut W::State, number: usize) -> Result<(), TraceError> {
        let sink = &mut (self.output.sink)(None)?;
        self.walk
            .advance(state, Some(self.cuts[number]), sink)
            .map(drop)
            .map_err(self.output.failed())
    }

    fn work(&self, state: &mut W::State, number: usize) -> Result<Done<W>, TraceError> {
        let until = self.cuts.get(number).copied();
        let is_kept = self.keeps && until.is_none() && number > 0 && self.walk.is_final(state);
        let final_start = is_kept.then(|| state.clone());
        let mut sink = (self.output.sink)(Some(self.first_file + number))?;
        let piece = self.walk.advance(state, until, &mut sink).map_err(self.output.failed())?;
        Ok(Done { piece, gathered: sink.finish()?, final_start })
    }
}

/// A rank's first stretches, and the state after them.
struct Kept<S, P> {
    state: S,
    piece: P,
    stretches: Vec<Gathered>,
}

/// The stretches of one step that earlier merges of a running job have left.
pub struct Shelf<S, P> {
    dir: PathBuf,
    ranks: Mutex<FxHashMap<Rank, Kept<S, P>>>,
}

impl<S, P> Shelf<S, P> {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, ranks: Mutex::default() }
    }

    fn take(&self, rank: Rank) -> Option<Kept<S, P>> {
        self.ranks.lock().unwrap_or_else(PoisonError::into_inner).remove(&rank)
    }

    fn put(&self, rank: Rank, kept: Kept<S, P>) {
        self.ranks.lock().unwrap_or_else(PoisonError::into_inner).insert(rank, kept);
    }

    /// Gives the trace in `dir` the files of the `earlier` stretches, and takes those of the others.
    fn exchange_files(
        &self,
        stretches: &[Gathered],
        earlier: usize,
        part: &Part,
        dir: &Path,
    ) -> io::Result<()> {
        let own_dir = self.dir.join(part.ranks.start.to_string());
        for (number, stretch) in stretches.iter().enumerate() {
            for (table, _) in stretch.rows.iter().filter(|&(_, &rows)| rows > 0) {
                let shelved = part_path(&own_dir, table, number);
                let in_trace = part_path(dir, table, part.files.start + number);
                let (from, to) =
                    if number < earlier { (shelved, in_trace) } else { (in_trace, shelved) };
                // A table's first file may be there, without rows.
                let _ = fs::remove_file(&to);
                to.parent().map(fs::create_dir_all).transpose()?;
                fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop))?;
            }
        }
        Ok(())
    }
}
