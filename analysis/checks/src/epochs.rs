//! Follows each rank's epochs on each window: which calls they forbid, and what is open at the end.

use std::collections::BTreeMap;

use rankscope_calls::{Class, Detail, Function, Role};
use rankscope_graph::{CallId, Loader};
use rankscope_trace::rows::{Partner, WindowCall};
use rankscope_trace::{Rank, TraceError};
use rustc_hash::FxHashMap;

/// Each is the number of the call that opened it.
#[derive(Default)]
pub struct Open {
    /// By target; `None` for all.
    pub locks: BTreeMap<Option<Rank>, Lock>,
    pub start: Option<u64>,
    pub post: Option<u64>,
    /// A fence has come, which one-sided calls may follow.
    is_fenced: bool,
    /// The first of those. Only they make it an epoch.
    fenced_access: Option<u64>,
    /// A faulty call leaves the state unknown.
    has_erred: bool,
}

#[derive(Clone, Copy)]
pub struct Lock {
    pub call: u64,
    pub is_exclusive: bool,
}

pub struct Breach {
    pub row: WindowCall,
    /// Follows the call in a sentence, and is followed by the other call if there is one.
    pub text: &'static str,
    pub other: Option<u64>,
}

#[derive(Default)]
pub struct Epochs {
    /// By window and rank.
    pub open: BTreeMap<(u32, Rank), Open>,
    /// The first on each window and rank.
    pub breaches: Vec<Breach>,
    /// Of each `MPI_Win_start` and `MPI_Win_post`, in order.
    groups: FxHashMap<CallId, Vec<Rank>>,
    /// By window, origin and target: how many posts, starts and completions there were.
    pub rounds: FxHashMap<(u32, Rank, Rank), [u64; 3]>,
    /// By rank and thread: its last call on a window that was not idle, if it has made any at all.
    pub last_busy: FxHashMap<(Rank, u32), Option<u64>>,
}

pub const POSTS: usize = 0;
pub const STARTS: usize = 1;
pub const COMPLETIONS: usize = 2;

type Verdict = Result<(), (&'static str, Option<u64>)>;

fn forbid(other: Option<u64>, text: &'static str) -> Verdict {
    other.map_or(Ok(()), |call| Err((text, Some(call))))
}

fn require(holds: bool, text: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err((text, None)) }
}

impl Epochs {
    pub fn of(loader: &Loader) -> Result<Self, TraceError> {
        let (mut epochs, table) = (Self::default(), loader.trace.table::<WindowCall>()?);
        if table.rows() == 0 {
            return Ok(epochs);
        }
        loader.trace.table::<Partner>()?.for_each(|row| {
            row.call
                .inspect(|&call| epochs.groups.entry((row.rank, call)).or_default().push(row.peer));
        })?;
        epochs.groups.values_mut().for_each(|group| group.sort_unstable());
        let is_whole = |rank: Rank| {
            loader.meta.ranks.get(rank.index()).is_some_and(|info| info.has_every_call)
        };
        table.for_each(|row| {
            let last = epochs.last_busy.entry((row.rank, row.thread)).or_default();
            *last = if row.idle { *last } else { Some(row.call) };
            if let Some(function) = loader.function(row.function).filter(|_| is_whole(row.rank)) {
                epochs.pass(function, row);
            }
        })?;
        Ok(epochs)
    }

    pub fn group(&self, call: CallId) -> &[Rank] {
        self.groups.get(&call).map_or(&[], Vec::as_slice)
    }

    fn pass(&mut self, function: &Function, row: &WindowCall) {
        let &WindowCall { rank, object, call, .. } = row;
        if function.has(Role::Dest) && row.target.is_none() {
            return;
        }
        let open = self.open.entry((object, rank)).or_default();
        let group = |call: Option<u64>| {
            call.and_then(|call| self.groups.get(&(rank, call))).map_or(&[][..], Vec::as_slice)
        };
        if let (Err((text, other)), false) =
            (open.judge(function, row, group(open.start)), open.has_erred)
        {
            open.has_erred = true;
            self.breaches.push(Breach { row: *row, text, other });
        }
        let (counted, peers) = match function.detail {
            _ if row.failed => return,
            Detail::WinPost => (POSTS, group(Some(call))),
            Detail::WinStart => (STARTS, group(Some(call))),
            Detail::WinComplete if row.returned => (COMPLETIONS, group(open.start)),
            _ => (0, &[][..]),
        };
        for &peer in peers {
            let pair = if counted == POSTS { (object, peer, rank) } else { (object, rank, peer) };
            self.rounds.entry(pair).or_default()[counted] += 1;
        }
        open.apply(function, row, group(open.start));
    }
}

impl Open {
    fn lock_on(&self, target: Option<Rank>) -> Option<u64> {
        let on_it = self.locks.get(&None).or(self.locks.get(&target));
        on_it.or(self.locks.values().next().filter(|_| target.is_none())).map(|lock| lock.call)
    }

    fn covers(&self, target: Option<Rank>, started: &[Rank]) -> bool {
        self.lock_on(target).is_some()
            || target.is_some_and(|target| started.binary_search(&target).is_ok())
    }

    /// The call that began what is not complete.
    pub fn unfinished(&self) -> Option<u64> {
        self.lock_on(None)
            .or(self.start)
            .or(self.post)
            .or(self.fenced_access)
            .filter(|_| !self.has_erred)
    }

    fn judge(&self, function: &Function, row: &WindowCall, started: &[Rank]) -> Verdict {
        const IN_EPOCH: &str = "inside the epoch of";
        const UNFENCED: &str = "before a fence has completed";
        match function.detail {
            _ if function.is_one_sided() => require(
                self.covers(row.target, started) || self.is_fenced,
                "outside an epoch: no fence, lock or MPI_Win_start has opened one to its target",
            ),
            Detail::Lock => forbid(self.lock_on(row.target).or(self.start), IN_EPOCH)
                .and(forbid(self.fenced_access, UNFENCED)),
            Detail::WinStart => forbid(self.lock_on(None).or(self.start), IN_EPOCH)
                .and(forbid(self.fenced_access, UNFENCED)),
            Detail::WinPost => forbid(self.post, IN_EPOCH),
            Detail::Fence => forbid(self.lock_on(None).or(self.start).or(self.post), IN_EPOCH),
            Detail::Unlock => {
                require(self.locks.contains_key(&row.target), "without holding that lock")
            }
            Detail::Flush | Detail::FlushLocal => {
                require(self.lock_on(row.target).is_some(), "without holding a lock on its target")
            }
            Detail::WinComplete => {
                require(self.start.is_some(), "without an MPI_Win_start before it")
            }
            Detail::WinWait | Detail::WinTest => {
                require(self.post.is_some(), "without an MPI_Win_post before it")
            }
            _ if matches!(function.class, Class::FreeObject(_)) => {
                forbid(self.fenced_access, UNFENCED).and(forbid(self.unfinished(), IN_EPOCH))
            }
            _ => Ok(()),
        }
    }

    fn apply(&mut self, function: &Function, row: &WindowCall, started: &[Rank]) {
        match function.detail {
            Detail::Lock => {
                _ = self
                    .locks
                    .insert(row.target, Lock { call: row.call, is_exclusive: row.exclusive })
            }
            Detail::WinStart => self.start = Some(row.call),
            Detail::WinPost => self.post = Some(row.call),
            _ if !row.returned => {}
            _ if function.is_one_sided() && !self.covers(row.target, started) => {
                _ = self.fenced_access.get_or_insert(row.call)
            }
            Detail::Fence => (self.is_fenced, self.fenced_access) = (!row.last, None),
            Detail::Unlock => _ = self.locks.remove(&row.target),
            Detail::WinComplete => self.start = None,
            Detail::WinWait | Detail::WinTest => self.post = None,
            _ if matches!(function.class, Class::FreeObject(_)) => *self = Self::default(),
            _ => {}
        }
    }
}
