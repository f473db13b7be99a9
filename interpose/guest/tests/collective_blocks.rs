//! Expected values follow from the standard's definitions of the collectives.
#![allow(unsafe_code)]

use std::ops::Range;

use rankscope_guest::frame::Frame;
use rankscope_guest::mpi::Direction::{Receive, Send};
use rankscope_guest::mpi::collective::Collective;
use rankscope_guest::mpi::{Arguments, Entrance, Membership, Mpi};
use rankscope_guest::processor::IN_REGISTERS;

// As the standard ABI has them.
const IN_PLACE: usize = 1;
const PROC_NULL: usize = -3_i32 as usize;
const ROOT: usize = -4_i32 as usize;
/// Reading through it would end the test.
const GARBAGE: usize = 0xbad;
const FROM: usize = 0x1000;
const INTO: usize = 0x2000;
/// A datatype's handle is its size here.
const INT: usize = 4;

const fn rank(rank: u32) -> Membership {
    Membership { rank, size: 3, remote_size: 0 }
}

fn with_call<T>(
    name: &str,
    own: Membership,
    words: &[usize],
    look: impl FnOnce(&Collective) -> T,
) -> T {
    let mut stack = words.to_vec();
    stack.resize(16, 0);
    stack.splice(IN_REGISTERS..IN_REGISTERS, [0, 0]);
    let id = rankscope_calls::find(name).unwrap() as u16;
    let mpi = Box::leak(Box::new(Mpi::absent().unwrap()));
    // SAFETY: a frame is a symbol and the address of its saved words, which each test gets right.
    unsafe {
        let frame = std::mem::transmute::<[usize; 2], Frame>([0, stack.as_mut_ptr() as usize]);
        let arguments =
            Arguments::new(&frame, Entrance { id, large: false, profiling: false }, mpi);
        look(&Collective::new(&arguments, own, (&[2, -2], &[-2, 0, 2])).unwrap())
    }
}

fn bytes(name: &str, own: Membership, words: &[usize]) -> [u64; 2] {
    let size_of = |datatype| {
        assert_ne!(datatype, GARBAGE);
        datatype as u64
    };
    with_call(name, own, words, |call| [Send, Receive].map(|way| call.bytes(way, size_of)))
}

/// Buffer, displacement, count and members.
type Block = (usize, isize, i64, Range<u32>);

/// Those that are read, and those that are written.
fn blocks(name: &str, own: Membership, words: &[usize]) -> [Vec<Block>; 2] {
    [Send, Receive].map(|direction| {
        let mut found = Vec::new();
        with_call(name, own, words, |call| {
            call.for_each_block(direction, |block| {
                found.push((
                    block.buffer.address,
                    block.displacement,
                    block.buffer.count,
                    block.members,
                ))
            })
        });
        found
    })
}

fn array(values: &'static [i32]) -> usize {
    values.as_ptr() as usize
}

#[test]
fn the_far_side_is_read_only_at_the_root() {
    let away = [FROM, 2, INT, IN_PLACE, GARBAGE, GARBAGE, GARBAGE, 1];
    assert_eq!(bytes("MPI_Gatherv", rank(0), &away), [8, 0]);
    assert_eq!(blocks("MPI_Gatherv", rank(0), &away), [vec![(FROM, 0, 2, 1..2)], vec![]]);
    let root = [IN_PLACE, 9, GARBAGE, INTO, array(&[2, 5, 0]), array(&[7, 0, 9]), INT, 1];
    assert_eq!(bytes("MPI_Gatherv", rank(1), &root), [20, 28]);
    assert_eq!(blocks("MPI_Gatherv", rank(1), &root), [vec![], vec![(INTO, 7, 2, 0..1)]]);
    let scatter = [FROM, 2, INT, IN_PLACE, 9, GARBAGE, 1];
    assert_eq!(bytes("MPI_Scatter", rank(1), &scatter), [24, 8]);
    assert_eq!(
        blocks("MPI_Scatter", rank(1), &scatter),
        [vec![(FROM, 0, 2, 0..1), (FROM, 4, 2, 2..3)], vec![]]
    );
}

#[test]
fn an_allgather_in_place_reads_its_own_block_and_writes_the_others() {
    let words = [IN_PLACE, 9, GARBAGE, INTO, 2, INT];
    assert_eq!(bytes("MPI_Allgather", rank(1), &words), [8, 24]);
    let written = vec![(INTO, 0, 2, 0..1), (INTO, 4, 2, 2..3)];
    assert_eq!(blocks("MPI_Allgather", rank(1), &words), [vec![(INTO, 2, 2, 0..3)], written]);
}

#[test]
fn a_count_of_zero_hides_its_datatype() {
    assert_eq!(bytes("MPI_Allreduce", rank(0), &[FROM, INTO, 0, GARBAGE]), [0, 0]);
    let (counts, types) = (array(&[1, 0, 2]), [8, GARBAGE, INT]);
    let types = types.as_ptr() as usize;
    assert_eq!(
        bytes("MPI_Alltoallw", rank(0), &[FROM, counts, 0, types, INTO, counts, 0, types]),
        [16, 16]
    );
}

#[test]
fn a_scan_goes_to_higher_ranks_and_an_exclusive_one_leaves_rank_0_alone() {
    let words = [FROM, INTO, 5, INT];
    assert_eq!(
        blocks("MPI_Scan", rank(1), &words),
        [vec![(FROM, 0, 5, 1..3)], vec![(INTO, 0, 5, 0..1)]]
    );
    assert_eq!(blocks("MPI_Exscan", rank(0), &words), [vec![(FROM, 0, 5, 0..3)], vec![]]);
}

#[test]
fn a_reduce_scatter_reads_packed_blocks_and_writes_one_at_the_start() {
    let words = [FROM, INTO, array(&[1, 2, 3]), INT];
    assert_eq!(bytes("MPI_Reduce_scatter", rank(2), &words), [24, 12]);
    let read = vec![(FROM, 0, 1, 0..1), (FROM, 1, 2, 1..2), (FROM, 3, 3, 2..3)];
    assert_eq!(blocks("MPI_Reduce_scatter", rank(2), &words), [read, vec![(INTO, 0, 3, 0..3)]]);
}

#[test]
fn an_intercommunicator_counts_the_remote_group() {
    let own = Membership { remote_size: 5, ..rank(0) };
    assert_eq!(bytes("MPI_Gather", own, &[0, 9, GARBAGE, INTO, 2, INT, ROOT]), [0, 40]);
    assert_eq!(bytes("MPI_Bcast", own, &[FROM, 2, GARBAGE, PROC_NULL]), [0, 0]);
    assert_eq!(bytes("MPI_Bcast", own, &[FROM, 2, INT, 0]), [0, 8]);
}

#[test]
fn a_missing_neighbour_keeps_its_place_but_gets_nothing() {
    let words = [FROM, 2, INT, INTO, 2, INT];
    assert_eq!(bytes("MPI_Neighbor_alltoall", rank(1), &words), [16, 8]);
    let [read, _] = blocks("MPI_Neighbor_alltoall", rank(1), &words);
    assert_eq!(read, [(FROM, 2, 2, 0..1), (FROM, 4, 2, 2..3)]);
    let [read, _] = blocks("MPI_Neighbor_allgather", rank(1), &words);
    assert_eq!(read, [(FROM, 0, 2, 0..1), (FROM, 0, 2, 2..3)]);
}
