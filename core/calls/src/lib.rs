//! What each MPI function does and what its parameters mean. Wrappers, decoding and colours all
//! follow from the one table in `table.rs`.

mod coded;
mod objects;
mod table;

pub use objects::{ObjectKind, Origin};
pub use table::FUNCTIONS;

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
    /// Also the scans.
    Allreduce,
    ReduceScatter,
    NeighbourAllgather,
    NeighbourAlltoall,
}

/// The meaning of a parameter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Of no interest.
    X,
    SendBuf,
    SendCount,
    SendCounts,
    SendType,
    SendTypes,
    RecvBuf,
    RecvCount,
    RecvCounts,
    RecvType,
    RecvTypes,
    /// A count or datatype that is not tied to one direction.
    Count,
    Type,
    Partitions,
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
    /// A new persistent request.
    NewPlan,
    /// A new message, communicator, window, file or session.
    New,
    Flag,
    Index,
    Outcount,
    Indices,
    Status,
    Statuses,
}

const ROLES: usize = Role::Statuses as usize + 1;

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    pub class: Class,
    /// There is also a `_c` form with 64-bit counts, which is recorded under this name.
    pub has_large_count: bool,
    /// How many parameters the table lists. With a plain entry, that is all of them.
    pub roles: usize,
    /// Each role's position plus one, or 0.
    positions: [u8; ROLES],
}

impl Function {
    const fn new(
        name: &'static str,
        has_large_count: bool,
        class: Class,
        parameters: &[Role],
    ) -> Self {
        let mut positions = [0; ROLES];
        let mut at = 0;
        while at < parameters.len() {
            positions[parameters[at] as usize] = at as u8 + 1;
            at += 1;
        }
        Self { name, class, has_large_count, roles: parameters.len(), positions }
    }

    #[inline(always)]
    pub const fn position(&self, role: Role) -> Option<usize> {
        (self.positions[role as usize] as usize).checked_sub(1)
    }

    #[inline(always)]
    pub const fn has(&self, role: Role) -> bool {
        self.positions[role as usize] != 0
    }

    /// Off unless asked for.
    pub fn is_trivial(&self) -> bool {
        matches!(self.class, Class::Query | Class::Clock)
    }

    /// Returns at once, and may have found nothing.
    #[inline(always)]
    pub fn is_poll(&self) -> bool {
        matches!(self.class, Class::Test | Class::Peek) || self.has(Role::Flag)
    }

    /// Sends, receives, or handles their requests.
    pub fn is_point_to_point(&self) -> bool {
        use Class::*;
        let transfers = matches!(
            self.class,
            Send(_) | Receive | PartitionedReceive | SendReceive | Probe | MatchedReceive
        );
        transfers || matches!(self.class, Start | Wait | Test | Cancel | FreeRequest)
    }

    /// Its entry follows from a few scalar arguments, or from one request.
    pub fn has_plain_entry(&self) -> bool {
        use Class::*;
        let listed = [
            Role::Length,
            Role::SendBuf,
            Role::RecvCount,
            Role::RecvCounts,
            Role::NewPlan,
            Role::Flag,
        ];
        matches!(self.class, Send(_) | Receive | SendReceive | Start | Wait | Collective(_))
            && !listed.into_iter().any(|role| self.has(role))
    }

    /// Counts as the next collective on its communicator.
    pub fn is_collective(&self) -> bool {
        use Origin::*;
        let by_all = matches!(self.class, Class::NewComm(Copy | Split | Spawn | Accept | Connect));
        by_all || matches!(self.class, Class::Collective(_) | Class::NewObject(_))
    }

    /// A collective that is there for its data.
    pub fn moves_data(&self) -> bool {
        matches!(self.class, Class::Collective(flow) if flow != Flow::Barrier)
    }

    /// Leaving it out of a log would shift the matching of what follows.
    pub fn affects_matching(&self) -> bool {
        self.is_point_to_point() || self.is_collective() || self.has(Role::NewRequest)
    }
}

/// The function's place in [`FUNCTIONS`].
pub fn find(name: &str) -> Option<usize> {
    FUNCTIONS.iter().position(|function| function.name == name)
}
