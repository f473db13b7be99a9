//! Describes what a call did.

use rankscope_calls::{Class, Role};
use rankscope_rawlog::event::{Completion, Exit};

use crate::mpi::{Arguments, Status};
use crate::os::shielded;

/// Leaves the exit's record in `words`. Returns whether the call was a poll that found nothing.
#[inline(always)]
pub fn describe(
    words: &mut Vec<u64>,
    arguments: &Arguments,
    handles: &[u64],
    code: i32,
    made: u64,
) -> bool {
    words.clear();
    if code != 0 {
        shielded(|| describe_failure(words, arguments, handles, code));
        return false;
    }
    words.extend_from_slice(&Exit::words(0, made_handle(arguments).unwrap_or(made)));
    for_each_completion(arguments, handles, |completion| {
        words.extend_from_slice(&completion.words())
    });
    words.len() == 2 && arguments.function.is_poll()
}

/// The request or the message that a successful call returned.
#[inline(always)]
pub fn made_handle(arguments: &Arguments) -> Option<u64> {
    let new = |role| arguments.handle_at(role, 0).map(|handle| handle as u64);
    let has_message =
        arguments.function.class == Class::Probe && arguments.int_at(Role::Flag, 0) != Some(0);
    new(Role::NewRequest)
        .or_else(|| new(Role::NewPlan))
        .or_else(|| if has_message { new(Role::New) } else { None })
}

/// Visits what a successful call completed or found.
#[inline(always)]
pub fn for_each_completion(
    arguments: &Arguments,
    handles: &[u64],
    mut visit: impl FnMut(Completion),
) {
    if arguments.int_at(Role::Flag, 0) == Some(0) {
        return;
    }
    if matches!(arguments.function.class, Class::Wait | Class::Test) {
        for_each_finished(arguments, handles, |index, status| visit(completion(index, &status)));
    } else if let Some(status) = arguments.status(Role::Status, 0) {
        visit(completion(0, &status));
    } else if arguments.function.is_poll()
        && arguments.int_at(Role::Outcount, 0).is_none_or(|count| count > 0)
    {
        visit(Completion::default());
    }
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
fn for_each_finished(arguments: &Arguments, handles: &[u64], mut visit: impl FnMut(usize, Status)) {
    let role = if arguments.has(Role::Status) { Role::Status } else { Role::Statuses };
    let reported = match (role, arguments.int_at(Role::Outcount, 0)) {
        (Role::Status, _) => 1,
        (_, Some(count)) => (count.max(0) as usize).min(handles.len()),
        (_, None) => handles.len(),
    };
    for position in 0..reported {
        let listed =
            arguments.int_at(Role::Index, 0).or_else(|| arguments.int_at(Role::Indices, position));
        // `MPI_UNDEFINED` becomes an index past the end.
        let index = listed.map_or(position, |index| index as usize);
        if handles.get(index).is_some_and(|&handle| handle != 0)
            && let Some(status) = arguments.status(role, position)
        {
            visit(index, status);
        }
    }
}

/// A failed call may have done part of its work: a truncated receive has taken its message.
#[cold]
#[inline(never)]
fn describe_failure(words: &mut Vec<u64>, arguments: &Arguments, handles: &[u64], code: i32) {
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
        for_each_finished(arguments, handles, |index, status| {
            let class = if status.error == 0 { 0 } else { mpi.error_class(status.error) };
            if class != abi.err_pending {
                push(Completion {
                    failed: class != 0 && class != abi.err_truncate,
                    ..completion(index, &status)
                });
            } else if arguments.request(index) == Some(0) {
                push(Completion::freed(index));
            }
        });
    } else if class == abi.err_truncate {
        for_each_finished(arguments, handles, |index, status| push(completion(index, &status)));
    } else {
        let ended = |&(index, &handle): &(usize, &u64)| {
            handle != 0 && arguments.handle_at(Role::Handles, index) == Some(abi.request_null)
        };
        for (index, _) in handles.iter().enumerate().filter(ended) {
            push(Completion { index, failed: true, ..Completion::default() });
        }
    }
}
