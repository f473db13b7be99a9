//! The short cut of [`super::repeat`] for `MPI_Waitall` and `MPI_Startall`, with a short list of requests
//! that the thread has passed before.

use rankscope_guest::mpi::Arguments;
use rankscope_guest::os::clock;
use rankscope_rawlog::event::Exit;

use super::repeat::{MIXER, stamp};
use crate::cache::ANY_CHANGE;
use crate::thread::{LIST_MEMO_BITS, ListMemo, MOST_LISTED, Scratch, Thread};

#[inline(always)]
fn index(site: u32, handles: &[u64]) -> usize {
    let hash = handles.iter().fold(u64::from(site), |hash, handle| hash.rotate_left(13) ^ handle);
    (hash.wrapping_mul(MIXER) >> (64 - LIST_MEMO_BITS)) as usize
}

/// `epoch` must have been read before the entry was worked out.
#[inline(always)]
pub fn remember(thread: &mut Thread, arguments: &Arguments, epoch: u64, call: &Scratch) {
    let Scratch { entry, written, handles, .. } = call;
    if arguments.function.takes_whole_list() && handles.len() <= MOST_LISTED {
        let memo = &mut thread.list_memos[index(entry.site, handles)];
        memo.key =
            (stamp(epoch, written.block), arguments.frame.symbol(), entry.site, handles.len());
        memo.handles[..handles.len()].copy_from_slice(handles);
        (memo.shape, memo.exit_length) = (written.shape, 0);
    }
}

/// Writes the entry if it is remembered. Returns the memo's place, and what the long way would need.
#[inline(always)]
pub fn begin(
    thread: &mut Thread,
    arguments: &Arguments,
    symbol: usize,
) -> Option<(usize, Box<Scratch>)> {
    let site = thread.sites.known(arguments.caller(), symbol)?;
    let count = arguments.length();
    let key = (stamp(ANY_CHANGE.now(), thread.stream.roomy_block()?), symbol, site, count);
    let handles = &mut thread.spare.as_mut()?.handles;
    if !(1..=MOST_LISTED.min(handles.capacity())).contains(&count)
        || thread.repeating | thread.open.len() != 0
    {
        return None;
    }
    handles.clear();
    for place in 0..count {
        handles.push(arguments.request(place)?);
    }
    let slot = index(site, handles);
    let memo = &thread.list_memos[slot];
    if memo.key != key || memo.handles.iter().zip(&*handles).any(|(known, handle)| known != handle)
    {
        return None;
    }
    let shape = memo.shape;
    let now = clock::ticks();
    if thread.must_look_for_cpu_wait(now) {
        return None;
    }
    let mut call = thread.spare.take()?;
    (call.by_program, call.logged) = (true, true);
    (thread.repeating, thread.repeating_pc) = (arguments.caller().sp, arguments.caller().pc);
    thread.stream.repeat(shape, || now);
    arguments.provide_statuses(count, &mut call.statuses);
    Some((slot, call))
}

/// Writes the exit of a call that succeeded. False if that takes more than the usual.
#[inline(always)]
pub fn end(thread: &mut Thread, arguments: &Arguments, slot: usize, handles: &[u64]) -> bool {
    let now = clock::ticks();
    let is_current = |block| thread.list_memos[slot].key.0 == stamp(ANY_CHANGE.now(), block);
    if thread.must_look_for_cpu_wait(now)
        || !thread.stream.roomy_block().is_some_and(is_current)
        || thread.repeating != arguments.caller().sp
    {
        return false;
    }
    thread.repeating = 0;
    let ListMemo { exit, exit_length, exit_shape, .. } = &mut thread.list_memos[slot];
    let (mut length, mut differences) = (0, 0);
    let mut add = |word: u64| {
        differences |= std::mem::replace(&mut exit[length], word) ^ word;
        length += 1;
    };
    Exit::words(0, 0).into_iter().for_each(&mut add);
    arguments.for_each_completion(handles, |completion| {
        completion.words().into_iter().for_each(&mut add)
    });
    if std::mem::replace(exit_length, length) == length && differences == 0 {
        thread.stream.repeat(*exit_shape, || now);
    } else {
        *exit_shape = thread.stream.write_short(&exit[..length], now);
    }
    true
}
