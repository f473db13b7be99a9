//! The only messages that the tracer ever sends: labels, on a private copy of `MPI_COMM_WORLD`.
//!
//! One copy serves all communicators, since MPI libraries can make only so many.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::time::Instant;

use crate::mpi::{Handle, Mpi, StatusStorage, call_by_name};

const TAG: i32 = 0;

pub struct Post {
    mpi: &'static Mpi,
    comm: Handle,
    /// Oldest first, each with the words that MPI may still use.
    unfinished: VecDeque<(Handle, Vec<u32>)>,
}

/// MPI may have finished with the request afterwards.
fn is_done(request: &mut Handle) -> bool {
    let (mut done, mut status) = (0, StatusStorage::default());
    // SAFETY: the request is ours, and the answers have room.
    unsafe { call_by_name!("PMPI_Test", &raw mut *request, &raw mut done, &raw mut status) };
    done != 0
}

impl Post {
    /// Every rank must call this, right after it has started MPI.
    pub fn open(mpi: &'static Mpi) -> Option<Self> {
        let comm = mpi.private_copy(mpi.abi.comm_world)?;
        // SAFETY: the communicator is ours.
        unsafe { call_by_name!("PMPI_Barrier", comm) }?;
        Some(Self { mpi, comm, unfinished: VecDeque::new() })
    }

    /// Never waits.
    pub fn send(&mut self, rank: i32, words: Vec<u32>) {
        // One to a slow rank goes to the back, so that it does not hold up the rest.
        for _ in 0..self.unfinished.len().min(2) {
            let Some(mut oldest) = self.unfinished.pop_front() else { break };
            if !is_done(&mut oldest.0) {
                self.unfinished.push_back(oldest);
            }
        }
        let (mut request, bytes, byte) = (0, size_of_val(&words[..]), self.mpi.abi.byte);
        // SAFETY: the words stay where they are until the request is done.
        let sent = unsafe {
            call_by_name!(
                "PMPI_Isend",
                words.as_ptr(),
                bytes,
                byte,
                rank,
                TAG,
                self.comm,
                &raw mut request
            )
        };
        self.unfinished.extend(sent.map(|()| (request, words)));
    }

    /// The next label of `rank`, if it has begun to arrive. It is empty if it was not whole in time.
    pub fn fetch(&mut self, rank: i32, deadline: Instant) -> Option<Vec<u32>> {
        let (mut found, mut bytes, mut request) = (0, 0u32, 0);
        let (mut status, byte) = (StatusStorage::default(), self.mpi.abi.byte);
        // SAFETY: the answers have room, and the words are never freed while MPI may write them.
        unsafe {
            call_by_name!("PMPI_Iprobe", rank, TAG, self.comm, &raw mut found, &raw mut status)?;
            (found != 0).then_some(())?;
            call_by_name!("PMPI_Get_count", &raw const status, byte, &raw mut bytes)?;
            let mut words = vec![0; bytes.div_ceil(4) as usize];
            call_by_name!(
                "PMPI_Irecv",
                words.as_mut_ptr(),
                bytes,
                byte,
                rank,
                TAG,
                self.comm,
                &raw mut request
            )?;
            while !is_done(&mut request) {
                if Instant::now() > deadline {
                    self.unfinished.push_back((request, words));
                    return Some(Vec::new());
                }
            }
            Some(words)
        }
    }

    /// Before MPI shuts down. A label that nobody fetched must not keep the rank waiting.
    pub fn close(self) {
        for (mut request, words) in self.unfinished {
            if !is_done(&mut request) {
                // SAFETY: the request is ours, and its words are never freed.
                unsafe { call_by_name!("PMPI_Request_free", &raw mut request) };
                words.leak();
            }
        }
    }
}
