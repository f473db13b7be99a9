//! Collectives, and the lives of communicators, windows and files.

use rankscope_calls::{Class, Detail, Flow, Role};
use rankscope_guest::mpi::comms::{Comm, Key};
use rankscope_guest::mpi::{Direction, collective};
use rankscope_guest::os::on_own_stack;
use rankscope_guest::processor::Returned;
use rankscope_job::conductor::Act;

use crate::call::Call;
use crate::requests::{Collective, Kind};

impl Call<'_> {
    /// Also every other call that is not between two ranks.
    pub fn collective(&self) -> Returned {
        let (arguments, function) = (&self.arguments, self.arguments.function);
        let collective = self.describe_collective();
        let returned = match collective.clone() {
            each_start if function.is_persistent() => {
                self.forward_persistent(each_start.map(Kind::PersistentCollective))
            }
            Some(collective) => {
                self.forward_as(self.with(|rank| rank.begin_collective(collective)))
            }
            None if function.class == Class::FreeComm => {
                self.with(|rank| rank.comms.forget(arguments));
                self.forward()
            }
            None => self.forward_untimed(),
        };
        match (function.class, self.made(Role::New, returned), collective) {
            (Class::NewComm(origin), Some(_), _) => {
                self.with(|rank| rank.comms.add(arguments, origin))
            }
            (Class::NewObject(_), Some(object), Some(opening)) => {
                let each_time = Collective { is_repeated: true, ..opening };
                self.with(|rank| rank.objects.insert(object, each_time));
            }
            _ => {}
        }
        returned
    }

    fn describe_collective(&self) -> Option<Collective> {
        let (arguments, function) = (&self.arguments, self.arguments.function);
        if let Class::FreeObject(_) = function.class {
            return self.with(|rank| rank.objects.remove(&arguments.handle_behind(Role::Handles)?));
        } else if let Detail::Fence | Detail::CollectiveIo = function.detail {
            return self.with(|rank| rank.objects.get(&arguments.handle(Role::Object)).cloned());
        }
        let handle = function.is_collective().then(|| arguments.handle(Role::Comm))?;
        let (operation, comm) = self.with(|rank| {
            Some((rank.comms.next_collective(handle)?.key?, rank.comms.get(handle)?))
        })?;
        let own = comm.membership;
        let act = match function.flow().filter(|_| !own.is_inter()) {
            Some(flow) => self.with_algorithm(flow, operation, &comm)?,
            None => Act::Synchronise { request: 0, operation, size: own.size + own.remote_size },
        };
        Some(Collective { act, is_repeated: function.is_persistent() })
    }

    #[allow(unsafe_code)]
    fn with_algorithm(&self, flow: Flow, operation: Key, comm: &Comm) -> Option<Act> {
        let (arguments, key, own) = (&self.arguments, comm.key?, comm.membership);
        let root = arguments.int(Role::Root).unwrap_or(0);
        comm.world_rank(root)?;
        let near = || arguments.mpi.neighbours(arguments.handle(Role::Comm), own.rank);
        let (from, to) = flow.is_neighbourhood().then(near).flatten().unwrap_or_default();
        // SAFETY: both are those of the call's communicator.
        let parts = unsafe { collective::Collective::new(arguments, own, (&from, &to)) }?;
        let size_of = |datatype| arguments.mpi.type_size(datatype).unwrap_or(0);
        let bytes = |direction| parts.bytes(direction, size_of);
        let [sent, received] = on_own_stack(|| [Direction::Send, Direction::Receive].map(bytes));
        self.with(|rank| {
            if rank.told.insert(key) {
                rank.tell(Act::Members { comm: key, ranks: comm.peers.to_vec() });
            }
        });
        let in_world = |&peer: &i32| Some(comm.world_rank(peer)? as u32);
        Some(Act::Collective {
            request: 0,
            operation,
            comm: key,
            function: arguments.entrance.id.into(),
            position: own.rank,
            root: root as u32,
            sent,
            received,
            sources: from.iter().filter_map(in_world).collect(),
            destinations: to.iter().filter_map(in_world).collect(),
        })
    }
}
