//! Turns each of a rank's calls and markers into rows.

use std::collections::BTreeMap;
use std::io;

use rankscope_builder::Named;
use rankscope_builder::device::DeviceFacts;
use rankscope_builder::matching::{NONE, RankOperations, SpillFile};
use rankscope_builder::region::{begun, ended, of_openmp, of_tracer};
use rankscope_calls::Class;
use rankscope_rawlog::event::{Arguments, Exit, Gauge, Marker, ROOT, Scope, Tallied};
use rankscope_trace::rows::{Call, CpuWait, Partner, Region, State, StateSource, WindowCall};
use rankscope_trace::{LastSample, Name, Rank};
use serde::{Deserialize, Serialize};

use super::details::Details;
use super::device::Devices;
use super::files::FileRows;
use super::last_calls;
use super::operations::{Columns, CurrentCall, Operations};
use super::regions::Regions;
use super::sink::Sink;
use super::traffic::Moment;
use crate::clock::HostClock;
use crate::identity::comms::LocalHandles;
use crate::identity::numbered::Numbered;
use crate::logs::{Item, LoggedCall, ProcessLog};
use crate::run::Run;

/// What only the events can tell about a rank.
#[derive(Default, Serialize, Deserialize)]
pub struct RankFacts {
    pub threads: u32,
    pub from_ns: i64,
    pub to_ns: i64,
    pub damaged: bool,
    /// Sends and receives whose other end is a process outside the trace.
    pub outside: u64,
    pub misnested_regions: bool,
    pub filtered: bool,
    /// By a filter or a pause.
    pub hid_calls: bool,
    pub last_samples: Vec<LastSample>,
    pub device: DeviceFacts,
}

pub struct Replay<'a> {
    rank: Rank,
    log: &'a ProcessLog,
    clock: &'a HostClock,
    handles: &'a LocalHandles,
    functions: Numbered<Named>,
    sites: Numbered<u32>,
    sink: &'a mut Sink,
    operations: Operations<'a>,
    regions: Regions,
    files: FileRows<'a>,
    devices: Devices<'a>,
    details: Details<'a>,
    /// The rows whose last thread has ended, and when.
    vacant: BTreeMap<u32, i64>,
    calls: u64,
    last_ticks: u64,
    /// Never, unless the log used up its share of the disk.
    totals_from: u64,
    facts: RankFacts,
}

impl<'a> Replay<'a> {
    pub fn new(
        run: &'a Run,
        rank: Rank,
        log: &'a ProcessLog,
        spill: &'a SpillFile,
        sink: &'a mut Sink,
    ) -> Self {
        let handles = &run.comms.local[rank.index()];
        let totals_until =
            log.defined.newest_totals().map(|ticks| log.defined.shutdown.unwrap_or(ticks));
        let sites: Numbered<_> = run.code.local_sites[rank.index()].iter().collect();
        let damaged = log.damaged || sites.is_cut || handles.comms.is_cut;
        Self {
            rank,
            log,
            clock: run.clocks.of_rank(rank.index()),
            handles,
            functions: log.defined.functions.iter().collect(),
            sites,
            sink,
            operations: Operations::new(
                rank,
                run.clocks.host_of(rank.index()),
                handles,
                spill,
                log,
                Details::new(run, rank, log),
            ),
            regions: Regions::default(),
            files: FileRows::new(run, rank, log),
            devices: Devices::new(run, rank, log),
            details: Details::new(run, rank, log),
            vacant: BTreeMap::new(),
            calls: 0,
            last_ticks: log.process.anchor.ticks.max(totals_until.unwrap_or(0)),
            totals_from: log.defined.totals_from.unwrap_or(u64::MAX),
            facts: RankFacts { damaged, ..RankFacts::default() },
        }
    }

    #[inline(always)]
    pub fn item(&mut self, thread: u32, (item, arguments, exit): (&Item, &[u64], Option<Exit>)) {
        self.last_ticks = self.last_ticks.max(item.ticks());
        if !self.vacant.is_empty() {
            self.end_vacancy(thread, Some(self.clock.ns(item.ticks())));
        }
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

    /// Of a thread that only uses files, or of the GPUs, which has no part in any matching.
    pub fn file_only_item(&mut self, thread: u32, item: &Item) {
        match item {
            Item::Marker(Marker::File(_), _) => self.item(thread, (item, &[], None)),
            // It is logged long after it was done, and so must not lengthen the run.
            &Item::Marker(Marker::Device(record), ticks) if ticks < self.totals_from => {
                _ = self.devices.add(thread, record, ticks)
            }
            Item::Marker(Marker::Lost, _) => self.facts.damaged = true,
            _ => {}
        }
    }

    pub fn finish(mut self) -> io::Result<(RankFacts, RankOperations)> {
        let (log, clock, damaged) = (self.log, self.clock, self.facts.damaged);
        log.defined.totals_from.inspect(|_| self.change_to_totals());
        let alive_until = match &log.defined.stopped {
            Some(stopped) => stopped.ticks,
            None if damaged || log.defined.shutdown.is_some() => 0,
            None => log.last_anchor().ticks,
        };
        let to_ns = clock.ns(self.last_ticks.max(alive_until)).max(self.devices.last_ns);
        self.regions.resume(to_ns, self.sink);
        self.regions.end_all(None, self.sink);
        while let Some((&thread, _)) = self.vacant.first_key_value() {
            self.end_vacancy(thread, None);
        }
        self.operations.report_open(self.sink);
        self.write_neighbours();
        let from_ns = clock.ns(log.kept_from.unwrap_or(log.process.anchor.ticks));
        let facts = RankFacts {
            from_ns,
            device: self.devices.finish(from_ns, self.sink),
            to_ns,
            outside: self.operations.traffic.outside,
            misnested_regions: self.regions.misnested > 0 && log.kept_from.is_none() && !damaged,
            ..self.facts
        };
        let is_cut =
            log.defined.stopped.is_some() || log.defined.totals_from.or(log.unsaved_ns()).is_some();
        let to_the_end = !damaged && !log.running && !is_cut;
        let kept_from_ns = log.kept_from.map(|ticks| clock.ns(ticks));
        Ok((facts, self.operations.traffic.finish(to_the_end, kept_from_ns)?))
    }

    /// To all that needs single calls, the rest of the run is a pause.
    fn change_to_totals(&mut self) {
        let ns = self.clock.ns(self.totals_from);
        self.operations.lose_track(self.sink);
        self.regions.resume(ns, self.sink);
        self.regions.pause(self.rank, ns, self.sink);
        self.regions.end_all(Some(ns), self.sink);
        if self.log.defined.shutdown.is_none() {
            let (calls, ended) = last_calls::of(self.log, self.totals_from);
            self.vacant =
                ended.into_iter().map(|(thread, at)| (thread, self.clock.ns(at))).collect();
            for last in calls {
                if let Some(&function) = self.functions.get(&last.call.entry.function.into()) {
                    let exit = last.has_returned.then(Exit::default);
                    self.call(last.thread, function, &last.call, &last.arguments, exit);
                }
            }
        }
    }

    #[inline(never)]
    fn end_vacancy(&mut self, thread: u32, end_ns: Option<i64>) {
        if let Some(start_ns) = self.vacant.remove(&thread) {
            let row = begun(self.rank, thread, of_tracer(Region::ENDED), start_ns);
            self.sink.write(|tables| tables.regions.push(ended(row, end_ns)));
        }
    }

    fn lose_track(&mut self) {
        self.facts.damaged = true;
        self.operations.lose_track(self.sink);
        self.regions.end_all(None, self.sink);
    }

    fn write_neighbours(&mut self) {
        for near in &self.log.defined.neighbours {
            let Some(comm) = self.handles.comms.get(&near.comm) else { continue };
            for (outgoing, ranks) in [(false, &near.sources), (true, &near.destinations)] {
                let peers = ranks.iter().filter_map(|&rank| comm.peer(rank));
                let (rank, comm) = (self.rank, Some(comm.id));
                let rows = peers.map(|peer| Partner { rank, comm, call: None, outgoing, peer });
                self.sink.write(|tables| tables.partners.extend(rows));
            }
        }
    }

    #[inline(never)]
    fn marker(&mut self, thread: u32, marker: Marker, ticks: u64) {
        let rank = self.rank;
        let time_ns = self.clock.ns(ticks);
        match marker {
            Marker::Enter { scope, key, site } => {
                let row = begun(rank, thread, self.kind_and_name(scope, key), time_ns);
                let site = self.sites.get(&site).copied();
                self.regions.take_turns(thread, scope, time_ns, self.sink);
                self.regions.enter((scope, key), Region { site, ..row });
            }
            Marker::Leave { scope, key } => {
                self.regions.leave(thread, (scope, key), time_ns, self.sink)
            }
            Marker::Join { team } => self.regions.join(team, time_ns, self.sink),
            Marker::Flushed { ticks: spent } | Marker::Forked { ticks: spent } => {
                let name = match marker {
                    Marker::Forked { .. } => of_openmp(Region::FORK),
                    _ => of_tracer(Region::FLUSH),
                };
                let row = begun(rank, thread, name, self.clock.ns(ticks.saturating_sub(spent)));
                self.sink.write(|tables| tables.regions.push(ended(row, Some(time_ns))));
            }
            Marker::Paused(true) => self.regions.pause(rank, time_ns, self.sink),
            Marker::Paused(false) => self.regions.resume(time_ns, self.sink),
            Marker::State { peruse, gauge, value } => {
                let name = Name::from(match gauge {
                    Gauge::PostedQueue => State::POSTED_QUEUE,
                    Gauge::UnexpectedQueue => State::UNEXPECTED_QUEUE,
                    Gauge::ActiveRequests => State::ACTIVE_REQUESTS,
                    Gauge::Transfers => State::TRANSFERS,
                });
                let source = if peruse { StateSource::Peruse } else { StateSource::MpiT };
                let row = State { rank, thread, time_ns, source, name, value };
                self.sink.write(|tables| tables.states.push(row));
            }
            Marker::CpuWait { ns, ticks: all, last_ticks } => {
                let [all_ns, last_ns] = [all, last_ticks]
                    .map(|back| time_ns - self.clock.ns(ticks.saturating_sub(back)));
                let waited_ns = all_ns.min(ns.try_into().unwrap_or(i64::MAX));
                // Where one step takes most of the time, the wait is what made it so long.
                let duration_ns =
                    if last_ns > all_ns / 2 { last_ns.max(waited_ns).min(all_ns) } else { all_ns };
                let start_ns = time_ns - duration_ns;
                let row = CpuWait { rank, thread, start_ns, duration_ns, waited_ns };
                self.sink.write(|tables| tables.cpu_waits.push(row));
            }
            Marker::Ended => {
                self.regions.end_thread(thread, time_ns, self.sink);
                self.operations.end_thread(thread);
                self.vacant.insert(thread, time_ns);
            }
            Marker::File(access) => {
                let row = self.files.row(thread, &access, ticks);
                let last_return = ticks
                    .saturating_sub(access.first_ticks)
                    .saturating_add(access.amounts.span_ticks);
                self.last_ticks = self.last_ticks.max(last_return);
                self.sink.write(|tables| tables.io.extend(row));
            }
            Marker::Range { name, ticks: length } => {
                let start_ns = self.clock.ns(ticks.saturating_sub(length));
                let row =
                    begun(rank, thread, self.kind_and_name(Scope::User, name.into()), start_ns);
                self.sink.write(|tables| tables.regions.push(ended(row, Some(time_ns))));
            }
            Marker::Device(record) => _ = self.devices.add(thread, record, ticks),
            Marker::Touch(touch) => {
                let function = touch.function.and_then(|id| self.functions.get(&id.into()));
                let row = self.details.window_access(&touch, function);
                self.sink.write(|tables| tables.window_accesses.extend(row));
            }
            Marker::Lost => self.lose_track(),
            // The cursor has folded these into their calls.
            Marker::Abandoned | Marker::Counters(_) | Marker::Tally { .. } => {}
        }
    }

    fn kind_and_name(&self, scope: Scope, key: u64) -> (Name, Name) {
        match scope {
            Scope::User => {
                let name = self.log.defined.region_names.get(&(key as u32));
                (Region::USER.into(), name.copied().unwrap_or_default())
            }
            Scope::Parallel => of_openmp(Region::PARALLEL),
            Scope::Barrier => of_openmp(Region::BARRIER),
            Scope::Critical => of_openmp(Region::CRITICAL),
            Scope::Taskwait => of_openmp(Region::TASKWAIT),
            Scope::Task => of_openmp(Region::TASK),
        }
    }

    #[inline(always)]
    fn call(
        &mut self,
        thread: u32,
        named: Named,
        logged: &LoggedCall,
        words: &[u64],
        exit: Option<Exit>,
    ) {
        let (start_ns, end_ns) = (self.clock.ns(logged.start), self.clock.ns(logged.end));
        let call = if logged.entry.hidden { NONE } else { self.calls };
        let end = exit.map_or(u64::MAX, |_| logged.end);
        let at = &Moment { thread, call, start: logged.start, end, start_ns, end_ns };
        let (mut duration_ns, mut count, mut span_ns) = (exit.map(|_| end_ns - start_ns), 1, None);
        self.last_ticks = self.last_ticks.max(logged.end);
        if let Some((more, inside, last_return)) = logged.folded {
            let all_ns = self.clock.ns(last_return) - start_ns;
            let inside_ns = end_ns - start_ns + self.clock.length_ns(inside.into()) as i64;
            (duration_ns, span_ns) = (Some(inside_ns.min(all_ns)), Some(all_ns));
            count += u64::from(more);
            self.last_ticks = self.last_ticks.max(last_return);
        }
        let columns = &mut Columns::default();
        if let Some(function) = named.known {
            let instance = self.apply_tallies(&logged.tallies, exit.is_some());
            let arguments = Arguments::decode(function.class, words);
            let made = exit.filter(|_| matches!(function.class, Class::NewObject(_)));
            self.describe(columns, arguments, made.map(|exit| exit.made));
            if logged.start < self.totals_from {
                let current =
                    &mut CurrentCall { named, function, words, at, exit, columns, sink: self.sink };
                self.operations.perform(current, arguments, instance);
            }
        }
        if logged.entry.hidden {
            self.facts.filtered |= !self.regions.is_paused();
            self.facts.hid_calls = true;
            return;
        }
        self.calls += 1;
        let Some(tables) = &mut self.sink.tables else { return };
        let site = self.sites.get(&logged.entry.site).copied();
        let error = exit.map(|exit| exit.error.cast_signed()).filter(|&error| error != 0);
        let counter = |at: usize| logged.counters.as_ref().and_then(|all| all[at]);
        let (rank, Columns { bytes, peer, tag, comm, object }) = (self.rank, *columns);
        if let (Some(object), Some(function)) = (object, named.known) {
            let target = peer.and_then(|peer| peer.try_into().ok()).map(Rank);
            let row = WindowCall {
                rank,
                thread,
                call,
                function: named.name,
                object,
                target,
                ..<_>::default()
            };
            tables.window_calls.extend(self.details.window_call(row, function, words, exit));
        }
        tables.calls.push_with(
            #[inline(always)]
            || Call {
                rank,
                thread,
                call,
                function: named.name,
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
