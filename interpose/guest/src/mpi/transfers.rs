//! Messages and collectives on [`World`], with nothing around them, so that they can be timed. MPI's
//! errors end the job.
#![allow(unsafe_code)]

use rankscope_calls::Flow;
use rankscope_calls::predefined::OPERATORS;

use super::abi::Handle;
use super::world::World;
use crate::call;

/// Waits for them when it is dropped, so that MPI never outlives their buffers.
struct Requests<'a> {
    world: &'a World,
    all: [Handle; 2],
    count: usize,
}

impl Requests<'_> {
    fn next(&mut self) -> *mut Handle {
        self.count += 1;
        &raw mut self.all[self.count - 1]
    }

    fn are_done(&mut self) -> bool {
        self.all[..self.count].iter_mut().all(|request| {
            let mut is_done = 0;
            // SAFETY: it is an open request or the null one, and a narrower handle is its first bytes.
            unsafe {
                call!(PMPI_Test(
                    &raw mut *request,
                    &raw mut is_done,
                    self.world.mpi.abi.status_ignore
                ))
            };
            is_done != 0
        })
    }
}

impl Drop for Requests<'_> {
    fn drop(&mut self) {
        for request in self.all[..self.count].iter_mut().rev() {
            // SAFETY: as above.
            unsafe { call!(PMPI_Wait(&raw mut *request, self.world.mpi.abi.status_ignore)) };
        }
    }
}

fn count(bytes: usize) -> i32 {
    bytes.try_into().expect("a message has under 2 GiB")
}

impl World {
    pub fn send(&self, to: usize, tag: i32, bytes: &[u8]) {
        let abi = &self.mpi.abi;
        // SAFETY: the count is the buffer's.
        unsafe {
            call!(PMPI_Send(bytes.as_ptr(), count(bytes.len()), abi.byte, to, tag, abi.comm_world))
        };
    }

    pub fn receive(&self, from: usize, tag: i32, into: &mut [u8]) {
        let (abi, (start, length)) = (&self.mpi.abi, (into.as_mut_ptr(), count(into.len())));
        // SAFETY: as above.
        unsafe {
            call!(PMPI_Recv(start, length, abi.byte, from, tag, abi.comm_world, abi.status_ignore))
        };
    }

    /// Starts a receive from `peer`, a send to it, or both, and waits for them after
    /// `meanwhile`. That can ask whether they are done.
    pub fn transfer(
        &self,
        (peer, tag): (usize, i32),
        receive: Option<&mut [u8]>,
        send: Option<&[u8]>,
        meanwhile: impl FnOnce(&mut dyn FnMut() -> bool),
    ) {
        let (byte, world) = (self.mpi.abi.byte, self.mpi.abi.comm_world);
        let mut requests = Requests { world: self, all: [0; _], count: 0 };
        // SAFETY: the counts are the buffers', which are borrowed for longer than `requests` lives.
        unsafe {
            if let Some(into) = receive {
                let length = count(into.len());
                call!(PMPI_Irecv(
                    into.as_mut_ptr(),
                    length,
                    byte,
                    peer,
                    tag,
                    world,
                    requests.next()
                ));
            }
            if let Some(out) = send {
                call!(PMPI_Isend(
                    out.as_ptr(),
                    count(out.len()),
                    byte,
                    peer,
                    tag,
                    world,
                    requests.next()
                ));
            }
        }
        meanwhile(&mut || requests.are_done());
    }

    /// With a `block` of bytes for each rank, and rank 0 as the root. Reductions add doubles.
    pub fn collective(&self, flow: Flow, block: usize, out: &[u8], into: &mut [u8]) -> Option<()> {
        let abi = &self.mpi.abi;
        (block.checked_mul(self.size)? <= out.len().min(into.len())).then_some(())?;
        let sum = abi.operators[OPERATORS.iter().position(|&name| name == "MPI_SUM")?]?;
        let (out, into, bytes, doubles) =
            (out.as_ptr(), into.as_mut_ptr(), count(block), count(block / 8));
        let (byte, double, world) = (abi.byte, abi.double?, abi.comm_world);
        // SAFETY: both buffers have room for a block from each rank.
        unsafe {
            match flow {
                Flow::Barrier => call!(PMPI_Barrier(world)),
                Flow::Broadcast => call!(PMPI_Bcast(into, bytes, byte, 0, world)),
                Flow::Reduce => call!(PMPI_Reduce(out, into, doubles, double, sum, 0, world)),
                Flow::Allreduce => call!(PMPI_Allreduce(out, into, doubles, double, sum, world)),
                Flow::Allgather => {
                    call!(PMPI_Allgather(out, bytes, byte, into, bytes, byte, world))
                }
                Flow::Alltoall => call!(PMPI_Alltoall(out, bytes, byte, into, bytes, byte, world)),
                _ => None,
            }
        }
    }
}
