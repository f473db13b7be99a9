//! Checks each access of a thread against the history of its words. This is the hot path.

use rankscope_detector_interface::MPI_PLACE;

use crate::history::shadow::{self, WORD};
use crate::history::{self, Cell, Entry, WRITE, places};
use crate::thread::{self, Thread};
use crate::{findings, windows};

/// An access by the program. `kind` is [`READ`] or [`WRITE`], perhaps with [`ATOMIC`].
#[inline(always)]
pub fn check(address: usize, bytes: usize, kind: u64, place: usize) {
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
        check_own_range(address, bytes, kind, place);
    }
}

/// The common case needs no allocation: a known place, and no race.
#[inline(never)]
fn first_in_epoch(address: usize, new: Entry, place: usize, cell: &Cell) {
    let done = thread::briefly(
        #[inline(always)]
        |thread| {
            thread.runner.note_stack_use();
            (!windows::may_hold(address, 1)).then_some(())?;
            let past = thread.runner.past_if_ready(address)?;
            let new = new.at(places::known_number(place as u64)?);
            history::add(cell, new, past, |_| false).then_some(())
        },
    );
    if done == Some(None) {
        let (offset, bytes) = new.span();
        check_own_range(address - address % WORD + offset, bytes, new.kind(), place);
    }
}

#[inline(never)]
fn check_own_range(start: usize, bytes: usize, kind: u64, place: usize) {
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
    let number = places::number(place);
    let (label, end) = (&thread.runner.strand().label, start.saturating_add(bytes));
    if place & MPI_PLACE == 0 && windows::may_hold(start, bytes) {
        windows::note(label, [start, end], kind & WRITE != 0, place);
    }
    let past = label.vector();
    let mut address = start;
    while address < end {
        let Some(cell) = shadow::created(address) else { return };
        let length = (WORD - address % WORD).min(end - address);
        let new = Entry::new(transfer.unwrap_or(own), kind, address % WORD, length).at(number);
        let report = |old| {
            findings::race(&mut thread.counters, old, new, past);
            true
        };
        if cell.any(new.stand_ins()) || history::add(cell, new, past, report) {
            address += length;
        }
    }
}
