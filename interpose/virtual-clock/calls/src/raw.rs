//! The MPI calls that the simulator makes in place of the program's.
//!
//! Every request here is one that MPI made and has not freed.
#![allow(unsafe_code)]

use rankscope_calls::Role;
use rankscope_guest::mpi::{
    Arguments, Buffer, Code, Direction, Handle, Message, Mpi, StatusStorage,
};
use rankscope_guest::{call, try_call};

/// One direction of a transfer. Its buffer is the one that the program gave for it, and so stays
/// valid until the transfer is complete.
#[derive(Clone, Copy)]
pub struct Side(Message);

impl std::ops::Deref for Side {
    type Target = Message;

    fn deref(&self) -> &Message {
        &self.0
    }
}

impl Side {
    pub fn of(arguments: &Arguments, direction: Direction) -> Option<Self> {
        let [peer, tag] = match direction {
            Direction::Send => [Role::Dest, Role::Tag],
            Direction::Receive => [Role::Source, Role::RecvTag],
        };
        let (buffer, comm) = (arguments.buffer(direction)?, arguments.handle(Role::Comm));
        Some(Self(Message { buffer, peer: arguments.int(peer)?, tag: arguments.int(tag)?, comm }))
    }

    pub fn narrowed_to(self, peer: i32, tag: i32) -> Self {
        Self(Message { peer, tag, ..self.0 })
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
        let raw = Self { mpi, quiet: mpi.private_copy(mpi.abi.comm_self)?, never: 0 };
        Some(Self { never: raw.receive(raw.nothing(0)).ok()?, ..raw })
    }

    pub fn close(self) {
        self.cancel(self.never);
        let _ = self.wait(self.never, None);
    }

    fn nothing(self, peer: i32) -> Side {
        let buffer = Buffer { address: 0, count: 0, datatype: self.mpi.abi.byte };
        Side(Message { buffer, peer, tag: 0, comm: self.quiet })
    }

    pub fn send(self, side: Side, is_synchronous: bool) -> Result<Handle, Code> {
        // SAFETY: see `Side`.
        unsafe { if is_synchronous { side.issend() } else { side.isend() } }
    }

    /// The copy must stay as it is until the request is complete.
    pub fn send_copy(self, side: Side, bytes: i32) -> Result<(Handle, Vec<u8>), Code> {
        let Buffer { address, count, datatype } = side.buffer;
        let (mut copy, mut packed) = (Vec::<u8>::with_capacity(bytes as usize + 1), 0_i32);
        let (start, end) = (copy.as_mut_ptr() as usize, &raw mut packed);
        if bytes > 0 {
            // SAFETY: the copy has room for that many bytes.
            unsafe {
                try_call!(PMPI_Pack(address, count, datatype, start, bytes, end, side.comm))
            }?;
        }
        let buffer = Buffer { address: start, count: packed.into(), datatype: self.mpi.abi.packed };
        Ok((self.send(Side(Message { buffer, ..*side }), false)?, copy))
    }

    pub fn receive(self, side: Side) -> Result<Handle, Code> {
        // SAFETY: see `Side`.
        unsafe { side.irecv() }
    }

    /// A request of its own that is never started. It checks the arguments, and keeps the datatype
    /// and the communicator alive.
    pub fn placeholder(self, side: Side, receives: bool) -> Result<Handle, Code> {
        // SAFETY: see `Side`.
        unsafe { if receives { side.recv_init() } else { side.send_init() } }
    }

    pub fn completed(self) -> Result<Handle, Code> {
        self.send(self.nothing(self.mpi.abi.proc_null), false)
    }

    pub fn cancelled(self) -> Result<Handle, Code> {
        self.receive(self.nothing(0)).inspect(|&request| _ = self.cancel(request))
    }

    pub fn start(self, mut request: Handle) -> Result<(), Code> {
        // SAFETY: see the module's comment.
        unsafe { try_call!(PMPI_Start(&raw mut request)) }
    }

    /// One that has failed is complete too.
    pub fn is_complete(self, request: Handle) -> bool {
        self.status(request, &mut StatusStorage::default())
    }

    fn status(self, request: Handle, status: &mut StatusStorage) -> bool {
        let mut flag = 0;
        // SAFETY: see the module's comment; the answers have room.
        let asked =
            unsafe { call!(PMPI_Request_get_status(request, &raw mut flag, &raw mut *status)) };
        asked.is_none() || flag != 0
    }

    /// For a receive. Returns whether that succeeded.
    pub fn cancel(self, mut request: Handle) -> bool {
        let (mut status, mut flag) = (StatusStorage::default(), 0);
        // SAFETY: see the module's comment.
        unsafe { call!(PMPI_Cancel(&raw mut request)) };
        while !self.status(request, &mut status) {
            std::thread::yield_now();
        }
        // SAFETY: MPI has filled in the status.
        unsafe { call!(PMPI_Test_cancelled(&raw const status, &raw mut flag)) };
        flag != 0
    }

    /// With the call whose status is to be filled in.
    pub fn wait(self, mut request: Handle, call: Option<&Arguments>) -> Result<(), Code> {
        let status = call.and_then(|call| call.word(Role::Status));
        // SAFETY: see the module's comment; the status is the one that the program passed.
        unsafe {
            try_call!(PMPI_Wait(&raw mut request, status.unwrap_or(self.mpi.abi.status_ignore)))
        }
    }

    pub fn free(self, mut request: Handle) {
        // SAFETY: see the module's comment.
        unsafe { call!(PMPI_Request_free(&raw mut request)) };
    }

    pub fn has_arrived(self, source: i32, tag: i32, comm: Handle) -> bool {
        let (mut flag, status) = (0, self.mpi.abi.status_ignore);
        // SAFETY: the communicator is the one that the program probes.
        let asked = unsafe { call!(PMPI_Iprobe(source, tag, comm, &raw mut flag, status)) };
        asked.is_none() || flag != 0
    }

    pub fn make_progress(self) {
        self.is_complete(self.never);
    }

    /// Makes a probe look for this source and tag, or else where nothing ever comes.
    pub fn aim_probe(self, arguments: &Arguments, found: Option<[i32; 2]>) {
        let [source, tag] = found.unwrap_or([0, 1]).map(|number| number as usize);
        let comm = if found.is_some() { arguments.handle(Role::Comm) } else { self.quiet };
        for (role, word) in [(Role::Source, source), (Role::RecvTag, tag), (Role::Comm, comm)] {
            // SAFETY: MPI checks these.
            unsafe { arguments.replace(role, word) };
        }
    }

    /// Runs `call` with these in place of the program's requests, and leaves what became of them.
    pub fn with_requests<T>(
        self,
        arguments: &Arguments,
        requests: &mut [Handle],
        call: impl FnOnce() -> T,
    ) -> T {
        let mut narrow = Vec::from_iter(requests.iter().map(|&request| request as u32));
        let is_narrow = self.mpi.abi.has_int_handles();
        let (role, word) = match arguments.has(Role::Handles) {
            true if is_narrow => (Role::Handles, narrow.as_mut_ptr() as usize),
            true => (Role::Handles, requests.as_mut_ptr() as usize),
            false => (Role::Handle, requests[0]),
        };
        let own = arguments.word(role).unwrap_or(0);
        // SAFETY: the list is as long as the program's.
        unsafe { arguments.replace(role, word) };
        let result = call();
        // SAFETY: this is what the program passed.
        unsafe { arguments.replace(role, own) };
        for (wide, narrow) in requests.iter_mut().zip(narrow).filter(|_| is_narrow) {
            *wide = narrow as usize;
        }
        result
    }
}
