//! Numbers the process's communicators, windows and files, and defines them in the log.

use std::sync::Arc;

use rankscope_rawlog::definition::{COMM_SELF, COMM_WORLD, Comm, Neighbours, Object, Run};

use rankscope_calls::{ObjectKind, Origin};
use rankscope_text::secrets::mask_file_name;
use rustc_hash::FxHashMap;

use super::handles::OBJECTS;
use crate::mpi::{Handle, Mpi};
use crate::tracer::Tracer;

#[derive(Clone, Copy, Default)]
pub struct CommInfo {
    /// 0 for an invalid handle.
    pub id: u32,
    pub rank: u32,
    pub size: u32,
    /// 0 unless it is an intercommunicator.
    pub remote_size: u32,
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
    objects: FxHashMap<Handle, u32>,
    neighbours: FxHashMap<u32, Arc<Neighbours>>,
    /// The group of all ranks, as the world model and each session has it.
    worlds: Vec<(Option<Handle>, Handle)>,
    /// Each bridge's number and remote group, where members from other worlds are looked up.
    bridges: Vec<(u32, Handle)>,
    last_id: u32,
    /// The world model and each session count one.
    pub users: u32,
}

impl Registry {
    fn next_id(&mut self) -> u32 {
        self.last_id = self.last_id.max(COMM_SELF) + 1;
        self.last_id
    }

    pub fn add_world(&mut self, group: Handle, session: Option<Handle>) {
        self.worlds.push((session, group));
    }

    /// Gives back the groups that belong to a session, or to the world model, before it ends.
    pub fn release_groups(&mut self, mpi: &Mpi, session: Option<Handle>) {
        self.worlds
            .extract_if(.., |world| world.0 == session)
            .for_each(|(_, group)| mpi.free_group(group));
        if session.is_none() || self.worlds.is_empty() {
            self.bridges.drain(..).for_each(|(_, group)| mpi.free_group(group));
        }
    }

    pub fn comm(&mut self, tracer: &Tracer, handle: Handle) -> CommInfo {
        let abi = &tracer.mpi.abi;
        match self.comms.get(&handle) {
            Some(&known) => known,
            // Before start-up, any question would be an error.
            None if self.users == 0 || !abi.is_comm(handle) => CommInfo::default(),
            None if handle == abi.comm_world => self.add_comm(
                tracer,
                handle,
                Creation::without_call(Origin::World, "MPI_COMM_WORLD"),
            ),
            None if handle == abi.comm_self => self.add_comm(
                tracer,
                handle,
                Creation::without_call(Origin::Alone, "MPI_COMM_SELF"),
            ),
            None => self.add_comm(tracer, handle, Creation::without_call(Origin::Found, "unknown")),
        }
    }

    pub fn add_comm(&mut self, tracer: &Tracer, handle: Handle, creation: Creation) -> CommInfo {
        let (mpi, origin) = (&tracer.mpi, creation.origin);
        let id = match origin {
            Origin::World => COMM_WORLD,
            Origin::Alone => COMM_SELF,
            _ => self.next_id(),
        };
        let mut info = CommInfo { id, ..creation.parent };
        let (mut local, mut remote) = (Vec::new(), Vec::new());
        // A copy needs no questions, which one from `MPI_Comm_idup` could not answer yet.
        if origin != Origin::Copy {
            let Some(group) = mpi.group(handle) else { return CommInfo::default() };
            info = CommInfo {
                id,
                rank: mpi.group_rank(group),
                size: mpi.group_size(group),
                remote_size: 0,
            };
            local = match origin {
                Origin::World => {
                    vec![Run { within: Run::OWN_WORLD, first: 0, count: info.size, stride: 1 }]
                }
                _ => self.members(mpi, group),
            };
            mpi.free_group(group);
            if let Some(group) = mpi.remote_group(handle) {
                info.remote_size = mpi.group_size(group);
                if origin.is_bridge() {
                    self.bridges.push((id, group));
                }
                remote = self.members(mpi, group);
                if !origin.is_bridge() {
                    mpi.free_group(group);
                }
            }
        }
        let [entered, returned] = creation.ticks;
        let (created_by, parent) = (creation.by.to_owned(), creation.parent.id);
        tracer.define(Comm {
            id,
            origin,
            created_by,
            parent,
            tag: creation.tag,
            rank: info.rank,
            local,
            remote,
            entered,
            returned,
        });
        self.comms.insert(handle, info);
        OBJECTS.advance();
        info
    }

    fn members(&self, mpi: &Mpi, group: Handle) -> Vec<Run> {
        let mut members = vec![(Run::UNKNOWN, 0); mpi.group_size(group) as usize];
        // After the world come the newest bridges, which are the likeliest.
        let world = self.worlds.last().map(|&(_, group)| (Run::OWN_WORLD, group));
        for (within, known) in world.into_iter().chain(self.bridges.iter().rev().copied()) {
            for (member, rank) in members.iter_mut().zip(mpi.translate(group, known)) {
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
        if self.objects.get(&handle) == Some(&id) {
            self.objects.remove(&handle);
        }
        self.neighbours.remove(&id);
        OBJECTS.advance();
    }

    /// The number of a communicator, window or file, or 0. Asks MPI nothing.
    pub fn known_id(&self, handle: Handle) -> u32 {
        self.comms.get(&handle).map_or_else(|| self.object(handle), |comm| comm.id)
    }

    pub fn object(&self, handle: Handle) -> u32 {
        self.objects.get(&handle).copied().unwrap_or(0)
    }

    pub fn add_object(
        &mut self,
        tracer: &Tracer,
        handle: Handle,
        kind: ObjectKind,
        comm: u32,
        name: &[u8],
    ) -> u32 {
        let (id, name) =
            (self.next_id(), mask_file_name(&String::from_utf8_lossy(name)).into_owned());
        tracer.define(Object { id, kind, comm, name });
        self.objects.insert(handle, id);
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
                tracer.mpi.neighbours(handle, comm.rank).unwrap_or_default();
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
