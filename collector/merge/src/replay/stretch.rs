//! The replay of one stretch of a rank's log: what it takes over from the one before, and how it ends.

use std::collections::BTreeMap;
use std::io;

use rankscope_builder::Named;
use rankscope_builder::matching::{RankOperations, Spill};
use rankscope_rawlog::event::{Exit, Marker};
use rankscope_trace::Rank;
use rankscope_trace::rows::Partner;

use super::bytes::{BytesReader, CallBytes};
use super::details::Details;
use super::device::Devices;
use super::files::FileRows;
use super::operations::Operations;
use super::regions::Regions;
use super::{Half, RankFacts, RankReplay, Replayed, Sink, last_calls};
use crate::clock::HostClock;
use crate::identity::comms::LocalHandles;
use crate::identity::numbered::Numbered;
use crate::logs::{Item, ProcessLog};

#[derive(Clone, Default)]
pub struct Carried {
    /// Not in [`Half::Timeline`].
    pub operations: Option<Operations>,
    /// Written in [`Half::Traffic`]; the other half has read so many.
    pub bytes: Spill<CallBytes>,
    bytes_read: u64,
    pub regions: Regions,
    pub devices: Devices,
    /// The rows whose last thread has ended, and when.
    pub vacant: BTreeMap<u32, i64>,
    pub calls: u64,
    pub last_ticks: u64,
    pub facts: RankFacts,
}

impl Carried {
    pub fn at_start(&RankReplay { rank, log, half, .. }: &RankReplay) -> Self {
        let totals_until =
            log.defined.newest_totals().map(|ticks| log.defined.shutdown.unwrap_or(ticks));
        Self {
            operations: (half != Half::Timeline).then(|| Operations::new(rank, log)),
            last_ticks: log.process.anchor.ticks.max(totals_until.unwrap_or(0)),
            ..Self::default()
        }
    }
}

pub struct Replay<'a> {
    pub state: &'a mut Carried,
    pub rank: Rank,
    pub log: &'a ProcessLog,
    pub half: Half,
    pub clock: &'a HostClock,
    pub handles: &'a LocalHandles,
    pub functions: Numbered<Named>,
    pub sites: Numbered<u32>,
    pub sink: &'a mut Sink,
    pub files: FileRows<'a>,
    pub details: Details<'a>,
    pub bytes: Option<BytesReader<'a>>,
    /// Never, unless the log used up its share of the disk.
    pub totals_from: u64,
}

impl<'a> Replay<'a> {
    pub fn new(of: &RankReplay<'a>, state: &'a mut Carried, sink: &'a mut Sink) -> Self {
        let &RankReplay { run, rank, log, half, .. } = of;
        let handles = &run.comms.local[rank.index()];
        let sites: Numbered<_> = run.code.local_sites[rank.index()].iter().collect();
        state.facts.damaged |= log.damaged || sites.is_cut || handles.comms.is_cut;
        if let Some(operations) = &mut state.operations {
            operations.traffic.begin_stretch(handles, sink.spill.as_ref());
        }
        state.bytes.begin_stretch(sink.spill.as_ref());
        Self {
            bytes: of.bytes.map(|(list, file)| BytesReader::new(list, file, state.bytes_read)),
            state,
            rank,
            log,
            half,
            clock: run.clocks.of_rank(rank.index()),
            handles,
            functions: log.defined.functions.iter().collect(),
            sites,
            sink,
            files: FileRows::new(run, rank, log),
            details: Details::new(run, rank, log),
            totals_from: log.defined.totals_from.unwrap_or(u64::MAX),
        }
    }

    #[inline(always)]
    pub fn item(&mut self, thread: u32, (item, arguments, exit): (&Item, &[u64], Option<Exit>)) {
        self.state.last_ticks = self.state.last_ticks.max(item.ticks());
        if !self.state.vacant.is_empty() {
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
            &Item::Marker(Marker::Device(record), ticks)
                if ticks < self.totals_from && self.half != Half::Traffic =>
            {
                _ = self.state.devices.add(&self.details, thread, record, ticks)
            }
            Item::Marker(Marker::Lost, _) => self.state.facts.damaged = true,
            _ => {}
        }
    }

    pub fn end_stretch(self) -> io::Result<Replayed> {
        let operations = self.state.operations.as_mut().map(|all| all.traffic.end_stretch());
        self.conclude(RankFacts::default(), operations.transpose()?)
    }

    fn conclude(
        self,
        facts: RankFacts,
        operations: Option<RankOperations>,
    ) -> io::Result<Replayed> {
        self.state.bytes_read = self.bytes.map_or(Ok(0), BytesReader::into_position)?;
        let bytes = self.state.bytes.end_stretch()?.remove(&0).unwrap_or_default();
        Ok(Replayed { facts, operations: operations.unwrap_or_default(), bytes })
    }

    /// Ends the last stretch.
    pub fn finish(mut self) -> io::Result<Replayed> {
        let (log, clock, damaged) = (self.log, self.clock, self.state.facts.damaged);
        log.defined.totals_from.inspect(|_| self.change_to_totals());
        let alive_until = match &log.defined.stopped {
            Some(stopped) => stopped.ticks,
            None if damaged || log.defined.shutdown.is_some() => 0,
            None => log.last_anchor().ticks,
        };
        let to_ns =
            clock.ns(self.state.last_ticks.max(alive_until)).max(self.state.devices.last_ns);
        self.state.regions.resume(to_ns, self.sink);
        self.state.regions.end_all(None, self.sink);
        while let Some((&thread, _)) = self.state.vacant.first_key_value() {
            self.end_vacancy(thread, None);
        }
        let from_ns = clock.ns(log.kept_from.unwrap_or(log.process.anchor.ticks));
        let mut facts = RankFacts {
            from_ns,
            device: std::mem::take(&mut self.state.devices).finish(from_ns, self.sink),
            to_ns,
            misnested_regions: self.state.regions.misnested > 0
                && log.kept_from.is_none()
                && !damaged,
            ..std::mem::take(&mut self.state.facts)
        };
        let Some(mut operations) = self.state.operations.take() else {
            return self.conclude(facts, None);
        };
        operations.report_open(self.handles, self.sink);
        self.write_neighbours();
        facts.outside = operations.traffic.outside;
        let is_cut =
            log.defined.stopped.is_some() || log.defined.totals_from.or(log.unsaved_ns()).is_some();
        let to_the_end = !damaged && !log.running && !is_cut;
        self.conclude(facts, Some(operations.traffic.finish(to_the_end, log.kept_from)?))
    }

    /// To all that needs single calls, the rest of the run is a pause.
    fn change_to_totals(&mut self) {
        let ns = self.clock.ns(self.totals_from);
        self.state.operations.iter_mut().for_each(|operations| operations.lose_track(self.sink));
        self.state.regions.resume(ns, self.sink);
        self.state.regions.pause(self.rank, ns, self.sink);
        self.state.regions.end_all(Some(ns), self.sink);
        if self.log.defined.shutdown.is_none() {
            let (calls, ended) = last_calls::of(self.log, self.totals_from);
            self.state.vacant =
                ended.into_iter().map(|(thread, at)| (thread, self.clock.ns(at))).collect();
            for last in calls {
                if let Some(&function) = self.functions.get(&last.call.entry.function.into()) {
                    let exit = last.has_returned.then(Exit::default);
                    self.call(last.thread, function, &last.call, &last.arguments, exit);
                }
            }
        }
    }

    pub(super) fn lose_track(&mut self) {
        self.state.facts.damaged = true;
        self.state.operations.iter_mut().for_each(|operations| operations.lose_track(self.sink));
        self.state.regions.end_all(None, self.sink);
    }

    fn write_neighbours(&mut self) {
        for near in &self.log.defined.neighbours {
            let Some(comm) = self.handles.comms.get(&near.comm) else { continue };
            for (outgoing, ranks) in [(false, &near.sources), (true, &near.destinations)] {
                let peers = ranks.iter().filter_map(|&rank| comm.peer(rank));
                let (rank, comm) = (self.rank, Some(comm.id));
                let rows = peers.map(|peer| Partner { rank, comm, call: None, outgoing, peer });
                self.sink.write_traffic(|tables| tables.partners.extend(rows));
            }
        }
    }
}
