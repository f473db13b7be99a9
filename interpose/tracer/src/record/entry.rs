//! Describes what a call was asked to do.

use rankscope_calls::{Class, Role};
use rankscope_rawlog::event::{self, Envelope, NOBODY, handle_difference};

use super::{Scratch, lists, volume};
use crate::mpi::Arguments;
use crate::os::shielded;
use crate::thread::Thread;

/// Leaves the entry's record in `call.words`, and makes sure that the call will return statuses.
#[inline(always)]
pub fn describe(thread: &mut Thread, arguments: &Arguments, call: &mut Scratch) {
    use Class::*;
    let (entry, words) = (call.entry, &mut call.words);
    match arguments.function.class {
        Send(_) => {
            let to = destination(thread, arguments);
            event::Arguments::Send { to, bytes: sent_bytes(thread, arguments, to) }
                .encode(entry, words);
        }
        Receive | PartitionedReceive | Probe => {
            event::Arguments::Receive { from: source(thread, arguments) }.encode(entry, words);
            arguments.provide_statuses(1, &mut call.statuses);
        }
        SendReceive => {
            let (to, from) = (destination(thread, arguments), source(thread, arguments));
            event::Arguments::SendReceive { to, bytes: sent_bytes(thread, arguments, to), from }
                .encode(entry, words);
            arguments.provide_statuses(1, &mut call.statuses);
        }
        MatchedReceive | Start | Wait | Test | Peek | Cancel | FreeRequest => {
            requests(thread, arguments, call)
        }
        _ => describe_other(thread, arguments, call),
    }
}

#[inline(always)]
fn destination(thread: &mut Thread, arguments: &Arguments) -> Envelope {
    let comm = thread.comm(arguments.handle(Role::Comm)).id;
    Envelope { comm, peer: arguments.rank(Role::Dest), tag: arguments.int(Role::Tag).unwrap_or(0) }
}

#[inline(always)]
fn source(thread: &mut Thread, arguments: &Arguments) -> Envelope {
    let tag = arguments.mpi.abi.tag(arguments.int(Role::RecvTag).unwrap_or(0));
    Envelope {
        comm: thread.comm(arguments.handle(Role::Comm)).id,
        peer: arguments.rank(Role::Source),
        tag,
    }
}

#[inline(always)]
fn sent_bytes(thread: &mut Thread, arguments: &Arguments, to: Envelope) -> u64 {
    let partitions =
        arguments.int(Role::Partitions).map_or(1, |partitions| partitions.max(0) as u64);
    let count = if to.peer < 0 { 0 } else { arguments.count(Role::Count).unwrap_or(0) };
    thread.bytes(count.saturating_mul(partitions), arguments.handle(Role::Type))
}

#[inline(always)]
fn requests(thread: &mut Thread, arguments: &Arguments, call: &mut Scratch) {
    call.handles.clear();
    call.handles.extend((0..arguments.length()).map_while(|index| arguments.request(index)));
    if has_changing_list(arguments, call) {
        let address = arguments.word(Role::Handles).unwrap_or(0);
        thread.lists.change_to(address, &call.handles).encode(call.entry, &mut call.words);
    } else {
        event::Arguments::None.encode(call.entry, &mut call.words);
        let mut previous = 0;
        for &handle in &call.handles {
            call.words.push(handle_difference(previous, handle));
            previous = handle;
        }
    }
    if let (Class::FreeRequest, Some(&request)) = (arguments.function.class, call.handles.first()) {
        thread.tracer.plans.remove(request);
    }
    arguments.provide_statuses(call.handles.len(), &mut call.statuses);
}

/// A long list, of which the call may complete few or none.
#[inline(always)]
pub fn has_changing_list(arguments: &Arguments, call: &Scratch) -> bool {
    let takes_some = arguments.has(Role::Index) || arguments.has(Role::Outcount);
    arguments.has(Role::Length)
        && (takes_some || arguments.function.is_poll())
        && call.handles.len() >= lists::LONG
}

#[inline(never)]
fn describe_other(thread: &mut Thread, arguments: &Arguments, call: &mut Scratch) {
    let on_comm = |comm, (sent, received)| event::Arguments::Collective {
        comm,
        root: arguments.rank(Role::Root),
        sent,
        received,
    };
    let freed = call.freed.map_or(0, |(_, id)| id);
    let mut group = Vec::new();
    let described = match arguments.function.class {
        Class::Collective(flow) => {
            let comm = thread.comm(arguments.handle(Role::Comm));
            on_comm(comm.id, volume::of_collective(thread, arguments, flow, comm))
        }
        Class::NewComm(_) | Class::NewObject(_) => {
            on_comm(thread.comm(arguments.handle(Role::Comm)).id, (0, 0))
        }
        Class::FreeComm => on_comm(freed, (0, 0)),
        Class::FreeObject(_) => {
            event::Arguments::Access { object: freed, target: NOBODY, bytes: 0, group: &[] }
        }
        Class::Access(_) => {
            let (object, target) =
                (thread.object(arguments.handle(Role::Object)), arguments.rank(Role::Dest));
            let moves_data =
                arguments.has(Role::Type) && (target >= 0 || !arguments.has(Role::Dest));
            let count = if moves_data { arguments.count(Role::Count).unwrap_or(1) } else { 0 };
            if arguments.has(Role::Group) && object != 0 {
                group.extend(
                    shielded(|| epoch_group(arguments))
                        .unwrap_or_default()
                        .into_iter()
                        .filter_map(|rank| u64::try_from(rank).ok()),
                );
            }
            arguments.provide_statuses(1, &mut call.statuses);
            event::Arguments::Access {
                object,
                target,
                bytes: thread.bytes(count, arguments.handle(Role::Type)),
                group: &group,
            }
        }
        _ => event::Arguments::None,
    };
    described.encode(call.entry, &mut call.words);
}

/// The group of an `MPI_Win_start` or `MPI_Win_post`, as ranks of the window.
fn epoch_group(arguments: &Arguments) -> Option<Vec<i32>> {
    let (mpi, group) = (arguments.mpi, arguments.handle(Role::Group));
    mpi.abi.is_group(group).then_some(())?;
    let all = mpi.window_group(arguments.handle(Role::Object))?;
    let ranks = mpi.translate(group, all);
    mpi.free_group(all);
    Some(ranks)
}
