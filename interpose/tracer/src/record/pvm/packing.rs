//! MPI's sends and receives reach from one buffer of the program to the other. So packing right before a
//! send counts as part of that, and unpacking right after a receive too. It adds no record.

use rankscope_guest::os::clock;
use rankscope_rawlog::Written;
use rankscope_rawlog::event::{Completion, Exit};

use super::task::task;
use crate::thread::Thread;

/// About a microsecond. Beyond that, no more time may lie between the calls than in them.
const SLACK_TICKS: u64 = 1 << 11;

/// Calls that follow each other closely.
#[derive(Clone, Copy)]
struct Series {
    start: u64,
    inside: u64,
}

impl Series {
    fn goes_on_at(self, ticks: u64) -> bool {
        ticks.saturating_sub(self.start) <= 2 * self.inside + SLACK_TICKS
    }
}

struct Received {
    message: Completion,
    exit: Written,
    /// Of the record before the exit.
    before: u64,
    since: Series,
}

#[derive(Default)]
pub struct Packing {
    packed: Option<Series>,
    received: Option<Received>,
}

impl Packing {
    /// Call at each entry. Returns when the packing for it began.
    pub fn end(&mut self, now: u64) -> Option<u64> {
        std::mem::take(self)
            .packed
            .filter(|series| series.goes_on_at(now))
            .map(|series| series.start)
    }

    /// Call last of all in a receive.
    pub fn note_receive(&mut self, message: Completion, exit: Written, before: u64) {
        let since = Series { start: clock::ticks(), inside: 0 };
        self.received = Some(Received { message, exit, before, since });
    }
}

/// For a call that has lasted since `start`.
pub fn add(thread: &mut Thread, unpacks: bool, start: u64) {
    // The counters take it for computation.
    if thread.counters.is_some() {
        return;
    }
    let (now, Packing { packed, received }) = (clock::ticks(), &mut task().packing);
    let inside = now.saturating_sub(start);
    received.take_if(|last| !unpacks || !last.since.goes_on_at(start));
    packed.take_if(|series| unpacks || !series.goes_on_at(start));
    if !unpacks {
        packed.get_or_insert(Series { start, inside: 0 }).inside += inside;
    } else if let Some(last) = received
        && thread.stream.take_back_last(last.exit, last.before)
    {
        let ([head, made], [index, source, tag, bytes]) = (Exit::words(0, 0), last.message.words());
        last.exit = thread.stream.write(&[head, made, index, source, tag, bytes], || now);
        last.since.inside += inside;
    }
}
