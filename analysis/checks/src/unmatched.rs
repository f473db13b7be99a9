//! Messages that nobody received.

use rankscope_calls::Detail;
use rankscope_trace::{Ending, TraceError};

use crate::context::Context;
use crate::pending::Channel;
use crate::problem::{Checked, Kind, Problem};
use crate::words::distinct;

pub fn check(context: &Context, checked: &mut Checked) -> Result<(), TraceError> {
    // PVM's message handlers take theirs without a receive.
    if !context.called(|function| function.detail == Detail::OwnMatching).is_empty() {
        return Ok(());
    }
    let mut unmatched = Vec::new();
    for (&channel @ Channel { src, dst, .. }, sends) in &context.pending.untaken {
        // A sender that is not done may yet cancel.
        if context.has_finalized(dst) && context.has_finalized(src) {
            let is_in_finalize =
                context.has_every_call(dst) && context.info(dst).ending != Ending::Finished;
            let lost = sends.iter().filter(|send| send.is_final || is_in_finalize);
            unmatched.extend(lost.map(|send| ((src, send.call), channel)));
        }
    }
    let calls = context.find(unmatched.iter().map(|&(send, _)| send))?;
    for group in
        context.by_line(unmatched.iter().map(|&(send, channel)| (calls.get(send), channel)))
    {
        let (call, Channel { dst, src, comm, tag }) = group[0];
        let text = format!(
            "Rank {src}'s {} sent a message that was never received: to {}.",
            context.describe(&call),
            context.envelope(dst.0.cast_signed(), tag, comm)
        );
        checked.problems.push(Problem {
            ranks: distinct(group.iter().flat_map(|(_, channel)| [channel.src, channel.dst])),
            sites: context.sites([&call]),
            count: group.len() as u64,
            ..Problem::at(Kind::UnmatchedMessage, text, &call)
        });
    }
    Ok(())
}
