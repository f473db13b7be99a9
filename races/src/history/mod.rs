//! The latest accesses to each word of memory, and the check of a new access against them.
//!
//! No lock is taken. Two threads that update one word at the same instant may overwrite each
//! other's entry, which can hide a race but never invents one.

mod entry;
mod places;
mod shadow;

use std::sync::atomic::Ordering::Relaxed;

pub use entry::{ATOMIC, Entry, LAST_VERSION, READ, WRITE};
pub use places::{PlaceCache, place_of};
use rankscope_labels::Vector;
pub use shadow::forget;
use shadow::{Cell, WORD};

use crate::findings;
use crate::thread::{self, Thread};

/// An access by the program. `kind` is [`READ`] or [`WRITE`], perhaps with [`ATOMIC`].
#[inline(always)]
pub fn access(address: usize, bytes: usize, kind: u64, place: usize) {
    let Some(epoch) = thread::epoch() else { return };
    if bytes <= WORD
        && address % WORD + bytes <= WORD
        && let Some(cell) = shadow::existing(address)
    {
        let new = Entry::new(epoch, kind, address % WORD, bytes);
        if !is_repeat(cell, new) {
            first_in_epoch(address, new, place, cell);
        }
    } else {
        access_range(address, bytes, kind, place);
    }
}

#[inline(always)]
fn is_repeat(cell: &Cell, new: Entry) -> bool {
    cell.iter().any(|slot| Entry(slot.load(Relaxed)).stands_for(new))
}

/// The common case needs no allocation: a known place, and no race.
#[inline(never)]
fn first_in_epoch(address: usize, new: Entry, place: usize, cell: &Cell) {
    let done = thread::briefly(
        #[inline(always)]
        |thread| {
            thread.runner.note_stack_use();
            let past = thread.runner.past_if_ready(address)?;
            let new = new.at(thread.places.cached(place as u64)?);
            let mut races = false;
            let slot = compare(cell, new, past, |_| races = true);
            (!races).then(|| slot.store(cell))
        },
    );
    if done == Some(None) {
        let (offset, bytes) = new.span();
        access_range(address - address % WORD + offset, bytes, new.kind(), place);
    }
}

#[inline(never)]
fn access_range(start: usize, bytes: usize, kind: u64, place: usize) {
    thread::with(|thread| check_range(thread, None, start, bytes, kind, place as u64));
}

/// The access is the thread's own, unless `transfer` is the epoch of a pending call.
pub fn check_range(
    thread: &mut Thread,
    transfer: Option<u64>,
    start: usize,
    bytes: usize,
    kind: u64,
    place: u64,
) {
    let Some(own) = thread.runner.prepare_access(start) else { return };
    let (epoch, number) = (transfer.unwrap_or(own), thread.places.number(place));
    let (past, end) = (thread.runner.strand().label.vector(), start.saturating_add(bytes));
    let mut address = start;
    while address < end {
        let Some(cell) = shadow::created(address) else { return };
        let length = (WORD - address % WORD).min(end - address);
        let new = Entry::new(epoch, kind, address % WORD, length);
        if !is_repeat(cell, new) {
            let new = new.at(number);
            compare(cell, new, past, |old| findings::race(&mut thread.counters, old, new, past))
                .store(cell);
        }
        address += length;
    }
}

/// How a cell changes with an access.
struct Update {
    slot: usize,
    entry: Entry,
    /// A bit for each slot whose entry the new one makes needless.
    needless: u32,
}

impl Update {
    #[inline(always)]
    fn store(&self, cell: &Cell) {
        cell[self.slot % cell.len()].store(self.entry.0, Relaxed);
        let mut others = self.needless & !(1 << self.slot);
        while others != 0 {
            cell[others.trailing_zeros() as usize % cell.len()].store(0, Relaxed);
            others &= others - 1;
        }
    }
}

/// Calls `race` with each entry that races with `new`, and finds room for it.
#[inline(always)]
fn compare(cell: &Cell, new: Entry, past: &Vector, mut race: impl FnMut(Entry)) -> Update {
    let (mut needless, mut empty, mut ordered, mut reads) = (0u32, 0u32, 0u32, 0u32);
    let mut entry = new;
    for (slot, old) in cell.iter().enumerate() {
        let (old, bit) = (Entry(old.load(Relaxed)), 1 << slot);
        if old.0 == 0 {
            empty |= bit;
        } else if old.differs_only_in_bytes(new) {
            (entry.0, needless) = (entry.0 | old.0, needless | bit);
        } else if old.same_epoch(new) || past.covers(old.stamp()) {
            needless |= if new.supersedes(old) { bit } else { 0 };
            ordered |= if old.is_write() { 0 } else { bit };
        } else if old.conflicts_with(new) {
            race(old);
        } else if !old.is_write() {
            reads |= bit;
        }
    }
    // In a full cell reads go first, and threads start at different slots to keep out of each other's way.
    let mut room = if needless != 0 { needless } else { empty };
    if room == 0 {
        let victims = [ordered, reads].into_iter().find(|&slots| slots != 0).unwrap_or(0b1111);
        let later = victims & (0b1111 << (new.stamp().id / 2 % 4));
        room = if later != 0 { later } else { victims };
    }
    Update { slot: room.trailing_zeros() as usize, entry, needless }
}
