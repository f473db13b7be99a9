//! Writes records into a block. Programs repeat themselves, so a record that the block already
//! holds is written as its number, and a typical call takes four to six bytes.

mod counters;
mod polls;

pub use self::counters::{COUNTER_LIMIT, Counters, Position};
pub use self::polls::Poll;
use self::polls::Run;
use crate::wire::{self, FIRST_SHAPE, LITERAL, PREFIX};

/// The most words in one record; longer lists start with [`Encoder::write_prefix`].
pub const MAX_WORDS: usize = 256;
/// The room that the caller must leave in the page before each write.
pub const MAX_RECORD_BYTES: usize = (MAX_WORDS + 3) * 10;

const SLOT_BITS: u32 = 10;
/// Past this many remembered words, new shapes are written out each time.
const MAX_REMEMBERED_WORDS: usize = 1 << 15;

/// The payload of an open block.
pub trait Page {
    fn payload(&mut self) -> &mut [u8];
    /// Declares the first `length` bytes valid, even if the process dies right after.
    fn commit(&mut self, length: usize);
}

#[derive(Clone, Copy, Default)]
struct Slot {
    start: u32,
    words: u32,
    shape: u32,
}

/// Where and when a record was written.
#[derive(Debug, Clone, Copy, Default)]
pub struct Written {
    pub ticks: u64,
    /// Its number, for [`Encoder::repeat`], while `block` is the current one.
    pub shape: u32,
    pub block: u32,
    start: u32,
    end: u32,
    slot: u16,
    repeated: bool,
}

pub struct Encoder {
    length: usize,
    ticks: u64,
    block: u32,
    shapes: u32,
    slots: Box<[Slot; 1 << SLOT_BITS]>,
    remembered: Vec<u64>,
    run: Run,
}

impl Encoder {
    pub fn new(ticks: u64) -> Self {
        let slots = Box::new([Slot::default(); 1 << SLOT_BITS]);
        let run = Run::default();
        Self { length: 0, ticks, block: 0, shapes: 0, slots, remembered: Vec::new(), run }
    }

    /// Starts an empty block, whose header must hold [`Self::ticks`].
    pub fn next_block(&mut self) {
        self.length = 0;
        self.block += 1;
        self.shapes = 0;
        self.slots.fill(Slot::default());
        self.remembered.clear();
        self.run = Run::default();
    }

    #[inline(always)]
    pub fn length(&self) -> usize {
        self.length
    }

    #[inline(always)]
    pub fn block(&self) -> u32 {
        self.block
    }

    /// The time of the last record.
    #[inline(always)]
    pub fn ticks(&self) -> u64 {
        self.ticks
    }

    /// Writes 1 to [`MAX_WORDS`] words. `now` is called as late as possible, so that an entry's
    /// time leaves out the work of writing it.
    #[inline(always)]
    pub fn write(
        &mut self,
        page: &mut impl Page,
        words: &[u64],
        now: impl FnOnce() -> u64,
    ) -> Written {
        let hash = words.iter().fold(0u64, |hash, &word| hash.rotate_left(13) ^ word);
        let index =
            ((hash ^ hash >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize;
        let slot = self.slots[index];
        let known = &self.remembered[slot.start as usize..][..slot.words as usize];
        let repeated = known.len() == words.len() && known.iter().zip(words).all(|(a, b)| a == b);
        let start = self.length;
        let (shape, at) = if repeated {
            (slot.shape, wire::put(page.payload(), start, FIRST_SHAPE + u64::from(slot.shape)))
        } else {
            (self.shapes, self.write_literal(page.payload(), words, index))
        };
        let ticks = self.end_record(page, at, now);
        let (start, end) = (start as u32, self.length as u32);
        Written { ticks, shape, block: self.block, start, end, slot: index as u16, repeated }
    }

    /// Writes again the record that got the number `shape` in the current block.
    #[inline(always)]
    pub fn repeat(&mut self, page: &mut impl Page, shape: u32, now: impl FnOnce() -> u64) {
        let at = wire::put(page.payload(), self.length, FIRST_SHAPE + u64::from(shape));
        self.end_record(page, at, now);
    }

    #[inline(always)]
    fn end_record(&mut self, page: &mut impl Page, at: usize, now: impl FnOnce() -> u64) -> u64 {
        // A thread that moves to another processor can see its counter step back a little.
        let ticks = now().max(self.ticks);
        let end = wire::put_time(page.payload(), at, ticks - self.ticks);
        (self.length, self.ticks) = (end, ticks);
        page.commit(end);
        ticks
    }

    pub fn write_prefix(&mut self, page: &mut impl Page, words: &[u64]) {
        self.length = put_words(page.payload(), self.length, PREFIX, words);
        page.commit(self.length);
    }

    /// Takes back two records, if they are the last and follow `kept` directly.
    pub fn take_back(
        &mut self,
        page: &mut impl Page,
        kept: Written,
        [first, second]: [Written; 2],
    ) -> bool {
        let are_last = [kept, first, second].iter().all(|record| record.block == self.block)
            && [kept.end, first.end, second.end] == [first.start, second.start, self.length as u32];
        if are_last {
            self.retract(second);
            self.retract(first);
            self.ticks = kept.ticks;
            page.commit(self.length);
        }
        are_last
    }

    /// Takes back one record, if it is the last. The one before it had the ticks `before`.
    pub fn take_back_last(&mut self, page: &mut impl Page, last: Written, before: u64) -> bool {
        let is_last = last.block == self.block && last.end as usize == self.length;
        if is_last {
            self.retract(last);
            self.ticks = before;
            page.commit(self.length);
        }
        is_last
    }

    /// Takes back the last record, so that the next new shape gets its number.
    fn retract(&mut self, last: Written) {
        self.length = last.start as usize;
        if !last.repeated {
            let slot = std::mem::take(&mut self.slots[usize::from(last.slot)]);
            self.remembered.truncate(self.remembered.len() - slot.words as usize);
            self.shapes -= 1;
        }
    }

    #[inline(never)]
    fn write_literal(&mut self, bytes: &mut [u8], words: &[u64], index: usize) -> usize {
        self.slots[index] = Slot::default();
        if self.remembered.len() < MAX_REMEMBERED_WORDS {
            let start = self.remembered.len() as u32;
            self.slots[index] = Slot { start, words: words.len() as u32, shape: self.shapes };
            self.remembered.extend_from_slice(words);
        }
        self.shapes += 1;
        put_words(bytes, self.length, LITERAL, words)
    }
}

fn put_words(bytes: &mut [u8], at: usize, kind: u64, words: &[u64]) -> usize {
    [kind, words.len() as u64].iter().chain(words).fold(at, |at, &word| wire::put(bytes, at, word))
}

/// Cuts a record of any length into prefixes and a last part, and says which is which.
pub fn parts(words: &[u64]) -> impl Iterator<Item = (&[u64], bool)> {
    (1..).zip(words.chunks(MAX_WORDS)).map(|(count, part)| (part, count * MAX_WORDS >= words.len()))
}

/// The payload of a block whose time is 0, for these records of any length.
pub fn untimed_payload(records: impl IntoIterator<Item = Vec<u64>>) -> Vec<u8> {
    let (mut payload, mut encoder) = (Vec::new(), Encoder::new(0));
    for words in records {
        for (part, is_last) in parts(&words) {
            match is_last {
                true => _ = encoder.write(&mut payload, part, || 0),
                false => encoder.write_prefix(&mut payload, part),
            }
        }
    }
    payload
}

/// A page in ordinary memory.
impl Page for Vec<u8> {
    fn payload(&mut self) -> &mut [u8] {
        self.resize(self.len() + MAX_RECORD_BYTES, 0);
        self
    }

    fn commit(&mut self, length: usize) {
        self.truncate(length);
    }
}
