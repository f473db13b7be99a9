//! Describes what a call was asked to do.

use rankscope_calls::{Class, Role};
use rankscope_guest::mpi::collective::Collective;
use rankscope_guest::mpi::{Arguments, Direction, Group};
use rankscope_guest::os::shielded;
use rankscope_rawlog::event::{Arguments as Asked, Envelope, NOBODY, handle_difference};

use crate::handles::CommInfo;
use crate::thread::{LONG_LIST, Scratch, Thread};

/// Leaves the entry's record in `call.words`, and makes sure that the call will return statuses.
#[inline(always)]
pub fn describe(thread: &mut Thread, arguments: &Arguments, call: &mut Scratch) {
    use Class::*;
    let (entry, words) = (call.entry, &mut call.words);
    match arguments.function.class {
        Send(_) => {
            let to = destination(thread, arguments);
            Asked::Send { to, bytes: sent_bytes(thread, arguments, to) }.encode(entry, words);
        }
        Receive | PartitionedReceive | Probe => {
            Asked::Receive { from: source(thread, arguments) }.encode(entry, words);
            arguments.provide_statuses(1, &mut call.statuses);
        }
        SendReceive => {
            let (to, from) = (destination(thread, arguments), source(thread, arguments));
            let (bytes, has_status) =
                (sent_bytes(thread, arguments, to), arguments.will_have_status());
            Asked::SendReceive { to, bytes, from, has_status }.encode(entry, words);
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
    let comm = thread.handles.comm(arguments.handle(Role::Comm)).id;
    Envelope { comm, peer: arguments.rank(Role::Dest), tag: arguments.int(Role::Tag).unwrap_or(0) }
}

#[inline(always)]
fn source(thread: &mut Thread, arguments: &Arguments) -> Envelope {
    let comm = thread.handles.comm(arguments.handle(Role::Comm)).id;
    Envelope { comm, peer: arguments.rank(Role::Source), tag: arguments.wanted_tag() }
}

#[inline(always)]
fn sent_bytes(thread: &mut Thread, arguments: &Arguments, to: Envelope) -> u64 {
    let partitions =
        arguments.int(Role::Partitions).map_or(1, |partitions| partitions.max(0) as u64);
    let count = if to.peer < 0 { 0 } else { arguments.count(Role::Count).unwrap_or(0) };
    thread.handles.bytes(count.saturating_mul(partitions), arguments.handle(Role::Type))
}

#[inline(always)]
fn requests(thread: &mut Thread, arguments: &Arguments, call: &mut Scratch) {
    call.handles.clear();
    for request in arguments.requests() {
        call.handles.push(request);
    }
    if has_changing_list(arguments, call) {
        let address = arguments.word(Role::Handles).unwrap_or(0);
        thread.lists.change_to(address, &call.handles).encode(call.entry, &mut call.words);
    } else {
        Asked::None.encode(call.entry, &mut call.words);
        let mut previous = 0;
        for &handle in &call.handles {
            call.words.push(handle_difference(previous, handle));
            previous = handle;
        }
    }
    if let (Class::FreeRequest, Some(&request)) = (arguments.function.class, call.handles.first()) {
        thread.tracer.persistent.remove(request);
    }
    arguments.provide_statuses(call.handles.len(), &mut call.statuses);
}

/// A long list, of which the call may complete few or none.
#[inline(always)]
pub fn has_changing_list(arguments: &Arguments, call: &Scratch) -> bool {
    let may_leave_some = arguments.function.takes_any() || arguments.function.is_poll();
    arguments.has(Role::Length) && may_leave_some && call.handles.len() >= LONG_LIST
}

#[inline(never)]
fn describe_other(thread: &mut Thread, arguments: &Arguments, call: &mut Scratch) {
    let root = arguments.rank(Role::Root);
    let on_comm =
        |comm, [sent, received]: [u64; 2]| Asked::Collective { comm, root, sent, received };
    let freed = call.freed.map_or(0, |(_, id)| id);
    let mut group = Vec::new();
    let described = match arguments.function.class {
        Class::Collective(_) | Class::NewComm(_) | Class::NewObject(_) => {
            let comm = thread.handles.comm(arguments.handle(Role::Comm));
            on_comm(comm.id, collective_bytes(thread, arguments, comm).unwrap_or_default())
        }
        Class::FreeComm => on_comm(freed, [0, 0]),
        Class::FreeObject(_) => {
            Asked::Access { object: freed, target: NOBODY, bytes: 0, group: &[] }
        }
        Class::Access(_) => {
            let object = thread.handles.object(arguments.handle(Role::Object));
            let target = arguments.rank(Role::Dest);
            let moves_data =
                arguments.has(Role::Type) && (target >= 0 || !arguments.has(Role::Dest));
            let count = if moves_data { arguments.count(Role::Count).unwrap_or(1) } else { 0 };
            if arguments.has(Role::Group) && object != 0 {
                group = shielded(|| epoch_group(arguments)).unwrap_or_default();
            }
            arguments.provide_statuses(1, &mut call.statuses);
            let bytes = thread.handles.bytes(count, arguments.handle(Role::Type));
            Asked::Access { object, target, bytes, group: &group }
        }
        _ => Asked::None,
    };
    described.encode(call.entry, &mut call.words);
}

/// Sent and received.
#[allow(unsafe_code)]
fn collective_bytes(
    thread: &mut Thread,
    arguments: &Arguments,
    comm: CommInfo,
) -> Option<[u64; 2]> {
    let flow = arguments.function.flow().filter(|_| comm.id != 0)?;
    let handle = arguments.handle(Role::Comm);
    let near = flow.is_neighbourhood().then(|| thread.handles.neighbours(handle, comm));
    let near = near.as_ref().map(|near| (&near.sources[..], &near.destinations[..]));
    // SAFETY: both are those of the call's communicator.
    let collective =
        unsafe { Collective::new(arguments, comm.membership, near.unwrap_or_default()) }?;
    let mut size_of = |datatype| thread.handles.bytes(1, datatype);
    Some([
        collective.bytes(Direction::Send, &mut size_of),
        collective.bytes(Direction::Receive, size_of),
    ])
}

/// The group of an `MPI_Win_start` or `MPI_Win_post`, as ranks of the window.
fn epoch_group(arguments: &Arguments) -> Option<Vec<u64>> {
    let group =
        Some(arguments.handle(Role::Group)).filter(|&group| arguments.mpi.abi.is_group(group))?;
    let ranks = Group::of_window(arguments.handle(Role::Object))?.ranks_of(group);
    Some(ranks.into_iter().filter_map(|rank| rank.try_into().ok()).collect())
}
