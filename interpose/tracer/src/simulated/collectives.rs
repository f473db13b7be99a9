//! Collectives, and the lives of communicators, windows and files.

use rankscope_calls::{Class, Flow, Role};
use rankscope_job::conductor::Act;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Call;
use super::rank::Rank;
use super::transfers::{Entry, Kind};
use crate::linking::trampoline::Returned;
use crate::mpi::comms::{Comm, Comms, Key, key_of};
use crate::mpi::{Handle, Mpi};
use crate::record::volume;
use crate::thread;

#[derive(Default)]
pub struct Groups {
    pub comms: Comms,
    /// Windows and files, by what each of their meetings would be.
    objects: FxHashMap<Handle, Collective>,
    /// The communicators whose members the conductor has been told.
    told: FxHashSet<Key>,
    /// How often each plan or object has begun an operation.
    rounds: FxHashMap<Key, u64>,
}

/// An [`Act::Collective`] or [`Act::Meet`] that lacks its request.
#[derive(Clone)]
pub struct Collective {
    act: Act,
    is_repeated: bool,
}

impl Groups {
    pub fn new(mpi: &Mpi) -> Self {
        let mut it = Self::default();
        it.comms.add_predefined(mpi);
        it
    }
}

impl Rank {
    /// Returns its number.
    pub fn begin_collective(&mut self, Collective { mut act, is_repeated }: Collective) -> u64 {
        let number = self.requests.next_number();
        if let Act::Collective { request, operation, .. } | Act::Meet { request, operation, .. } =
            &mut act
        {
            *request = number;
            if is_repeated {
                let round =
                    *self.groups.rounds.entry(*operation).and_modify(|it| *it += 1).or_insert(0);
                *operation = key_of((*operation, round));
            }
        }
        self.tell(act);
        number
    }
}

impl Call<'_> {
    /// Also every other call that is not between two ranks.
    pub(super) fn collective(&self) -> Returned {
        let (simulator, arguments, class) =
            (self.simulator, &self.arguments, self.arguments.function.class);
        let collective = self.describe_collective();
        let returned = match collective.clone() {
            plan if arguments.has(Role::NewPlan) => {
                let (returned, kind) =
                    (self.forward(), plan.map_or(Kind::OtherPlan, Kind::CollectivePlan));
                let entry =
                    self.made(Role::NewPlan, returned).map(|it| (it, Entry { kind, number: None }));
                simulator.with(|it| it.requests.entries.extend(entry));
                returned
            }
            Some(collective) => {
                self.forward_as(simulator.with(|it| it.begin_collective(collective)))
            }
            None if class == Class::FreeComm => {
                simulator.with(|it| {
                    it.groups.comms.forget(arguments.handle_at(Role::Handles, 0).unwrap_or(0))
                });
                self.forward()
            }
            None => self.forward_untimed(),
        };
        match (class, self.made(Role::New, returned), collective) {
            (Class::NewComm(origin), Some(_), _) => {
                simulator.with(|it| it.groups.comms.add(arguments, origin))
            }
            (Class::NewObject(_), Some(object), Some(opening)) => {
                simulator.with(|it| {
                    it.groups.objects.insert(object, Collective { is_repeated: true, ..opening })
                });
            }
            _ => {}
        }
        returned
    }

    fn describe_collective(&self) -> Option<Collective> {
        let (simulator, arguments, function) =
            (self.simulator, &self.arguments, self.arguments.function);
        let is_by_all = function.name == "MPI_Win_fence"
            || (function.name.starts_with("MPI_File") && function.name.ends_with("_all"));
        match function.class {
            Class::FreeObject(_) => {
                return simulator
                    .with(|it| it.groups.objects.remove(&arguments.handle_at(Role::Handles, 0)?));
            }
            _ if is_by_all => {
                return simulator
                    .with(|it| it.groups.objects.get(&arguments.handle(Role::Object)).cloned());
            }
            _ => function.is_collective().then_some(())?,
        }
        let handle = arguments.handle(Role::Comm);
        let (operation, comm) = simulator.with(|it| {
            Some((it.groups.comms.next_collective(handle)?.key?, it.groups.comms.get(handle)?))
        })?;
        let act = match function.class {
            Class::Collective(flow) if !comm.is_inter => {
                self.with_algorithm(flow, operation, &comm)?
            }
            _ => Act::Meet { request: 0, operation, size: comm.size },
        };
        Some(Collective { act, is_repeated: arguments.has(Role::NewPlan) })
    }

    fn with_algorithm(&self, flow: Flow, operation: Key, comm: &Comm) -> Option<Act> {
        let (arguments, key, handle) =
            (&self.arguments, comm.key?, self.arguments.handle(Role::Comm));
        let root = arguments.int(Role::Root).unwrap_or(0);
        comm.world_rank(root)?;
        let (mut sent, mut received) = (0, 0);
        thread::with_current(|thread| {
            let info = thread.comm(handle);
            (sent, received) = volume::of_collective(thread, arguments, flow, info);
        });
        let has_neighbours = matches!(flow, Flow::NeighbourAllgather | Flow::NeighbourAlltoall);
        let neighbours =
            has_neighbours.then(|| self.simulator.mpi.neighbours(handle, comm.rank as u32));
        let [sources, destinations] =
            <[_; 2]>::from(neighbours.flatten().unwrap_or_default()).map(|all: Vec<i32>| {
                all.into_iter().filter_map(|it| Some(comm.world_rank(it)? as u32)).collect()
            });
        self.simulator.with(|it| {
            if it.groups.told.insert(key) {
                it.tell(Act::Members { comm: key, ranks: comm.peers.to_vec() });
            }
        });
        let (function, position, root) =
            (arguments.entrance.id.into(), comm.rank as u32, root as u32);
        Some(Act::Collective {
            request: 0,
            operation,
            comm: key,
            function,
            position,
            root,
            sent,
            received,
            sources,
            destinations,
        })
    }
}
