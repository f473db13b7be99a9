//! Sends and receives. The request that the program gets is a placeholder, since the real one may
//! not exist yet: a wildcard receive is held back until the conductor has chosen its message.

use rankscope_calls::{Class, Mode, Role};
use rankscope_guest::mpi::{Code, Direction};
use rankscope_guest::processor::Returned;
use rankscope_job::conductor::Act;
use rankscope_rawlog::event::NOBODY;

use crate::call::{Call, returned};
use crate::raw::Side;
use crate::requests::{Entry, Kind, Outgoing, Transfer};

impl Call<'_> {
    fn side(&self, direction: Direction) -> Option<Side> {
        let side = Side::of(&self.arguments, direction)?;
        let count = i32::try_from(side.buffer.count).inspect_err(|_| {
            self.with(|rank| rank.give_up("has a message of more than 2^31 elements"))
        });
        (count.ok()? >= 0).then_some(side)
    }

    /// `None` if it is for MPI alone, which includes all that MPI will reject.
    fn describe_transfer(&self) -> Option<Transfer> {
        let (arguments, function) = (&self.arguments, self.arguments.function);
        let handle = arguments.handle(Role::Comm);
        let comm = self.with(|rank| rank.comms.get(handle).filter(|_| rank.is_simulated()))?;
        let mode = match function.class {
            Class::Send(Mode::Partitioned) | Class::PartitionedReceive => return None,
            Class::Send(mode) => mode,
            _ => Mode::Standard,
        };
        let (key, position) = (comm.key?, comm.membership.rank as i32);
        let mut transfer = Transfer { comm: key, position, send: None, receive: None };
        if arguments.int(Role::Dest).is_some_and(|dest| dest != arguments.mpi.abi.proc_null) {
            let side = self.side(Direction::Send)?;
            let size = arguments.mpi.type_size(side.buffer.datatype)?;
            let bytes = size.saturating_mul(side.buffer.count as u64);
            let must_copy = function.class == Class::SendReceive
                && (function.has(Role::Buf) || function.is_nonblocking());
            if must_copy && bytes > i32::MAX as u64 {
                self.with(|rank| rank.give_up("swaps a message of more than 2 GiB"));
                return None;
            }
            let dst = comm.world_rank(side.peer)? as u32;
            transfer.send = Some(Outgoing { side, dst, bytes, mode, must_copy });
        }
        if function.has(Role::Source) {
            transfer.receive = Some(self.side(Direction::Receive)?);
        }
        (transfer.send.is_some() || transfer.receive.is_some()).then_some(transfer)
    }

    pub fn transfer(&self) -> Option<Returned> {
        let function = self.arguments.function;
        let is_nobody = |role| self.arguments.rank(role) == NOBODY;
        Some(match self.describe_transfer() {
            transfer if function.is_persistent() => {
                self.forward_persistent(transfer.map(Kind::PersistentTransfer))
            }
            Some(transfer) if function.is_nonblocking() => returned(self.transfer_later(transfer)),
            Some(transfer) => returned(self.transfer_now(transfer)),
            None if is_nobody(Role::Dest) && is_nobody(Role::Source) => return None,
            None => self.forward_untimed(),
        })
    }

    fn transfer_later(&self, transfer: Transfer) -> Result<(), Code> {
        let raw = self.simulator.raw;
        let Some(side) = transfer.receive.or(transfer.send.map(|send| send.side)) else {
            return Ok(());
        };
        let handle = raw.placeholder(side, transfer.receive.is_some())?;
        let (number, _) = self.simulator.begin(transfer).inspect_err(|_| raw.free(handle))?;
        let entry = Entry { kind: Kind::Placeholder, number: Some(number) };
        self.with(|rank| rank.requests.entries.insert(handle, entry));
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
        let main = self.with(|rank| rank.requests.real.remove(&number)).transpose()?;
        simulator.await_really(|| main.iter().chain(&sending).all(|&real| raw.is_complete(real)));
        let sent = sending.map_or(Ok(()), |real| raw.wait(real, None));
        main.map_or(Ok(()), |real| raw.wait(real, Some(&self.arguments))).and(sent)
    }

    pub fn start_persistent(&self) -> Option<Returned> {
        let start = |handle| {
            let kind = self.with(|rank| Some(rank.requests.entries.get(&handle)?.kind.clone()));
            if !matches!(kind, Some(Kind::PersistentTransfer(_))) {
                self.simulator.raw.start(handle)?;
            }
            let number = match kind {
                Some(Kind::PersistentTransfer(transfer)) => self.simulator.begin(transfer)?.0,
                Some(Kind::PersistentCollective(collective)) => {
                    self.with(|rank| rank.begin_collective(collective))
                }
                _ => {
                    self.with(|rank| rank.tell(Act::Untimed {}));
                    0
                }
            };
            self.with(|rank| rank.requests.entries.get_mut(&handle)?.number.replace(number));
            Ok(())
        };
        Some(returned(self.handles()?.into_iter().try_for_each(start)))
    }
}
