//! What a call does, as far as data races go: its buffers, whom it tells, and whom it hears from.

use std::collections::BTreeMap;
use std::sync::Arc;

use rankscope_guest::mpi::Handle;
use rankscope_guest::mpi::comms::Comm;
use rankscope_tracer::buffers::layout::Buffer;
use rustc_hash::FxHashMap;

use crate::mailbox::{Posted, Route};

#[derive(Default)]
pub struct Operation {
    pub place: u64,
    pub reads: Vec<Buffer>,
    pub writes: Vec<Buffer>,
    pub to: Vec<Route>,
    pub from: Source,
}

/// What has happened when an operation completes.
#[derive(Clone, Default)]
pub enum Source {
    #[default]
    Nobody,
    /// A message was sent, which the status will name. A probe leaves it for a receive.
    Message { comm: Comm, source: i32, tag: i32, taken: bool },
    /// These members entered a collective.
    Members(Vec<Route>),
    /// Something that no label tells of, such as the receive behind a synchronous send.
    Unlabelled,
}

/// The source of an operation in progress.
pub struct Awaited {
    pub from: Source,
    pub posted: Option<Posted>,
    /// Receives from this number on were posted after it.
    pub limit: u64,
}

/// Several operations may have one handle: MPI gives the same to all that completed at once, and
/// may reuse one before its last holder has got here. The first completion ends all their transfers.
#[derive(Default)]
pub struct Active {
    pub holders: usize,
    pub transfers: Vec<u64>,
    pub awaited: Vec<Awaited>,
}

#[derive(Default)]
pub struct Requests {
    pub active: FxHashMap<u64, Active>,
    /// What each persistent request does when it is started.
    pub persistent: FxHashMap<u64, Arc<Operation>>,
    /// The transfers of one-sided calls, by window and target.
    pub one_sided: BTreeMap<(Handle, i32), Vec<u64>>,
    /// The window and the target of each request of such a call.
    pub flushable: FxHashMap<u64, (Handle, i32)>,
}

impl Requests {
    /// A call that may complete the request keeps these, so that they are never another holder's.
    pub fn lend(&mut self, handle: u64) -> Vec<Awaited> {
        let active = self.active.get_mut(&handle);
        active.map(|active| std::mem::take(&mut active.awaited)).unwrap_or_default()
    }

    pub fn take_back(&mut self, handle: u64, awaited: Vec<Awaited>) {
        if let Some(active) = self.active.get_mut(&handle) {
            active.awaited.extend(awaited);
        }
    }

    pub fn awaits(&self, handle: u64, test: fn(&Source) -> bool) -> bool {
        let active = self.active.get(&handle);
        active.is_some_and(|active| active.awaited.iter().any(|awaited| test(&awaited.from)))
    }
}
