//! The calls of one rank that later records may still add to.

use std::collections::VecDeque;

use rankscope_builder::Named;
use rankscope_trace::Rank;
use rankscope_trace::rows::Call;

use super::collectives::{Begun, CollectiveArguments};
use super::outline::LATEST_NS;
use crate::extras::Extra;

/// Keeps a file in which countless calls share one moment from taking quadratic time.
const MOST_RECENT: usize = 64;

#[derive(Clone, Copy)]
pub enum Counter {
    Instructions,
    Cycles,
}

pub struct CallDraft {
    pub row: Call,
    pub function: Named,
    /// `None` while it is open.
    pub end_ns: Option<i64>,
    pub collective: Option<CollectiveArguments>,
    /// The bytes of its messages, if it has any.
    pub sent: Option<u64>,
    pub received: Option<u64>,
    pub has_posted: bool,
    /// What only our own exports tell.
    pub(super) told: Told,
}

#[derive(Default)]
pub(super) struct Told {
    instance: Option<u64>,
    pub inside_ns: Option<i64>,
    pub is_unfinished: bool,
    pub is_filtered: bool,
}

impl CallDraft {
    /// `comm` gives the number of the communicator that a value stands for.
    #[inline]
    pub fn add_extra(&mut self, extra: Extra, value: u64, comm: impl FnOnce(u64) -> Option<u32>) {
        let signed = Extra::unshifted(value);
        match extra {
            _ if value == 0 => {}
            Extra::Bytes => self.row.bytes = value,
            Extra::Peer => self.row.peer = signed.try_into().ok(),
            Extra::Tag => self.row.tag = signed.try_into().ok(),
            Extra::Comm => self.row.comm = comm(value),
            Extra::Polls => self.row.count = value.min(u32::MAX.into()),
            Extra::Inside => self.told.inside_ns = Some(signed.max(0)),
            Extra::Depth => {}
            Extra::Error => self.row.error = signed.try_into().ok(),
            Extra::Unfinished => self.told.is_unfinished = true,
            Extra::Instance => self.told.instance = Some((value - 1).min(LATEST_NS as u64)),
            Extra::Filtered => self.told.is_filtered = true,
        }
    }

    pub fn begun(&self) -> Begun {
        Begun { call: self.row.call, function: self.function, instance: self.told.instance }
    }
}

#[derive(Clone, Default)]
struct Thread {
    /// The innermost last.
    open: Vec<u64>,
    /// Those and the calls that have only just returned, the latest last.
    recent: Vec<u64>,
    returned_ns: Option<i64>,
    counted: [Option<u64>; 2],
    /// The time in the calls that are over, and the start of the outermost open one.
    inside_ns: i64,
    entered_ns: i64,
}

pub struct Calls {
    drafts: VecDeque<CallDraft>,
    /// The number of the first draft.
    first: u64,
    threads: Vec<Thread>,
    /// Making one takes the lock of all labels.
    blank: Call,
}

impl Calls {
    pub fn new(rank: Rank, threads: u32) -> Self {
        let threads = vec![Thread::default(); threads as usize];
        Self {
            drafts: VecDeque::new(),
            first: 0,
            threads,
            blank: Call { rank, count: 1, ..Call::default() },
        }
    }

    /// How many have been entered.
    pub fn entered(&self) -> u64 {
        self.first + self.drafts.len() as u64
    }

    /// The first one, if it is over by this time. Without a time, in any case.
    #[inline]
    pub fn take_first(&mut self, time_ns: Option<i64>) -> Option<CallDraft> {
        let end_ns = self.drafts.front()?.end_ns;
        time_ns.is_none_or(|ns| end_ns.is_some_and(|end_ns| end_ns < ns)).then_some(())?;
        self.first += 1;
        self.drafts.pop_front()
    }

    #[inline]
    pub fn get(&mut self, call: Option<u64>) -> Option<&mut CallDraft> {
        self.drafts.get_mut(call?.checked_sub(self.first)? as usize)
    }

    #[inline]
    pub fn innermost(&mut self, thread: u32) -> Option<&mut CallDraft> {
        self.get(self.threads[thread as usize].open.last().copied())
    }

    /// The latest call of the thread that is open or returned at this moment, and is wanted.
    #[inline]
    pub fn find(
        &self,
        thread: u32,
        time_ns: i64,
        is_wanted: impl Fn(&CallDraft) -> bool,
    ) -> Option<u64> {
        let recent = self.threads[thread as usize].recent.iter().rev().take(MOST_RECENT);
        let drafts =
            recent.filter_map(|call| self.drafts.get(call.checked_sub(self.first)? as usize));
        let mut current = drafts.filter(|draft| draft.end_ns.is_none_or(|ns| ns >= time_ns));
        Some(current.find(|draft| is_wanted(draft))?.row.call)
    }

    #[inline]
    pub fn enter(&mut self, thread: u32, start_ns: i64, function: Named) {
        let call = self.entered();
        let own = &mut self.threads[thread as usize];
        if own.returned_ns.is_some_and(|ns| ns < start_ns) && own.open.len() < MOST_RECENT {
            own.recent.clone_from(&own.open);
        }
        let depth = own.open.len() as u32;
        let mut row = Call { thread, call, function: function.name, start_ns, depth, ..self.blank };
        [row.instructions, row.cycles] = std::mem::take(&mut own.counted);
        own.entered_ns = if depth == 0 { start_ns } else { own.entered_ns };
        own.open.push(call);
        own.recent.push(call);
        self.drafts.push_back(CallDraft {
            row,
            function,
            end_ns: None,
            collective: None,
            sent: None,
            received: None,
            has_posted: false,
            told: Told::default(),
        });
    }

    /// Ends the thread's innermost call; unless it `returned`, all that is known is that it is over.
    #[inline]
    pub fn leave(&mut self, thread: u32, end_ns: i64, returned: bool) {
        let own = &mut self.threads[thread as usize];
        own.returned_ns = Some(end_ns);
        let call = own.open.pop();
        if call.is_some() && own.open.is_empty() {
            own.inside_ns = own.inside_ns.saturating_add(end_ns - own.entered_ns);
        }
        if let Some(draft) = self.get(call) {
            draft.end_ns = Some(end_ns);
            draft.told.is_unfinished |= !returned;
        }
    }

    /// The thread's time outside calls, up to this moment.
    pub fn outside_ns(&self, thread: u32, time_ns: i64) -> i64 {
        let own = &self.threads[thread as usize];
        (if own.open.is_empty() { time_ns } else { own.entered_ns }) - own.inside_ns
    }

    /// An increase since the last reading. Only that of the computation before a call is kept.
    #[inline]
    pub fn count(&mut self, thread: u32, time_ns: i64, counter: Counter, increase: u64) {
        if self.threads[thread as usize].returned_ns == Some(time_ns) {
            return;
        }
        let sum = match (self.innermost(thread), counter) {
            (Some(draft), _) if draft.row.start_ns != time_ns => return,
            (Some(draft), Counter::Instructions) => &mut draft.row.instructions,
            (Some(draft), Counter::Cycles) => &mut draft.row.cycles,
            (None, _) => &mut self.threads[thread as usize].counted[counter as usize],
        };
        add(sum, increase);
    }
}

#[inline]
pub fn add(sum: &mut Option<u64>, more: u64) {
    *sum = Some(sum.unwrap_or(0).saturating_add(more));
}
