//! Probes, and the receives of what they have matched.

use rankscope_calls::Role;
use rankscope_guest::processor::Returned;
use rankscope_job::conductor::Act;
use rankscope_rawlog::event::ANY;

use crate::call::Call;

impl Call<'_> {
    pub fn probe(&self) -> Option<Returned> {
        let (simulator, arguments) = (self.simulator, &self.arguments);
        let (handle, source) = (arguments.handle(Role::Comm), arguments.rank(Role::Source));
        let (function, tag) = (arguments.function, arguments.wanted_tag());
        let comm = self.with(|rank| rank.comms.get(handle))?;
        (tag >= ANY && (source == ANY || comm.world_rank(source).is_some())).then_some(())?;
        let comm = comm.key?;
        let (taker, patience_s) = self.with(|rank| {
            let taker = if function.is_matched_probe() { rank.requests.next_number() } else { 0 };
            (taker, rank.patience_s(function.is_poll()))
        });
        let answer = simulator.ask(Act::Probe { comm, source, tag, patience_s, taker })?;
        let found = answer.first_chunk().copied();
        if let Some([source, tag]) = found {
            self.with(|rank| rank.end_spin());
            simulator.await_really(|| simulator.raw.has_arrived(source, tag, handle));
        }
        simulator.raw.aim_probe(arguments, found);
        let returned = self.forward();
        let message = found.and(self.made(Role::New, returned));
        self.with(|rank| rank.requests.messages.extend(message.zip(Some(taker))));
        Some(returned)
    }

    pub fn receive_matched(&self) -> Option<Returned> {
        let message = self.arguments.handle_behind(Role::Handles)?;
        let number = self.with(|rank| rank.requests.messages.remove(&message))?;
        Some(self.forward_as(number))
    }
}
