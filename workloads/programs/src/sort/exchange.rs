//! The ways in which two partners swap blocks. Each MPI call has a line of its own, for traces.
#![allow(unsafe_code, reason = "the mpi crate cannot address MPI_PROC_NULL")]

use mpi::Rank;
use mpi::raw::AsRaw;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use mpi_sys::{
    MPI_Irecv, MPI_Isend, MPI_Recv, MPI_Send, MPI_Sendrecv, MPI_Sendrecv_replace, MPI_Ssend,
    MPI_Waitall, RSMPI_PROC_NULL, RSMPI_REQUEST_NULL, RSMPI_STATUS_IGNORE, RSMPI_STATUSES_IGNORE,
};

use super::keys::Key;
use super::variant::Variant;

const TAG: mpi::Tag = 0;

/// A rank without a partner makes the same calls, to `MPI_PROC_NULL`.
#[rustfmt::skip]
pub fn swap<K: Key>(
    variant: Variant,
    world: &SimpleCommunicator,
    partner: Option<Rank>,
    mine: &[K],
    theirs: &mut [K],
) {
    if variant == Variant::SendrecvReplace && partner.is_some() {
        theirs.copy_from_slice(mine);
    }
    let keys = i32::try_from(mine.len().min(theirs.len())).expect("the block length was checked");
    let (out, into) = (mine.as_ptr().cast(), theirs.as_mut_ptr().cast());
    let (key, comm) = (K::equivalent_datatype().as_raw(), world.as_raw());
    // SAFETY: both slices hold `keys` elements of that type, they cannot overlap, and every call
    // is done with them when its arm ends. The statics are constants. MPI aborts on an error, so
    // the return codes say nothing.
    unsafe {
        let (peer, status) = (partner.unwrap_or(RSMPI_PROC_NULL), RSMPI_STATUS_IGNORE);
        match variant {
            Variant::Unsafe => {
                apart(1, MPI_Send(out, keys, key, peer, TAG, comm));
                apart(2, MPI_Recv(into, keys, key, peer, TAG, comm, status));
            }
            Variant::Ssend => {
                apart(3, MPI_Ssend(out, keys, key, peer, TAG, comm));
                apart(4, MPI_Recv(into, keys, key, peer, TAG, comm, status));
            }
            Variant::Reordered if world.rank() % 2 == 0 => {
                apart(5, MPI_Send(out, keys, key, peer, TAG, comm));
                apart(6, MPI_Recv(into, keys, key, peer, TAG, comm, status));
            }
            Variant::Reordered => {
                apart(7, MPI_Recv(into, keys, key, peer, TAG, comm, status));
                apart(8, MPI_Send(out, keys, key, peer, TAG, comm));
            }
            Variant::Sendrecv => {
                apart(9, MPI_Sendrecv(out, keys, key, peer, TAG, into, keys, key, peer, TAG, comm, status));
            }
            Variant::SendrecvReplace => {
                apart(10, MPI_Sendrecv_replace(into, keys, key, peer, TAG, peer, TAG, comm, status));
            }
            Variant::Nonblocking => {
                let mut requests = [RSMPI_REQUEST_NULL; 2];
                MPI_Irecv(into, keys, key, peer, TAG, comm, &mut requests[0]);
                MPI_Isend(out, keys, key, peer, TAG, comm, &mut requests[1]);
                apart(11, MPI_Waitall(2, requests.as_mut_ptr(), RSMPI_STATUSES_IGNORE));
            }
            Variant::Bubble | Variant::OddEven | Variant::Std | Variant::BucketSort => {}
        }
    }
}

/// Keeps the compiler from merging equal calls, or turning one into a jump: it would lose its line.
#[inline(always)]
fn apart(mark: i32, code: i32) {
    std::hint::black_box(mark + code);
}
