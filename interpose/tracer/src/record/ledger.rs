//! Counts sends, receives and collectives per channel when old blocks get dropped, and writes the
//! counts beside each call, so that whatever is left still matches. This mode takes a lock.

use rankscope_calls::{Class, FUNCTIONS, Function, Mode, Role};
use rankscope_rawlog::event::{
    Arguments, Completion, Entry, Envelope, Event, Exit, Marker, Tallied,
};
use rustc_hash::FxHashMap;

use super::Scratch;
use crate::os::clock;
use crate::thread::Thread;

/// Past this many channels, new ones go uncounted and their matches count as uncertain.
const MAX_CHANNELS: usize = 1 << 15;

const WITHOUT_STATUS: Completion =
    Completion { index: 0, cancelled: false, failed: false, source: -1, tag: 0, bytes: 0 };

#[derive(Default)]
pub struct Ledger {
    counts: FxHashMap<(Tallied, Envelope), u64>,
    /// The receives in progress, by request.
    receives: FxHashMap<u64, Envelope>,
}

fn decode(record: &[u64]) -> Option<(Entry, Arguments<'_>)> {
    match Event::decode(record)? {
        Event::Entry(entry, words) => {
            Some((entry, Arguments::decode(FUNCTIONS[usize::from(entry.function)].class, words)))
        }
        _ => None,
    }
}

fn is_plain_transfer(entry: Entry) -> bool {
    let class = FUNCTIONS[usize::from(entry.function)].class;
    matches!(class, Class::Send(_) | Class::Receive) && class != Class::Send(Mode::Partitioned)
}

impl Ledger {
    pub fn write_entry(&mut self, thread: &mut Thread, function: &Function, call: &mut Scratch) {
        let started: &[u64] = if function.class == Class::Start { &call.handles } else { &[] };
        let plans: Vec<_> = started
            .iter()
            .filter_map(|&handle| Some((handle, thread.tracer.plans.entry(handle)?)))
            .filter(|(_, plan)| decode(plan).is_some_and(|(entry, _)| is_plain_transfer(entry)))
            .collect();
        // The call that made a persistent request may be dropped by now, so it is stated again.
        for (handle, plan) in &plans {
            if let Some((entry, arguments)) = decode(plan) {
                arguments.encode(Entry { hidden: true, ..entry }, &mut thread.words);
                thread.stream.write(&thread.words, clock::ticks);
                thread.stream.write(&Exit::words(0, *handle), clock::ticks);
            }
        }
        call.written = thread.stream.write(&call.words, clock::ticks);
        for (handle, plan) in &plans {
            match decode(plan) {
                Some((_, Arguments::Send { to, .. })) => {
                    self.tally(thread, Tallied::Sends, to, call.written.ticks)
                }
                Some((_, Arguments::Receive { from })) => drop(self.receives.insert(*handle, from)),
                _ => {}
            }
        }
        match decode(&call.words).map(|(_, arguments)| arguments) {
            Some(Arguments::Send { to, .. } | Arguments::SendReceive { to, .. })
                if !function.has(Role::NewPlan) =>
            {
                self.tally(thread, Tallied::Sends, to, call.written.ticks);
            }
            Some(Arguments::Collective { comm, .. }) if function.is_collective() => {
                self.tally(
                    thread,
                    Tallied::Collectives,
                    Envelope { comm, peer: 0, tag: 0 },
                    call.written.ticks,
                );
            }
            _ => {}
        }
        // Taken out now, since another thread may get a handle as soon as it completes.
        call.receives.clear();
        if matches!(function.class, Class::Wait | Class::Test | Class::FreeRequest) {
            call.receives.extend(call.handles.iter().map(|handle| self.receives.remove(handle)));
        }
    }

    /// Call with the exit's record in `thread.words`, before it is written.
    pub fn write_tallies(
        &mut self,
        thread: &mut Thread,
        function: &Function,
        call: &mut Scratch,
        now: u64,
    ) {
        let record = std::mem::take(&mut thread.words);
        if let (Some((_, arguments)), Some(exit)) = (decode(&call.words), Exit::from_words(&record))
        {
            self.settle(
                thread,
                function,
                arguments,
                exit,
                (&call.handles, &mut call.receives),
                now,
            );
        }
        thread.words = record;
    }

    fn settle(
        &mut self,
        thread: &mut Thread,
        function: &Function,
        arguments: Arguments,
        exit: Exit,
        (handles, taken): (&[u64], &mut [Option<Envelope>]),
        now: u64,
    ) {
        let mut received = |ledger: &mut Self, from: Envelope, status: Completion| {
            if !status.cancelled && !status.failed {
                ledger.tally(thread, Tallied::Receives, from.resolved_by(&status), now);
            }
        };
        if let Arguments::Send { to, .. } | Arguments::SendReceive { to, .. } = arguments
            && exit.did_nothing()
            && !function.has(Role::NewPlan)
        {
            self.counts.entry((Tallied::Sends, to)).and_modify(|count| *count -= 1);
        }
        match arguments {
            Arguments::Receive { from } | Arguments::SendReceive { from, .. } => {
                if function.has(Role::NewRequest) && exit.error == 0 {
                    self.receives.insert(exit.made, from);
                } else if function.class != Class::Probe || function.has(Role::New) {
                    exit.completions().for_each(|status| received(self, from, status));
                }
            }
            // A freed receive still takes a message. With a wildcard there is no telling which.
            Arguments::Handles(_) if function.class == Class::FreeRequest => {
                for from in taken.iter().flatten().filter(|from| from.tag >= 0) {
                    received(self, *from, WITHOUT_STATUS);
                }
            }
            Arguments::Handles(_) | Arguments::ChangedList { .. } => {
                for status in exit.completions() {
                    if let Some(from) = taken.get_mut(status.index).and_then(Option::take) {
                        let is_known = status.is_freed() && from.tag >= 0;
                        received(self, from, if is_known { WITHOUT_STATUS } else { status });
                    }
                }
                self.receives.extend(
                    handles
                        .iter()
                        .zip(taken)
                        .filter_map(|(&handle, from)| Some((handle, (*from)?))),
                );
            }
            _ => {}
        }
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
