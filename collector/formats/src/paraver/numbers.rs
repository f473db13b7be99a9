//! Extrae's numbers for states, event types and MPI's functions, which Paraver's views rely on.

use std::ops::RangeInclusive;

use rankscope_builder::Named;
use rankscope_calls::{Class, Flow, ObjectKind};

pub mod state {
    pub const IDLE: u64 = 0;
    pub const RUNNING: u64 = 1;
    pub const NOT_CREATED: u64 = 2;
    pub const SYNCHRONISATION: u64 = 5;
    pub const FORK_JOIN: u64 = 7;
    pub const IO: u64 = 12;
    pub const PAUSED: u64 = 14;
    pub const OTHER: u64 = 15;
    pub const MEMORY_TRANSFER: u64 = 17;

    pub const NAMES: [(u64, &str); 20] = [
        (IDLE, "Idle"),
        (RUNNING, "Running"),
        (NOT_CREATED, "Not created"),
        (3, "Waiting a message"),
        (4, "Blocking Send"),
        (SYNCHRONISATION, "Synchronization"),
        (6, "Test/Probe"),
        (FORK_JOIN, "Scheduling and Fork/Join"),
        (8, "Wait/WaitAll"),
        (9, "Blocked"),
        (10, "Immediate Send"),
        (11, "Immediate Receive"),
        (IO, "I/O"),
        (13, "Group Communication"),
        (PAUSED, "Tracing Disabled"),
        (OTHER, "Others"),
        (16, "Send Receive"),
        (MEMORY_TRANSFER, "Memory transfer"),
        (20, "Remote memory access"),
        (24, "Overhead"),
    ];
}

/// The types and values that recent versions of Extrae use for OpenMP.
pub mod recent {
    /// An odd value is a fork, and an even one a thread's share.
    pub const PARALLEL: u64 = 60_002;
    pub const SYNC: u64 = 60_004;
    pub const LOCK: u64 = 60_005;
    pub const TASKGROUP: u64 = 60_008;
    pub const TASKING: u64 = 60_009;
    pub const BODY: u64 = 60_012;
    pub const BODY_LINE: u64 = 60_013;
    pub const TASK: u64 = 60_018;
    pub const TASK_LINE: u64 = 60_019;

    pub const BARRIER: u64 = 26;
    pub const JOIN_WAIT: u64 = 27;
    pub const TASKWAIT: u64 = 34;
    pub const LOCKING: u64 = 38;
    pub const TASKGROUP_END: u64 = 46;
    pub const TASKLOOP: u64 = 49;
}

/// Extrae 5's types for CUDA, with their labels. Older versions mean other things by these numbers.
pub mod cuda {
    pub const CALL: (u64, &str) = (63_000_000, "CUDA library call");
    pub const COPY: (u64, &str) = (63_000_001, "CUDA memory transfer");
    pub const BYTES: u64 = 63_000_004;
    pub const KERNEL: (u64, &str) = (63_000_006, "CUDA kernel execution");
    /// Added to each of them.
    pub const FOR_HIP: u64 = 500_000;

    pub fn is_work(kind: u64) -> bool {
        [COPY.0, KERNEL.0, COPY.0 + FOR_HIP, KERNEL.0 + FOR_HIP].contains(&kind)
    }
}

pub const APPLICATION: u64 = 40_000_001;
pub const FLUSH: u64 = 40_000_003;
pub const INSTRUCTIONS: u64 = 42_000_050;
pub const CYCLES: u64 = 42_000_059;
pub const POINT_TO_POINT: u64 = 50_000_001;
pub const COLLECTIVE: u64 = 50_000_002;
pub const OTHER_CALL: u64 = 50_000_003;
pub const ONE_SIDED: u64 = 50_000_004;
pub const FILE_CALL: u64 = 50_000_005;
pub const BYTES_SENT: u64 = 50_100_001;
pub const BYTES_RECEIVED: u64 = 50_100_002;
pub const IS_ROOT: u64 = 50_100_003;
pub const COMMUNICATOR: u64 = 50_100_004;
pub const PARALLEL: u64 = 60_000_001;
pub const BARRIER: u64 = 60_000_005;
pub const NAMED_CRITICAL: u64 = 60_000_006;
pub const CRITICAL: u64 = 60_000_007;
pub const JOIN: u64 = 60_000_016;
pub const PARALLEL_BODY: u64 = 60_000_018;
pub const USER_FUNCTION: u64 = 60_000_019;
pub const TASKWAIT: u64 = 60_000_022;
pub const TASK: u64 = 60_000_023;
pub const TASKGROUP: u64 = 60_000_025;
pub const TASKLOOP: u64 = 60_000_029;
/// The first level of each.
pub const CALLER: u64 = 70_000_001;
pub const CALLER_LINE: u64 = 80_000_001;
pub const SAMPLED: u64 = 30_000_000;
pub const SAMPLED_LINE: u64 = 30_000_100;
/// The first of our own: a call's extras, a sample's, and series of values.
pub const EXTRA: u64 = 50_990_001;
pub const SAMPLE_EXTRA: u64 = 50_991_001;
pub const DEVICE_EXTRA: u64 = 50_993_001;
pub const SERIES: u64 = 90_000_001;
/// Our own too: the whole call path of a sample or a call.
pub const PATH: u64 = 50_992_001;

pub const CALLS: RangeInclusive<u64> = POINT_TO_POINT..=50_000_009;
pub const COUNTERS: RangeInclusive<u64> = 42_000_000..=42_999_999;
pub const SAMPLES: RangeInclusive<u64> = SAMPLED..=SAMPLED_LINE + CALLER_LEVELS as u64 - 1;
/// The tracer's own types, whose labelled values are no regions of the user's.
pub const SYSTEM: RangeInclusive<u64> = 30_000_000..=60_999_999;
/// What the tracer notes of itself, and the lines of functions.
pub const BOOKKEEPING: [u64; 14] = [
    APPLICATION,
    40_000_002,
    40_000_012,
    40_000_018,
    40_000_033,
    40_000_036,
    40_000_037,
    40_000_038,
    40_000_050,
    40_000_133,
    41_999_999,
    60_000_118,
    60_000_119,
    60_000_123,
];

/// The value of `MPI_Reduce`.
pub const REDUCE: u64 = 9;
/// As many as Extrae has types for.
pub const CALLER_LEVELS: usize = 100;
/// The callers' values below this stand for an unresolved address.
pub const FIRST_CALLER: u64 = 3;
/// The value of a critical section's type while the thread waits to enter.
pub const LOCKING: u64 = 3;
/// The value of [`TASKGROUP`] while the thread waits at the group's end.
pub const TASKGROUP_END: u64 = 2;
/// Begins the key of a site that is no caller: the types of its function and its line, and their values.
pub const TYPED_SITE: u64 = 1;
/// Begins the key of a site that is a value of [`PATH`].
pub const PATH_SITE: u64 = 2;
/// Our values for the functions that Extrae has none for begin here.
pub const FIRST_OWN_FUNCTION: u64 = 1000;

/// From value 1 on, without their prefix.
const FUNCTIONS: &str = "\
    Send Recv Isend Irecv Wait Waitall Bcast Barrier Reduce Allreduce Alltoall Alltoallv Gather \
    Gatherv Scatter Scatterv Allgather Allgatherv Comm_rank Comm_size Comm_create Comm_dup \
    Comm_split Comm_group Comm_free Comm_remote_group Comm_remote_size Comm_test_inter \
    Comm_compare Scan Init Finalize Bsend Ssend Rsend Ibsend Issend Irsend Test Cancel Sendrecv \
    Sendrecv_replace Cart_create Cart_shift Cart_coords Cart_get Cart_map Cart_rank Cart_sub \
    Cartdim_get Dims_create Graph_get Graph_map Graph_create Graph_neighbors Graphdims_get \
    Graph_neighbors_count Topo_test Waitany Waitsome Probe Iprobe Win_create Win_free Put Get \
    Accumulate Win_fence Win_start Win_complete Win_post Win_wait Win_test Win_lock Win_unlock \
    Pack Unpack Op_create Op_free Reduce_scatter Attr_delete Attr_get Attr_put Group_difference \
    Group_excl Group_free Group_incl Group_intersection Group_rank Group_range_excl \
    Group_range_incl Group_size Group_translate_ranks Group_union Group_compare Intercomm_create \
    Intercomm_merge Keyval_free Keyval_create Abort Error_class Errhandler_create Errhandler_free \
    Errhandler_get Error_string Errhandler_set Get_processor_name Initialized Wtick Wtime Address \
    Bsend_init Buffer_attach Buffer_detach Request_free Recv_init Send_init Get_count Get_elements \
    Pack_size Rsend_init Ssend_init Start Startall Testall Testany Test_cancelled Testsome \
    Type_commit Type_contiguous Type_extent Type_free Type_hindexed Type_hvector Type_indexed \
    Type_lb Type_size Type_struct Type_ub Type_vector File_open File_close File_read File_read_all \
    File_write File_write_all File_read_at File_read_at_all File_write_at File_write_at_all \
    Comm_spawn Comm_spawn_multiple Request_get_status Ireduce Iallreduce Ibarrier Ibcast Ialltoall \
    Ialltoallv Iallgather Iallgatherv Igather Igatherv Iscatter Iscatterv Ireduce_scatter Iscan \
    Reduce_scatter_block Ireduce_scatter_block Alltoallw Ialltoallw Get_accumulate \
    Dist_graph_create Neighbor_allgather Ineighbor_allgather Neighbor_allgatherv \
    Ineighbor_allgatherv Neighbor_alltoall Ineighbor_alltoall Neighbor_alltoallv \
    Ineighbor_alltoallv Neighbor_alltoallw Ineighbor_alltoallw Fetch_and_op Compare_and_swap \
    Win_flush Win_flush_all Win_flush_local Win_flush_local_all Mprobe Improbe Mrecv Imrecv \
    Comm_split_type File_write_all_begin File_write_all_end File_read_all_begin File_read_all_end \
    File_write_at_all_begin File_write_at_all_end File_read_at_all_begin File_read_at_all_end \
    File_read_ordered File_read_ordered_begin File_read_ordered_end File_read_shared \
    File_write_ordered File_write_ordered_begin File_write_ordered_end File_write_shared \
    Comm_dup_with_info Dist_graph_create_adjacent Comm_create_group Exscan Iexscan";

pub fn function_name(value: u64) -> Option<String> {
    let name = FUNCTIONS.split(' ').nth(value.checked_sub(1)?.try_into().ok()?)?;
    Some(format!("MPI_{name}"))
}

pub fn function_value(name: &str) -> Option<u64> {
    let name = name.strip_prefix("MPI_")?;
    FUNCTIONS.split(' ').position(|known| known == name).map(|index| index as u64 + 1)
}

/// A call's event type, and its thread's state.
pub fn type_and_state(function: Named) -> (u64, u64) {
    let is_immediate = function.is_nonblocking();
    match function.class() {
        _ if function.known.is_some_and(|known| known.is_persistent()) => {
            (OTHER_CALL, state::OTHER)
        }
        Some(Class::Send(_)) => (POINT_TO_POINT, if is_immediate { 10 } else { 4 }),
        Some(Class::Receive | Class::MatchedReceive) => {
            (POINT_TO_POINT, if is_immediate { 11 } else { 3 })
        }
        Some(Class::SendReceive) => (POINT_TO_POINT, 16),
        Some(Class::Probe) => (POINT_TO_POINT, 6),
        Some(Class::Wait) => (POINT_TO_POINT, 8),
        Some(Class::Test | Class::Peek) => (OTHER_CALL, 6),
        Some(Class::Collective(Flow::Barrier)) => (COLLECTIVE, state::SYNCHRONISATION),
        Some(Class::Collective(_)) => (COLLECTIVE, 13),
        Some(Class::NewObject(kind) | Class::FreeObject(kind) | Class::Access(kind)) => {
            match kind {
                ObjectKind::Window => (ONE_SIDED, 20),
                ObjectKind::File => (FILE_CALL, state::IO),
            }
        }
        _ => (OTHER_CALL, state::OTHER),
    }
}
