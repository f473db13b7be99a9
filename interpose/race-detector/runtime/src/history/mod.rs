//! The latest accesses to each word of memory, and the check of a new access against them.
//!
//! No lock is taken. Two threads that update one word at the same instant may overwrite each
//! other's entry, which can hide a race but never invents one.

mod cell;
mod entry;
mod places;
mod shadow;

use cell::{ALL, Cell, SLOTS, Slots, for_each};
use entry::Pattern;
pub use entry::{ATOMIC, Entry, LAST_VERSION, READ, WRITE};
pub use places::place_of;
use rankscope_labels::Vector;
use shadow::WORD;
pub use shadow::forget;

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
        if !cell.any(new.stand_ins()) {
            first_in_epoch(address, new, place, cell);
        }
    } else {
        access_range(address, bytes, kind, place);
    }
}

/// The common case needs no allocation: a known place, and no race.
#[inline(never)]
fn first_in_epoch(address: usize, new: Entry, place: usize, cell: &Cell) {
    let done = thread::briefly(
        #[inline(always)]
        |thread| {
            thread.runner.note_stack_use();
            let past = thread.runner.past_if_ready(address)?;
            let new = new.at(places::known_number(place as u64)?);
            (renew(cell, new, past) || update(cell, new, past, |_| false)).then_some(())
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
    let (epoch, number) = (transfer.unwrap_or(own), places::number(place));
    let (past, end) = (thread.runner.strand().label.vector(), start.saturating_add(bytes));
    let mut address = start;
    while address < end {
        let Some(cell) = shadow::created(address) else { return };
        let length = (WORD - address % WORD).min(end - address);
        let new = Entry::new(epoch, kind, address % WORD, length);
        let new = new.at(number);
        let report = |old| {
            findings::race(&mut thread.counters, old, new, past);
            true
        };
        if cell.any(new.stand_ins()) || renew(cell, new, past) || update(cell, new, past, report) {
            address += length;
        }
    }
}

/// The short cut for a loop that comes round again: `new` races with nothing, and takes the slot of
/// its like from an earlier epoch.
#[inline(always)]
fn renew(cell: &Cell, new: Entry, past: &Vector) -> bool {
    let mut like = None;
    for slot in 0..SLOTS as u32 {
        let old = cell.load(slot);
        if old.0 == 0 {
        } else if new.likes().matches(old) {
            like = Some(slot);
        } else if !new.same_identifier().matches(old)
            && (new.is_write() || old.is_write())
            && !past.covers(old.stamp())
        {
            return false;
        }
    }
    like.map(|slot| cell.store(slot, new)).is_some()
}

/// Checks `new` against the cell, and adds it. False, with nothing added, if `race` answers so for
/// a racing entry, or if another thread got to an empty cell first.
#[inline(always)]
fn update(cell: &Cell, new: Entry, past: &Vector, mut race: impl FnMut(Entry) -> bool) -> bool {
    let old = cell.snapshot();
    let empty = old.matching(Pattern::EMPTY);
    // The first store to a page takes so long that two threads often make it together.
    if empty == ALL {
        return cell.claim(new);
    }
    let (mut concurrent, mut go_on): (Slots, _) = (0, true);
    for_each(ALL & !(empty | old.matching(new.same_identifier())), |slot| {
        let entry = old.entry(slot);
        if !past.covers(entry.stamp()) {
            concurrent |= 1 << slot;
            go_on &= !entry.conflicts_with(new) || race(entry);
        }
    });
    if !go_on {
        return false;
    }
    let (mut entry, alike) = (new, old.matching(new.same_but_for_bytes()));
    for_each(alike, |slot| entry.0 |= old.entry(slot).0);
    let needless = alike | old.matching(new.superseded()) & !(concurrent | empty);
    let room = match (needless, empty) {
        (0, 0) => victims(old.matching(Pattern::READS), concurrent, new),
        (0, _) => empty,
        _ => needless,
    };
    cell.store(room.trailing_zeros(), entry);
    for_each(needless & needless.wrapping_sub(1), |slot| cell.store(slot, Entry(0)));
    true
}

/// In a full cell reads go first. Threads start at different slots, to keep out of each other's way.
#[inline(always)]
fn victims(reads: Slots, concurrent: Slots, new: Entry) -> Slots {
    let victims = [reads & !concurrent, reads].into_iter().find(|&slots| slots != 0).unwrap_or(ALL);
    let later = victims & ALL << (new.stamp().id / 2 % SLOTS as u32);
    if later != 0 { later } else { victims }
}
