//! Describes a call on a window or a file.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_calls::{Class, Detail, ObjectKind, Role};
use rankscope_guest::memory::{Memory, Probed};
use rankscope_guest::mpi::{Arguments, Direction, Group};
use rankscope_guest::os::shielded;
use rankscope_rawlog::details::{Operator, Transfer, WindowUse};
use rankscope_rawlog::event::Arguments as Asked;
use rustc_hash::FxBuildHasher;

use crate::handles::{IS_MPI_UP, ObjectInfo};
use crate::thread::{Scratch, Thread};

/// Returns whether it is a call on a window about which nothing is unusual.
#[inline(never)]
pub fn describe(thread: &mut Thread, arguments: &Arguments, call: &mut Scratch) -> bool {
    let ObjectInfo { id: object, members } = thread.handles.object(arguments.handle(Role::Object));
    let (target, detail) = (arguments.rank(Role::Dest), arguments.function.detail);
    let mut encode = |bytes, group: &[u64]| {
        Asked::Access { object, target, bytes, group }.encode(call.entry, &mut call.words)
    };
    if arguments.function.class == Class::Access(ObjectKind::File) {
        let buffer = arguments.buffer(Direction::Send).or(arguments.buffer(Direction::Receive));
        encode(thread.handles.room(buffer).bytes, &[]);
        arguments.provide_statuses(1, &mut call.statuses);
        return false;
    } else if arguments.has(Role::Group) {
        let group = (object != 0).then(|| shielded(|| epoch_group(arguments)));
        encode(0, &group.flatten().unwrap_or_default());
        return false;
    }
    let mut is_usual = object != 0
        && (!arguments.has(Role::Dest) || target.cast_unsigned() < members)
        && IS_MPI_UP.load(Relaxed);
    let mut used = WindowUse::default();
    match detail {
        Detail::Put | Detail::Get | Detail::Accumulate | Detail::Fetch if target >= 0 => {
            used.transfer = transfer(thread, arguments, &mut is_usual);
            is_usual &= used.transfer.is_some() && arguments.has_room_for_request();
        }
        Detail::Unlock | Detail::Flush | Detail::FlushLocal | Detail::WinSync => {
            used.is_idle = true
        }
        Detail::Lock => {
            let exclusive = arguments.mpi.abi.lock_exclusive;
            (used.is_idle, used.is_exclusive) =
                (true, arguments.int(Role::LockType) == Some(exclusive));
        }
        Detail::Fence => {
            used.is_last =
                arguments.int(Role::Assertion).unwrap_or(0) & arguments.mpi.abi.no_succeed != 0
        }
        _ => is_usual = false,
    }
    let bytes = used
        .transfer
        .map_or(0, |moved| if detail == Detail::Fetch { moved.room } else { moved.sent }.bytes);
    encode(bytes, &[]);
    if matches!(detail, Detail::Get | Detail::Fetch) {
        used.is_idle = repeats_a_look(thread, arguments, call.entry.site, bytes);
    }
    used.append_to(&mut call.words);
    is_usual
}

#[inline(always)]
fn operator(thread: &mut Thread, arguments: &Arguments) -> Option<Operator> {
    arguments
        .has(Role::Operator)
        .then(|| thread.handles.operator(arguments.handle(Role::Operator)))?
}

#[inline(always)]
fn transfer(thread: &mut Thread, arguments: &Arguments, is_usual: &mut bool) -> Option<Transfer> {
    let target = arguments.target().filter(|target| target.count > 0)?;
    let (info, operator) = (thread.handles.datatype(target.datatype), operator(thread, arguments));
    let there = info.room(target.count.cast_unsigned());
    *is_usual &= there.bytes > 0
        && (!arguments.has(Role::Operator) || matches!(operator, Some(Operator::Predefined(_))));
    let mut here = |direction| {
        let buffer = arguments.buffer(direction);
        let room = thread.handles.room(buffer);
        *is_usual &= buffer.is_none_or(|buffer| buffer.address != 0 && room.bytes > 0);
        room
    };
    let result = here(Direction::Receive);
    let [sent, room] = match arguments.function.detail {
        Detail::Get => [there, result],
        _ if operator == Some(Operator::NO_OP) => [there; 2],
        _ => [here(Direction::Send), there],
    };
    let reach = (target.count - 1).saturating_mul(info.extent);
    let start = info.bounds[0].saturating_add(reach.min(0));
    let span = match info.bounds[1].saturating_add(reach.max(0)).abs_diff(start) {
        span if sent.bytes >= there.bytes => span,
        // A shorter message leaves the rest alone. With gaps, its end is not known.
        span if span == there.bytes => sent.bytes,
        _ => 0,
    };
    let displacement = arguments.word(Role::Displacement)? as i64;
    Some(Transfer {
        displacement,
        offset: start,
        span: if sent.bytes > 0 { span } else { 0 },
        sent,
        room,
    })
}

/// Whether the call reads, swaps or compares a flag just as one of the thread's last few did. Reading
/// anything longer is work, as in a benchmark.
fn repeats_a_look(thread: &mut Thread, arguments: &Arguments, site: u32, bytes: u64) -> bool {
    let mut operand = [0; 8];
    let Some(flag) = operand.get_mut(..bytes as usize) else { return false };
    let source = match operator(thread, arguments) {
        Some(Operator::REPLACE) => arguments.word(Role::SendBuf),
        None | Some(Operator::NO_OP) => arguments.word(Role::CompareBuf),
        Some(_) => return false,
    };
    if source.is_some_and(|address| Probed::default().read(address, flag).is_none()) {
        return false;
    }
    let place = (
        arguments.handle(Role::Object),
        arguments.int(Role::Dest),
        arguments.word(Role::Displacement),
    );
    let look = FxBuildHasher.hash_one((site, place, bytes, operand));
    let is_known = thread.looks.contains(&look);
    if !is_known {
        thread.looks.rotate_right(1);
        thread.looks[0] = look;
    }
    is_known
}

/// The group of an `MPI_Win_start` or `MPI_Win_post`, as ranks of the window.
fn epoch_group(arguments: &Arguments) -> Option<Vec<u64>> {
    let group =
        Some(arguments.handle(Role::Group)).filter(|&group| arguments.mpi.abi.is_group(group))?;
    let ranks = Group::of_window(arguments.handle(Role::Object))?.ranks_of(group);
    Some(ranks.into_iter().filter_map(|rank| rank.try_into().ok()).collect())
}
