//! The words in which the table describes a function.

use crate::{ObjectKind, Origin, coded_enum};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Init,
    Finalize,
    Abort,
    Pcontrol,
    Send(Mode),
    Receive,
    PartitionedReceive,
    SendReceive,
    Probe,
    MatchedReceive,
    Start,
    Wait,
    Test,
    /// Asks about requests without completing them.
    Peek,
    Cancel,
    FreeRequest,
    Collective(Flow),
    NewComm(Origin),
    FreeComm,
    NewObject(ObjectKind),
    FreeObject(ObjectKind),
    Access(ObjectKind),
    FreeType,
    /// Involves no other process, or none that a trace could name.
    Local,
    /// Local and so cheap that recording it would cost more than the call.
    Query,
    /// A query that returns a time instead of an error code.
    Clock,
}

/// What sets a function apart from others of its class.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Plain,
    /// Starts MPI for a program that may call it from several threads.
    Threaded,
    /// Which requests of its list it waits for or asks about.
    AllOf,
    AnyOf,
    SomeOf,
    /// Concerns some partitions of a request, not the whole.
    Partition,
    /// Concerns a request that the program itself completes.
    Generalised,
    Put,
    Get,
    Accumulate,
    /// Updates the target and returns its former value.
    Fetch,
    Fence,
    WinPost,
    WinStart,
    WinComplete,
    WinWait,
    WinTest,
    Lock,
    Unlock,
    Flush,
    /// Completes accesses only at their origin.
    FlushLocal,
    WinSync,
    /// Adds memory to a dynamic window, or takes it away.
    Attach,
    /// Needs no other rank.
    IndependentIo,
    /// A read or a write by all who opened the file, neither ordered nor split.
    CollectiveIo,
    /// Any other collective call on a file or a window.
    Joint,
    /// Makes or commits a datatype.
    Datatype,
    /// These make or free such a handle.
    UserOperator,
    ProcessGroup,
    Info,
    ErrorHandler,
    Keyval,
    /// Returns datatypes that MPI has made, or further references to the program's.
    RevealsTypes,
    /// Works before MPI has started, and after it has shut down.
    Anytime,
    /// Reads the clock.
    Now,
    /// Sends to several, which its exit lists.
    Multicast,
    /// A receive that may return without a message.
    Tentative,
    /// These start or end other tasks.
    SpawnTasks,
    KillTasks,
    JoinGroup,
    LeaveGroup,
    /// Lets the program's own code pick or take messages.
    OwnMatching,
}

/// What a rank is doing while it is inside a function.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Category {
    Send,
    /// Receives and blocking probes.
    Receive,
    SendReceive,
    Wait,
    /// Tests and nonblocking probes.
    Poll,
    Collective,
    Barrier,
    OneSided,
    Io,
    /// Start-up and shutdown.
    Lifecycle,
    #[cfg_attr(feature = "serde", serde(other))]
    Other,
}

coded_enum! {
    Mode {
        Standard,
        Synchronous,
        Buffered,
        Ready,
        Partitioned,
    }
}

/// Where a collective's data goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Barrier,
    Broadcast,
    Gather,
    Scatter,
    Reduce,
    Allgather,
    Alltoall,
    Allreduce,
    Scan,
    Exscan,
    ReduceScatter,
    NeighbourAllgather,
    NeighbourAlltoall,
}

impl Flow {
    #[inline]
    pub fn is_neighbourhood(self) -> bool {
        matches!(self, Self::NeighbourAllgather | Self::NeighbourAlltoall)
    }

    #[inline]
    pub fn is_scan(self) -> bool {
        matches!(self, Self::Scan | Self::Exscan)
    }
}

/// The meaning of a parameter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Of no interest.
    X,
    SendBuf,
    SendCount,
    SendCounts,
    SendDispls,
    SendType,
    SendTypes,
    RecvBuf,
    RecvCount,
    RecvCounts,
    RecvDispls,
    RecvType,
    RecvTypes,
    /// A buffer that is both sent from and received into.
    Buf,
    /// The count and the datatype of a send, of a `Buf`, of a reduction or of an access.
    Count,
    Type,
    Partitions,
    Operator,
    /// Where a one-sided call accesses its target.
    Displacement,
    TargetCount,
    TargetType,
    CompareBuf,
    LockType,
    Assertion,
    /// A window's memory, or where MPI says which it has allocated; its bytes, and its unit.
    Base,
    NewBase,
    Size,
    Unit,
    Color,
    BlockLength,
    /// What a datatype is built from, or is a copy of.
    OldType,
    Original,
    UserFunction,
    /// These point to a handle of the function's [`Resource`](crate::Resource).
    Made,
    Committed,
    Freed,
    /// The communicator or window that gets a name.
    Named,
    Dest,
    Source,
    Root,
    Tag,
    RecvTag,
    Comm,
    Group,
    /// A window or a file.
    Object,
    /// A file name, a string tag or, at the root, a port.
    Text,
    Level,
    /// The number of `Handles`; 1 where a function has none.
    Length,
    /// Points to the handles that the call uses up or starts.
    Handles,
    /// One request, passed by value.
    Handle,
    NewRequest,
    NewPersistent,
    /// A new message, communicator, window, file or session.
    New,
    Flag,
    Index,
    Outcount,
    Indices,
    Status,
    Statuses,
}
