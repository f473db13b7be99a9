//! Dependencies between spans.
//!
//! The two spans lie on different tapes, and often many wait for many. So each span holds only its
//! own end: some *signal* a sync point as they begin, and others *wait* at it.

use std::hash::Hash;

use crate::pages::End;
use crate::tape::Varints;
use crate::wait_kind::WaitKind;

// The head of a dependency: two flags, the kind of wait plus 1 or 0 for a signal, and the sync point.
const HAS_COUNTS: u64 = 1;
const LOOSE: u64 = 2;
const KIND_SHIFT: u32 = 2;
const KIND_BITS: u32 = WaitKind::ALL.len().ilog2() + 1;
const KIND_MASK: u64 = ((1 << KIND_BITS) - 1) << KIND_SHIFT;
const SYNC_SHIFT: u32 = KIND_SHIFT + KIND_BITS;
/// Only sync points that are open at the same time must differ.
const NAME_BITS: u32 = 51;
/// Of a head, all but the number of its sync point.
const LOW_BITS: u32 = SYNC_SHIFT + 2;

const _: () = assert!((WaitKind::ALL.len() as u64) << KIND_SHIFT <= KIND_MASK);
const _: () = assert!(NAME_BITS + LOW_BITS < Varints::BITS, "too many kinds of wait");

/// Where the ends of dependencies meet. A message has two, and most collectives one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct SyncPoint(u64);

impl SyncPoint {
    /// Of the message in this row of its table.
    pub(super) fn send_of(message: u64) -> Self {
        Self(message << 2)
    }

    pub(super) fn receive_of(message: u64) -> Self {
        Self(message << 2 | 1)
    }

    pub(super) fn named(name: impl Hash) -> Self {
        Self::numbered(name, 0)
    }

    /// One of a series. Neighbours in it differ little, and so are short on a tape.
    #[inline(always)]
    pub(super) fn numbered(series: impl Hash, instance: u64) -> Self {
        let first = crate::hash(series);
        Self((first.wrapping_add(instance) % (1 << NAME_BITS)) << 2 | 2)
    }

    /// Holds for one in so many of a series.
    pub(super) fn is_one_in(self, every: u64) -> bool {
        (self.0 >> 2).is_multiple_of(every)
    }

    #[inline]
    pub fn hashed(self) -> usize {
        (self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 36) as usize
    }

    /// Then it has one signal and one wait.
    #[inline]
    pub fn is_of_message(self) -> bool {
        self.0 & 2 == 0
    }

    /// For that of a receive, that of its send.
    pub(super) fn matching_send(self) -> Option<Self> {
        (self.0 & 3 == 1).then(|| Self(self.0 - 1))
    }
}

/// How the spans at a sync point stand to each other.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Among {
    #[default]
    Any,
    /// Every rank waits for every other, so that no delay reaches past it: a cut of the graph.
    AllRanks,
    /// All of the group with this number wait for each other.
    Group(u32),
    /// Each waits only for those at a lower position.
    Ordered(u32),
}

/// One end of a dependency. Most are of messages, and take one number on a tape.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Dependency {
    head: u64,
    /// How many signals a wait needs.
    pub signals: u32,
    /// For a wait, all signals and waits of the sync point; 0 if it only looks, as a probe does.
    pub uses: u32,
    pub among: Among,
}

impl Dependency {
    #[inline(always)]
    fn of_one(head: u64) -> Self {
        Self { head, signals: 1, uses: 2, among: Among::Any }
    }

    #[inline(always)]
    pub(super) fn signal(sync: SyncPoint) -> Self {
        Self::of_one(sync.0 << SYNC_SHIFT)
    }

    /// For one signal, which nobody else waits for.
    #[inline(always)]
    pub(super) fn wait(sync: SyncPoint, kind: WaitKind) -> Self {
        Self::of_one(sync.0 << SYNC_SHIFT | (kind as u64 + 1) << KIND_SHIFT)
    }

    /// For a signal that a later wait uses up.
    pub(super) fn peek(sync: SyncPoint, kind: WaitKind) -> Self {
        Self::wait(sync, kind).counting(1, 0, Among::Any)
    }

    pub(super) fn wait_for_many(sync: SyncPoint, kind: WaitKind, signals: u32, waits: u32) -> Self {
        Self::wait(sync, kind).counting(signals, signals.saturating_add(waits), Among::Any)
    }

    /// The signal and the wait of one of `members` that all do both.
    pub(super) fn mutual(sync: SyncPoint, kind: WaitKind, members: u32, among: Among) -> [Self; 2] {
        let (signal, wait) = (Self::signal(sync), Self::wait(sync, kind));
        let uses = members.saturating_mul(2);
        match among {
            Among::Ordered(position) => {
                [signal, wait].map(|end| end.counting(position, uses, among))
            }
            _ => [signal, wait.counting(members, uses, among)],
        }
    }

    fn counting(self, signals: u32, uses: u32, among: Among) -> Self {
        Self { head: self.head | HAS_COUNTS, signals, uses, among }
    }

    #[inline(always)]
    pub(super) fn binding(self, binds: bool) -> Self {
        Self { head: self.head | if binds { 0 } else { LOOSE }, ..self }
    }

    /// Even on an ideal network, the span could not end before the signals.
    #[inline]
    pub fn binds(&self) -> bool {
        self.head & LOOSE == 0
    }

    #[inline]
    pub fn sync(&self) -> SyncPoint {
        SyncPoint(self.head >> SYNC_SHIFT)
    }

    #[inline]
    pub fn is_signal(&self) -> bool {
        self.head & KIND_MASK == 0
    }

    /// 1 where a message is sent, and -1 where it arrives.
    #[inline(always)]
    pub(super) fn sends(&self) -> i32 {
        if self.sync().0 & 3 == 0 { self.opens() } else { 0 }
    }

    /// `None` for a signal.
    #[inline]
    pub fn kind(&self) -> Option<WaitKind> {
        let code = ((self.head & KIND_MASK) >> KIND_SHIFT) as usize;
        WaitKind::ALL.get(code.wrapping_sub(1)).copied()
    }
}

/// The last sync point of the signals and of the waits, for sends, receives and all else.
#[derive(Default)]
pub struct Earlier([u64; 8]);

impl Earlier {
    #[inline(always)]
    fn like(&mut self, head: u64) -> &mut u64 {
        &mut self.0[(head >> SYNC_SHIFT & 3) as usize * 2 + usize::from(head & KIND_MASK != 0)]
    }
}

impl End for Dependency {
    type Earlier = Earlier;

    #[inline(always)]
    fn opens(&self) -> i32 {
        let is_of_request = self.sync().is_of_message() && self.uses > 0;
        i32::from(is_of_request) * if self.is_signal() { 1 } else { -1 }
    }

    #[inline(always)]
    fn write(&self, earlier: &mut Earlier, out: &mut Varints) {
        let low = (self.head % (1 << LOW_BITS), LOW_BITS);
        out.put_step(self.head >> LOW_BITS, earlier.like(self.head), low);
        if self.head & HAS_COUNTS != 0 {
            out.put(self.signals.into());
            out.put(self.uses.into());
            out.put(match self.among {
                Among::Any => 0,
                Among::AllRanks => 1,
                Among::Group(group) => u64::from(group) << 2 | 2,
                Among::Ordered(position) => u64::from(position) << 2 | 3,
            });
        }
    }

    #[inline(always)]
    fn read(earlier: &mut Earlier, from: &mut Varints) -> Self {
        let word = from.get();
        let number = Varints::take_step(word >> LOW_BITS, earlier.like(word));
        let head = (number << LOW_BITS) | (word % (1 << LOW_BITS));
        if head & HAS_COUNTS == 0 {
            return Self::of_one(head);
        }
        let (signals, uses, among) = (from.get() as u32, from.get() as u32, from.get());
        let among = match among & 3 {
            0 => Among::Any,
            1 => Among::AllRanks,
            2 => Among::Group((among >> 2) as u32),
            _ => Among::Ordered((among >> 2) as u32),
        };
        Self { head, signals, uses, among }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_wait_comes_back_from_a_tape() {
        let (mut bytes, mut written, mut read) = <(Varints, Earlier, Earlier)>::default();
        for &kind in WaitKind::ALL {
            for among in [Among::Any, Among::AllRanks, Among::Group(u32::MAX), Among::Ordered(5)] {
                let sync = SyncPoint::named(kind);
                let ends = Dependency::mutual(sync, kind, 9, among);
                ends.iter().for_each(|end| end.write(&mut written, &mut bytes));
                let [signal, wait] = [(); 2].map(|()| Dependency::read(&mut read, &mut bytes));
                assert_eq!([signal, wait], ends);
                assert_eq!((signal.kind(), wait.kind(), wait.sync()), (None, Some(kind), sync));
            }
        }
    }
}
