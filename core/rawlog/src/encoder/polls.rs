//! Folds a run of empty polls into one count for each caller, which is updated in place. Times are
//! deltas, so callers that take turns end up one after the other, each with its share of the run.

use super::{Encoder, Page, Written};
use crate::wire::{FOLD, FOLD_BYTES};

/// A loop with more callers than this is logged in full.
const MOST_CALLERS: usize = 16;

/// A poll that found nothing.
pub struct Poll<'a> {
    pub entry: Written,
    /// Identifies the function and the site.
    pub caller: [u64; 2],
    pub exit: &'a [u64],
    pub returned: u64,
}

#[derive(Clone, Copy, Default)]
struct Fold {
    caller: [u64; 2],
    /// Where its record is, or would go: after the exit of the caller's last poll in full.
    at: usize,
    is_written: bool,
    count: u32,
    span: u32,
    inside: u32,
}

impl Fold {
    fn write(&mut self, page: &mut impl Page) {
        let record = &mut page.payload()[self.at..][..FOLD_BYTES];
        record[0] = FOLD as u8;
        record[5..9].copy_from_slice(&self.span.to_le_bytes());
        record[9..].copy_from_slice(&self.inside.to_le_bytes());
        record[1..5].copy_from_slice(&self.count.to_le_bytes());
        self.is_written = true;
    }
}

/// Empty polls with nothing between them.
#[derive(Default)]
pub(super) struct Run {
    /// 0 while there is none.
    end: usize,
    last_return: u64,
    folds: [Fold; MOST_CALLERS],
    callers: usize,
}

impl Encoder {
    /// Whether only empty polls, each within `max_gap` ticks of the last, came right before `entry`.
    #[inline]
    pub fn continues_run(&self, entry: Written, max_gap: u64) -> bool {
        let is_last = entry.block == self.block && entry.end as usize == self.length;
        let run = &self.run;
        is_last
            && run.end != 0
            && run.end == entry.start as usize
            && entry.ticks - run.last_return <= max_gap
    }

    /// Ends a poll that does not [continue the run](Self::continues_run).
    pub fn begin_run(&mut self, page: &mut impl Page, poll: &Poll) {
        self.run.callers = 0;
        self.extend_run(page, poll);
    }

    /// Ends a poll that continues the run, and keeps its entry.
    pub fn extend_run(&mut self, page: &mut impl Page, poll: &Poll) {
        let returned = self.write(page, poll.exit, || poll.returned).ticks;
        let index = self.place_of(poll.caller).unwrap_or_else(|| {
            self.run.callers = (self.run.callers + 1).min(MOST_CALLERS);
            self.run.callers - 1
        });
        self.run.folds[index] = Fold { caller: poll.caller, at: self.length, ..Fold::default() };
        (self.run.end, self.run.last_return) = (self.length, returned);
    }

    /// Ends a poll that continues the run, and only counts it if its caller has come before.
    #[inline]
    pub fn fold(&mut self, page: &mut impl Page, poll: &Poll) {
        let returned = poll.returned.max(self.ticks);
        let (run_end, elapsed) = (self.run.end, returned - self.run.last_return);
        let has_room = |fold: &Fold| {
            u64::from(fold.span) + elapsed <= u32::MAX.into() && fold.count < u32::MAX
        };
        let Some(index) = self.place_of(poll.caller).filter(|&at| has_room(&self.run.folds[at]))
        else {
            return self.extend_run(page, poll);
        };
        if self.run.folds[index].is_written || self.run.folds[index].at == run_end {
            // The entry is dropped first: a new fold's record overwrites it.
            self.retract(poll.entry);
            page.commit(self.length);
            let fold = &mut self.run.folds[index];
            fold.count += 1;
            fold.span += elapsed as u32;
            fold.inside += (returned - poll.entry.ticks) as u32;
        } else {
            // Another caller came in between, so this one needs a place where it can be counted.
            self.extend_run(page, poll);
        }
        let fold = &mut self.run.folds[index];
        fold.write(page);
        self.length = self.length.max(fold.at + FOLD_BYTES);
        (self.run.end, self.run.last_return, self.ticks) = (self.length, returned, returned);
        page.commit(self.length);
    }

    #[inline]
    fn place_of(&self, caller: [u64; 2]) -> Option<usize> {
        self.run.folds[..self.run.callers].iter().position(|fold| fold.caller == caller)
    }
}
