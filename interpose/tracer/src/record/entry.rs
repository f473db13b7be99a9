//! Describes what a call was asked to do.

use rankscope_calls::{Class, Role};
use rankscope_guest::mpi::{Arguments, Direction};
use rankscope_rawlog::details::Room;
use rankscope_rawlog::event::{ANY, Arguments as Asked, Envelope, NOBODY, handle_difference};

use super::{access, collective};
use crate::thread::{LONG_LIST, Scratch, Thread};

/// Leaves the entry's record in `call.words`, and makes sure that the call will return statuses.
/// Returns false for a collective or an access that has some unusual argument.
#[inline(always)]
pub fn describe(thread: &mut Thread, arguments: &Arguments, call: &mut Scratch) -> bool {
    use Class::*;
    let (entry, words) = (call.entry, &mut call.words);
    match arguments.function.class {
        Send(_) => {
            let to = destination(thread, arguments);
            let sent = data(thread, arguments, Direction::Send, to);
            Asked::Send { to, bytes: sent.bytes }.encode(entry, words);
            words.push(sent.datatype.into());
        }
        Receive | PartitionedReceive | Probe => {
            let from = source(thread, arguments);
            Asked::Receive { from }.encode(entry, words);
            if arguments.has(Role::RecvBuf) {
                words.extend_from_slice(&data(thread, arguments, Direction::Receive, from).words());
            }
            arguments.provide_statuses(1, &mut call.statuses);
        }
        SendReceive => {
            let (to, from) = (destination(thread, arguments), source(thread, arguments));
            let sent = data(thread, arguments, Direction::Send, to);
            let has_status = arguments.will_have_status();
            Asked::SendReceive { to, bytes: sent.bytes, from, has_status }.encode(entry, words);
            let [datatype, bytes] = data(thread, arguments, Direction::Receive, from).words();
            words.extend_from_slice(&[sent.datatype.into(), datatype, bytes]);
            arguments.provide_statuses(1, &mut call.statuses);
        }
        MatchedReceive | Start | Wait | Test | Peek | Cancel | FreeRequest => {
            requests(thread, arguments, call);
            if arguments.has(Role::RecvBuf) && call.handles.len() == 1 {
                call.words
                    .extend(thread.handles.room(arguments.buffer(Direction::Receive)).words());
            }
        }
        Collective(_) => return collective::describe(thread, &{ *arguments }, call),
        Access(_) => return access::describe(thread, &{ *arguments }, call),
        _ => describe_other(thread, &{ *arguments }, call),
    }
    true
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
fn data(thread: &mut Thread, arguments: &Arguments, direction: Direction, other: Envelope) -> Room {
    let partitions =
        arguments.int(Role::Partitions).map_or(1, |partitions| partitions.max(0) as u64);
    let room = thread.handles.room(arguments.buffer(direction).filter(|_| other.peer >= ANY));
    Room { bytes: room.bytes.saturating_mul(partitions), ..room }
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
    let on_comm =
        |comm| Asked::Collective { comm, root: arguments.rank(Role::Root), sent: 0, received: 0 };
    let freed = call.freed.map_or(0, |(_, id)| id);
    let described = match arguments.function.class {
        Class::NewComm(_) | Class::NewObject(_) => {
            on_comm(thread.handles.comm(arguments.handle(Role::Comm)).id)
        }
        Class::FreeComm => on_comm(freed),
        Class::FreeObject(_) => {
            Asked::Access { object: freed, target: NOBODY, bytes: 0, group: &[] }
        }
        _ => Asked::None,
    };
    described.encode(call.entry, &mut call.words);
}
