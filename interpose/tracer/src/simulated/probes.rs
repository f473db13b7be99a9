//! Probes, and the receives of what they have matched.

use rankscope_calls::Role;
use rankscope_job::conductor::Act;
use rankscope_rawlog::event::ANY;

use super::Call;
use super::transfers::{Entry, Kind};
use crate::linking::trampoline::Returned;

impl Call<'_> {
    pub(super) fn probe(&self) -> Option<Returned> {
        let (simulator, arguments) = (self.simulator, &self.arguments);
        let (handle, source) = (arguments.handle(Role::Comm), arguments.rank(Role::Source));
        let tag = simulator.mpi.abi.tag(arguments.int(Role::RecvTag)?);
        let (comm, patience_s, taker) = simulator.with(|it| {
            let comm =
                it.groups.comms.get(handle).filter(|it| {
                    tag >= ANY && (source == ANY || it.world_rank(source).is_some())
                })?;
            let taker = if arguments.has(Role::New) { it.requests.next_number() } else { 0 };
            Some((comm.key?, it.patience_s(arguments.has(Role::Flag)), taker))
        })?;
        let found = simulator
            .ask(Act::Probe { comm, source, tag, patience_s, taker })?
            .first_chunk()
            .copied();
        if let Some([source, tag]) = found {
            simulator.with(|it| it.end_spin());
            simulator.await_really(|| simulator.raw.has_arrived(source, tag, handle));
        }
        simulator.raw.aim_probe(self.frame, arguments, found);
        let returned = self.forward();
        let message = found.and(self.made(Role::New, returned));
        simulator.with(|it| it.requests.messages.extend(message.map(|it| (it, taker))));
        Some(returned)
    }

    pub(super) fn receive_matched(&self) -> Option<Returned> {
        let (simulator, message) = (self.simulator, self.arguments.handle_at(Role::Handles, 0)?);
        let number = simulator.with(|it| it.requests.messages.remove(&message))?;
        Some(self.forward_as(number))
    }

    /// For a call that MPI carries out as it is, and that the conductor knows by this number.
    pub(super) fn forward_as(&self, number: u64) -> Returned {
        if !self.arguments.has(Role::NewRequest) {
            self.simulator.await_virtually(vec![number]);
            self.simulator.with(|it| it.flush());
        }
        let (returned, entry) = (self.forward(), Entry { kind: Kind::Real, number: Some(number) });
        self.simulator.with(|it| {
            it.requests.entries.extend(self.made(Role::NewRequest, returned).map(|it| (it, entry)))
        });
        returned
    }
}
