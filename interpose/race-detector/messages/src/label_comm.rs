//! The only messages that a traced run ever sends: labels, on a private copy of `MPI_COMM_WORLD`.
//!
//! One copy serves all communicators, since MPI libraries can make only so many.
#![allow(unsafe_code)]

use std::time::Instant;

use rankscope_guest::call;
use rankscope_guest::mpi::{Buffer, Handle, Message, Mpi, StatusStorage, Unfinished};

const TAG: i32 = 0;

pub struct LabelComm {
    mpi: &'static Mpi,
    comm: Handle,
    pub unfinished: Unfinished<u32>,
}

impl LabelComm {
    /// Every rank must call this, right after it has started MPI.
    pub fn open(mpi: &'static Mpi) -> Option<Self> {
        let comm = mpi.private_copy(mpi.abi.comm_world)?;
        // SAFETY: the communicator is ours.
        unsafe { call!(PMPI_Barrier(comm)) }?;
        Some(Self { mpi, comm, unfinished: Unfinished::default() })
    }

    fn message(&self, peer: i32, words: &mut [u32]) -> Message {
        let (address, count) = (words.as_mut_ptr() as usize, size_of_val(words) as i64);
        let buffer = Buffer { address, count, datatype: self.mpi.abi.byte };
        Message { buffer, peer, tag: TAG, comm: self.comm }
    }

    /// Never waits.
    pub fn send(&mut self, rank: i32, mut words: Vec<u32>) {
        // SAFETY: the words stay where they are until the request is done.
        if let Ok(request) = unsafe { self.message(rank, &mut words).isend() } {
            self.unfinished.push(request, words);
        }
    }

    /// The next label of `rank`, if it has begun to arrive. It is empty if it was not whole in time.
    pub fn fetch(&mut self, rank: i32, deadline: Instant) -> Option<Vec<u32>> {
        let (mut found, mut bytes, mut status) = (0, 0u32, StatusStorage::default());
        // SAFETY: the answers have room, and the words are never freed while MPI may write them.
        unsafe {
            call!(PMPI_Iprobe(rank, TAG, self.comm, &raw mut found, &raw mut status))?;
            (found != 0).then_some(())?;
            call!(PMPI_Get_count(&raw const status, self.mpi.abi.byte, &raw mut bytes))?;
            let mut words = vec![0; bytes.div_ceil(4) as usize];
            let mut request = self.message(rank, &mut words).irecv().ok()?;
            while !Unfinished::<u32>::is_done(&mut request) {
                if Instant::now() > deadline {
                    self.unfinished.push(request, words);
                    return Some(Vec::new());
                }
            }
            Some(words)
        }
    }
}
