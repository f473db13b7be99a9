//! Replays one call, and makes its row.

use rankscope_builder::Named;
use rankscope_builder::matching::NONE;
use rankscope_calls::Class;
use rankscope_rawlog::event::{Arguments, Exit, Marker, ROOT, Tallied};
use rankscope_trace::rows::{Call, WindowCall};
use rankscope_trace::{Rank, Timing};

use super::Half;
use super::call_rows::Key;
use super::operations::{Columns, CurrentCall};
use super::stretch::Replay;
use super::traffic::{Moment, Traffic};
use crate::logs::LoggedCall;

impl Replay<'_> {
    #[inline(always)]
    pub(super) fn call(
        &mut self,
        thread: u32,
        named: Named,
        logged: &LoggedCall,
        words: &[u64],
        exit: Option<Exit>,
    ) {
        let call = if logged.entry.hidden { NONE } else { self.state.calls };
        let last_return = logged.folded.map_or(0, |(.., ticks)| ticks);
        self.state.last_ticks = self.state.last_ticks.max(logged.end).max(last_return);
        let columns = &mut Columns::default();
        if let Some(function) = named.known {
            let arguments = Arguments::decode(function.class, words);
            let made = exit.filter(|_| matches!(function.class, Class::NewObject(_)));
            self.describe(columns, arguments, made.map(|exit| exit.made));
            if let Some(operations) = &mut self.state.operations {
                let instance =
                    apply_tallies(&mut operations.traffic, &logged.tallies, exit.is_some());
                if logged.start < self.totals_from {
                    let end = exit.map_or(u64::MAX, |_| logged.end);
                    let (at, details) =
                        (&Moment { thread, call, start: logged.start, end }, &self.details);
                    let current = &mut CurrentCall {
                        named,
                        function,
                        words,
                        at,
                        exit,
                        columns,
                        details,
                        sink: self.sink,
                    };
                    operations.perform(current, arguments, instance);
                }
            }
        }
        if logged.entry.hidden {
            self.state.facts.filtered |= !self.state.regions.is_paused();
            self.state.facts.hid_calls = true;
            return;
        }
        self.state.calls += 1;
        if let Some(earlier) = &mut self.bytes {
            columns.bytes = earlier.of(call);
        } else if self.half == Half::Traffic && columns.bytes > 0 {
            self.state.bytes.push(0, || [call, columns.bytes]);
        }
        let Some(rows) = &mut self.sink.calls else { return };

        let (rank, clock) = (self.rank, self.clock);
        let (start_ns, end_ns) = (clock.ns(logged.start), clock.ns(logged.end));
        let (mut duration_ns, mut count, mut span_ns) = (exit.map(|_| end_ns - start_ns), 1, None);
        if let Some((more, inside, last_return)) = logged.folded {
            let all_ns = clock.ns(last_return) - start_ns;
            let inside_ns = end_ns - start_ns + clock.length_ns(inside.into()) as i64;
            (duration_ns, span_ns) = (Some(inside_ns.min(all_ns)), Some(all_ns));
            count += u64::from(more);
        }
        let error = exit.map(|exit| exit.error.cast_signed()).filter(|&error| error != 0);
        let is_plain = logged.folded.is_none()
            && logged.counters.is_none()
            && logged.depth == 0
            && error.is_none();
        let key =
            Key::new([rank.0, thread, logged.entry.function.into(), logged.entry.site], columns);
        let counter = |at: usize| logged.counters.as_ref().and_then(|all| all[at]);
        let Columns { bytes, peer, tag, comm, object } = *columns;
        rows.push(
            Timing { call, start_ns, duration_ns },
            is_plain.then_some(key),
            #[inline(always)]
            || Call {
                rank,
                thread,
                call: 0,
                function: named.name,
                start_ns: 0,
                duration_ns: None,
                count,
                span_ns,
                bytes,
                peer,
                tag,
                comm,
                object,
                site: self.sites.get(&logged.entry.site).copied(),
                depth: logged.depth,
                error,
                cpu_ns: counter(0),
                context_switches: counter(1),
                instructions: counter(2),
                cycles: counter(3),
            },
        );
        if let (Some(object), Some(known)) = (object, named.known) {
            let (function, target) =
                (named.name, peer.and_then(|peer| peer.try_into().ok()).map(Rank));
            let row = WindowCall { rank, thread, call, function, object, target, ..<_>::default() };
            let row = self.details.window_call(row, known, words, exit);
            self.sink.write(|tables| tables.window_calls.extend(row));
        }
    }

    /// Fills in the columns that repeat the arguments.
    #[inline(always)]
    fn describe(&self, columns: &mut Columns, arguments: Arguments, new_object: Option<u64>) {
        let (comm, peer) = match arguments {
            Arguments::Send { to: envelope, .. }
            | Arguments::SendReceive { to: envelope, .. }
            | Arguments::Receive { from: envelope } => {
                columns.tag = Some(envelope.tag);
                (envelope.comm, envelope.peer)
            }
            Arguments::Collective { comm, root, .. } => {
                let id = |made: u64| Some(self.handles.objects.get(&made.try_into().ok()?)?.0);
                columns.object = new_object.and_then(id);
                (comm, root)
            }
            Arguments::Access { object, target, .. } => {
                let Some(&(id, comm)) = self.handles.objects.get(&object) else { return };
                columns.object = Some(id);
                (comm, target)
            }
            Arguments::None | Arguments::Handles(_) | Arguments::ChangedList { .. } => return,
        };
        if let Some(comm) = self.handles.comms.get(&comm) {
            columns.comm = Some(comm.id);
            columns.peer =
                if peer == ROOT { Some(self.rank.0.cast_signed()) } else { comm.peer_or_any(peer) };
        }
    }
}

/// Returns the tracer's count of collectives, if it gave one.
#[inline(always)]
fn apply_tallies(traffic: &mut Traffic, tallies: &[Marker], returned: bool) -> Option<u64> {
    let mut instance = None;
    for tally in tallies {
        match *tally {
            Marker::Tally { of: Tallied::Collectives, before, .. } => instance = Some(before),
            Marker::Tally { of, channel, before } if of == Tallied::Sends || returned => {
                traffic.tally(of, channel, before)
            }
            _ => {}
        }
    }
    instance
}
