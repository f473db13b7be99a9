//! The values of OTF2's enumerations, and our own names in an archive.

pub const UNDEFINED: u32 = u32::MAX;
pub const ROOT_IS_SELF: u32 = u32::MAX - 1;
pub const ROOT_IN_THIS_GROUP: u32 = u32::MAX - 2;

pub const CREATOR: &str = "rankscope";
/// Score-P's name for this attribute.
pub const SITE_ATTRIBUTE: &str = "SOURCE_CODE_LOCATION";
pub const CALLER_ATTRIBUTE: &str = "rankscope: calling function";
/// The calling context of a sample's path, without the regions around it.
pub const PATH_ATTRIBUTE: &str = "rankscope: sampled call path";
/// Score-P's name for this property of a calling context.
pub const MODULE_PROPERTY: &str = "EXECUTABLE/SHARED OBJECT";
pub const KIND_PROPERTY: &str = "rankscope: kind of frame";

pub const CPU_THREAD: u8 = 1;
pub const STREAM: u8 = 2;
pub const METRIC_LOCATION: u8 = 3;
pub const MEASUREMENT_OFF: u8 = 2;
/// The mode of an interrupt generator whose period is in seconds.
pub const BY_TIME: u8 = 0;
/// The base of an exponent; the other is 2.
pub const DECIMAL: u8 = 1;

pub mod paradigm {
    pub const USER: u8 = 1;
    pub const OPENMP: u8 = 3;
    pub const MPI: u8 = 4;
    pub const CUDA: u8 = 5;
    pub const MEASUREMENT: u8 = 6;
    pub const SAMPLING: u8 = 21;
    pub const NONE: u8 = 22;
    pub const HIP: u8 = 23;
}

pub mod role {
    pub const FUNCTION: u8 = 1;
    pub const WRAPPER: u8 = 2;
    pub const CODE: u8 = 4;
    pub const PARALLEL: u8 = 5;
    pub const CRITICAL: u8 = 12;
    pub const CRITICAL_BODY: u8 = 13;
    pub const BARRIER: u8 = 15;
    pub const IMPLICIT_BARRIER: u8 = 16;
    pub const TASK: u8 = 20;
    pub const TASK_WAIT: u8 = 22;
    pub const ONE_TO_ALL: u8 = 23;
    pub const ALL_TO_ONE: u8 = 24;
    pub const ALL_TO_ALL: u8 = 25;
    pub const OTHER_COLLECTIVE: u8 = 26;
    pub const FILE_IO: u8 = 27;
    pub const POINT_TO_POINT: u8 = 28;
    pub const RMA: u8 = 29;
    pub const DATA_TRANSFER: u8 = 30;
    pub const ARTIFICIAL: u8 = 31;
    pub const UNTIED_TASK: u8 = 34;
}

pub mod group {
    /// The locations of all ranks.
    pub const RANKS: u8 = 4;
    pub const MEMBERS: u8 = 5;
    pub const SELF: u8 = 6;
    /// A flag: events name world ranks.
    pub const HAS_WORLD_RANKS: u32 = 1;
}

pub mod value {
    pub const UNSIGNED: u8 = 4;
    pub const SIGNED: u8 = 8;
    pub const DOUBLE: u8 = 10;
    pub const STRING: u8 = 11;
    pub const SOURCE_LINE: u8 = 20;
    pub const CONTEXT: u8 = 21;
}

pub mod metric {
    /// The sum since the start.
    pub const ACCUMULATED: u8 = 0;
    /// Holds until the next.
    pub const ABSOLUTE_NEXT: u8 = 1 | 3 << 4;
}

/// Collective operations in the order of their numbers.
pub const OPERATIONS: [&str; 17] = [
    "barrier",
    "bcast",
    "gather",
    "gatherv",
    "scatter",
    "scatterv",
    "allgather",
    "allgatherv",
    "alltoall",
    "alltoallv",
    "alltoallw",
    "allreduce",
    "reduce",
    "reduce_scatter",
    "scan",
    "exscan",
    "reduce_scatter_block",
];
pub const CREATE_HANDLE: u8 = 17;
pub const DESTROY_HANDLE: u8 = 18;
