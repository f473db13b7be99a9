//! Decides which receivers count as waiting.
//!
//! Taken strictly, the rule would lose every large message of a ping-pong: the receiver leaves its
//! previous send only when the acknowledgement arrives, and by then the answer has set out too.
//! So a receiver may be slightly late. But where most are later than that, the slightly late ones
//! are merely those with the slowest messages, and would bias the time; there the rule is strict.

use crate::SizeClass;
use rustc_hash::FxHashMap;

use super::rules::Timed;

/// Of the message's time.
const SLIGHT_SHARE: f64 = 0.2;

/// When the receiver entered the completing call, compared with the entry of the send.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lateness {
    None,
    Slight,
    Great,
}

impl Lateness {
    pub fn of(late_ns: f64, elapsed_ns: f64) -> Self {
        if late_ns <= 0.0 {
            Self::None
        } else if late_ns <= SLIGHT_SHARE * elapsed_ns {
            Self::Slight
        } else {
            Self::Great
        }
    }
}

/// For each size and route, how many more receivers were slightly late than greatly late.
#[derive(Default)]
pub struct Survey(FxHashMap<(SizeClass, bool), i64>);

impl Survey {
    pub fn add(&mut self, timed: &Timed) {
        *self.0.entry(kind(timed)).or_default() += match timed.lateness {
            Lateness::None => 0,
            Lateness::Slight => 1,
            Lateness::Great => -1,
        };
    }

    pub fn was_waiting(&self, timed: &Timed) -> bool {
        match timed.lateness {
            Lateness::None => true,
            Lateness::Slight => self.0.get(&kind(timed)).is_some_and(|&surplus| surplus > 0),
            Lateness::Great => false,
        }
    }
}

fn kind(timed: &Timed) -> (SizeClass, bool) {
    (SizeClass::of(timed.bytes), timed.from_host == timed.to_host)
}
