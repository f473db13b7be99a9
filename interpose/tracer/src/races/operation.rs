//! What a call does, as far as data races go: its buffers, whom it tells, and whom it hears from.

use rankscope_calls::ObjectKind;
use rankscope_calls::{Class, Function, Mode, Role};
use rankscope_rawlog::event::{Completion, NOBODY};

use super::layout::Buffer;
use super::mailbox::{Posted, Route};
use super::{Watcher, collective};
use crate::mpi::Arguments;
use crate::mpi::comms::Comm;
use crate::tracer::lock;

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
    posted: Option<Posted>,
    /// Receives from this number on were posted after it.
    limit: u64,
}

/// One-sided calls, partitions and generalised requests.
pub fn orders_without_label(function: &Function) -> bool {
    matches!(function.class, Class::PartitionedReceive | Class::Access(ObjectKind::Window))
        || ["MPI_Pready", "MPI_Grequest"].iter().any(|start| function.name.starts_with(start))
}

impl Watcher {
    pub(super) fn describe(&self, arguments: &Arguments) -> Operation {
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
            Class::Receive => self.add_receive(&mut operation, arguments, Some(0)),
            Class::Probe => self.add_receive(&mut operation, arguments, None),
            Class::SendReceive => {
                self.add_send(&mut operation, arguments);
                // The forms with two buffers have the second between the tag and the source.
                let second = (arguments.function.position(Role::Source) == Some(8)).then_some(5);
                self.add_receive(&mut operation, arguments, second.or(Some(0)));
            }
            // The probe has taken its label.
            Class::MatchedReceive => operation.writes.extend(self.buffer_at(arguments, 0)),
            Class::Collective(flow) => return collective::describe(self, arguments, flow),
            _ if orders_without_label(arguments.function) => operation.from = Source::Unlabelled,
            _ => {}
        }
        operation
    }

    /// Its count and its datatype follow it.
    fn buffer_at(&self, arguments: &Arguments, position: usize) -> Option<Buffer> {
        let (address, count, datatype) = arguments.buffer_at(position);
        lock(&self.layouts).buffer(arguments.mpi, address, count, datatype)
    }

    fn add_send(&self, operation: &mut Operation, arguments: &Arguments) {
        let (peer, tag) = (arguments.rank(Role::Dest), arguments.int(Role::Tag).unwrap_or(0));
        if peer >= 0 {
            operation.reads.extend(self.buffer_at(arguments, 0));
            let comm = lock(&self.comms).get(arguments.handle(Role::Comm));
            let route =
                |comm: Comm| Some(Route { peer: comm.world_rank(peer)?, comm: comm.key?, tag });
            operation.to.extend(comm.and_then(route));
        }
    }

    fn add_receive(&self, operation: &mut Operation, arguments: &Arguments, buffer: Option<usize>) {
        let source = arguments.rank(Role::Source);
        if source != NOBODY {
            operation
                .writes
                .extend(buffer.and_then(|position| self.buffer_at(arguments, position)));
            let tag = arguments.mpi.abi.tag(arguments.int(Role::RecvTag).unwrap_or(0));
            let taken = buffer.is_some() || arguments.has(Role::New);
            let comm = lock(&self.comms).get(arguments.handle(Role::Comm));
            operation.from = comm.map_or(Source::Unlabelled, |comm| Source::Message {
                comm,
                source,
                tag,
                taken,
            });
        }
    }

    /// Shows the first `limit` bytes of each buffer to the detector. A transfer of 0 is the thread.
    pub(super) fn touch(&self, operation: &Operation, write: bool, transfer: u64, limit: usize) {
        for buffer in if write { &operation.writes } else { &operation.reads } {
            buffer.for_each_piece(limit, |start, bytes| {
                (self.detector.access)(transfer, start, bytes, write, operation.place)
            });
        }
    }

    /// Before MPI gets the operation. [`Self::handed_over`] must follow.
    pub(super) fn announce(&self, operation: &Operation) -> Awaited {
        let (mut mailbox, mut posted) = (lock(&self.mailbox), None);
        match mailbox.as_mut().filter(|_| !operation.to.is_empty()) {
            Some(mailbox) => mailbox.send(&operation.to),
            None if matches!(operation.from, Source::Message { taken: false, .. }) => {}
            // Even a receive tells a synchronous sender something.
            None => (self.detector.send_unlabelled)(),
        }
        if let Source::Message { ref comm, source, tag, taken: true } = operation.from {
            posted = mailbox
                .as_mut()
                .zip(comm.key)
                .map(|(mailbox, key)| mailbox.post_receive(key, source, tag));
        }
        Awaited { from: operation.from.clone(), posted, limit: u64::MAX }
    }

    pub(super) fn handed_over(&self, operation: &Operation, awaited: &mut Awaited) {
        if let Some(mailbox) = lock(&self.mailbox).as_mut() {
            mailbox.sent(&operation.to);
            awaited.limit = mailbox.receives;
        }
    }

    /// Orders the thread after the source. Without a completion, nothing was received.
    pub(super) fn conclude(&self, awaited: Awaited, completion: Option<Completion>) {
        let mut mailbox = lock(&self.mailbox);
        if let (Some(mailbox), Some(posted)) = (mailbox.as_mut(), &awaited.posted) {
            mailbox.withdraw(posted);
        }
        let Some(status) = completion else { return };
        match (awaited.from, mailbox.as_mut()) {
            (Source::Nobody, _) => {}
            (Source::Message { .. }, _) if status.cancelled => {}
            (Source::Message { comm, source, tag, taken }, Some(mailbox)) => {
                // The status of `MPI_Isendrecv` is not always filled in.
                let actual = |asked: i32, found| if asked >= 0 { asked } else { found };
                let (source, tag) = (actual(source, status.source), actual(tag, status.tag));
                let Some((comm, peer)) = comm.key.zip(comm.world_rank(source)) else {
                    return (self.detector.receive_unlabelled)();
                };
                let rivals = mailbox.rivals(comm, source, tag, awaited.limit);
                mailbox.receive(Route { peer, comm, tag }, rivals, taken);
            }
            (Source::Members(routes), Some(mailbox)) => {
                routes.into_iter().for_each(|route| mailbox.receive(route, 0, true))
            }
            _ => (self.detector.receive_unlabelled)(),
        }
    }

    /// Labels and messages may no longer pair up.
    pub(super) fn lose_step(&self) {
        if let Some(mailbox) = lock(&self.mailbox).as_mut() {
            mailbox.lose_step();
        }
        (self.detector.receive_unlabelled)();
    }
}
