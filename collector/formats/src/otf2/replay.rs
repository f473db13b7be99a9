//! Turns one rank's records, in the order of time, into its calls, messages, regions and values.

use std::sync::OnceLock;

use rankscope_builder::region::{begun, is_task_or_wait, of_tracer};
use rankscope_trace::rows::{DeviceEvent, Region};
use rankscope_trace::{Name, Rank, TraceError};
use rustc_hash::{FxHashMap, FxHashSet};

use super::catalogue::{Attribute, Catalogue, Meaning};
use super::definitions::{Operation, Record, Transfer};
use super::numbers::{ROOT_IS_SELF, UNDEFINED};
use super::paths::{self, NO_SITE, SiteKey};
use crate::extras::SampleExtra;
use crate::import::{
    Begun, CollectiveArguments, Counter, Envelope, MOST_NESTED, RankBuilder, RankFacts, series_name,
};

/// What any rank may find out about the whole run.
#[derive(Default)]
pub struct Discovered {
    pub program: OnceLock<u32>,
    pub collective_bytes: OnceLock<()>,
}

#[derive(Clone)]
struct Frame {
    id: u32,
    is_call: bool,
    region: Option<Region>,
    device: Option<DeviceEvent>,
    site: SiteKey,
}

/// The location that a metric was read on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Recorder {
    Thread(u32),
    /// It holds only metrics, such as a node's power.
    Metrics {
        id: u64,
        name: u32,
    },
}

/// A recorder, a metric and a member of that.
type SeriesKey = (Recorder, u32, u8);

struct Series {
    name: Name,
    counter: Option<Counter>,
    /// The last reading, and its time.
    last: Option<(i64, i64)>,
}

pub struct Replay<'a, 's> {
    catalogue: &'a Catalogue,
    discovered: &'a Discovered,
    pub builder: RankBuilder<'a, 's>,
    /// By thread, the innermost last.
    frames: Vec<Vec<Frame>>,
    series: FxHashMap<SeriesKey, Series>,
    series_names: FxHashSet<Name>,
    /// By request.
    collectives: FxHashMap<u64, Begun>,
    pause: Option<Region>,
    /// What attributes say of the sample that follows them.
    sample_extras: Vec<(SampleExtra, u64)>,
    sample_path: Option<u32>,
}

impl<'a, 's> Replay<'a, 's> {
    pub fn new(
        catalogue: &'a Catalogue,
        discovered: &'a Discovered,
        builder: RankBuilder<'a, 's>,
    ) -> Self {
        let frames = vec![Vec::new(); catalogue.locations[builder.rank.index()].len()];
        let (series, series_names, collectives) = Default::default();
        Self {
            catalogue,
            discovered,
            builder,
            frames,
            series,
            series_names,
            collectives,
            pause: None,
            sample_extras: Vec::new(),
            sample_path: None,
        }
    }

    #[inline]
    pub fn add(&mut self, thread: u32, time_ns: i64, record: Record) -> Result<(), TraceError> {
        self.builder.advance(time_ns)?;
        let RankBuilder { rank, facts, calls, traffic, .. } = &mut self.builder;
        facts.extent_ns.get_or_insert((time_ns, time_ns)).1 = time_ns;
        let call = calls.innermost(thread);
        match record {
            Record::Begin(name) => _ = self.discovered.program.set(name),
            Record::Enter(id) => self.enter(thread, time_ns, id),
            Record::EnterContext { context, .. } => self.enter_context(thread, time_ns, context),
            Record::LeaveContext(context) => {
                self.leave_region(thread, time_ns, self.region_of(context))
            }
            Record::SampleAttribute { id, value, .. } => match self.catalogue.attributes.get(&id) {
                Some(&Attribute::OfSample(extra)) => self.sample_extras.push((extra, value)),
                Some(Attribute::Path) => self.sample_path = Some(value as u32),
                _ => {}
            },
            Record::Sample { context, generator, .. } => {
                self.sample(thread, time_ns, context, generator)
            }
            Record::Attribute { id, value, .. } => self.attribute(thread, id, value),
            Record::Leave(id) => self.leave_region(thread, time_ns, id),
            Record::Send(to, request) => match envelope(self.catalogue, *rank, to, facts) {
                Some(to) => traffic.send(call, time_ns, to, request),
                None => facts.unknown_peers += 1,
            },
            Record::SendDone(request) => traffic.end_send(call, request),
            Record::Post(request) => traffic.post(call, time_ns, request, None),
            Record::Receive(from, request) => match envelope(self.catalogue, *rank, from, facts) {
                Some(from) => traffic.receive(call, time_ns, from, request),
                None => facts.unknown_peers += 1,
            },
            Record::Cancelled(request) => traffic.cancel(request),
            Record::CollectiveBegin(request) => {
                self.collectives.extend(request.zip(call.map(|call| call.begun())))
            }
            Record::CollectiveEnd(operation, request) => {
                self.collective(thread, operation, request)?
            }
            Record::Metric { metric, member, value } => {
                _ = self.metric((Recorder::Thread(thread), metric, member), time_ns, value)
            }
            Record::Measuring(false) => {
                self.pause.get_or_insert(begun(*rank, 0, of_tracer(Region::PAUSED), time_ns));
                while self.builder.calls.innermost(thread).is_some() {
                    self.leave(thread, Some(time_ns), false);
                }
            }
            Record::Measuring(true) => self.resume(Some(time_ns)),
            Record::Flush { end_tick } => {
                let flush = begun(*rank, thread, of_tracer(Region::FLUSH), time_ns);
                self.builder.region(flush, self.catalogue.ns(end_tick));
            }
            Record::End | Record::CopyBegin { .. } | Record::CopyEnd => {}
        }
        Ok(())
    }

    #[inline]
    fn enter(&mut self, thread: u32, start_ns: i64, id: u32) {
        let is_foreign = !self.catalogue.is_own;
        let frames = &mut self.frames[thread as usize];
        let mut frame = Frame { id, is_call: false, region: None, device: None, site: NO_SITE };
        let around = frames
            .last()
            .filter(|outer| is_foreign && outer.region.is_some_and(|row| row.kind == Region::USER));
        let around = around.map(|outer| outer.id.into());
        match self.catalogue.regions.get(&id).map_or(Meaning::Nothing, |region| region.meaning) {
            Meaning::Call(function) => {
                frame.site[2] = around.unwrap_or(frame.site[2]);
                frame.is_call = true;
                self.builder.calls.enter(thread, start_ns, function);
            }
            Meaning::Region(names @ (kind, _)) => {
                if is_foreign && kind == Region::OPENMP {
                    frame.site[2] = id.into();
                }
                let region = begun(self.builder.rank, thread, names, start_ns);
                if let Some(Frame { region: Some(outer), site, .. }) =
                    interrupted_by(&region, frames)
                {
                    let site = (*site != NO_SITE).then(|| self.builder.sites.number(site));
                    self.builder.region(Region { site, ..*outer }, Some(start_ns));
                }
                frame.region = Some(region);
            }
            Meaning::CriticalBody => {
                if let Some(around) = frames.last_mut()
                    && let Some(wait) = around.region.take_if(|wait| wait.name == Region::CRITICAL)
                {
                    self.builder.region(wait, Some(start_ns));
                }
            }
            // One inside another, or inside MPI, is part of that.
            Meaning::DeviceCall(_)
                if frames
                    .iter()
                    .rev()
                    .take(MOST_NESTED)
                    .any(|outer| outer.is_call || outer.device.is_some()) => {}
            Meaning::DeviceCall(kind) => {
                let name = self.catalogue.regions[&id].name;
                frame.device = Some(DeviceEvent { thread, kind, name, start_ns, ..<_>::default() });
                frame.site[2] = around.unwrap_or(frame.site[2]);
            }
            Meaning::Nothing => {}
        }
        frames.push(frame);
    }

    fn region_of(&self, context: u32) -> u32 {
        self.catalogue.contexts.get(&context).map_or(UNDEFINED, |context| context.region)
    }

    fn enter_context(&mut self, thread: u32, start_ns: i64, context: u32) {
        self.enter(thread, start_ns, self.region_of(context));
        if let Some(frame) = self.frames[thread as usize].last_mut().filter(|frame| frame.is_call)
            && let Some(parent) = self.catalogue.contexts.get(&context).map(|own| own.parent)
            && paths::callers(self.catalogue, parent).next().is_some()
        {
            frame.site[3] = parent.into();
        }
    }

    fn sample(&mut self, thread: u32, time_ns: i64, context: u32, generator: u32) {
        let context = self.sample_path.take().unwrap_or(context);
        let path = || paths::sampled(self.catalogue, context);
        let mut sample = self.builder.new_sample((thread, time_ns), &[context.into()], path);
        let period_ns = self.catalogue.periods_ns.get(&generator);
        if period_ns.is_none() && self.sample_extras.is_empty() {
            return self.builder.unweighed_sample(sample, time_ns);
        }
        sample.duration_ns = period_ns.copied().unwrap_or(0);
        self.sample_extras.drain(..).for_each(|(extra, value)| extra.set(&mut sample, value));
        self.builder.sample(sample);
    }

    /// Also ends what is still open inside it.
    #[inline]
    fn leave_region(&mut self, thread: u32, time_ns: i64, id: u32) {
        let open = &self.frames[thread as usize];
        let inside = open.iter().rev().take(MOST_NESTED).position(|frame| frame.id == id);
        let ended = inside.map_or(0, |inside| inside + 1);
        self.builder.facts.is_nested_too_deep |= ended == 0 && open.len() > MOST_NESTED;
        (0..ended).rev().for_each(|left| self.leave(thread, Some(time_ns), left == 0));
    }

    #[inline]
    fn attribute(&mut self, thread: u32, id: u32, value: u64) {
        let Some(frame) = self.frames[thread as usize].last_mut() else { return };
        let call = self.builder.calls.innermost(thread).filter(|_| frame.is_call);
        let comm = |id: u64| Some(self.catalogue.comms.get(&(id - 1).try_into().ok()?)?.number);
        match (self.catalogue.attributes.get(&id), call) {
            (Some(Attribute::Site), _) => frame.site[0] = (value as u32).into(),
            (Some(Attribute::Caller), _) => frame.site[1] = (value as u32).into(),
            (Some(Attribute::OfDevice(extra)), _) => {
                frame.device.iter_mut().for_each(|row| extra.set(row, value))
            }
            (Some(&Attribute::Extra(extra)), Some(call)) => call.add_extra(extra, value, comm),
            _ => {}
        }
    }

    /// Ends the innermost frame; without a time, it never ended.
    #[inline]
    fn leave(&mut self, thread: u32, end_ns: Option<i64>, returned: bool) {
        let Some(frame) = self.frames[thread as usize].pop() else { return };
        let site = (frame.site != NO_SITE).then(|| self.builder.sites.number(&frame.site));
        if let Some((row, end_ns)) = frame.device.zip(end_ns) {
            self.builder.device(DeviceEvent { site, ..row }, None, end_ns);
        } else if let Some(region) = frame.region {
            self.builder.region(Region { site, ..region }, end_ns);
            if let Some(outer) = interrupted_by(&region, &mut self.frames[thread as usize]) {
                outer.region =
                    outer.region.zip(end_ns).map(|(row, start_ns)| Region { start_ns, ..row });
            }
        } else if let Some(call) = self.builder.calls.innermost(thread).filter(|_| frame.is_call) {
            call.row.site = site;
            self.builder.calls.leave(thread, end_ns.unwrap_or(i64::MAX), returned);
        }
    }

    fn collective(
        &mut self,
        thread: u32,
        operation: Operation,
        request: Option<u64>,
    ) -> Result<(), TraceError> {
        let Operation { comm, root, bytes_sent, bytes_received, .. } = operation;
        let Some(comm) = self.catalogue.comms.get(&comm) else { return Ok(()) };
        let rank = self.builder.rank;
        let root = if root == ROOT_IS_SELF { Some(rank) } else { comm.peer(rank, root) };
        let comm = comm.used_by(rank, &mut self.builder.facts);
        let arguments = CollectiveArguments { comm, root, bytes_sent, bytes_received };
        if bytes_sent > 0 {
            self.discovered.collective_bytes.get_or_init(|| ());
        }
        let call = self.builder.calls.innermost(thread);
        if let Some(begun) = request.and_then(|request| self.collectives.remove(&request)) {
            let done_call = call.map(|call| call.row.call);
            self.builder.collective(begun, arguments, done_call, None)?;
        } else if let (None, Some(call)) = (request, call) {
            call.collective = Some(arguments);
        }
        Ok(())
    }

    #[inline]
    pub fn metric(&mut self, key: SeriesKey, time_ns: i64, value: i64) -> Option<()> {
        let (recorder, metric, member) = key;
        let &(name, is_sum) = self.catalogue.metrics.get(&metric)?.get(usize::from(member))?;
        let thread = if let Recorder::Thread(thread) = recorder { thread } else { 0 };
        let series = self.series.entry(key).or_insert_with(|| {
            let counter = match (recorder, name.as_str()) {
                (Recorder::Thread(_), "PAPI_TOT_INS") => Some(Counter::Instructions),
                (Recorder::Thread(_), "PAPI_TOT_CYC") => Some(Counter::Cycles),
                _ => None,
            };
            let place = match recorder {
                Recorder::Metrics { name, .. } => self.catalogue.string(name),
                Recorder::Thread(_) => "",
            };
            let name = match place {
                "" => series_name(&name, thread),
                place => format!("{name}, {place}").into(),
            };
            Series { name: unused_name(name, &mut self.series_names), counter, last: None }
        });
        if !is_sum {
            self.builder.value(thread, time_ns, series.name, value);
            return None;
        }
        let (before, since_ns) = series.last.replace((value, time_ns))?;
        let increase = value.wrapping_sub(before);
        self.builder.value(thread, since_ns, series.name, increase);
        self.builder.calls.count(thread, time_ns, series.counter?, increase.try_into().ok()?);
        None
    }

    fn resume(&mut self, end_ns: Option<i64>) {
        if let Some(pause) = self.pause.take() {
            self.builder.region(pause, end_ns);
        }
    }

    pub fn finish(mut self) -> Result<(), TraceError> {
        self.resume(None);
        for thread in 0..self.frames.len() {
            (0..self.frames[thread].len()).for_each(|_| self.leave(thread as u32, None, false));
        }
        self.builder.facts.uncompleted_collectives += self.collectives.len() as u64;
        self.builder.finish()
    }
}

/// The OpenMP task or wait that pauses for as long as `region` lasts.
#[inline]
fn interrupted_by<'a>(region: &Region, frames: &'a mut [Frame]) -> Option<&'a mut Frame> {
    is_task_or_wait(region).then_some(())?;
    let is_openmp = |frame: &&mut Frame| frame.region.is_some_and(|row| row.kind == Region::OPENMP);
    frames
        .iter_mut()
        .rfind(is_openmp)
        .filter(|outer| outer.region.as_ref().is_some_and(is_task_or_wait))
}

#[inline]
fn envelope(
    catalogue: &Catalogue,
    rank: Rank,
    transfer: Transfer,
    facts: &mut RankFacts,
) -> Option<Envelope> {
    let comm = catalogue.comms.get(&transfer.comm)?;
    let peer = comm.peer(rank, transfer.peer)?;
    let Transfer { tag, bytes, .. } = transfer;
    Some(Envelope { peer, tag: tag.cast_signed(), comm: comm.used_by(rank, facts), bytes, pair: 0 })
}

/// Two sensors may have one name, and their values must not mix.
fn unused_name(wanted: Name, used: &mut FxHashSet<Name>) -> Name {
    let (mut name, mut number) = (wanted, used.len());
    while !used.insert(name) {
        number += 1;
        name = format!("{wanted} (series {number})").into();
    }
    name
}
