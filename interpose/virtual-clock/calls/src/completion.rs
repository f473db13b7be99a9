//! Waits and tests. The conductor picks the requests. MPI then gets a list that has only their
//! real ones, and fills in the flags, indexes and statuses itself.

use rankscope_calls::{Class, Detail, Role};
use rankscope_guest::mpi::Handle;
use rankscope_guest::processor::Returned;
use rankscope_job::conductor::{Act, Want};

use crate::call::{Call, returned};
use crate::rank::Rank;
use crate::requests::Kind;

/// An active request in the program's list.
#[derive(Clone, Copy)]
struct Slot {
    place: usize,
    handle: Handle,
    /// 0 if the conductor does not know it.
    number: u64,
}

impl Call<'_> {
    /// `None` while it is held.
    fn real(&self, slot: Slot) -> Option<Handle> {
        self.with(|rank| match rank.requests.real.get(&slot.number) {
            Some(real) => Some(real.unwrap_or(self.simulator.mpi.abi.request_null)),
            None => (!rank.requests.is_held(slot.number)).then_some(slot.handle),
        })
    }

    fn is_complete(&self, slot: Slot) -> bool {
        self.real(slot).is_some_and(|real| self.simulator.raw.is_complete(real))
    }

    pub fn complete(&self) -> Option<Returned> {
        let (simulator, function) = (self.simulator, self.arguments.function);
        let (handles, null) = (self.handles()?, simulator.mpi.abi.request_null);
        let (slots, knows_none) = self.with(|rank| {
            let entries = &rank.requests.entries;
            let slot = |(place, &handle)| {
                let number = entries.get(&handle).map_or(Some(0), |entry| entry.number)?;
                (handle != null).then_some(Slot { place, handle, number })
            };
            let slots = Vec::from_iter(handles.iter().enumerate().filter_map(slot));
            let knows_none = !slots.iter().any(|slot| entries.contains_key(&slot.handle));
            (slots, knows_none && !rank.requests.holds_any())
        });
        if slots.is_empty() || function.detail == Detail::Partition {
            return None;
        }
        // MPICH moves a file's request on only in a wait or a test.
        if knows_none {
            (function.class == Class::Wait).then(|| self.with(Rank::expect_stall));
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
        let ending = chosen.iter().filter(|_| function.class != Class::Peek);
        let ended = Vec::from_iter(ending.map(|&slot| (slot, self.retire(slot))));
        let returned = simulator.raw.with_requests(&self.arguments, &mut list, || self.forward());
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
        self.with(|rank| {
            rank.requests.real.remove(&slot.number);
            let Some(entry) = rank.requests.entries.get_mut(&slot.handle) else {
                return Kind::Real;
            };
            entry.number = None;
            let kind = entry.kind.clone();
            if matches!(kind, Kind::Placeholder | Kind::Real) {
                rank.requests.entries.remove(&slot.handle);
            }
            kind
        })
    }

    /// Empty if a poll finds nothing.
    fn choose(&self, slots: &[Slot]) -> Vec<Slot> {
        let (simulator, function) = (self.simulator, self.arguments.function);
        let want = match function.detail {
            Detail::SomeOf => Want::Several,
            Detail::AnyOf => Want::One,
            _ => Want::All,
        };
        let (is_poll, completes) = (function.class != Class::Wait, function.class != Class::Peek);
        let numbers = |slots: &[Slot]| slots.iter().map(|slot| slot.number).collect();
        loop {
            let is_simulated = self.with(|rank| rank.is_simulated());
            let (known, others): (Vec<_>, Vec<_>) =
                slots.iter().partition(|slot| is_simulated && slot.number != 0);
            let mut ready =
                Vec::from_iter(others.iter().copied().filter(|&slot| self.is_complete(slot)));
            let lacks_others = ready.len() < others.len();
            if want == Want::All && !is_poll {
                simulator.await_virtually(numbers(&known));
                lacks_others.then(|| self.with(Rank::expect_stall));
                return slots.to_vec();
            }
            if (want != Want::All && !ready.is_empty()) || (known.is_empty() && !lacks_others) {
                ready.truncate(if want == Want::One { 1 } else { usize::MAX });
                self.with(Rank::end_spin);
                return ready;
            }
            let (requests, asked) = match want {
                Want::All if lacks_others => (Vec::new(), Want::One),
                _ => (numbers(&known), want),
            };
            // The virtual clock of one that waits for MPI alone must not run away.
            let patience_s = self.with(|rank| {
                lacks_others.then(|| rank.end_spin());
                rank.patience_s(is_poll || lacks_others)
            });
            let answer =
                simulator.ask(Act::Choose { requests, want: asked, patience_s, completes });
            if let Some(places) = answer.filter(|places| !places.is_empty()) {
                self.with(Rank::end_spin);
                let chosen = places.iter().map(|&place| known[place as usize]);
                return if want == Want::All { slots.to_vec() } else { chosen.collect() };
            } else if is_poll {
                return Vec::new();
            }
            std::thread::yield_now();
        }
    }

    pub fn cancel(&self) -> Option<Returned> {
        let (simulator, handle) = (self.simulator, self.arguments.handle_behind(Role::Handles)?);
        let request = self.with(|rank| {
            let entry = rank.requests.entries.get(&handle)?;
            entry
                .number
                .filter(|_| matches!(entry.kind, Kind::Placeholder | Kind::PersistentTransfer(_)))
        })?;
        let has_matched =
            simulator.ask(Act::Cancel { request }).is_some_and(|found| !found.is_empty());
        self.with(|rank| {
            let succeeded = !has_matched && rank.requests.cancel(simulator.raw, request);
            rank.tell(Act::Cancelled { request, succeeded });
        });
        Some(returned(Ok(())))
    }

    /// MPI then frees the placeholder or the persistent request, unless a held receive needs it.
    pub fn free_request(&self) -> Option<Returned> {
        let handle = self.arguments.handle_behind(Role::Handles)?;
        self.with(|rank| {
            let request = rank.requests.entries.remove(&handle)?.number?;
            rank.tell(Act::Free { request });
            rank.requests.free(self.simulator.raw, request, handle).then_some(())
        })?;
        self.arguments.set_request(Role::Handles, 0, self.simulator.mpi.abi.request_null);
        Some(returned(Ok(())))
    }
}
