//! The latest accesses to each word of memory, and the check of a new access against them.
//!
//! No lock is taken. Two threads that update one word at the same instant may overwrite each
//! other's entry, which can hide a race but never invents one.

mod cell;
mod entry;
pub mod places;
pub mod shadow;
#[cfg(test)]
mod tests;

pub use cell::Cell;
use cell::{ALL, SLOTS, Slots, for_each};
use entry::Pattern;
pub use entry::{ATOMIC, Entry, LAST_VERSION, READ, WRITE};
use rankscope_labels::Vector;
pub use shadow::forget;

/// Checks `new`, which comes after `past`, against the cell, and adds it. False, with nothing added,
/// if `race` answers so for a racing entry, or if another thread got to an empty cell first.
#[inline(always)]
pub fn add(cell: &Cell, new: Entry, past: &Vector, race: impl FnMut(Entry) -> bool) -> bool {
    renew(cell, new, past) || update(cell, new, past, race)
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

#[inline(always)]
fn update(cell: &Cell, new: Entry, past: &Vector, mut race: impl FnMut(Entry) -> bool) -> bool {
    let old = cell.snapshot();
    let empty = old.matching(Pattern::EMPTY);
    // The first store to a page takes so long that two threads often make it together.
    if empty == ALL {
        return cell.claim(new);
    }
    let mut concurrent: Slots = 0;
    let mut go_on = true;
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
    let alike = old.matching(new.same_but_for_bytes());
    let mut entry = new;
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
