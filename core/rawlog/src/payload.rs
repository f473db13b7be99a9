//! The bytes that a call counts as moving, in the `calls` table and in the tracer's totals alike.

use rankscope_calls::{Class, Function, Role};

use crate::event::Completion;

/// What the rank puts in, or else what it takes out.
#[inline]
pub fn of_collective(sent: u64, received: u64) -> u64 {
    if sent > 0 { sent } else { received }
}

/// For a call on a window or a file. A read may end early, at the end of the file.
#[inline]
pub fn of_access(function: &Function, asked: u64, status: Option<Completion>) -> u64 {
    status.filter(|_| function.has(Role::Status)).map_or(asked, |status| status.bytes.min(asked))
}

/// A call's `bytes` so far, and those of a receive that it completes. A call that both sends and
/// receives counts its receive only if it sent nothing.
#[inline(always)]
pub fn with_receive(function: &Function, bytes: u64, status: &Completion) -> u64 {
    let has_sent = function.class == Class::SendReceive && bytes > 0;
    if has_sent || status.is_void() { bytes } else { bytes.saturating_add(status.bytes) }
}
