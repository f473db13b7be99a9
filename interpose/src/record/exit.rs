//! Describes what a call did.

use rankscope_rawlog::event::{Completion, Exit};
use rankscope_rawlog::functions::{Class, Role};

use super::Scratch;
use crate::mpi::{Arguments, Status};

/// Leaves the exit's record in `words`. Returns whether the call was a poll that found nothing.
#[inline(always)]
pub fn describe(
    words: &mut Vec<u64>,
    arguments: &Arguments,
    call: &Scratch,
    code: i32,
    made: u64,
) -> bool {
    words.clear();
    if code != 0 {
        describe_failure(words, arguments, call, code);
        return false;
    }
    let class = arguments.function.class;
    let found = arguments.int_at(Role::Flag, 0) != Some(0);
    let new_handle = |role| arguments.handle_at(role, 0).map(|handle| handle as u64);
    let message = || if class == Class::Probe && found { new_handle(Role::New) } else { None };
    let made = new_handle(Role::NewRequest)
        .or_else(|| new_handle(Role::NewPlan))
        .or_else(message)
        .unwrap_or(made);
    words.extend_from_slice(&Exit::words(0, made));
    if found {
        if matches!(class, Class::Wait | Class::Test) {
            for_each_finished(arguments, call, |index, status| {
                words.extend_from_slice(&completion(index, &status).words())
            });
        } else if let Some(status) = arguments.status(Role::Status, 0) {
            words.extend_from_slice(&completion(0, &status).words());
        } else if arguments.function.is_poll()
            && arguments.int_at(Role::Outcount, 0).is_none_or(|count| count > 0)
        {
            words.extend_from_slice(&Completion::default().words());
        }
    }
    words.len() == 2 && arguments.function.is_poll()
}

#[inline(always)]
fn completion(index: usize, status: &Status) -> Completion {
    Completion {
        index,
        cancelled: status.cancelled,
        failed: false,
        source: status.source,
        tag: status.tag,
        bytes: status.bytes,
    }
}

/// Visits the requests that a wait or a test reports on, leaving out those that were null.
#[inline(always)]
fn for_each_finished(arguments: &Arguments, call: &Scratch, mut visit: impl FnMut(usize, Status)) {
    let role = if arguments.has(Role::Status) { Role::Status } else { Role::Statuses };
    let reported = match (role, arguments.int_at(Role::Outcount, 0)) {
        (Role::Status, _) => 1,
        (_, Some(count)) => (count.max(0) as usize).min(call.handles.len()),
        (_, None) => call.handles.len(),
    };
    for position in 0..reported {
        let listed =
            arguments.int_at(Role::Index, 0).or_else(|| arguments.int_at(Role::Indices, position));
        // `MPI_UNDEFINED` becomes an index past the end.
        let index = listed.map_or(position, |index| index as usize);
        if call.handles.get(index).is_some_and(|&handle| handle != 0)
            && let Some(status) = arguments.status(role, position)
        {
            visit(index, status);
        }
    }
}

/// A failed call may have done part of its work: a truncated receive has taken its message.
#[cold]
#[inline(never)]
fn describe_failure(words: &mut Vec<u64>, arguments: &Arguments, call: &Scratch, code: i32) {
    let (mpi, abi) = (arguments.mpi, &arguments.mpi.abi);
    let class = mpi.error_class(code);
    words.extend_from_slice(&Exit::words(class.cast_unsigned(), 0));
    let mut push = |completion: Completion| words.extend_from_slice(&completion.words());
    if !matches!(arguments.function.class, Class::Wait | Class::Test) {
        if let (true, Some(status)) = (class == abi.err_truncate, arguments.status(Role::Status, 0))
        {
            push(completion(0, &status));
        }
    } else if class == abi.err_in_status {
        for_each_finished(arguments, call, |index, status| {
            let class = if status.error == 0 { 0 } else { mpi.error_class(status.error) };
            if class != abi.err_pending {
                push(Completion {
                    failed: class != 0 && class != abi.err_truncate,
                    ..completion(index, &status)
                });
            }
        });
    } else if class == abi.err_truncate {
        for_each_finished(arguments, call, |index, status| push(completion(index, &status)));
    } else {
        let ended = |&(index, &handle): &(usize, &u64)| {
            handle != 0 && arguments.handle_at(Role::Handles, index) == Some(abi.request_null)
        };
        for (index, _) in call.handles.iter().enumerate().filter(ended) {
            push(Completion { index, failed: true, ..Completion::default() });
        }
    }
}
