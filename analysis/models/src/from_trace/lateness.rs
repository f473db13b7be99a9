//! Decides which receivers count as waiting.
//!
//! Taken strictly, the rule would lose every large message of a ping-pong: the receiver leaves its
//! previous send only when the acknowledgement arrives, and by then the answer has set out too.
//! So a receiver may be slightly late. But where most are later than that, the slightly late ones
//! are merely those with the slowest messages, and would bias the time; there the rule is strict.

use rustc_hash::FxHashMap;

use super::rules::Timed;
use crate::{Route, SizeClass};

/// Of the message's time.
const SLIGHT_SHARE: f64 = 0.2;

/// For each size and route, how many more receivers were slightly late than greatly late.
#[derive(Default)]
pub struct Survey(FxHashMap<(SizeClass, Route), i64>);

impl Survey {
    pub fn add(&mut self, timed: &Timed) {
        if timed.late_ns > 0.0 {
            *self.0.entry(kind(timed)).or_default() += if is_slight(timed) { 1 } else { -1 };
        }
    }

    pub fn was_waiting(&self, timed: &Timed) -> bool {
        let are_most_slight = || self.0.get(&kind(timed)).is_some_and(|&surplus| surplus > 0);
        timed.late_ns <= 0.0 || (is_slight(timed) && are_most_slight())
    }
}

fn is_slight(timed: &Timed) -> bool {
    timed.late_ns <= SLIGHT_SHARE * timed.elapsed_ns
}

fn kind(timed: &Timed) -> (SizeClass, Route) {
    (SizeClass::of(timed.bytes), timed.route())
}
