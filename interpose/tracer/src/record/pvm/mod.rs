//! Turns a call of PVM into the same records as one of MPI. Peers are task IDs, which the collector numbers.

pub mod packing;
mod task;

use rankscope_calls::{Class, Detail, Flow, Role};
use rankscope_guest::os::clock;
use rankscope_guest::pvm::Call;
use rankscope_rawlog::event::{Arguments, Completion, Entry, Envelope, Exit, NOBODY};

pub use self::task::exiting;
use self::task::{Task, task};
use super::call::{abandon_calls_below, after_extras, before_extras, close, end_empty_poll};
use crate::thread::{OpenCall, Scratch, Thread};

pub fn begin(thread: &mut Thread, call: &Call, id: u16) -> Box<Scratch> {
    let (tracer, caller, mut task) = (thread.tracer, call.frame().caller(), task());
    let mut begun = thread.spare.take().unwrap_or_default();
    abandon_calls_below(thread, caller.sp + 1);
    begun.entered = clock::ticks();
    let packed_since =
        task.packing.end(begun.entered).filter(|_| matches!(call.function.class, Class::Send(_)));
    task.before(tracer, call, id);
    let hidden = !tracer.settings.filter.records(id.into()) || tracer.is_paused();
    begun.entry = Entry { function: id, site: thread.sites.path(caller), hidden };
    begun.logged = !hidden || call.function.affects_matching();
    if !hidden && thread.open.is_empty() {
        before_extras(thread);
    }
    thread.open.push(OpenCall {
        sp: caller.sp,
        pc: caller.pc,
        logged: begun.logged,
        uses_files: false,
    });
    if begun.logged {
        describe(thread, &mut task, call).encode(begun.entry, &mut begun.words);
        let before = thread.stream.ticks();
        begun.written =
            thread.stream.write(&begun.words, || packed_since.unwrap_or_else(clock::ticks));
        thread.log_cpu_wait(before);
    }
    begun
}

fn describe(thread: &Thread, task: &mut Task, call: &Call) -> Arguments<'static> {
    let mut envelope = |peer, tag| Envelope {
        comm: task.context(thread.tracer, call.pvm.context()),
        peer: call.int(peer).unwrap_or(NOBODY),
        tag: call.int(tag).unwrap_or(0),
    };
    match call.function.class {
        Class::Send(_) => {
            let bytes = call.bytes().unwrap_or_else(|| call.pvm.packed_bytes());
            Arguments::Send { to: envelope(Role::Dest, Role::Tag), bytes }
        }
        Class::Receive | Class::Probe => {
            Arguments::Receive { from: envelope(Role::Source, Role::RecvTag) }
        }
        Class::Collective(flow) => {
            let (comm, instance) = task.membership(thread.tracer, call).unzip();
            let (root, block) = (call.int(Role::Root), call.bytes().unwrap_or(0));
            // Only the collector knows for how many members the root has a block.
            let [sent, received] = match flow {
                _ if root == instance => [block, block],
                Flow::Scatter => [0, block],
                _ => [block, 0],
            };
            Arguments::Collective {
                comm: comm.unwrap_or(0),
                root: root.unwrap_or(NOBODY),
                sent,
                received,
            }
        }
        _ => Arguments::None,
    }
}

/// The message that a call has found, or the tasks that it has sent to. `None` if it leaves that to another call.
fn outcome(call: &Call, code: i32) -> Option<Vec<Completion>> {
    match (call.function.class, call.function.detail) {
        _ if code < 0 => Some(Vec::new()),
        (_, Detail::Multicast) if call.function.has(Role::Handles) => {
            // It sends one message to each, and none to the sender.
            let mut tids = call.tids().to_vec();
            tids.sort_unstable();
            tids.dedup();
            tids.retain(|&tid| Some(tid) != call.pvm.tid());
            Some(
                tids.into_iter()
                    .map(|source| Completion { source, ..Completion::default() })
                    .collect(),
            )
        }
        (_, Detail::Multicast) => None,
        (Class::Receive, _) if call.function.has(Role::RecvBuf) => None,
        (Class::Receive | Class::Probe, _) => Some(Vec::from_iter(call.pvm.message(code))),
        _ => Some(Vec::new()),
    }
}

/// For a call that PVM has made itself: `pvm_bcast` calls `pvm_mcast`, and `pvm_precv` calls `pvm_recv`.
pub fn note_inner(call: &Call, code: i32) {
    let class = call.function.class;
    if class == Class::Receive || call.function.detail == Detail::Multicast {
        task().inner = outcome(call, code).map(|found| (class, found));
    }
}

pub fn end(thread: &mut Thread, call: &Call, begun: Box<Scratch>, code: i32) {
    let (now, tracer, function, mut task) = (clock::ticks(), thread.tracer, call.function, task());
    let mut received = None;
    if close(thread, call.frame().caller().sp) && begun.logged {
        let inner =
            task.inner.take().filter(|inner| inner.0 == function.class).map(|inner| inner.1);
        let found = outcome(call, code).or(inner).unwrap_or_default();
        // The other functions also answer with negative numbers, as `pvm_parent` does in the first task.
        let error = if function.affects_matching() { code.min(0).unsigned_abs() } else { 0 };
        thread.words.clear();
        thread.words.extend(Exit::words(error, 0));
        thread.words.extend(found.iter().flat_map(Completion::words));
        let (before, found_nothing) = (thread.stream.ticks(), function.is_poll() && code == 0);
        if !function.is_poll() {
            thread.polls.end_streak();
        }
        if found_nothing && tracer.settings.fold {
            end_empty_poll(thread, &begun, false, now);
        } else {
            let exit = thread.stream.write(&thread.words, || now);
            received = found
                .first()
                .filter(|_| function.class == Class::Receive)
                .map(|&message| (message, exit, before));
        }
        thread.log_cpu_wait(before);
        thread.stream.between_calls();
        if !begun.entry.hidden && thread.open.is_empty() {
            after_extras(thread, found_nothing);
        }
    }
    task.after(tracer, call, begun.entered, code);
    thread.spare = Some(begun);
    received
        .into_iter()
        .for_each(|(message, exit, before)| task.packing.note_receive(message, exit, before));
}
