//! The kinds of dependency, each named for the wait that it causes.

use serde::Serialize;

/// The tracks that a dependency joins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Between {
    Ranks,
    /// Of one rank, which share some work.
    Threads,
    /// A track of a rank, and others that have nothing to do until it gives them work.
    SerialAndIdle,
}

macro_rules! wait_kinds {
    ($($kind:ident: $name:literal, $between:ident;)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        #[serde(rename_all = "snake_case")]
        pub enum WaitKind { $($kind,)+ }

        impl WaitKind {
            /// A kind's place here is `kind as usize`, which is its code on a tape.
            pub const ALL: &[Self] = &[$(Self::$kind,)+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $name,)+ }
            }

            /// For where the word "wait" is there already.
            pub fn short_name(self) -> &'static str {
                self.name().trim_start_matches("wait at ").trim_start_matches("wait for ")
            }

            #[inline]
            pub fn between(self) -> Between {
                match self { $(Self::$kind => Between::$between,)+ }
            }
        }
    };
}

wait_kinds! {
    LateSender: "late sender", Ranks;
    LateReceiver: "late receiver", Ranks;
    WaitAtBarrier: "wait at barrier", Ranks;
    WaitAtCollective: "wait at collective", Ranks;
    EarlyReduce: "early reduce", Ranks;
    LateBroadcast: "late broadcast", Ranks;
    EarlyScan: "early scan", Ranks;
    WaitAtFence: "wait at fence", Ranks;
    LatePost: "late post", Ranks;
    LateComplete: "late complete", Ranks;
    WaitAtOmpBarrier: "wait at OpenMP barrier", Threads;
    WaitForTask: "wait for OpenMP task", Threads;
    IdleThread: "idle thread", SerialAndIdle;
    WaitAtFinalize: "wait at shutdown", Ranks;
}
