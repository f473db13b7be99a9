//! Turns each of a rank's calls and markers into rows.

use std::io;

use rankscope_calls::Class;
use rankscope_rawlog::event::{self, ANY, Arguments, Exit, Gauge, Marker, Tallied};
use rankscope_trace::rows::{Call, Partner, State, StateSource};
use rankscope_trace::{Label, Rank};

use super::operations::{Draft, Operations, Step};
use super::scopes::Scopes;
use super::traffic::Moment;
use super::{RankFacts, Sink, last_calls};
use crate::clock::HostClock;
use crate::identity::comms::LocalHandles;
use crate::identity::numbered::Numbered;
use crate::logs::{Function, Item, LoggedCall, ProcessLog};
use crate::matching::{NONE, RankOperations, SpillFile};
use crate::run::Run;

pub struct Replay<'a, S> {
    rank: Rank,
    log: &'a ProcessLog,
    clock: &'a HostClock,
    handles: &'a LocalHandles,
    functions: Numbered<Function>,
    sites: Numbered<u32>,
    sink: &'a mut S,
    operations: Operations<'a>,
    scopes: Scopes,
    calls: u64,
    last_ticks: u64,
    /// Never, unless the log used up its share of the disk.
    totals_from: u64,
    damaged: bool,
    filtered: bool,
    hid_calls: bool,
}

impl<'a, S: Sink> Replay<'a, S> {
    pub fn new(
        run: &'a Run,
        rank: Rank,
        log: &'a ProcessLog,
        spill: &'a SpillFile,
        sink: &'a mut S,
    ) -> Self {
        let (host, handles) = (run.clocks.host_of(rank.index()), &run.comms.local[rank.index()]);
        let totals_until =
            log.defined.newest_totals().map(|it| log.defined.shutdown.unwrap_or(it.0));
        Self {
            rank,
            log,
            clock: &run.clocks.hosts[host],
            handles,
            functions: log.defined.functions.iter().collect(),
            sites: run.sites.local[rank.index()].iter().collect(),
            sink,
            operations: Operations::new(handles, host, spill, log),
            scopes: Scopes::new(rank),
            calls: 0,
            last_ticks: log.process.anchor.ticks.max(totals_until.unwrap_or(0)),
            totals_from: log.defined.totals_from.unwrap_or(u64::MAX),
            damaged: log.damaged,
            filtered: false,
            hid_calls: false,
        }
    }

    #[inline(always)]
    pub fn item(&mut self, thread: u32, (item, arguments, exit): (&Item, &[u64], Option<Exit>)) {
        self.last_ticks = self.last_ticks.max(item.ticks());
        match item {
            _ if item.ticks() >= self.totals_from => {}
            // Some threads' blocks go further back than others'.
            _ if self.log.kept_from.is_some_and(|from| item.ticks() < from) => {}
            Item::Call(call) => match self.functions.get(&call.entry.function.into()) {
                Some(&function) => self.call(thread, function, call, arguments, exit),
                None => self.lose_track(),
            },
            &Item::Marker(marker, ticks) => self.marker(thread, marker, ticks),
        }
    }

    pub fn finish(mut self) -> io::Result<(RankFacts, RankOperations)> {
        let (log, clock) = (self.log, self.clock);
        log.defined.totals_from.inspect(|_| self.change_to_totals());
        let alive_until = match &log.defined.stopped {
            Some(stopped) => stopped.ticks,
            None if self.damaged || log.defined.shutdown.is_some() => 0,
            None => log.last_anchor().ticks,
        };
        let to_ns = clock.ns(self.last_ticks.max(alive_until));
        self.scopes.pause(false, to_ns, self.sink);
        self.operations.report_open(self.rank, self.sink);
        self.scopes.abandon_all(self.sink);
        self.write_neighbours();
        let facts = RankFacts {
            threads: log.threads.last_key_value().map_or(1, |(thread, _)| thread + 1),
            from_ns: clock.ns(log.kept_from.unwrap_or(log.process.anchor.ticks)),
            to_ns,
            damaged: self.damaged,
            filtered: self.filtered,
            hid_calls: self.hid_calls,
            outside: self.operations.traffic.outside,
            misnested_regions: if log.kept_from.is_some() || self.damaged {
                0
            } else {
                self.scopes.misnested
            },
        };
        let is_cut =
            log.defined.stopped.is_some() || log.defined.totals_from.or(log.unsaved_ns()).is_some();
        let to_the_end = !self.damaged && !log.running && !is_cut;
        Ok((
            facts,
            self.operations
                .traffic
                .finish(to_the_end, log.kept_from.map(|ticks| clock.ns(ticks)))?,
        ))
    }

    /// To all that needs single calls, the rest of the run is a pause.
    fn change_to_totals(&mut self) {
        let ns = self.clock.ns(self.totals_from);
        self.operations.lose_track(self.sink);
        self.scopes.pause(false, ns, self.sink);
        self.scopes.pause(true, ns, self.sink);
        self.scopes.end_all(ns, self.sink);
        if self.log.defined.shutdown.is_none() {
            for last in last_calls::of(self.log, self.totals_from) {
                if let Some(&function) = self.functions.get(&last.call.entry.function.into()) {
                    let exit = last.has_returned.then(Exit::default);
                    self.call(last.thread, function, &last.call, &last.arguments, exit);
                }
            }
        }
    }

    fn lose_track(&mut self) {
        self.damaged = true;
        self.operations.lose_track(self.sink);
        self.scopes.abandon_all(self.sink);
    }

    fn write_neighbours(&mut self) {
        for near in &self.log.defined.neighbours {
            let Some(comm) = self.handles.comms.get(&near.comm) else { continue };
            for (outgoing, ranks) in [(false, &near.sources), (true, &near.destinations)] {
                for peer in ranks.iter().filter_map(|&rank| comm.peer(rank)) {
                    self.sink.partner(Partner {
                        rank: self.rank,
                        comm: Some(comm.id),
                        call: None,
                        outgoing,
                        peer,
                    });
                }
            }
        }
    }

    #[inline(never)]
    fn marker(&mut self, thread: u32, marker: Marker, ticks: u64) {
        let ns = self.clock.ns(ticks);
        match marker {
            Marker::Enter { scope, key, site } => {
                let name = self.log.defined.region_names.get(&(key as u32)).copied();
                self.scopes.enter(thread, (scope, key), name, self.sites.get(&site).copied(), ns);
            }
            Marker::Leave { scope, key } => self.scopes.leave(thread, (scope, key), ns, self.sink),
            Marker::Join { team } => self.scopes.join(team, ns, self.sink),
            Marker::Flushed { ticks: spent } => self.scopes.flushed(
                thread,
                self.clock.ns(ticks.saturating_sub(spent)),
                ns,
                self.sink,
            ),
            Marker::Paused(paused) => self.scopes.pause(paused, ns, self.sink),
            Marker::State { peruse, gauge, value } => {
                let name = Label::from(match gauge {
                    Gauge::PostedQueue => State::POSTED_QUEUE,
                    Gauge::UnexpectedQueue => State::UNEXPECTED_QUEUE,
                    Gauge::ActiveRequests => State::ACTIVE_REQUESTS,
                    Gauge::Transfers => State::TRANSFERS,
                });
                let source = if peruse { StateSource::Peruse } else { StateSource::MpiT };
                self.sink.state(State {
                    rank: self.rank,
                    thread,
                    time_ns: ns,
                    source,
                    name,
                    value,
                });
            }
            Marker::Lost => self.lose_track(),
            // The cursor has folded these into their calls.
            Marker::Abandoned | Marker::Counters(_) | Marker::Tally { .. } => {}
        }
    }

    #[inline(always)]
    fn call(
        &mut self,
        thread: u32,
        function: Function,
        logged: &LoggedCall,
        arguments: &[u64],
        exit: Option<Exit>,
    ) {
        let (start_ns, end_ns) = (self.clock.ns(logged.start), self.clock.ns(logged.end));
        let call = if logged.entry.hidden { NONE } else { self.calls };
        let at = Moment {
            thread,
            call,
            start: logged.start,
            end: exit.map_or(u64::MAX, |_| logged.end),
            start_ns,
            end_ns,
        };
        let (rank, function, known) = (self.rank, function.name, function.known);
        let mut row =
            Draft { rank, function, bytes: 0, peer: None, tag: None, comm: None, object: None };
        let (mut duration_ns, mut count, mut span_ns) = (exit.map(|_| end_ns - start_ns), 1, None);
        self.last_ticks = self.last_ticks.max(logged.end);
        if let Some((more, inside, last_return)) = logged.folded {
            let all_ns = self.clock.ns(last_return) - start_ns;
            let inside_ns = end_ns - start_ns + self.clock.length_ns(inside.into()) as i64;
            (duration_ns, count, span_ns) =
                (Some(inside_ns.min(all_ns)), 1 + u64::from(more), Some(all_ns));
            self.last_ticks = self.last_ticks.max(last_return);
        }
        if let Some(known) = known {
            let instance = self.apply_tallies(&logged.tallies, exit.is_some());
            let arguments = Arguments::decode(known.class, arguments);
            self.describe(
                &mut row,
                arguments,
                exit.filter(|_| matches!(known.class, Class::NewObject(_))),
            );
            if logged.start < self.totals_from {
                self.operations.perform(
                    &mut Step { function: known, at: &at, exit, row: &mut row, sink: self.sink },
                    arguments,
                    instance,
                );
            }
        }
        if logged.entry.hidden {
            self.filtered |= !self.scopes.is_paused();
            self.hid_calls = true;
            return;
        }
        self.calls += 1;
        let site = self.sites.get(&logged.entry.site).copied();
        let error = exit.map(|exit| exit.error.cast_signed()).filter(|&error| error != 0);
        let counter = |at: usize| logged.counters.as_ref().and_then(|all| all[at]);
        let Draft { bytes, peer, tag, comm, object, .. } = row;
        self.sink.call(
            #[inline(always)]
            || Call {
                rank,
                thread,
                call,
                function,
                start_ns,
                duration_ns,
                count,
                span_ns,
                bytes,
                peer,
                tag,
                comm,
                object,
                site,
                depth: logged.depth,
                error,
                cpu_ns: counter(0),
                context_switches: counter(1),
                instructions: counter(2),
                cycles: counter(3),
            },
        );
    }

    /// Returns the tracer's count of collectives, if it gave one.
    #[inline(always)]
    fn apply_tallies(&mut self, tallies: &[Marker], returned: bool) -> Option<u64> {
        let mut instance = None;
        for tally in tallies {
            match *tally {
                Marker::Tally { of: Tallied::Collectives, before, .. } => instance = Some(before),
                Marker::Tally { of, channel, before } if of == Tallied::Sends || returned => {
                    self.operations.traffic.tally(of, channel, before)
                }
                _ => {}
            }
        }
        instance
    }

    /// Fills in the columns that repeat the arguments.
    #[inline(always)]
    fn describe(&self, row: &mut Draft, arguments: Arguments, exit: Option<Exit>) {
        let (comm, peer) = match arguments {
            Arguments::Send { to: envelope, .. }
            | Arguments::SendReceive { to: envelope, .. }
            | Arguments::Receive { from: envelope } => {
                row.tag = Some(envelope.tag);
                (envelope.comm, envelope.peer)
            }
            Arguments::Collective { comm, root, .. } => {
                row.object = exit
                    .and_then(|exit| self.handles.objects.get(&u32::try_from(exit.made).ok()?))
                    .map(|object| object.0);
                (comm, root)
            }
            Arguments::Access { object, target, .. } => {
                let Some(&(id, comm)) = self.handles.objects.get(&object) else { return };
                row.object = Some(id);
                (comm, target)
            }
            Arguments::None | Arguments::Handles(_) | Arguments::ChangedList { .. } => return,
        };
        if let Some(comm) = self.handles.comms.get(&comm) {
            row.comm = Some(comm.id);
            row.peer = match peer {
                ANY => Some(rankscope_trace::rows::ANY),
                event::ROOT => Some(self.rank.0.cast_signed()),
                _ => comm.peer(peer).map(|rank| rank.0.cast_signed()),
            };
        }
    }
}
