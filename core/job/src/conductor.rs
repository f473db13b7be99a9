//! What the ranks of a simulated run and their conductor, which keeps the virtual time, say to each
//! other. Both ends are of one version. A rank goes on without a reply unless its act is a question.

use rankscope_calls::{Mode, coded_enum};
use rankscope_rawlog::coded_fields;
use rankscope_rawlog::fields::Field;

/// The patience of a call that waits.
pub const FOREVER: f64 = f64::INFINITY;
/// What a poll that finds nothing takes at least.
pub const POLL_S: f64 = 50e-9;
/// In the logs of every simulated run, and taken out when its times have become virtual.
pub const REAL_TIMES: &str = "the simulation did not run to its end, so these are the real times of a run that it slowed down";

coded_enum! {
    /// How many of the requests must be complete.
    Want {
        One,
        /// One, but all that are complete by then are chosen.
        Several,
        All,
    }
}

coded_fields!(Want);

pub trait Packet: Sized {
    fn put(&self, words: &mut Vec<u64>);
    fn take(words: &[u64]) -> Option<Self>;

    /// Appends the number of its words, and those.
    fn write(&self, bytes: &mut Vec<u8>) {
        let mut words = Vec::with_capacity(16);
        words.push(0);
        self.put(&mut words);
        words[0] = words.len() as u64 - 1;
        bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    }

    /// Takes out those that are whole. `None` if one makes no sense.
    fn drain(bytes: &mut Vec<u8>) -> Option<Vec<Self>> {
        let words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes));
        let (mut rest, mut frames) = (&words[..], Vec::new());
        while let Some((&length, tail)) = rest.split_first()
            && let Some((own, others)) = tail.split_at_checked(length as usize)
        {
            frames.push(Self::take(own)?);
            rest = others;
        }
        bytes.drain(..8 * (words.len() - rest.len()));
        Some(frames)
    }
}

macro_rules! frames {
    ($($name:ident { $($(#[$doc:meta])* $code:literal $variant:ident { $($field:ident: $type:ty),* })* })*) => {$(
        #[derive(Debug, Clone, PartialEq)]
        pub enum $name { $($(#[$doc])* $variant { $($field: $type),* },)* }

        impl Packet for $name {
            fn put(&self, words: &mut Vec<u64>) {
                match self { $(Self::$variant { $($field),* } => { words.push($code); $($field.put(words);)* })* }
            }

            fn take(words: &[u64]) -> Option<Self> {
                let mut words = words.iter();
                match words.next()? {
                    $($code => Some(Self::$variant { $($field: Field::take(&mut words)?),* }),)*
                    _ => None,
                }
            }
        }
    )*};
}

frames! {
    Act {
        /// `first_ns` begins the rank's log. Like all real times, it is on the monotonic clock.
        0 Hello { rank: u32, ranks: u32, first_ns: u64 }
        1 Work { cpu_ns: u64, slept_ns: u64 }
        2 Enter { real_ns: u64 }
        3 Leave { real_ns: u64 }
        /// `dst` is a world rank; every `source` is a rank of the communicator.
        4 Send { request: u64, comm: u64, dst: u32, source: i32, tag: i32, bytes: u64, mode: Mode }
        /// MPI has not seen a held receive yet, and the rank needs a [`Reply::Matched`] for it.
        5 Post { request: u64, comm: u64, source: i32, tag: i32, is_held: bool }
        /// World ranks, before the first collective that has an algorithm.
        6 Members { comm: u64, ranks: Vec<i32> }
        /// `operation` is the same on all members. The neighbours are world ranks.
        7 Collective {
            request: u64, operation: u64, comm: u64, function: u32, position: u32, root: u32,
            sent: u64, received: u64, sources: Vec<u32>, destinations: Vec<u32>
        }
        /// A collective that only waits for all.
        8 Synchronise { request: u64, operation: u64, size: u32 }
        9 Wait { requests: Vec<u64> }
        10 Free { request: u64 }
        /// Follows each [`Act::Cancel`].
        11 Cancelled { request: u64, succeeded: bool }
        /// The rank waits for something that is not simulated, and must not hold up the others.
        12 Stalled {}
        13 GiveUp { reason: String }
        /// A one-sided or file call, or one on a communicator that reaches beyond the world.
        14 Untimed {}
        15 Clock {}
        16 Choose { requests: Vec<u64>, want: Want, patience_s: f64, completes: bool }
        /// Unless `taker` is 0, the message is matched as that request.
        17 Probe { comm: u64, source: i32, tag: i32, patience_s: f64, taker: u64 }
        /// Asks whether the receive has found its message.
        18 Cancel { request: u64 }
        /// Answered when all ranks ask it.
        19 Finish {}
    }
    Reply {
        /// Virtual time is 0 at `origin_ns`.
        0 Welcome { origin_ns: u64, cpu_speed: f64, eager_limit_bytes: u64 }
        1 Matched { request: u64, source: i32, tag: i32 }
        /// `found` has places among the requests, or a source and a tag.
        2 Answer { now_s: f64, found: Vec<i32> }
    }
}

impl Act {
    pub fn is_question(&self) -> bool {
        use Act::*;
        matches!(self, Clock {} | Choose { .. } | Probe { .. } | Cancel { .. } | Finish {})
    }
}

/// The library that stands in front of the C library's clocks exports a [`SetClocks`] by this name.
pub const SET_CLOCKS: &str = "rankscope_set_clocks";

/// Returns the address of the real `clock_gettime`.
pub type SetClocks = extern "C" fn(&'static Clocks) -> usize;

#[repr(C)]
pub struct Clocks {
    /// Nanoseconds, or 0 if this caller is to see the real clock.
    pub read: extern "C-unwind" fn(clock: i32) -> u64,
    /// Before the caller sleeps.
    pub sleep: extern "C-unwind" fn(ns: u64),
}
