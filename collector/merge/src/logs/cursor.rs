//! Reads one thread's stream as whole calls, in the order of their entries.

use std::collections::btree_map;
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::Range;

use rankscope_rawlog::event::{Entry, Event, Exit, Marker, is_idle, is_whole_call};
use rankscope_rawlog::{Decoder, Record};

use super::blocks::{Block, Stream};
use super::process::{Definitions, ThreadLog};

#[derive(Clone, Default)]
pub struct LoggedCall {
    pub entry: Entry,
    pub start: u64,
    /// When the first of a folded run returned.
    pub end: u64,
    pub depth: u32,
    /// The further polls folded into this one: how many, the ticks inside them, and the last return.
    pub folded: Option<(u32, u32, u64)>,
    pub counters: Option<Box<[Option<u64>; 4]>>,
    pub tallies: Vec<Marker>,
    arguments: Range<usize>,
    /// Empty if it never returned.
    exit: Range<usize>,
}

impl LoggedCall {
    pub fn is_idle(&self, arguments: &[u64], exit: Option<Exit>, defined: &Definitions) -> bool {
        let function = defined.functions.get(&self.entry.function.into());
        function
            .and_then(|function| function.known)
            .is_some_and(|known| is_idle(known, arguments, exit))
    }
}

#[derive(Clone)]
pub enum Item {
    Call(LoggedCall),
    /// Damage appears as [`Marker::Lost`].
    Marker(Marker, u64),
}

impl Item {
    #[inline(always)]
    pub fn ticks(&self) -> u64 {
        match self {
            Self::Call(call) => call.start,
            Self::Marker(_, ticks) => *ticks,
        }
    }
}

/// It holds no part of the stream, so it can go on in one that has grown.
#[derive(Clone)]
pub struct Cursor {
    /// The sequence number of the last block that it came to.
    block: Option<u32>,
    expected: Option<u32>,
    ends_early: bool,
    decoder: Decoder,
    /// The first record of a block may be the tail of one whose start is lost.
    skip_record: bool,
    batch: Batch,
    taken: usize,
    /// A call with nothing in or around it, whose words are still the decoder's.
    plain: Item,
    has_plain: bool,
    /// Bytes of the log, since the reader last took them.
    pub loaded: u64,
}

#[derive(Clone, Default)]
struct Batch {
    items: Vec<Item>,
    words: Vec<u64>,
    /// The calls that have not returned yet, outermost first.
    open: Vec<usize>,
    counters: Option<Box<[Option<u64>; 4]>>,
    ticks: u64,
    /// Of the last entry or exit.
    call_ticks: u64,
    /// The function of the last call, unless a marker has come since.
    last_function: Option<u16>,
    /// The stream ended inside a call or a record.
    was_cut: bool,
}

impl Cursor {
    /// With `start_dropped`, missing first blocks are no damage.
    pub fn new(log: &ThreadLog, start_dropped: bool) -> Self {
        Self::after(None, &log.blocks, (!start_dropped).then_some(0), log.ends_early)
    }

    /// With the stream that it is in.
    pub fn over_last_block(log: &ThreadLog) -> (Self, &Stream) {
        let stream = if log.later.is_empty() { &log.blocks } else { &log.later };
        (Self::after(stream.keys().nth_back(1).copied(), stream, None, false), stream)
    }

    fn after(block: Option<u32>, stream: &Stream, expected: Option<u32>, ends_early: bool) -> Self {
        let mut cursor = Self {
            block,
            expected,
            ends_early,
            decoder: Decoder::default(),
            skip_record: false,
            batch: Batch::default(),
            taken: 0,
            plain: Item::Call(LoggedCall::default()),
            has_plain: false,
            loaded: 0,
        };
        cursor.batch.ticks =
            cursor.later_blocks(stream).next().map_or(0, |(_, block)| block.ticks());
        cursor
    }

    /// No item that is left comes earlier than this. Known without reading a block.
    pub fn least_ticks(&self) -> u64 {
        let next =
            if self.has_plain { Some(&self.plain) } else { self.batch.items.get(self.taken) };
        next.map_or(self.batch.ticks, Item::ticks)
    }

    /// Whether what it has read stays the same when the stream grows. A last poll may be repeated, and PVM's last receive lengthened.
    pub fn is_final(&self, stream: &Stream, defined: &Definitions) -> bool {
        let function =
            self.batch.last_function.and_then(|id| defined.functions.get(&id.into())?.known);
        let may_fold = function.is_some_and(|known| {
            known.is_poll() || known.is_trivial() || known.orders_objects() || known.is_of_pvm()
        });
        let is_at_end = self.decoder.at_end() && self.later_blocks(stream).next().is_none();
        !(self.batch.was_cut || may_fold && is_at_end)
    }

    /// Takes what its block has gained since it was loaded.
    pub fn catch_up(&mut self, stream: &Stream) {
        let block = self.block.and_then(|sequence| stream.get(&sequence));
        let loaded = self.decoder.block_bytes() as u64;
        if let Some(block) = block.filter(|block| block.bytes() > loaded).and_then(Block::load) {
            self.decoder.extend_block(block.payload);
        }
    }

    #[inline(always)]
    pub fn peek(&mut self, stream: &Stream) -> Option<u64> {
        if !self.has_plain && self.taken == self.batch.items.len() {
            self.has_plain = self.read_plain().is_some();
            if !self.has_plain {
                self.refill(stream);
            }
        }
        if self.has_plain {
            Some(self.plain.ticks())
        } else {
            self.batch.items.get(self.taken).map(Item::ticks)
        }
    }

    #[inline(always)]
    fn read_plain(&mut self) -> Option<()> {
        let Item::Call(call) = &mut self.plain else { return None };
        (!self.skip_record && self.batch.counters.is_none()).then_some(())?;
        let [(entry, start), (exit, end)] = self.decoder.next_pair(is_whole_call)?;
        let words = &self.decoder.words()[entry.start..][..2];
        (call.entry, call.start, call.end) = (Entry::from_words(words[0], words[1]), start, end);
        (call.arguments, call.exit, self.batch.ticks) = (entry.start + 2..entry.end, exit, end);
        self.batch.last_function = Some(call.entry.function);
        Some(())
    }

    /// The item that [`Self::peek`] saw, and for a call the words of its arguments and its exit.
    #[inline(always)]
    pub fn take(&mut self) -> (&Item, &[u64], Option<Exit<'_>>) {
        let (item, words) = if std::mem::take(&mut self.has_plain) {
            (&self.plain, self.decoder.words())
        } else {
            self.taken += 1;
            (&self.batch.items[self.taken - 1], &self.batch.words[..])
        };
        match item {
            Item::Call(call) => {
                (item, &words[call.arguments.clone()], Exit::from_words(&words[call.exit.clone()]))
            }
            Item::Marker(..) => (item, &[], None),
        }
    }

    /// Reads on to the end of the next outermost call or marker.
    #[inline(never)]
    fn refill(&mut self, stream: &Stream) {
        self.batch.items.clear();
        self.batch.words.clear();
        self.taken = 0;
        while self.batch.items.is_empty()
            || !self.batch.open.is_empty()
            || self.decoder.fold_is_next()
        {
            match self.decoder.next_record() {
                Ok(Some(_)) if std::mem::take(&mut self.skip_record) => {}
                Ok(Some(record)) => self.batch.add(record),
                // A block that was cut off, or copied while it was written, may end inside a record.
                end @ (Ok(None) | Err(_)) => {
                    let is_malformed = end.is_err();
                    if !self.next_block(stream) {
                        self.batch.was_cut |= is_malformed || !self.batch.open.is_empty();
                        self.batch.open.clear();
                        return;
                    }
                }
            }
        }
    }

    fn later_blocks<'s>(&self, stream: &'s Stream) -> btree_map::Range<'s, u32, Block> {
        stream.range((self.block.map_or(Unbounded, Excluded), Unbounded))
    }

    fn next_block(&mut self, stream: &Stream) -> bool {
        while let Some((&sequence, block)) = self.later_blocks(stream).next() {
            self.block = Some(sequence);
            let Some(block) = block.load() else {
                self.expected.get_or_insert(sequence);
                self.ends_early |= self.later_blocks(stream).next().is_none();
                continue;
            };
            let after_gap = sequence != self.expected.unwrap_or(0);
            if after_gap && self.expected.is_some() {
                self.batch.lose();
            }
            self.expected = Some(if block.cut_off { sequence } else { sequence.saturating_add(1) });
            self.ends_early |= block.cut_off;
            self.skip_record = after_gap;
            self.loaded += block.payload.len() as u64;
            self.decoder.start_block(block.payload, block.ticks, after_gap);
            return true;
        }
        if std::mem::take(&mut self.ends_early) {
            self.batch.lose();
        }
        false
    }
}

impl Batch {
    #[inline]
    fn add(&mut self, record: Record) {
        let (words, ticks) = match record {
            Record::Words { words, ticks } => (words, ticks),
            Record::Fold { count, inside_ticks, ticks } => {
                // A marker may have come while the poll was open.
                let last = self.items.iter_mut().rfind(|item| matches!(item, Item::Call(_)));
                if let Some(Item::Call(call)) = last {
                    call.folded = Some((count, inside_ticks, ticks));
                }
                self.ticks = ticks;
                return;
            }
        };
        self.ticks = ticks;
        match Event::decode(words) {
            Some(Event::Entry(entry, arguments)) => {
                let counters = self.counters.take_if(|_| !entry.hidden);
                let (depth, arguments) = (self.open.len() as u32, self.keep(arguments));
                (self.call_ticks, self.last_function) = (ticks, Some(entry.function));
                self.open.push(self.items.len());
                self.items.push(Item::Call(LoggedCall {
                    entry,
                    start: ticks,
                    end: ticks,
                    depth,
                    counters,
                    arguments,
                    ..LoggedCall::default()
                }));
            }
            Some(Event::Exit(words)) => self.end_call(words, ticks),
            // A jump takes no time, and computation may follow it, so the earliest time is the best.
            Some(Event::Marker(Marker::Abandoned)) => {
                self.end_call(&Exit::words(Exit::LEFT, 0), self.call_ticks)
            }
            Some(Event::Marker(Marker::Counters(values))) => self.counters = Some(Box::new(values)),
            Some(Event::Marker(tally @ Marker::Tally { .. })) => {
                if let Some(call) = self.innermost() {
                    call.tallies.push(tally);
                }
            }
            Some(Event::Marker(marker)) => {
                if marker == Marker::Ended {
                    // It may have been cancelled inside a call.
                    self.open.clear();
                }
                self.last_function.take_if(|_| self.open.is_empty());
                self.items.push(Item::Marker(marker, ticks));
            }
            None => {}
        }
    }

    #[inline]
    fn end_call(&mut self, exit: &[u64], ticks: u64) {
        let exit = self.keep(exit);
        if let Some(call) = self.innermost() {
            (call.exit, call.end) = (exit, ticks);
        }
        self.call_ticks = ticks;
        self.open.pop();
    }

    #[inline]
    fn innermost(&mut self) -> Option<&mut LoggedCall> {
        if let Item::Call(call) = &mut self.items[*self.open.last()?] { Some(call) } else { None }
    }

    #[inline]
    fn keep(&mut self, words: &[u64]) -> Range<usize> {
        self.words.extend_from_slice(words);
        self.words.len() - words.len()..self.words.len()
    }

    fn lose(&mut self) {
        self.open.clear();
        self.items.push(Item::Marker(Marker::Lost, self.ticks));
    }
}
