//! The kinds of dependency, each named for the wait that it causes.

use serde::{Deserialize, Serialize};

/// The tracks that a dependency joins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Between {
    Ranks,
    /// Of one rank, which share some work.
    Threads,
    /// A track of a rank, and others that have nothing to do until it gives them work.
    SerialAndIdle,
    /// A thread, and the stream of a GPU that it waits for.
    HostAndDevice,
    /// A stream, and the thread or the stream that holds up its next work.
    LauncherAndIdle,
}

impl Between {
    /// The track that waits has no work of its own meanwhile.
    pub fn is_idle(self) -> bool {
        matches!(self, Self::SerialAndIdle | Self::LauncherAndIdle)
    }

    /// It is how a rank uses its GPU, and no loss.
    pub fn is_with_device(self) -> bool {
        matches!(self, Self::HostAndDevice | Self::LauncherAndIdle)
    }
}

macro_rules! wait_kinds {
    ($($kind:ident: $name:literal, $between:ident;)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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
    WaitAtNccl: "wait at NCCL collective", Ranks;
    WaitForGpu: "wait for GPU", HostAndDevice;
    IdleStream: "idle stream", LauncherAndIdle;
}
