//! What became of each message.

use std::cmp::Reverse;

use serde::Serialize;

/// `usable` and the counts in `skipped` add up to `total`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    pub total: u64,
    pub usable: u64,
    pub skipped: Skipped,
}

/// Messages that were not used; [`Skipped::reasons`] explains each field.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Skipped {
    pub unmatched: u64,
    pub to_self: u64,
    pub warm_up: u64,
    pub receiver_not_waiting: u64,
    pub not_last: u64,
    pub untimed: u64,
    pub unpaired: u64,
}

impl Skipped {
    /// The counts above zero, largest first, each with words that follow "N messages".
    pub fn reasons(&self) -> Vec<(u64, &'static str)> {
        let mut reasons = vec![
            (self.unmatched, "not matched to a receive for certain"),
            (self.to_self, "sent by a rank to itself"),
            (self.warm_up, "dropped as warm-up"),
            (self.receiver_not_waiting, "sent while the receiver was not waiting"),
            (self.not_last, "received in a call that also waited for another transfer"),
            (self.untimed, "without a meaningful time"),
            (self.unpaired, "between nodes, not paired with the same size going back"),
        ];
        reasons.retain(|&(count, _)| count > 0);
        reasons.sort_by_key(|&(count, _)| Reverse(count));
        reasons
    }
}
