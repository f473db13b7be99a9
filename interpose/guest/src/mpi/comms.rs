//! Gives each communicator a key that all of its members work out alike, from local facts. It is
//! for those who must agree while the program runs; the tracer leaves that to the collector.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use rankscope_calls::{Origin, Role};
use rustc_hash::FxHashMap;

use super::{Arguments, CommGroups, Group, Handle, Membership, Mpi};

pub type Key = u64;

pub fn key_of(facts: impl Hash) -> Key {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(facts)
}

#[derive(Clone)]
pub struct Comm {
    /// `None` if it reaches beyond this world, so that its members could not agree on one.
    pub key: Option<Key>,
    pub membership: Membership,
    /// The world rank of each process that it can address.
    pub peers: Arc<[i32]>,
}

impl Comm {
    pub fn world_rank(&self, peer: i32) -> Option<i32> {
        self.peers.get(usize::try_from(peer).ok()?).copied()
    }
}

#[derive(Default)]
pub struct Comms {
    /// Each with the number of its collectives so far.
    known: FxHashMap<Handle, (Comm, u64)>,
    /// How many were made from the same facts.
    made: FxHashMap<Key, u64>,
}

impl Comms {
    pub fn get(&self, handle: Handle) -> Option<Comm> {
        self.known.get(&handle).map(|(comm, _)| comm.clone())
    }

    /// The communicator, with a key that is the collective's own.
    pub fn next_collective(&mut self, handle: Handle) -> Option<Comm> {
        let (comm, collectives) = self.known.get_mut(&handle)?;
        *collectives += 1;
        Some(Comm { key: comm.key.map(|key| key_of((key, *collectives))), ..comm.clone() })
    }

    pub fn add_predefined(&mut self, mpi: &Mpi) {
        for (facts, handle) in (0..).zip([mpi.abi.comm_world, mpi.abi.comm_self]) {
            let comm = self.look_up(mpi, handle, Some(facts));
            self.known.extend(comm.map(|comm| (handle, (comm, 0))));
        }
    }

    pub fn add(&mut self, arguments: &Arguments, origin: Origin) {
        let mpi = arguments.mpi;
        let Some(handle) = arguments.new_comm() else { return };
        self.known.remove(&handle);
        let Some(parent) = self.get(arguments.handle(Role::Comm)) else { return };
        let comm = match origin {
            // One from `MPI_Comm_idup` could not answer questions yet.
            Origin::Copy => Some(Comm { key: parent.key.map(|key| self.numbered(key)), ..parent }),
            Origin::Split | Origin::Subgroup => {
                let facts = parent.key.map(|key| key_of((key, arguments.int(Role::Tag))));
                self.look_up(mpi, handle, facts)
            }
            // Its two sides have different parents.
            Origin::Assembled => self.look_up(mpi, handle, Some(key_of("assembled"))),
            _ => None,
        };
        self.known.extend(comm.map(|comm| (handle, (comm, 0))));
    }

    /// For a call that frees one.
    pub fn forget(&mut self, arguments: &Arguments) {
        self.known.remove(&arguments.handle_behind(Role::Handles).unwrap_or(0));
    }

    fn numbered(&mut self, facts: Key) -> Key {
        let count = self.made.entry(facts).or_default();
        *count += 1;
        key_of(("communicator", facts, *count))
    }

    fn look_up(&mut self, mpi: &Mpi, handle: Handle, facts: Option<Key>) -> Option<Comm> {
        let (members, world) = (CommGroups::of(handle)?, Group::of_comm(mpi.abi.comm_world)?);
        let local = world.ranks_of(members.local.handle());
        let remote = members.remote.map(|group| world.ranks_of(group.handle()));
        let peers = remote.as_ref().unwrap_or(&local);
        let within_world = local.iter().chain(peers).all(|&rank| rank >= 0);
        let sides = (peers.min(&local), peers.max(&local));
        let key = facts.filter(|_| within_world).map(|facts| self.numbered(key_of((facts, sides))));
        Some(Comm { key, membership: members.membership, peers: peers.as_slice().into() })
    }
}
