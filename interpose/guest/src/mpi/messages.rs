//! Sends and receives of a guest's own. Plain tracing makes none.
#![allow(unsafe_code)]

use std::collections::VecDeque;

use super::{Buffer, Code, Handle, StatusStorage};
use crate::{call, try_call};

/// One direction of a transfer, as MPI takes it. Its count must fit an `int`.
#[derive(Clone, Copy)]
pub struct Message {
    pub buffer: Buffer,
    pub peer: i32,
    pub tag: i32,
    pub comm: Handle,
}

macro_rules! requests {
    ($($method:ident: $function:ident,)*) => {
        impl Message {$(
            /// # Safety
            /// The buffer must stay valid for as long as MPI may use it for the request.
            pub unsafe fn $method(self) -> Result<Handle, Code> {
                let Self { buffer: Buffer { address, count, datatype }, peer, tag, comm } = self;
                let mut request = 0;
                // SAFETY: the caller vouches for the buffer, and MPI checks the rest.
                unsafe { try_call!($function(address, count, datatype, peer, tag, comm, &raw mut request)) }?;
                Ok(request)
            }
        )*}
    };
}

requests! {
    isend: PMPI_Isend,
    issend: PMPI_Issend,
    irecv: PMPI_Irecv,
    send_init: PMPI_Send_init,
    recv_init: PMPI_Recv_init,
}

/// Requests that nobody waits for, oldest first, each with the data that MPI may still use.
#[derive(Default)]
pub struct Unfinished<T>(VecDeque<(Handle, Vec<T>)>);

impl<T> Unfinished<T> {
    /// MPI may have finished with the request afterwards.
    pub fn is_done(request: &mut Handle) -> bool {
        let (mut done, mut status) = (0, StatusStorage::default());
        // SAFETY: the request is ours, and the answers have room.
        unsafe { call!(PMPI_Test(&raw mut *request, &raw mut done, &raw mut status)) };
        done != 0
    }

    /// Never waits.
    pub fn push(&mut self, request: Handle, data: Vec<T>) {
        // One to a slow rank goes to the back, so that it does not hold up the rest.
        for _ in 0..self.0.len().min(2) {
            let Some(mut oldest) = self.0.pop_front() else { break };
            if !Self::is_done(&mut oldest.0) {
                self.0.push_back(oldest);
            }
        }
        self.0.push_back((request, data));
    }

    /// Before MPI shuts down. A message that nobody takes must not keep the rank waiting.
    pub fn abandon(&mut self) {
        for (mut request, data) in self.0.drain(..) {
            if !Self::is_done(&mut request) {
                // SAFETY: the request is ours, and its data is never freed.
                unsafe { call!(PMPI_Request_free(&raw mut request)) };
                data.leak();
            }
        }
    }
}
