//! Identifiers for what no fork accounts for: tasks, POSIX threads and pending transfers.

use std::collections::VecDeque;

use crate::{IDENTIFIERS, Stamp, Vector};

/// How many of the latest returned identifiers are tried for an exact reuse.
const TRIED: usize = 64;

/// The spare identifiers of one rank.
#[derive(Debug)]
pub struct Spares {
    /// Every copy of a vector costs time for each one in use, so beyond this many they are shared.
    plenty: u32,
    issued: u32,
    /// With their last versions, oldest first.
    returned: VecDeque<Stamp>,
}

#[derive(Debug, Clone, Copy)]
pub struct Spare {
    pub stamp: Stamp,
    /// If not, an earlier holder seems to happen before the new one though it does not. That can
    /// hide a race, but never invents one.
    pub exact: bool,
}

impl Spares {
    pub const fn new(plenty: u32) -> Self {
        Self { plenty, issued: 0, returned: VecDeque::new() }
    }

    /// For something that starts after `past`. `None` if all are held.
    pub fn take(&mut self, past: &Vector) -> Option<Spare> {
        let next = |last: Stamp, exact| Spare {
            stamp: Stamp { version: last.version.max(past.version_of(last.id)) + 1, ..last },
            exact,
        };
        let mut latest = (0..self.returned.len()).rev().take(TRIED);
        if let Some(known) = latest.find(|&index| past.covers(self.returned[index])) {
            return self.returned.remove(known).map(|last| next(last, true));
        }
        if self.issued >= self.plenty
            && let Some(last) = self.returned.pop_front()
        {
            return Some(next(last, past.covers(last)));
        }
        let id = 2 * self.issued + 1;
        (id < IDENTIFIERS).then(|| {
            self.issued += 1;
            next(Stamp { id, version: 0 }, true)
        })
    }

    /// `last` is the holder's final stamp.
    pub fn give_back(&mut self, last: Stamp) {
        self.returned.push_back(last);
    }
}
