//! Numbers the process's communicators, windows and files, and defines them in the log.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use rankscope_calls::{ObjectKind, Origin};
use rankscope_guest::mpi::{CommGroups, Group, Handle, Membership};
use rankscope_guest::os::lock;
use rankscope_rawlog::definition::{COMM_SELF, COMM_WORLD, Comm, Neighbours, Object, Run};
use rankscope_text::secrets::mask_file_name;
use rustc_hash::FxHashMap;

use crate::cache::OBJECTS;
use crate::tracer::Tracer;

/// The world model or a session is.
pub static IS_MPI_UP: AtomicBool = AtomicBool::new(false);

/// Call it shielded.
pub fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);
    lock(&REGISTRY)
}

#[derive(Clone, Copy, Default)]
pub struct CommInfo {
    /// 0 for an invalid handle.
    pub id: u32,
    pub membership: Membership,
    /// The program has freed it, as far as the tracer knows.
    pub is_freed: bool,
}

/// A window or a file.
#[derive(Clone, Copy, Default)]
pub struct ObjectInfo {
    /// 0 for an unknown handle.
    pub id: u32,
    pub members: u32,
}

/// What is known of a communicator before its members are looked up.
pub struct Creation {
    pub origin: Origin,
    pub by: &'static str,
    pub parent: CommInfo,
    pub tag: u64,
    pub ticks: [u64; 2],
}

impl Creation {
    pub fn without_call(origin: Origin, by: &'static str) -> Self {
        Self { origin, by, parent: CommInfo::default(), tag: 0, ticks: [0; 2] }
    }
}

#[derive(Default)]
pub struct Registry {
    comms: FxHashMap<Handle, CommInfo>,
    objects: FxHashMap<Handle, ObjectInfo>,
    neighbours: FxHashMap<u32, Arc<Neighbours>>,
    /// The group of all ranks, as the world model and each session has it.
    worlds: Vec<(Option<Handle>, Group)>,
    /// Each bridge's number and remote group, where members from other worlds are looked up.
    bridges: Vec<(u32, Group)>,
    last_id: u32,
    /// The world model and each session count one.
    pub users: u32,
}

impl Registry {
    fn next_id(&mut self) -> u32 {
        self.last_id = self.last_id.max(COMM_SELF) + 1;
        self.last_id
    }

    pub fn add_world(&mut self, group: Group, session: Option<Handle>) {
        self.worlds.push((session, group));
    }

    /// Gives back the groups that belong to a session, or to the world model, before it ends.
    pub fn release_groups(&mut self, session: Option<Handle>) {
        self.worlds.retain(|(owner, _)| *owner != session);
        if session.is_none() || self.worlds.is_empty() {
            self.bridges.clear();
        }
    }

    pub fn comm(&mut self, tracer: &Tracer, handle: Handle) -> CommInfo {
        let abi = &tracer.mpi.abi;
        let (origin, by) = match self.comms.get(&handle) {
            Some(&known) => return known,
            // Before start-up, any question would be an error.
            None if self.users == 0 || !abi.is_comm(handle) => return CommInfo::default(),
            None if handle == abi.comm_world => (Origin::World, "MPI_COMM_WORLD"),
            None if handle == abi.comm_self => (Origin::Alone, "MPI_COMM_SELF"),
            None => (Origin::Found, "unknown"),
        };
        self.add_comm(tracer, handle, Creation::without_call(origin, by))
    }

    pub fn add_comm(&mut self, tracer: &Tracer, handle: Handle, creation: Creation) -> CommInfo {
        let Creation { origin, by, parent, tag, ticks: [entered, returned] } = creation;
        let id = match origin {
            Origin::World => COMM_WORLD,
            Origin::Alone => COMM_SELF,
            _ => self.next_id(),
        };
        let (mut membership, mut local, mut remote) = (parent.membership, Vec::new(), Vec::new());
        // A copy needs no questions, which one from `MPI_Comm_idup` could not answer yet.
        if origin != Origin::Copy {
            let Some(groups) = CommGroups::of(handle) else { return CommInfo::default() };
            membership = groups.membership;
            let world = Run { within: Run::OWN_WORLD, first: 0, count: membership.size, stride: 1 };
            local = match origin {
                Origin::World => vec![world],
                _ => self.members(groups.local.handle()),
            };
            let remote_group = groups.remote.as_ref().map(Group::handle);
            let mut kept = groups.remote;
            self.bridges.extend(kept.take_if(|_| origin.is_bridge()).map(|group| (id, group)));
            remote.extend(remote_group.into_iter().flat_map(|group| self.members(group)));
        }
        let (created_by, parent, rank) = (by.to_owned(), parent.id, membership.rank);
        let comm =
            Comm { id, origin, created_by, parent, tag, rank, local, remote, entered, returned };
        tracer.define(comm);
        let info = CommInfo { id, membership, is_freed: false };
        self.comms.insert(handle, info);
        OBJECTS.advance();
        info
    }

    fn members(&self, group: Handle) -> Vec<Run> {
        let mut members = vec![(Run::UNKNOWN, 0); Group::size_of(group) as usize];
        // After the world come the newest bridges, which are the likeliest.
        let world = self.worlds.last().map(|(_, group)| (Run::OWN_WORLD, group));
        let bridges = self.bridges.iter().rev().map(|(id, group)| (*id, group));
        for (within, known) in world.into_iter().chain(bridges) {
            for (member, rank) in members.iter_mut().zip(known.ranks_of(group)) {
                if member.0 == Run::UNKNOWN && rank >= 0 {
                    *member = (within, rank);
                }
            }
            if members.iter().all(|member| member.0 != Run::UNKNOWN) {
                break;
            }
        }
        strided_runs(&members)
    }

    /// Another thread may already have been given the freed handle, so the number must agree too.
    pub fn forget(&mut self, handle: Handle, id: u32) {
        if self.comms.get(&handle).is_some_and(|comm| comm.id == id) {
            self.comms.remove(&handle);
        }
        if self.object(handle).id == id {
            self.objects.remove(&handle);
        }
        self.neighbours.remove(&id);
        OBJECTS.advance();
    }

    /// The number of a communicator, window or file, or 0. Asks MPI nothing.
    pub fn known_id(&self, handle: Handle) -> u32 {
        self.comms.get(&handle).map_or_else(|| self.object(handle).id, |comm| comm.id)
    }

    pub fn object(&self, handle: Handle) -> ObjectInfo {
        self.objects.get(&handle).copied().unwrap_or_default()
    }

    pub fn add_object(
        &mut self,
        tracer: &Tracer,
        handle: Handle,
        kind: ObjectKind,
        comm: CommInfo,
        name: &[u8],
    ) -> u32 {
        let id = self.next_id();
        let name = mask_file_name(&String::from_utf8_lossy(name)).into_owned();
        tracer.define(Object { id, kind, comm: comm.id, name });
        self.objects.insert(handle, ObjectInfo { id, members: comm.membership.size });
        OBJECTS.advance();
        id
    }

    pub fn neighbours(
        &mut self,
        tracer: &Tracer,
        handle: Handle,
        comm: CommInfo,
    ) -> Arc<Neighbours> {
        let look_up = || {
            let (sources, destinations) =
                tracer.mpi.neighbours(handle, comm.membership.rank).unwrap_or_default();
            let neighbours = Neighbours { comm: comm.id, sources, destinations };
            tracer.define(neighbours.clone());
            Arc::new(neighbours)
        };
        self.neighbours.entry(comm.id).or_insert_with(look_up).clone()
    }
}

fn strided_runs(members: &[(u32, i32)]) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    let mut previous = 0;
    for &(within, rank) in members {
        match runs.last_mut() {
            Some(run)
                if run.within == within && (run.count == 1 || rank - previous == run.stride) =>
            {
                (run.count, run.stride) = (run.count + 1, rank - previous);
            }
            _ => runs.push(Run { within, first: rank.cast_unsigned(), count: 1, stride: 1 }),
        }
        previous = rank;
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_become_strided_runs() {
        let runs = strided_runs(&[(0, 6), (0, 4), (0, 2), (0, 3), (7, 4), (7, 5)]);
        let found =
            Vec::from_iter(runs.iter().map(|run| (run.within, run.first, run.count, run.stride)));
        assert_eq!(found, [(0, 6, 3, -2), (0, 3, 1, 1), (7, 4, 2, 1)]);
    }
}
