//! The calls that the `mpi` crate lacks, or makes only on one slice at a time.
#![allow(unsafe_code, reason = "one message gathers blocks from three buffers")]

use std::ffi::c_void;
use std::ptr;

use mpi::datatype::UserDatatype;
use mpi::raw::AsRaw;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Equivalence;
use mpi::{Address, Count, Rank};
use mpi_sys::{MPI_Datatype, MPI_Request};

/// Every rank posts its messages in the same order, so one tag keeps them apart.
const TAG: mpi::Tag = 0;

pub fn balanced_extents(ranks: Rank, dimensions: usize) -> Vec<i32> {
    let mut extents = vec![0; dimensions];
    // SAFETY: the array has as many entries as the call is told.
    unsafe { mpi_sys::MPI_Dims_create(ranks, dimensions as i32, extents.as_mut_ptr()) };
    extents
}

/// Elements in a row.
#[derive(Clone, Copy)]
pub struct Run {
    pub address: usize,
    pub length: usize,
}

/// The memory at one end of a message.
pub struct Message {
    peer: Rank,
    address: usize,
    count: Count,
    datatype: MPI_Datatype,
    _derived: Option<UserDatatype>,
}

impl Message {
    /// No run is longer than `Count::MAX`, and `element` must outlive the message.
    pub fn new<T: Equivalence>(
        peer: Rank,
        element: &T::Out,
        runs: impl Iterator<Item = Run>,
    ) -> Self {
        let mut joined: Vec<Run> = Vec::new();
        for run in runs {
            match joined.last_mut() {
                Some(last)
                    if last.address + last.length * size_of::<T>() == run.address
                        && Count::try_from(last.length + run.length).is_ok() =>
                {
                    last.length += run.length;
                }
                _ => joined.push(run),
            }
        }

        let first = joined.first().copied().unwrap_or(Run { address: 0, length: 0 });
        let derived = (joined.len() > 1).then(|| {
            let displacement = |run: &Run| run.address.wrapping_sub(first.address) as Address;
            let displacements = Vec::from_iter(joined.iter().map(displacement));
            let lengths = Vec::from_iter(joined.iter().map(|run| run.length as Count));
            UserDatatype::heterogeneous_indexed(&lengths, &displacements, element)
        });
        let (count, datatype) = match &derived {
            Some(derived) => (1, derived.as_raw()),
            None => (first.length as Count, element.as_raw()),
        };
        Self { peer, address: first.address, count, datatype, _derived: derived }
    }

    fn pointer(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.address)
    }
}

/// Messages that travel at once.
pub struct Stage {
    sends: Vec<Message>,
    receives: Vec<Message>,
    requests: Vec<MPI_Request>,
}

impl Stage {
    pub fn new(sends: Vec<Message>, receives: Vec<Message>) -> Self {
        // SAFETY: the static is a constant.
        let requests = vec![unsafe { mpi_sys::RSMPI_REQUEST_NULL }; sends.len() + receives.len()];
        Self { sends, receives, requests }
    }

    /// Persistent requests would be slower: they miss Open MPI's short cut for small sends.
    ///
    /// # Safety
    /// The sends' memory must be readable and the receives' writable, through exposed pointers,
    /// and no receive may overlap another message.
    pub unsafe fn run(&mut self, communicator: &SimpleCommunicator) {
        let communicator = communicator.as_raw();
        let (incoming, outgoing) = self.requests.split_at_mut(self.receives.len());
        // SAFETY: the caller vouches for the memory, and every request ends in the wait. MPI aborts
        // on an error, so the return codes say nothing.
        unsafe {
            for (message, request) in self.receives.iter().zip(incoming) {
                let Message { peer, count, datatype, .. } = *message;
                let memory = message.pointer();
                mpi_sys::MPI_Irecv(memory, count, datatype, peer, TAG, communicator, request);
            }
            for (message, request) in self.sends.iter().zip(outgoing) {
                let Message { peer, count, datatype, .. } = *message;
                let memory = message.pointer();
                mpi_sys::MPI_Isend(memory, count, datatype, peer, TAG, communicator, request);
            }
            let (count, requests) = (self.requests.len() as Count, self.requests.as_mut_ptr());
            mpi_sys::MPI_Waitall(count, requests, mpi_sys::RSMPI_STATUSES_IGNORE);
        }
    }
}
