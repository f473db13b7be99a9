//! Waits and tests. The conductor picks the requests. MPI then gets a list that has only their
//! real ones, and fills in the flags, indexes and statuses itself.

use rankscope_calls::{Class, Role};
use rankscope_job::conductor::{Act, Want};

use super::Call;
use super::transfers::{Kind, returned};
use crate::linking::trampoline::Returned;
use crate::mpi::Handle;

/// An active request in the program's list.
#[derive(Clone, Copy)]
struct Slot {
    place: usize,
    handle: Handle,
    /// 0 if the conductor does not know it.
    number: u64,
}

impl Call<'_> {
    pub(super) fn handles(&self) -> Option<Vec<Handle>> {
        match self.arguments.has(Role::Handle) {
            true => Some(vec![self.arguments.handle(Role::Handle)]),
            false => (0..self.arguments.length())
                .map(|it| self.arguments.handle_at(Role::Handles, it))
                .collect(),
        }
    }

    /// `None` while it is held.
    fn real(&self, slot: Slot) -> Option<Handle> {
        self.simulator.with(|it| match it.requests.real.get(&slot.number) {
            Some(real) => Some(real.unwrap_or(self.simulator.mpi.abi.request_null)),
            None => (!it.requests.is_held(slot.number)).then_some(slot.handle),
        })
    }

    fn is_complete(&self, slot: Slot) -> bool {
        self.real(slot).is_some_and(|it| self.simulator.raw.is_complete(it))
    }

    pub(super) fn complete(&self) -> Option<Returned> {
        let (simulator, function, handles) =
            (self.simulator, self.arguments.function, self.handles()?);
        let null = simulator.mpi.abi.request_null;
        let slots = simulator.with(|it| {
            let slot = |(place, &handle)| {
                let number = it.requests.entries.get(&handle).map_or(Some(0), |it| it.number)?;
                Some(Slot { place, handle, number })
            };
            Vec::from_iter(handles.iter().enumerate().filter(|it| *it.1 != null).filter_map(slot))
        });
        if slots.is_empty() || function.name == "MPI_Parrived" {
            return None;
        }
        // MPICH moves a file's request on only in a wait or a test.
        if simulator.with(|it| {
            !it.requests.holds_any()
                && slots.iter().all(|slot| !it.requests.entries.contains_key(&slot.handle))
        }) {
            (function.class == Class::Wait).then(|| simulator.with(|it| it.expect_stall()));
            return None;
        }
        let (chosen, mut list) = (self.choose(&slots), vec![null; handles.len()]);
        if chosen.is_empty() {
            list[0] = simulator.raw.never;
        }
        for &slot in &chosen {
            simulator.await_really(|| slot.number == 0 || self.is_complete(slot));
            list[slot.place] = self.real(slot).unwrap_or(null);
        }
        // First, since another thread may get a handle as soon as MPI has freed it.
        let ended = Vec::from_iter(
            chosen
                .iter()
                .filter(|_| function.class != Class::Peek)
                .map(|&it| (it, self.retire(it))),
        );
        let returned =
            simulator.raw.with_requests(self.frame, &self.arguments, &mut list, || self.forward());
        for (Slot { place, handle, .. }, kind) in ended {
            match kind {
                Kind::Placeholder => {
                    simulator.raw.free(handle);
                    self.arguments.set_request(Role::Handles, place, null);
                }
                Kind::Real => self.arguments.set_request(Role::Handles, place, list[place]),
                _ => {}
            }
        }
        Some(returned)
    }

    fn retire(&self, slot: Slot) -> Kind {
        self.simulator.with(|it| {
            it.requests.real.remove(&slot.number);
            let Some(entry) = it.requests.entries.get_mut(&slot.handle) else { return Kind::Real };
            entry.number = None;
            let kind = entry.kind.clone();
            if matches!(kind, Kind::Placeholder | Kind::Real) {
                it.requests.entries.remove(&slot.handle);
            }
            kind
        })
    }

    /// Empty if a poll finds nothing.
    fn choose(&self, slots: &[Slot]) -> Vec<Slot> {
        let (simulator, function) = (self.simulator, self.arguments.function);
        let want = match () {
            () if function.has(Role::Outcount) => Want::Several,
            () if function.name.ends_with("any") => Want::One,
            () => Want::All,
        };
        let (is_poll, is_simulated) =
            (function.class != Class::Wait, || simulator.with(|it| it.is_simulated()));
        let numbers = |slots: &[Slot]| slots.iter().map(|it| it.number).collect();
        loop {
            let is_simulated = is_simulated();
            let (known, others): (Vec<_>, Vec<_>) =
                slots.iter().partition(|it| is_simulated && it.number != 0);
            let mut ready =
                Vec::from_iter(others.iter().copied().filter(|&it| self.is_complete(it)));
            let lacks_others = ready.len() < others.len();
            if want == Want::All && !is_poll {
                simulator.await_virtually(numbers(&known));
                lacks_others.then(|| simulator.with(|it| it.expect_stall()));
                return slots.to_vec();
            } else if (want != Want::All && !ready.is_empty())
                || (known.is_empty() && !lacks_others)
            {
                ready.truncate(if want == Want::One { 1 } else { usize::MAX });
                simulator.with(|it| it.end_spin());
                return ready;
            }
            let (requests, asked) = if want == Want::All && lacks_others {
                (Vec::new(), Want::One)
            } else {
                (numbers(&known), want)
            };
            // The virtual clock of one that waits for MPI alone must not run away.
            let patience_s = simulator.with(|it| {
                lacks_others.then(|| it.end_spin());
                it.patience_s(is_poll || lacks_others)
            });
            let completes = function.class != Class::Peek;
            match simulator
                .ask(Act::Choose { requests, want: asked, patience_s, completes })
                .as_deref()
            {
                Some(places @ [_, ..]) => {
                    simulator.with(|it| it.end_spin());
                    return if want == Want::All {
                        slots.to_vec()
                    } else {
                        places.iter().map(|&it| known[it as usize]).collect()
                    };
                }
                _ if is_poll => return Vec::new(),
                _ => std::thread::yield_now(),
            }
        }
    }

    pub(super) fn cancel(&self) -> Option<Returned> {
        let (simulator, handle) = (self.simulator, self.arguments.handle_at(Role::Handles, 0)?);
        let request = simulator.with(|it| {
            let entry = it.requests.entries.get(&handle)?;
            entry.number.filter(|_| matches!(entry.kind, Kind::Placeholder | Kind::TransferPlan(_)))
        })?;
        let has_matched = simulator.ask(Act::Cancel { request }).is_some_and(|it| !it.is_empty());
        simulator.with(|it| {
            let succeeded = !has_matched && it.requests.cancel(simulator.raw, request);
            it.tell(Act::Cancelled { request, succeeded });
        });
        Some(returned(Ok(())))
    }

    /// MPI then frees the placeholder or the plan, unless a held receive needs it.
    pub(super) fn free_request(&self) -> Option<Returned> {
        let handle = self.arguments.handle_at(Role::Handles, 0)?;
        self.simulator.with(|it| {
            let request = it.requests.entries.remove(&handle)?.number?;
            it.tell(Act::Free { request });
            it.requests.free(self.simulator.raw, request, handle).then_some(())
        })?;
        self.arguments.set_request(Role::Handles, 0, self.simulator.mpi.abi.request_null);
        Some(returned(Ok(())))
    }
}
