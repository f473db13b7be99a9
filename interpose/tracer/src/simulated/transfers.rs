//! Sends and receives. The request that the program gets is a placeholder, since the real one may
//! not exist yet: a wildcard receive is held back until the conductor has chosen its message.

use std::collections::{BTreeMap, VecDeque};

use rankscope_calls::{Class, Mode, Role};
use rankscope_job::conductor::Act;
use rankscope_rawlog::event::{ANY, NOBODY};
use rustc_hash::FxHashMap;

use super::Call;
use super::collectives::Collective;
use super::rank::Simulator;
use super::raw::{Code, Raw, Side};
use crate::linking::trampoline::Returned;
use crate::mpi::Handle;

/// A wait that ends within so many tries is not worth waking the conductor for.
const QUIET_TRIES: u32 = 16;
const COMM_ROLES: [[Role; 2]; 2] = [[Role::Dest, Role::Tag], [Role::Source, Role::RecvTag]];

#[derive(Clone, Copy)]
pub struct Transfer {
    comm: u64,
    /// The own rank in it.
    position: i32,
    send: Option<Outgoing>,
    receive: Option<Side>,
}

#[derive(Clone, Copy)]
struct Outgoing {
    side: Side,
    dst: u32,
    bytes: u64,
    mode: Mode,
    /// The receive of the same call needs its buffer or its request.
    must_copy: bool,
}

#[derive(Clone)]
pub enum Kind {
    /// Stands for one transfer.
    Placeholder,
    /// MPI's own, for one operation.
    Real,
    TransferPlan(Transfer),
    CollectivePlan(Collective),
    /// Persistent, and not simulated.
    OtherPlan,
}

pub struct Entry {
    pub kind: Kind,
    /// While it is active, the number by which the conductor knows it; 0 if it does not.
    pub number: Option<u64>,
}

struct Held {
    side: Side,
    /// The request that the program has freed. It keeps the datatype and the communicator alive.
    orphaned: Option<Handle>,
}

#[derive(Default)]
pub struct Requests {
    /// By the program's handle.
    pub entries: FxHashMap<Handle, Entry>,
    /// What matched probes have taken.
    pub messages: FxHashMap<Handle, u64>,
    /// By number.
    pub real: FxHashMap<u64, Result<Handle, Code>>,
    held: BTreeMap<u64, Held>,
    copies: VecDeque<(Handle, Vec<u8>)>,
    count: u64,
}

impl Requests {
    pub fn next_number(&mut self) -> u64 {
        self.count += 1;
        self.count
    }

    pub fn holds_any(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn is_held(&self, number: u64) -> bool {
        self.held.contains_key(&number)
    }

    pub fn release(&mut self, raw: Raw, number: u64, peer: i32, tag: i32) {
        let Some(Held { side, orphaned }) = self.held.remove(&number) else { return };
        match raw.receive(Side { peer, tag, ..side }) {
            Ok(request) if orphaned.is_some() => raw.free(request),
            result => _ = self.real.insert(number, result),
        }
        orphaned.into_iter().for_each(|it| raw.free(it));
    }

    /// As the program posted them.
    pub fn release_all(&mut self, raw: Raw) {
        while let Some((&number, &Held { side, .. })) = self.held.first_key_value() {
            self.release(raw, number, side.peer, side.tag);
        }
    }

    /// Returns whether the receive was cancelled.
    pub fn cancel(&mut self, raw: Raw, number: u64) -> bool {
        if self.held.remove(&number).is_some() {
            self.real.insert(number, raw.cancelled());
            return true;
        }
        matches!(self.real.get(&number), Some(&Ok(request)) if raw.cancel(request))
    }

    /// Returns whether it has taken over `handle`.
    pub fn free(&mut self, raw: Raw, number: u64, handle: Handle) -> bool {
        if let Some(Ok(request)) = self.real.remove(&number) {
            raw.free(request);
        }
        self.held.get_mut(&number).map(|it| it.orphaned = Some(handle)).is_some()
    }

    /// One to a slow rank goes to the back, so that it does not hold up the rest.
    fn keep_copy(&mut self, raw: Raw, copy: (Handle, Vec<u8>)) {
        for _ in 0..self.copies.len().min(2) {
            match self.copies.pop_front() {
                Some(oldest) if raw.is_complete(oldest.0) => _ = raw.wait(oldest.0, None),
                oldest => self.copies.extend(oldest),
            }
        }
        self.copies.push_back(copy);
    }

    pub fn abandon_copies(&mut self, raw: Raw) {
        for (request, copy) in self.copies.drain(..) {
            raw.free(request);
            copy.leak();
        }
    }
}

impl Simulator {
    /// Returns its number, and its send's request if the receive has the main one.
    pub fn begin(
        &self,
        Transfer { comm, position, send, receive }: Transfer,
    ) -> Result<(u64, Option<Handle>), Code> {
        let (raw, request) = (self.raw, self.with(|it| it.requests.next_number()));
        let mut sending = None;
        if let Some(Outgoing { side, dst, bytes, mode, must_copy }) = send {
            // What does not wait on the simulated machine must not wait here.
            let is_eager = mode != Mode::Synchronous
                && (mode != Mode::Standard || bytes <= self.eager_limit_bytes);
            match i32::try_from(bytes).ok().filter(|_| is_eager || must_copy) {
                Some(bytes) => raw
                    .send_copy(side, bytes)
                    .map(|copy| self.with(|it| it.requests.keep_copy(raw, copy)))?,
                None => sending = Some(raw.send(side, mode == Mode::Synchronous)?),
            }
            self.with(|it| {
                it.tell(Act::Send {
                    request,
                    comm,
                    dst,
                    source: position,
                    tag: side.tag,
                    bytes,
                    mode,
                })
            });
        }
        let Some(side) = receive else {
            let real = sending.map_or_else(|| raw.completed(), Ok);
            self.with(|it| it.requests.real.insert(request, real));
            return Ok((request, None));
        };
        let (source, tag) = (self.mpi.abi.rank(side.peer), self.mpi.abi.tag(side.tag));
        let is_held = self.with(|it| {
            // One that follows a held receive must not take its message.
            let is_behind = || it.requests.held.values().any(|it| it.side.comm == side.comm);
            let is_held = it.is_simulated() && source != NOBODY && (source == ANY || is_behind());
            it.requests.held.extend(is_held.then_some((request, Held { side, orphaned: None })));
            is_held
        });
        let real = (!is_held).then(|| raw.receive(side)).transpose()?;
        self.with(|it| {
            it.requests.real.extend(real.map(|real| (request, Ok(real))));
            if source != NOBODY {
                it.tell(Act::Post { request, comm, source, tag, is_held });
            }
        });
        Ok((request, sending))
    }

    pub fn await_really(&self, mut is_done: impl FnMut() -> bool) {
        let mut tries = 0_u32;
        while !is_done() {
            tries = tries.saturating_add(1);
            if tries == QUIET_TRIES {
                self.with(|it| it.flush());
            } else if tries > QUIET_TRIES {
                std::thread::yield_now();
            }
        }
    }
}

pub fn returned(result: Result<(), Code>) -> Returned {
    Returned::code(result.err().unwrap_or(0))
}

impl Call<'_> {
    fn side(&self, buffer_at: usize, [peer, tag]: [Role; 2]) -> Option<Side> {
        let (arguments, count) = (&self.arguments, self.frame.word(buffer_at + 1) as i64);
        let count =
            if arguments.entrance.large { i32::try_from(count).ok() } else { Some(count as i32) };
        let (buffer, _, datatype) = arguments.buffer_at(buffer_at);
        let (peer, tag, comm) =
            (arguments.int(peer)?, arguments.int(tag)?, arguments.handle(Role::Comm));
        if count.is_none() {
            self.simulator.with(|it| it.give_up("has a message of more than 2^31 elements"));
        }
        Some(Side { buffer, count: count.filter(|&it| it >= 0)?, datatype, peer, tag, comm })
    }

    /// `None` if it is for MPI alone, which includes all that MPI will reject.
    fn describe_transfer(&self) -> Option<Transfer> {
        let (arguments, function) = (&self.arguments, self.arguments.function);
        let comm = self.simulator.with(|it| {
            it.groups.comms.get(arguments.handle(Role::Comm)).filter(|_| it.is_simulated())
        })?;
        let replaces = function.name.ends_with("_replace");
        let mode = match function.class {
            Class::Send(Mode::Partitioned) | Class::PartitionedReceive => return None,
            Class::Send(mode) => mode,
            _ => Mode::Standard,
        };
        let mut it =
            Transfer { comm: comm.key?, position: comm.rank as i32, send: None, receive: None };
        if arguments.int(Role::Dest).is_some_and(|it| it != self.simulator.mpi.abi.proc_null()) {
            let side = self.side(0, COMM_ROLES[0])?;
            let bytes =
                self.simulator.mpi.type_size(side.datatype)?.saturating_mul(side.count as u64);
            let must_copy = replaces
                || (function.class == Class::SendReceive && function.has(Role::NewRequest));
            if must_copy && bytes > i32::MAX as u64 {
                self.simulator.with(|it| it.give_up("swaps a message of more than 2 GiB"));
                return None;
            }
            it.send = Some(Outgoing {
                side,
                dst: comm.world_rank(side.peer)? as u32,
                bytes,
                mode,
                must_copy,
            });
        }
        if function.has(Role::Source) {
            let is_second = function.class == Class::SendReceive && !replaces;
            it.receive = Some(self.side(if is_second { 5 } else { 0 }, COMM_ROLES[1])?);
        }
        Some(it).filter(|it| it.send.is_some() || it.receive.is_some())
    }

    pub(super) fn transfer(&self) -> Option<Returned> {
        let (simulator, transfer) = (self.simulator, self.describe_transfer());
        if self.arguments.has(Role::NewPlan) {
            let (returned, kind) =
                (self.forward(), transfer.map_or(Kind::OtherPlan, Kind::TransferPlan));
            let entry = self
                .made(Role::NewPlan, returned)
                .map(|handle| (handle, Entry { kind, number: None }));
            simulator.with(|it| it.requests.entries.extend(entry));
            return Some(returned);
        }
        let Some(transfer) = transfer else {
            let is_void =
                [Role::Dest, Role::Source].iter().all(|&it| self.arguments.rank(it) == NOBODY);
            return (!is_void).then(|| self.forward_untimed());
        };
        let is_blocking = !self.arguments.has(Role::NewRequest);
        Some(returned(if is_blocking {
            self.transfer_now(transfer)
        } else {
            self.transfer_later(transfer)
        }))
    }

    fn transfer_later(&self, transfer: Transfer) -> Result<(), Code> {
        let (simulator, raw) = (self.simulator, self.simulator.raw);
        let Some(side) = transfer.receive.or(transfer.send.map(|it| it.side)) else {
            return Ok(());
        };
        let handle = raw.placeholder(side, transfer.receive.is_some())?;
        let (number, _) = simulator.begin(transfer).inspect_err(|_| raw.free(handle))?;
        simulator.with(|it| {
            it.requests
                .entries
                .insert(handle, Entry { kind: Kind::Placeholder, number: Some(number) })
        });
        self.arguments.set_request(Role::NewRequest, 0, handle);
        Ok(())
    }

    fn transfer_now(&self, transfer: Transfer) -> Result<(), Code> {
        let (simulator, raw) = (self.simulator, self.simulator.raw);
        // MPI would see a wrong argument of a held receive only when a message comes.
        if let Some(side) = transfer.receive {
            raw.free(raw.placeholder(side, true)?);
        }
        let (number, sending) = simulator.begin(transfer)?;
        simulator.await_virtually(vec![number]);
        let main = simulator.with(|it| it.requests.real.remove(&number)).transpose()?;
        simulator.await_really(|| main.iter().chain(&sending).all(|&it| raw.is_complete(it)));
        let sent = sending.map_or(Ok(()), |it| raw.wait(it, None));
        main.map_or(Ok(()), |it| raw.wait(it, self.arguments.word(Role::Status))).and(sent)
    }

    pub(super) fn start_plans(&self) -> Option<Returned> {
        let simulator = self.simulator;
        let start = |handle| {
            let number =
                match simulator.with(|it| Some(it.requests.entries.get(&handle)?.kind.clone())) {
                    Some(Kind::TransferPlan(transfer)) => simulator.begin(transfer)?.0,
                    Some(Kind::CollectivePlan(plan)) => {
                        simulator.raw.start(handle)?;
                        simulator.with(|it| it.begin_collective(plan))
                    }
                    _ => simulator
                        .raw
                        .start(handle)
                        .map(|()| simulator.with(|it| it.tell(Act::Untimed {})))
                        .map(|()| 0)?,
                };
            simulator.with(|it| {
                _ = it.requests.entries.entry(handle).and_modify(|it| it.number = Some(number))
            });
            Ok(())
        };
        Some(returned(self.handles()?.into_iter().try_for_each(start)))
    }
}
