//! Which call waits for which, by the MPI standard. Every scheduler takes it from here.

use rankscope_calls::{Class, Detail, Flow, Function, Mode, ObjectKind};
use rankscope_trace::rows::SendMode;

use crate::wait_kind::WaitKind;

/// Whether a send waits for its receive to be posted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Protocol {
    /// Unless the library buffers it, as it does small messages.
    BySize,
    /// Never.
    Eager,
    /// Always.
    Rendezvous,
}

impl Protocol {
    #[inline]
    pub fn of(mode: Mode) -> Self {
        match mode {
            Mode::Standard | Mode::Partitioned => Self::BySize,
            // A ready send may only be started once its receive is posted.
            Mode::Buffered | Mode::Ready => Self::Eager,
            Mode::Synchronous => Self::Rendezvous,
        }
    }

    #[inline]
    pub fn of_message(mode: SendMode) -> Self {
        Self::of(match mode {
            SendMode::Standard => Mode::Standard,
            SendMode::Synchronous => Mode::Synchronous,
            SendMode::Buffered => Mode::Buffered,
            SendMode::Ready => Mode::Ready,
            SendMode::Partitioned => Mode::Partitioned,
        })
    }

    /// `is_buffered` says what the library does where it has the choice.
    #[inline]
    pub fn waits_for_receive(self, is_buffered: bool) -> bool {
        self == Self::Rendezvous || (self == Self::BySize && !is_buffered)
    }
}

/// Who needs whom in a collective, whatever its algorithm. A library may make any member wait for
/// any other besides.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pattern {
    AllForAll(WaitKind),
    /// On an intercommunicator, each group for the other.
    ForRemoteGroup(WaitKind),
    /// In these two, the others of the root's group of an intercommunicator take no part.
    RootForAll,
    AllForRoot,
    ForLowerRanks,
    ForNeighbours,
}

impl Pattern {
    /// `None` for a function that is no collective.
    pub fn of(function: &Function, is_inter: bool) -> Option<Self> {
        let for_all = if is_inter { Self::ForRemoteGroup } else { Self::AllForAll };
        Some(match function.flow() {
            Some(Flow::Barrier) => for_all(WaitKind::WaitAtBarrier),
            Some(Flow::Broadcast | Flow::Scatter) => Self::AllForRoot,
            Some(Flow::Gather | Flow::Reduce) => Self::RootForAll,
            Some(Flow::Scan | Flow::Exscan) => Self::ForLowerRanks,
            Some(Flow::NeighbourAllgather | Flow::NeighbourAlltoall) => Self::ForNeighbours,
            Some(Flow::Allgather | Flow::Alltoall | Flow::Allreduce | Flow::ReduceScatter) => {
                for_all(WaitKind::WaitAtCollective)
            }
            // Both groups agree on a new communicator.
            None if function.is_collective() => Self::AllForAll(WaitKind::WaitAtCollective),
            None => return None,
        })
    }
}

/// All members of a window wait for each other in it.
pub fn is_fence(function: &Function) -> bool {
    function.detail == Detail::Fence || function.class == Class::FreeObject(ObjectKind::Window)
}

/// A probe waits for the send of the message that it finds. Where the trace does not say which that
/// is, it is that of the first receive in so many calls, from the probe itself on.
pub fn calls_to_receive(probe: &Function) -> usize {
    match (probe.is_poll(), probe.is_matched_probe()) {
        (true, true) => 1,
        (true, false) => 2,
        (false, _) => 8,
    }
}
