//! The MPI calls that the simulator makes in place of the program's.
//!
//! A [`Side`] holds arguments that the program gave for this very transfer, and every request is
//! one that MPI made and has not freed.
#![allow(unsafe_code)]

use rankscope_calls::Role;

use crate::linking::trampoline::Frame;
use crate::mpi::{Arguments, Handle, Mpi, StatusStorage, call_by_name, code_by_name};

/// MPI's error code.
pub type Code = i32;

/// One direction of a transfer, as MPI takes it.
#[derive(Clone, Copy)]
pub struct Side {
    pub buffer: usize,
    pub count: i32,
    pub datatype: Handle,
    pub peer: i32,
    pub tag: i32,
    pub comm: Handle,
}

macro_rules! begin {
    ($name:literal, $side:expr) => {{
        let (Side { buffer, count, datatype, peer, tag, comm }, mut request) = ($side, 0);
        // SAFETY: see the module's comment.
        checked(unsafe {
            code_by_name!($name, buffer, count, datatype, peer, tag, comm, &raw mut request)
        })
        .map(|()| request)
    }};
}

fn checked(code: Option<Code>) -> Result<(), Code> {
    match code.unwrap_or(crate::dispatch::ERROR) {
        0 => Ok(()),
        code => Err(code),
    }
}

#[derive(Clone, Copy)]
pub struct Raw {
    mpi: &'static Mpi,
    /// A private copy of `MPI_COMM_SELF`, on which nothing arrives.
    quiet: Handle,
    /// A request that never completes.
    pub never: Handle,
}

impl Raw {
    pub fn new(mpi: &'static Mpi) -> Option<Self> {
        let it = Self { mpi, quiet: mpi.private_copy(mpi.abi.comm_self)?, never: 0 };
        Some(Self { never: it.receive(it.nothing(0)).ok()?, ..it })
    }

    pub fn close(self) {
        self.cancel(self.never);
        let _ = self.wait(self.never, None);
    }

    fn nothing(self, peer: i32) -> Side {
        Side { buffer: 0, count: 0, datatype: self.mpi.abi.byte, peer, tag: 0, comm: self.quiet }
    }

    pub fn send(self, side: Side, is_synchronous: bool) -> Result<Handle, Code> {
        if is_synchronous { begin!("PMPI_Issend", side) } else { begin!("PMPI_Isend", side) }
    }

    /// The copy must stay as it is until the request is complete.
    pub fn send_copy(self, side: Side, bytes: i32) -> Result<(Handle, Vec<u8>), Code> {
        let (mut copy, mut count) = (Vec::<u8>::with_capacity(bytes as usize + 1), 0_i32);
        let buffer = copy.as_mut_ptr() as usize;
        if bytes > 0 {
            // SAFETY: the copy has room for that many bytes.
            checked(unsafe {
                code_by_name!(
                    "PMPI_Pack",
                    side.buffer,
                    side.count,
                    side.datatype,
                    buffer,
                    bytes,
                    &raw mut count,
                    side.comm
                )
            })?;
        }
        Ok((self.send(Side { buffer, count, datatype: self.mpi.abi.packed, ..side }, false)?, copy))
    }

    pub fn receive(self, side: Side) -> Result<Handle, Code> {
        begin!("PMPI_Irecv", side)
    }

    /// A request of its own that is never started. It checks the arguments, and keeps the datatype
    /// and the communicator alive.
    pub fn placeholder(self, side: Side, receives: bool) -> Result<Handle, Code> {
        if receives { begin!("PMPI_Recv_init", side) } else { begin!("PMPI_Send_init", side) }
    }

    pub fn completed(self) -> Result<Handle, Code> {
        self.send(self.nothing(self.mpi.abi.proc_null()), false)
    }

    pub fn cancelled(self) -> Result<Handle, Code> {
        self.receive(self.nothing(0)).inspect(|&request| _ = self.cancel(request))
    }

    pub fn start(self, mut request: Handle) -> Result<(), Code> {
        // SAFETY: see the module's comment.
        checked(unsafe { code_by_name!("PMPI_Start", &raw mut request) })
    }

    /// One that has failed is complete too.
    pub fn is_complete(self, request: Handle) -> bool {
        self.status(request, &mut StatusStorage::default())
    }

    fn status(self, request: Handle, status: &mut StatusStorage) -> bool {
        let mut flag = 0;
        // SAFETY: see the module's comment; the answers have room.
        unsafe {
            call_by_name!("PMPI_Request_get_status", request, &raw mut flag, &raw mut *status)
        }
        .is_none()
            || flag != 0
    }

    /// For a receive. Returns whether that succeeded.
    pub fn cancel(self, mut request: Handle) -> bool {
        let (mut status, mut flag) = (StatusStorage::default(), 0);
        // SAFETY: see the module's comment.
        unsafe { call_by_name!("PMPI_Cancel", &raw mut request) };
        while !self.status(request, &mut status) {
            std::thread::yield_now();
        }
        // SAFETY: MPI has filled in the status.
        unsafe { call_by_name!("PMPI_Test_cancelled", &raw const status, &raw mut flag) };
        flag != 0
    }

    /// With the address of the program's status.
    pub fn wait(self, mut request: Handle, status: Option<usize>) -> Result<(), Code> {
        // SAFETY: see the module's comment.
        checked(unsafe {
            code_by_name!(
                "PMPI_Wait",
                &raw mut request,
                status.unwrap_or(self.mpi.abi.status_ignore)
            )
        })
    }

    pub fn free(self, mut request: Handle) {
        // SAFETY: see the module's comment.
        unsafe { call_by_name!("PMPI_Request_free", &raw mut request) };
    }

    pub fn has_arrived(self, source: i32, tag: i32, comm: Handle) -> bool {
        let mut flag = 0;
        // SAFETY: the communicator is the one that the program probes.
        unsafe {
            call_by_name!(
                "PMPI_Iprobe",
                source,
                tag,
                comm,
                &raw mut flag,
                self.mpi.abi.status_ignore
            )
        }
        .is_none()
            || flag != 0
    }

    pub fn make_progress(self) {
        self.is_complete(self.never);
    }

    /// Makes a probe look for this source and tag, or else where nothing ever comes.
    pub fn aim_probe(self, frame: &Frame, arguments: &Arguments, found: Option<[i32; 2]>) {
        let [source, tag] = found.unwrap_or([0, 1]).map(|it| it as usize);
        let comm = if found.is_some() { arguments.handle(Role::Comm) } else { self.quiet };
        for (role, word) in [(Role::Source, source), (Role::RecvTag, tag), (Role::Comm, comm)] {
            // SAFETY: every probe has these parameters.
            arguments.function.position(role).inspect(|&at| unsafe { frame.replace(at, word) });
        }
    }

    /// Runs `call` with these in place of the program's requests, and returns what became of them.
    pub fn with_requests<T>(
        self,
        frame: &Frame,
        arguments: &Arguments,
        requests: &mut [Handle],
        call: impl FnOnce() -> T,
    ) -> T {
        let mut narrow = Vec::from_iter(requests.iter().map(|&it| it as u32));
        let is_narrow = self.mpi.abi.has_int_handles();
        let (position, word) = match arguments.function.position(Role::Handles) {
            Some(at) if is_narrow => (at, narrow.as_mut_ptr() as usize),
            Some(at) => (at, requests.as_mut_ptr() as usize),
            None => (0, requests[0]),
        };
        let own = frame.word(position);
        // SAFETY: the list is as long as the program's. A function without one takes a request first.
        unsafe { frame.replace(position, word) };
        let result = call();
        // SAFETY: this is what the program passed.
        unsafe { frame.replace(position, own) };
        requests
            .iter_mut()
            .zip(narrow)
            .filter(|_| is_narrow)
            .for_each(|(wide, it)| *wide = it as usize);
        result
    }
}
