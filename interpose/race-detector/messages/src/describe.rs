//! Turns a call's arguments into an operation. Labels go only where data really moves.

use rankscope_calls::{Class, Detail, Flow, Function, Mode, ObjectKind, Role};
use rankscope_guest::mpi::collective::Collective;
use rankscope_guest::mpi::comms::Comm;
use rankscope_guest::mpi::{self, Arguments, Direction};
use rankscope_guest::os::lock;
use rankscope_rawlog::event::{ANY, NOBODY};
use rankscope_tracer::buffers::layout::Buffer;

use crate::mailbox::Route;
use crate::operation::{Operation, Source};
use crate::watcher::Watcher;

/// Beyond this, a label from each member of a collective to each would cost too much.
const MOST_MEMBERS: u32 = 64;

/// One-sided calls, partitions and generalised requests.
pub fn orders_without_label(function: &Function) -> bool {
    matches!(function.class, Class::PartitionedReceive | Class::Access(ObjectKind::Window))
        || matches!(function.detail, Detail::Partition | Detail::Generalised)
}

impl Watcher {
    pub fn describe(&self, arguments: &Arguments) -> Operation {
        let mut operation = Operation::default();
        match arguments.function.class {
            // Each partition has its own time, and `MPI_Pready` its own thread.
            Class::Send(Mode::Partitioned) => {}
            Class::Send(mode) => {
                self.add_send(&mut operation, arguments);
                if mode == Mode::Synchronous {
                    operation.from = Source::Unlabelled;
                }
            }
            Class::Receive | Class::Probe | Class::SendReceive => {
                self.add_send(&mut operation, arguments);
                self.add_receive(&mut operation, arguments);
            }
            // The probe has taken its label.
            Class::MatchedReceive => {
                operation.writes.extend(self.laid_out(arguments.buffer(Direction::Receive)))
            }
            Class::Collective(flow) => {
                let labelled = self.add_collective(&mut operation, arguments, flow);
                operation.from = labelled.unwrap_or(Source::Unlabelled);
            }
            _ if arguments.function.is_one_sided() && arguments.rank(Role::Dest) >= 0 => {
                operation
                    .reads
                    .extend(arguments.operands().filter_map(|buffer| self.laid_out(Some(buffer))));
                operation.writes.extend(self.laid_out(arguments.buffer(Direction::Receive)));
                operation.from = Source::Unlabelled;
            }
            _ if orders_without_label(arguments.function) => operation.from = Source::Unlabelled,
            _ => {}
        }
        operation
    }

    fn laid_out(&self, buffer: Option<mpi::Buffer>) -> Option<Buffer> {
        lock(&self.layouts).buffer(&self.tracer.mpi, buffer?)
    }

    fn add_send(&self, operation: &mut Operation, arguments: &Arguments) {
        let (peer, tag) = (arguments.rank(Role::Dest), arguments.int(Role::Tag).unwrap_or(0));
        if peer >= 0 {
            operation.reads.extend(self.laid_out(arguments.buffer(Direction::Send)));
            let comm = lock(&self.comms).get(arguments.handle(Role::Comm));
            operation.to.extend(comm.and_then(|comm| route(&comm, peer, tag)));
        }
    }

    fn add_receive(&self, operation: &mut Operation, arguments: &Arguments) {
        let (source, tag) = (arguments.rank(Role::Source), arguments.wanted_tag());
        if source != NOBODY {
            let buffer = arguments.buffer(Direction::Receive);
            let taken = buffer.is_some() || arguments.function.is_matched_probe();
            operation.writes.extend(self.laid_out(buffer));
            if (source == ANY || tag == ANY) && !arguments.will_have_status() {
                // Nothing will say whose label is this message's.
                operation.from = Source::Unlabelled;
                return self.lose_step();
            }
            let comm = lock(&self.comms).get(arguments.handle(Role::Comm));
            let message = comm.map(|comm| Source::Message { comm, source, tag, taken });
            operation.from = message.unwrap_or(Source::Unlabelled);
        }
    }

    /// Returns its source, unless it carries no labels.
    #[allow(unsafe_code)]
    fn add_collective(
        &self,
        operation: &mut Operation,
        arguments: &Arguments,
        flow: Flow,
    ) -> Option<Source> {
        let handle = arguments.handle(Role::Comm);
        let comm = lock(&self.comms).next_collective(handle)?;
        let own = Some(comm.membership).filter(|own| !own.is_inter())?;
        let near = flow.is_neighbourhood().then(|| arguments.mpi.neighbours(handle, own.rank));
        let (sources, destinations) = near.flatten().unwrap_or_default();
        // SAFETY: both are those of the call's communicator.
        let collective = unsafe { Collective::new(arguments, own, (&sources, &destinations)) }?;
        let routes = |direction, buffers: &mut Vec<Buffer>| {
            let mut members =
                Vec::from_iter(if flow == Flow::Barrier { 0..own.size } else { 0..0 });
            collective.for_each_block(direction, |block| {
                let Some(buffer) = lock(&self.layouts).block(arguments.mpi, &block) else { return };
                buffers.push(buffer);
                members.extend(block.members);
            });
            let others = members.into_iter().filter(|&member| member != own.rank);
            Vec::from_iter(others.filter_map(|member| route(&comm, member as i32, 0)))
        };
        let to = routes(Direction::Send, &mut operation.reads);
        let from = routes(Direction::Receive, &mut operation.writes);
        let is_sparse = arguments.has(Role::Root) || flow.is_neighbourhood();
        comm.key.filter(|_| is_sparse || own.size <= MOST_MEMBERS)?;
        operation.to = to;
        Some(if from.is_empty() { Source::Nobody } else { Source::Members(from) })
    }
}

fn route(comm: &Comm, peer: i32, tag: i32) -> Option<Route> {
    Some(Route { peer: comm.world_rank(peer)?, comm: comm.key?, tag })
}
