//! Counts sends, receives and collectives per channel when old blocks get dropped, and writes the
//! counts beside each call, so that whatever is left still matches. This mode takes a lock.

use std::sync::{LazyLock, Mutex, MutexGuard};

use rankscope_calls::{Class, FUNCTIONS, Function, Mode};
use rankscope_guest::os::{clock, lock};
use rankscope_rawlog::event::{
    Arguments, Completion, Entry, Envelope, Event, Exit, Marker, Tallied,
};
use rustc_hash::FxHashMap;

use crate::thread::{Scratch, Thread};

/// Past this many channels, new ones go uncounted and their matches count as uncertain.
const MAX_CHANNELS: usize = 1 << 15;

const WITHOUT_STATUS: Completion =
    Completion { index: 0, cancelled: false, failed: false, source: -1, tag: 0, bytes: 0 };

pub fn tallies() -> MutexGuard<'static, Tallies> {
    static TALLIES: LazyLock<Mutex<Tallies>> = LazyLock::new(Mutex::default);
    lock(&TALLIES)
}

#[derive(Default)]
pub struct Tallies {
    counts: FxHashMap<(Tallied, Envelope), u64>,
    /// The receives in progress, by request.
    receives: FxHashMap<u64, Envelope>,
}

fn decode(record: &[u64]) -> Option<(Entry, Arguments<'_>)> {
    let Event::Entry(entry, words) = Event::decode(record)? else { return None };
    Some((entry, Arguments::decode(FUNCTIONS[usize::from(entry.function)].class, words)))
}

fn is_plain_transfer(entry: Entry) -> bool {
    let class = FUNCTIONS[usize::from(entry.function)].class;
    matches!(class, Class::Send(_) | Class::Receive) && class != Class::Send(Mode::Partitioned)
}

impl Tallies {
    pub fn write_entry(&mut self, thread: &mut Thread, function: &Function, call: &mut Scratch) {
        let mut started = Vec::new();
        // The call that made a persistent request may be dropped by now, so it is stated again.
        for &handle in call.handles.iter().filter(|_| function.class == Class::Start) {
            let record = thread.tracer.persistent.entry(handle).unwrap_or_default();
            if let Some((entry, arguments)) = decode(&record)
                && is_plain_transfer(entry)
            {
                arguments.encode(Entry { hidden: true, ..entry }, &mut thread.words);
                thread.stream.write(&thread.words, clock::ticks);
                thread.stream.write(&Exit::words(0, handle), clock::ticks);
                match arguments {
                    Arguments::Send { to, .. } => started.push(to),
                    Arguments::Receive { from } => drop(self.receives.insert(handle, from)),
                    _ => {}
                }
            }
        }
        call.written = thread.stream.write(&call.words, clock::ticks);
        let mut tally = |of, channel| self.tally(thread, of, channel, call.written.ticks);
        started.into_iter().for_each(|to| tally(Tallied::Sends, to));
        match decode(&call.words).map(|(_, arguments)| arguments) {
            Some(Arguments::Send { .. }) if function.is_persistent() => {}
            Some(Arguments::Send { to, .. } | Arguments::SendReceive { to, .. }) => {
                tally(Tallied::Sends, to)
            }
            Some(Arguments::Collective { comm, .. }) if function.is_collective() => {
                tally(Tallied::Collectives, Envelope { comm, peer: 0, tag: 0 })
            }
            _ => {}
        }
        // Taken out now, since another thread may get a handle as soon as it completes.
        call.receives.clear();
        if function.reports_on_requests() || function.class == Class::FreeRequest {
            call.receives.extend(call.handles.iter().map(|handle| self.receives.remove(handle)));
        }
    }

    /// Call with the exit's record in `thread.words`.
    pub fn write_before_exit(&mut self, thread: &mut Thread, call: &mut Scratch, now: u64) {
        let record = std::mem::take(&mut thread.words);
        Exit::from_words(&record).and_then(|exit| self.settle(thread, call, exit, now));
        thread.words = record;
    }

    fn settle(
        &mut self,
        thread: &mut Thread,
        call: &mut Scratch,
        exit: Exit,
        now: u64,
    ) -> Option<()> {
        let (entry, arguments) = decode(&call.words)?;
        let function = &FUNCTIONS[usize::from(entry.function)];
        let mut received = |tallies: &mut Self, from: Envelope, status: Completion| {
            if !status.is_void() {
                tallies.tally(thread, Tallied::Receives, from.resolved_by(&status), now);
            }
        };
        if let Arguments::Send { to, .. } | Arguments::SendReceive { to, .. } = arguments
            && exit.did_nothing()
            && !function.is_persistent()
        {
            self.counts.entry((Tallied::Sends, to)).and_modify(|count| *count -= 1);
        }
        match arguments {
            Arguments::SendReceive { from, has_status: false, .. } if from.has_wildcard() => {}
            Arguments::Receive { from } | Arguments::SendReceive { from, .. } => {
                if function.is_nonblocking() && exit.error == 0 {
                    self.receives.insert(exit.made, from);
                } else if function.class != Class::Probe || function.is_matched_probe() {
                    exit.completions().for_each(|status| received(self, from, status));
                }
            }
            // A freed receive still takes a message. With a wildcard there is no telling which.
            Arguments::Handles(_) if function.class == Class::FreeRequest => {
                for from in call.receives.iter().flatten().filter(|from| from.tag >= 0) {
                    received(self, *from, WITHOUT_STATUS);
                }
            }
            Arguments::Handles(_) | Arguments::ChangedList { .. } => {
                for status in exit.completions() {
                    if let Some(from) = call.receives.get_mut(status.index).and_then(Option::take) {
                        let is_known = status.is_freed() && from.tag >= 0;
                        received(self, from, if is_known { WITHOUT_STATUS } else { status });
                    }
                }
                let left = call.handles.iter().zip(&call.receives);
                self.receives.extend(left.filter_map(|(&handle, &from)| Some((handle, from?))));
            }
            _ => {}
        }
        Some(())
    }

    fn tally(&mut self, thread: &mut Thread, of: Tallied, channel: Envelope, now: u64) {
        if channel.peer < 0 {
            return;
        }
        if self.counts.len() >= MAX_CHANNELS && !self.counts.contains_key(&(of, channel)) {
            return thread.mark(Marker::Lost);
        }
        let count = self.counts.entry((of, channel)).or_default();
        Marker::Tally { of, channel, before: *count }
            .encode(|words| thread.stream.write(words, || now));
        *count += 1;
    }
}
