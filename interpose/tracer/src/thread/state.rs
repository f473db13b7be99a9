//! What a thread remembers from call to call, and during one.

use rankscope_guest::mpi::{Handle, StatusStorage};
use rankscope_guest::os::counters::Counters;
use rankscope_guest::os::{Stack, clock};
use rankscope_rawlog::Written;
use rankscope_rawlog::event::{Entry, Envelope, Marker};
use rustc_hash::FxHashMap;

use super::cpu_waits::CpuWaits;
use super::folds::{Done, FileFolds};
use super::lists::RequestLists;
use super::polls::PollHistory;
use super::stream::Stream;
use super::waits::Waits;
use crate::buffers::Begun;
use crate::handles::HandleCaches;
use crate::log::LogError;
use crate::misuse::Finding;
use crate::sites::SiteFinder;
use crate::tracer::Tracer;

pub const MEMO_BITS: u32 = 8;
pub const TEMPLATES: usize = 64;
pub const LIST_MEMO_BITS: u32 = 5;
/// The exit of a call with so many requests fits into a block that has room.
pub const MOST_LISTED: usize = 16;

/// A recent call, for the short cut in `record::repeat`.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Memo {
    pub key: [u64; 6],
    /// The epoch and the block in which the rest is true.
    pub stamp: u64,
    pub symbol: u32,
    pub shape: u32,
    /// The last exit of this call, as its length and words, and its number.
    pub exit: [u64; 7],
    pub exit_shape: u32,
}

/// A recent send or receive, whatever its tag.
#[derive(Clone, Copy, Default)]
pub struct Template {
    pub key: [u64; 6],
    pub epoch: u64,
    pub symbol: u32,
    /// Its entry's record.
    pub length: u32,
    pub words: [u64; 8],
}

/// A recent call with a list of requests, for `record::repeat_list`.
#[derive(Clone)]
pub struct ListMemo {
    /// As in a [`Memo`], the stamp and the symbol; then the site and the number of requests.
    pub key: (u64, usize, u32, usize),
    pub handles: [u64; MOST_LISTED],
    pub shape: u32,
    /// The last exit of this call, and its number.
    pub exit: [u64; 2 + 4 * MOST_LISTED],
    pub exit_length: usize,
    pub exit_shape: u32,
}

impl ListMemo {
    const NONE: Self = Self {
        key: (0, 0, 0, 0),
        handles: [0; _],
        shape: 0,
        exit: [0; _],
        exit_length: 0,
        exit_shape: 0,
    };
}

/// What a call needs from its entry to its exit.
#[derive(Default)]
pub struct Scratch {
    pub entry: Entry,
    pub written: Written,
    /// The entry's record.
    pub words: Vec<u64>,
    /// The handles as they were at the entry, since completion overwrites them.
    pub handles: Vec<u64>,
    /// The receive behind each of those handles, while the tallies have lent it out.
    pub receives: Vec<Option<Envelope>>,
    /// Stands in for the statuses that the program ignores.
    pub statuses: Vec<StatusStorage>,
    /// The handle that the call frees, and the tracer's number for it.
    pub freed: Option<(Handle, u32)>,
    /// Any handle that the call frees.
    pub given_up: Option<Handle>,
    /// What the call's success would disprove.
    pub doubted: Option<Finding>,
    /// Under `--buffers`.
    pub buffers: Option<Begun>,
    /// The program made this call, as opposed to MPI itself or another tool.
    pub by_program: bool,
    /// When a call that changes the tracer's state was entered, even if it is not logged.
    pub entered: u64,
    pub logged: bool,
}

impl Scratch {
    /// What `record::begin` would have left for a call that took the short cut.
    pub fn for_repeated_call(mut self: Box<Self>, handle: u64) -> Box<Self> {
        (self.by_program, self.logged) = (true, true);
        self.handles.clear();
        self.handles.push(handle);
        self
    }
}

pub struct OpenCall {
    pub sp: usize,
    pub pc: usize,
    pub logged: bool,
    /// It is a call of MPI-IO.
    pub uses_files: bool,
}

pub struct Thread {
    pub tracer: &'static Tracer,
    pub stream: Stream,
    pub sites: SiteFinder,
    pub handles: HandleCaches,
    pub memos: [Memo; 1 << MEMO_BITS],
    pub templates: [Template; TEMPLATES],
    pub list_memos: Vec<ListMemo>,
    pub lists: RequestLists,
    pub polls: PollHistory,
    pub waits: Waits,
    /// A hash of each of its last few different reads of windows.
    pub looks: [u64; 8],
    /// When it entered the last call that completed an access to a window.
    pub completed_ticks: u64,
    file_folds: FileFolds,
    cpu_waits: CpuWaits,
    /// The calls in progress, outermost first.
    pub open: Vec<OpenCall>,
    /// The stack pointer of a call in progress that took the short cut, and is not in `open`; else 0.
    pub repeating: usize,
    /// That call's return address. Each empty poll clears it, and so can tell if such a call came between.
    pub repeating_pc: usize,
    /// Taken by a call for as long as MPI may write to it.
    pub spare: Option<Box<Scratch>>,
    pub words: Vec<u64>,
    pub region_ids: FxHashMap<Vec<u8>, u32>,
    /// The regions that end without their name, each after the stack that it is on.
    pub pushed: Vec<(usize, u32)>,
    /// The correlation of its last call to a GPU.
    pub last_launch: Option<u32>,
    pub counters: Option<Counters>,
}

impl Thread {
    pub(super) fn new(tracer: &'static Tracer) -> Result<Self, LogError> {
        Ok(Self {
            tracer,
            stream: Stream::open(tracer)?,
            sites: SiteFinder::new(tracer, Stack::of_this_thread()),
            handles: HandleCaches::new(tracer),
            memos: [Memo::default(); _],
            templates: [Template::default(); _],
            list_memos: vec![ListMemo::NONE; 1 << LIST_MEMO_BITS],
            lists: RequestLists::default(),
            polls: PollHistory::default(),
            waits: Waits::default(),
            looks: [0; _],
            completed_ticks: 0,
            file_folds: FileFolds::default(),
            cpu_waits: CpuWaits::of_this_thread(),
            open: Vec::new(),
            repeating: 0,
            repeating_pc: 0,
            spare: None,
            words: Vec::new(),
            region_ids: FxHashMap::default(),
            pushed: Vec::new(),
            last_launch: None,
            counters: tracer.settings.counters.then(|| Counters::open(|text| tracer.note(text))),
        })
    }

    pub fn mark(&mut self, marker: Marker) {
        let before = self.stream.ticks();
        marker.encode(|words| self.stream.write(words, clock::ticks));
        self.log_cpu_wait(before);
    }

    /// For something that has lasted since `start`. `marker` gets its length.
    pub fn mark_ended(&mut self, start: u64, marker: impl FnOnce(u64) -> Marker) {
        let (before, now) = (self.stream.ticks(), clock::ticks());
        marker(now.saturating_sub(start)).encode(|words| self.stream.write(words, || now));
        self.log_cpu_wait(before);
        self.stream.between_calls();
    }

    pub fn is_in_call(&self) -> bool {
        self.repeating != 0 || !self.open.is_empty()
    }

    /// False if the operation needs a record.
    #[inline(always)]
    pub fn fold_file_access(&mut self, done: &Done) -> bool {
        self.file_folds.extend(done, &mut self.stream)
    }

    pub fn log_file_access(&mut self, done: &Done, site: u32, offset: Option<u64>) {
        let before = self.stream.ticks();
        self.file_folds.begin(done, site, offset, &mut self.stream);
        self.log_cpu_wait(before);
        if self.open.is_empty() {
            self.stream.between_calls();
        }
        self.file_folds.keep_open(&self.stream);
    }

    #[inline(always)]
    pub fn must_look_for_cpu_wait(&self, ticks: u64) -> bool {
        ticks >= self.cpu_waits.due
    }

    /// Follows a record. The one before it had the ticks `before`.
    #[inline(always)]
    pub fn log_cpu_wait(&mut self, before: u64) {
        if self.must_look_for_cpu_wait(self.stream.ticks()) {
            self.look_for_cpu_wait(before);
        }
    }

    #[cold]
    #[inline(never)]
    fn look_for_cpu_wait(&mut self, before: u64) {
        let now = self.stream.ticks();
        // A call that took the short cut since the last poll has ended the streak.
        let polling = if self.repeating_pc == 0 { self.polls.streak_ticks(now) } else { 0 };
        if let Some(marker) = self.cpu_waits.look(self.tracer, [before, now], polling) {
            marker.encode(|words| self.stream.write(words, || now));
        }
    }
}
