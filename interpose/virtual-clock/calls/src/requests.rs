//! What stands behind each of the program's requests.

use std::collections::BTreeMap;

use rankscope_calls::Mode;
use rankscope_guest::mpi::{Code, Handle, Unfinished};
use rankscope_job::conductor::Act;
use rustc_hash::FxHashMap;

use crate::raw::{Raw, Side};

/// An [`Act::Collective`] or [`Act::Synchronise`] that lacks its request.
#[derive(Clone)]
pub struct Collective {
    pub act: Act,
    pub is_repeated: bool,
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub comm: u64,
    /// The own rank in it.
    pub position: i32,
    pub send: Option<Outgoing>,
    pub receive: Option<Side>,
}

#[derive(Clone, Copy)]
pub struct Outgoing {
    pub side: Side,
    pub dst: u32,
    pub bytes: u64,
    pub mode: Mode,
    /// The receive of the same call needs its buffer or its request.
    pub must_copy: bool,
}

#[derive(Clone)]
pub enum Kind {
    /// Stands for one transfer.
    Placeholder,
    /// MPI's own, for one operation.
    Real,
    PersistentTransfer(Transfer),
    PersistentCollective(Collective),
    /// Not simulated.
    OtherPersistent,
}

pub struct Entry {
    pub kind: Kind,
    /// While it is active, the number by which the conductor knows it; 0 if it does not.
    pub number: Option<u64>,
}

pub struct Held {
    pub side: Side,
    /// The request that the program has freed. It keeps the datatype and the communicator alive.
    pub orphaned: Option<Handle>,
}

#[derive(Default)]
pub struct Requests {
    /// By the program's handle.
    pub entries: FxHashMap<Handle, Entry>,
    /// What matched probes have taken.
    pub messages: FxHashMap<Handle, u64>,
    /// By number.
    pub real: FxHashMap<u64, Result<Handle, Code>>,
    pub held: BTreeMap<u64, Held>,
    /// Of the messages that were sent eagerly.
    pub copies: Unfinished<u8>,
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
        match raw.receive(side.narrowed_to(peer, tag)) {
            Ok(request) if orphaned.is_some() => raw.free(request),
            result => _ = self.real.insert(number, result),
        }
        orphaned.into_iter().for_each(|request| raw.free(request));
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
        self.held.get_mut(&number).map(|held| held.orphaned = Some(handle)).is_some()
    }
}
