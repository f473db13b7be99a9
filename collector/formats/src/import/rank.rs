//! Builds one rank's rows. Its reader goes through all of its threads in the order of time.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rankscope_builder::device::DeviceRows;
use rankscope_builder::matching::{RankOperations, SpillFile};
use rankscope_builder::{RowCounts, region};
use rankscope_calls::Class;
use rankscope_trace::rows::{DeviceEvent, Frame, Region, Sample, State, StateSource};
use rankscope_trace::{Name, Rank, Stream, TraceError, TraceWriter};
use rustc_hash::FxHashSet;

use super::calls::{CallDraft, Calls};
use super::collectives::{self, Begun, CollectiveArguments, During};
use super::describe::RankFacts;
use super::samples::{Gaps, Paths, SeenPaths};
use super::sites::{SeenSites, Sites};
use super::traffic::Traffic;
use crate::sorter::{Batch, Sorter};

/// What all ranks leave for the tables that are written last.
pub struct Scratch {
    pub dir: PathBuf,
    pub spill: Arc<SpillFile>,
    pub collectives: Sorter,
    pub sites: Sites,
    pub paths: Paths,
}

impl Scratch {
    pub fn create_in(dir: &Path) -> Result<Self, TraceError> {
        let collectives = Sorter::create_in(dir)?;
        let spill = SpillFile::create_in(dir).map_err(|cause| TraceError::write(dir, cause))?;
        let (sites, paths) = Default::default();
        Ok(Self { dir: dir.to_owned(), spill: spill.into(), collectives, sites, paths })
    }
}

#[derive(Default)]
pub struct BuiltPart {
    pub ranks: Vec<(RankFacts, RankOperations)>,
    pub functions: FxHashSet<Name>,
    pub rows: RowCounts,
}

/// Writes the files of some consecutive ranks.
pub struct PartBuilder<'s> {
    scratch: &'s Scratch,
    tables: TraceWriter,
    collectives: Batch,
    paths: SeenPaths<'s>,
    built: BuiltPart,
}

impl<'s> PartBuilder<'s> {
    pub fn new(scratch: &'s Scratch, part: usize) -> Self {
        let tables = TraceWriter::new(&scratch.dir, part);
        let paths = SeenPaths(&scratch.paths, Default::default());
        Self { scratch, tables, collectives: Batch::default(), paths, built: BuiltPart::default() }
    }

    pub fn rank<'a>(&'a mut self, rank: Rank, threads: u32) -> RankBuilder<'a, 's> {
        RankBuilder {
            rank,
            facts: RankFacts::default(),
            calls: Calls::new(rank, threads),
            traffic: Traffic::new(&self.scratch.spill),
            sites: SeenSites(&self.scratch.sites, Default::default()),
            gaps: BTreeMap::new(),
            device: DeviceRows::default(),
            part: self,
        }
    }

    pub fn finish(mut self) -> Result<BuiltPart, TraceError> {
        self.scratch.collectives.add(&mut self.collectives)?;
        self.tables.finish(&mut self.built.rows)?;
        Ok(self.built)
    }
}

/// A rank has one series of each name, so each further thread's is named apart.
pub fn series_name(name: &str, thread: u32) -> Name {
    let suffix = format!(", thread {thread}");
    let is_distinct = thread == 0 || name.ends_with(&suffix);
    if is_distinct { name.into() } else { format!("{name}{suffix}").into() }
}

pub struct RankBuilder<'a, 's> {
    pub rank: Rank,
    pub facts: RankFacts,
    pub calls: Calls,
    pub traffic: Traffic,
    pub sites: SeenSites<'s>,
    /// By thread.
    gaps: BTreeMap<u32, Gaps>,
    device: DeviceRows,
    part: &'a mut PartBuilder<'s>,
}

impl RankBuilder<'_, '_> {
    /// Nothing more will be said of earlier times.
    #[inline]
    pub fn advance(&mut self, time_ns: i64) -> Result<(), TraceError> {
        while let Some(call) = self.calls.take_first(Some(time_ns)) {
            self.write(call)?;
        }
        Ok(())
    }

    #[inline]
    pub fn region(&mut self, begun: Region, end_ns: Option<i64>) {
        self.facts.see_thread(begun.thread);
        self.facts.is_paused |= begun.kind == Region::TRACER && begun.name == Region::PAUSED;
        self.facts.has_activity |= begun.kind != Region::TRACER;
        if begun.kind == Region::STATE {
            self.facts.states.insert(begun.name);
        }
        self.part.tables.regions.push(region::ended(begun, end_ns));
    }

    #[inline]
    pub fn value(&mut self, thread: u32, time_ns: i64, name: Name, value: i64) {
        self.facts.see_thread(thread);
        self.facts.has_values = true;
        let source = StateSource::Imported;
        self.part.tables.states.push(State {
            rank: self.rank,
            thread,
            time_ns,
            source,
            name,
            value,
        });
    }

    /// Work has a stream, and a call has none.
    pub fn device(&mut self, row: DeviceEvent, stream: Option<Stream>, end_ns: i64) {
        let row =
            DeviceEvent { rank: self.rank, duration_ns: (end_ns - row.start_ns).max(0), ..row };
        self.facts.has_activity = true;
        match stream {
            Some(stream) => self.device.add_work(stream, row),
            None => {
                self.facts.see_thread(row.thread);
                self.device.add_call(row);
            }
        }
    }

    /// One sample of a running thread, yet without a duration. `key` stands for `path` on all ranks.
    pub fn new_sample(
        &mut self,
        (thread, time_ns): (u32, i64),
        key: &[u64],
        path: impl FnOnce() -> Vec<Frame>,
    ) -> Sample {
        self.facts.sampled_threads = self.facts.sampled_threads.max(thread + 1);
        let frame = self.part.paths.number(key, path);
        Sample { rank: self.rank, thread, time_ns, frame, count: 1, ..Sample::default() }
    }

    pub fn sample(&mut self, sample: Sample) {
        self.part.tables.samples.push(sample);
    }

    /// Its duration is estimated by a clock that runs while the thread can be sampled.
    pub fn unweighed_sample(&mut self, sample: Sample, clock_ns: i64) {
        self.facts.unweighed_samples += 1;
        let gaps = self.gaps.entry(sample.thread).or_default();
        self.part.tables.samples.extend(gaps.weigh(sample, clock_ns));
    }

    /// Its call may be written already.
    pub fn collective(
        &mut self,
        begun: Begun,
        arguments: CollectiveArguments,
        done_call: Option<u64>,
        during: Option<During>,
    ) -> Result<(), TraceError> {
        self.facts.numbers_collectives |= begun.instance.is_some();
        let batch = &mut self.part.collectives;
        collectives::store((self.rank, begun), arguments, done_call, during, batch);
        self.part.scratch.collectives.add_if_full(batch)
    }

    #[inline]
    fn write(&mut self, call: CallDraft) -> Result<(), TraceError> {
        let CallDraft { mut row, function, sent, received, .. } = call;
        let end_ns = call.end_ns.filter(|_| !call.told.is_unfinished);
        let length_ns = end_ns.map(|end_ns| end_ns - row.start_ns);
        (row.duration_ns, row.span_ns) = match call.told.inside_ns.zip(length_ns) {
            Some((inside_ns, span_ns)) => (Some(inside_ns.min(span_ns)), Some(span_ns)),
            None => (length_ns, None),
        };
        let mut bytes = [row.bytes, sent.unwrap_or(0), received.unwrap_or(0)];
        match (call.collective, function.class()) {
            (Some(mut arguments), _) if function.is_collective() => {
                bytes = [row.bytes, arguments.bytes_sent, arguments.bytes_received];
                row.comm = Some(arguments.comm);
                row.peer = row.peer.or(arguments.root.map(|root| root.0.cast_signed()));
                arguments.root = row.peer.and_then(|root| root.try_into().ok()).map(Rank);
                self.facts.uncompleted_collectives += u64::from(function.is_nonblocking());
                let done_ns = end_ns.filter(|_| !function.is_nonblocking());
                let during = done_ns.map(|end_ns| (row.start_ns, end_ns));
                self.collective(call.begun(), arguments, during.map(|_| row.call), during)?;
            }
            (_, Some(Class::Collective(_))) if function.is_collective() => {
                let is_done = end_ns.is_some() && !function.is_nonblocking();
                self.facts.collectives_without_comm += u64::from(is_done);
            }
            (_, Some(Class::SendReceive)) if sent.or(received).is_none() && row.tag.is_none() => {
                self.facts.sendrecvs_without_message += 1;
            }
            (_, Some(Class::Init)) => self.facts.init_ns = self.facts.init_ns.or(end_ns),
            (_, Some(Class::Finalize)) => self.facts.finalize_ns = end_ns.map(|_| row.start_ns),
            _ => {}
        }
        row.bytes = bytes.into_iter().find(|&bytes| bytes > 0).unwrap_or(0);
        self.facts.see_thread(row.thread);
        self.facts.is_filtered |= call.told.is_filtered;
        self.part.built.functions.insert(row.function);
        self.part.tables.calls.push(row);
        Ok(())
    }

    pub fn finish(mut self) -> Result<(), TraceError> {
        while let Some(call) = self.calls.take_first(None) {
            self.write(call)?;
        }
        self.part.tables.samples.extend(self.gaps.values().filter_map(|gaps| gaps.first));
        self.facts.device = self.device.finish(|row| self.part.tables.device.push(row));
        self.facts.has_calls = self.calls.entered() > 0;
        self.facts.has_activity |= self.facts.has_calls;
        let operations = self.traffic.finish(&mut self.facts);
        let operations =
            operations.map_err(|cause| TraceError::write(&self.part.scratch.dir, cause))?;
        self.part.built.ranks.push((self.facts, operations));
        Ok(())
    }
}
