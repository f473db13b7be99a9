//! Turns one rank's records, in the order of time, into its calls, messages, regions and values.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_text::format::caller;
use rankscope_trace::rows::{Region, SiteFrame};
use rankscope_trace::{Label, Rank, TraceError};
use rustc_hash::FxHashMap;

use super::catalogue::{Attribute, Catalogue, Meaning};
use super::definitions::{Operation, Record, Transfer};
use super::numbers::{ROOT_IS_SELF, UNDEFINED};
use crate::import::{
    Counter, Envelope, Joining, MOST_NESTED, RankBuilder, Sites, Tables, series_name,
};

/// What all ranks share. A site's key is a source line, a calling function, and a region around it.
pub struct Known {
    pub catalogue: Catalogue,
    pub program: OnceLock<u32>,
    pub has_collective_bytes: AtomicBool,
    sites: Sites,
}

type SiteKey = [u64; 3];
const NO_SITE: SiteKey = [UNDEFINED as u64; 3];

impl Known {
    pub fn new(catalogue: Catalogue) -> Self {
        Self {
            catalogue,
            program: OnceLock::new(),
            has_collective_bytes: false.into(),
            sites: Sites::default(),
        }
    }

    pub fn frames(&self) -> Vec<SiteFrame> {
        let catalogue = &self.catalogue;
        let frame = |(site, key): (u32, Vec<u64>)| {
            let [line, function, scope] = [0, 1, 2].map(|at| key[at] as u32);
            let (function, scope) = (
                catalogue.strings.get(&function).map(|it| Label::from(it)),
                catalogue.scopes.get(&scope),
            );
            let bare = SiteFrame { site, function, ..SiteFrame::default() };
            match (catalogue.lines.get(&line).copied(), scope.map(|it| (it.meaning, it.line))) {
                (Some((module, 0)), _) => Some(SiteFrame { module, ..bare }),
                // A function's first line is not that of a call in it.
                (None, Some((Meaning::Region(kind, name), _))) if kind == Region::USER => {
                    Some(SiteFrame { module: caller(&name).into(), ..bare })
                }
                (Some((file, line)), _) | (None, Some((_, Some((file, line))))) => {
                    Some(SiteFrame { file: Some(file), line: Some(line), ..bare })
                }
                _ => None,
            }
        };
        self.sites.all().into_iter().filter_map(frame).collect()
    }
}

struct Frame {
    id: u32,
    is_call: bool,
    region: Option<Region>,
    site: SiteKey,
}

struct Series {
    name: Label,
    counter: Option<Counter>,
    /// The last reading, and its time.
    last: Option<(i64, i64)>,
}

pub struct Replay<'a, 'b, 't> {
    known: &'a Known,
    builder: RankBuilder<'b, 't>,
    /// By thread, the innermost last.
    frames: Vec<Vec<Frame>>,
    /// By thread, metric and member.
    series: FxHashMap<(u32, u32, u8), Series>,
    /// By request: the call that began a collective, its function and its instance.
    collectives: FxHashMap<u64, (u64, Label, Option<u64>)>,
    paused_ns: Option<i64>,
    sites: FxHashMap<Vec<u64>, u32>,
}

impl<'a, 'b, 't> Replay<'a, 'b, 't> {
    pub fn new(known: &'a Known, rank: Rank, tables: &'b mut Tables<'t>) -> Self {
        let threads = &known.catalogue.locations[rank.index()];
        let (builder, frames) = (
            RankBuilder::new(tables, rank, threads.len() as u32),
            threads.iter().map(|_| Vec::new()).collect(),
        );
        let (series, collectives, sites) = Default::default();
        Self { known, builder, frames, series, collectives, paused_ns: None, sites }
    }

    #[inline]
    pub fn add(&mut self, thread: u32, time_ns: i64, record: Record) -> Result<(), TraceError> {
        self.builder.advance(time_ns)?;
        self.builder.facts.extent_ns.get_or_insert((time_ns, time_ns)).1 = time_ns;
        let call = self.builder.innermost(thread);
        match record {
            Record::Begin(name) => _ = self.known.program.set(name),
            Record::Enter(id) => self.enter(thread, time_ns, id),
            Record::Attribute { id, value, .. } => self.attribute(thread, id, value),
            Record::Leave(id) => {
                let frames = &self.frames[thread as usize];
                let inside = frames.iter().rev().take(MOST_NESTED).position(|it| it.id == id);
                (0..inside.map_or(0, |it| it + 1))
                    .rev()
                    .for_each(|left| self.leave(thread, Some(time_ns), left == 0));
            }
            Record::Send(to, request) => self
                .envelope(to)
                .into_iter()
                .for_each(|to| self.builder.send(call, time_ns, to, request)),
            Record::SendDone(request) => self.builder.end_send(call, request),
            Record::Post(request) => self.builder.post(call, time_ns, request, None),
            Record::Receive(from, request) => self
                .envelope(from)
                .into_iter()
                .for_each(|from| self.builder.receive(call, time_ns, from, request)),
            Record::Cancelled(request) => self.builder.cancel(request),
            Record::CollectiveBegin(request) => {
                let slot = call.and_then(|call| self.builder.slot(call));
                self.collectives.extend(
                    request.zip(slot.map(|it| (it.row.call, it.row.function, it.instance))),
                );
            }
            Record::CollectiveEnd(operation, request) => {
                self.collective(call, operation, request).transpose().map(drop)?
            }
            Record::Metric { metric, member, value } => {
                _ = self.metric((thread, metric, member), time_ns, value)
            }
            Record::Measuring(false) => {
                self.paused_ns = self.paused_ns.or(Some(time_ns));
                while self.builder.innermost(thread).is_some() {
                    self.leave(thread, Some(time_ns), false);
                }
            }
            Record::Measuring(true) => self.resume(Some(time_ns)),
            Record::Flush { end_tick } => self.builder.region(
                of_tracer(thread, Region::FLUSH, time_ns),
                self.known.catalogue.ns(end_tick),
            ),
            Record::End => {}
        }
        Ok(())
    }

    #[inline]
    fn enter(&mut self, thread: u32, start_ns: i64, id: u32) {
        let (catalogue, frames) = (&self.known.catalogue, &mut self.frames[thread as usize]);
        let mut frame = Frame { id, is_call: false, region: None, site: NO_SITE };
        match catalogue.scopes.get(&id).map_or(Meaning::Nothing, |it| it.meaning) {
            Meaning::Call(function) => {
                let around = frames.last().filter(|it| {
                    !catalogue.is_own && it.region.is_some_and(|it| it.kind == Region::USER)
                });
                (frame.is_call, frame.site[2]) =
                    (true, around.map_or(UNDEFINED, |it| it.id).into());
                self.builder.enter(thread, start_ns, function);
            }
            Meaning::Region(kind, name) => {
                frame.site[2] =
                    if kind == Region::OPENMP && !catalogue.is_own { id } else { UNDEFINED }.into();
                frame.region = Some(Region {
                    rank: self.builder.rank,
                    thread,
                    name,
                    kind,
                    start_ns,
                    duration_ns: None,
                    site: None,
                });
            }
            Meaning::CriticalBody => {
                let wait = frames
                    .last_mut()
                    .and_then(|it| it.region.take_if(|it| it.name == Region::CRITICAL));
                wait.into_iter().for_each(|region| self.builder.region(region, Some(start_ns)));
            }
            Meaning::Nothing => {}
        }
        frames.push(frame);
    }

    #[inline]
    fn attribute(&mut self, thread: u32, id: u32, value: u64) {
        let (catalogue, Some(frame)) =
            (&self.known.catalogue, self.frames[thread as usize].last_mut())
        else {
            return;
        };
        match (
            catalogue.attributes.get(&id),
            self.builder.innermost(thread).filter(|_| frame.is_call),
        ) {
            (Some(Attribute::Site), _) => frame.site[0] = (value as u32).into(),
            (Some(Attribute::Caller), _) => frame.site[1] = (value as u32).into(),
            (Some(&Attribute::Extra(extra)), Some(call)) => {
                self.builder.add_extra(call, (extra, value), |id| {
                    Some(catalogue.comms.get(&(id - 1).try_into().ok()?)?.number)
                });
            }
            _ => {}
        }
    }

    /// Ends the innermost frame; without a time, it never ended.
    #[inline]
    fn leave(&mut self, thread: u32, end_ns: Option<i64>, returned: bool) {
        let Some(Frame { is_call, region, site, .. }) = self.frames[thread as usize].pop() else {
            return;
        };
        let site = (site != NO_SITE).then(|| self.known.sites.number(&site, &mut self.sites));
        region
            .into_iter()
            .for_each(|region| self.builder.region(Region { site, ..region }, end_ns));
        if let Some(call) = self.builder.innermost(thread).filter(|_| is_call) {
            self.builder.slot(call).into_iter().for_each(|slot| slot.row.site = site);
            self.builder.leave(thread, end_ns.unwrap_or(i64::MAX), returned);
        }
    }

    #[inline]
    fn envelope(&mut self, Transfer { peer, comm, tag, bytes }: Transfer) -> Option<Envelope> {
        let catalogue = &self.known.catalogue;
        let found = catalogue.comms.get(&comm).and_then(|comm| {
            Some((comm.number, comm.peer(self.builder.rank, peer, catalogue.locations.len())?))
        });
        self.builder.facts.unaddressed += u64::from(found.is_none());
        found.map(|(comm, peer)| Envelope { peer, tag: tag.cast_signed(), comm, bytes, pair: 0 })
    }

    fn collective(
        &mut self,
        call: Option<u64>,
        operation: Operation,
        request: Option<u64>,
    ) -> Option<Result<(), TraceError>> {
        let (Operation { comm, root, bytes_sent, bytes_received, .. }, rank) =
            (operation, self.builder.rank);
        let catalogue = &self.known.catalogue;
        let comm = catalogue.comms.get(&comm).filter(|it| !it.is_self())?;
        let root = if root == ROOT_IS_SELF {
            Some(rank)
        } else {
            comm.peer(rank, root, catalogue.locations.len())
        };
        let joining =
            |function| Joining::new(function, comm.number, root, [bytes_sent, bytes_received]);
        if bytes_sent > 0 && !self.known.has_collective_bytes.load(Relaxed) {
            self.known.has_collective_bytes.store(true, Relaxed);
        }
        let Some(request) = request else {
            let slot = self.builder.slot(call?)?;
            slot.joining = Some(joining(slot.row.function));
            return None;
        };
        let (begun_by, function, instance) = self.collectives.remove(&request)?;
        Some(
            self.builder
                .join(begun_by, &Joining { done_call: call, instance, ..joining(function) }),
        )
    }

    #[inline]
    fn metric(
        &mut self,
        key @ (thread, metric, member): (u32, u32, u8),
        time_ns: i64,
        value: i64,
    ) -> Option<()> {
        let &(name, is_sum) =
            self.known.catalogue.metrics.get(&metric)?.get(usize::from(member))?;
        let series = self.series.entry(key).or_insert_with(|| {
            let counter =
                [("PAPI_TOT_INS", Counter::Instructions), ("PAPI_TOT_CYC", Counter::Cycles)]
                    .into_iter()
                    .find(|it| name == it.0);
            Series { name: series_name(&name, thread), counter: counter.map(|it| it.1), last: None }
        });
        if !is_sum {
            self.builder.value(thread, time_ns, series.name, value);
            return None;
        }
        let (before, since_ns) = series.last.replace((value, time_ns))?;
        self.builder.value(thread, since_ns, series.name, value.wrapping_sub(before));
        self.builder.count(
            thread,
            time_ns,
            series.counter?,
            value.wrapping_sub(before).try_into().ok()?,
        );
        None
    }

    fn resume(&mut self, end_ns: Option<i64>) {
        if let Some(start_ns) = self.paused_ns.take() {
            self.builder.region(of_tracer(0, Region::PAUSED, start_ns), end_ns);
        }
    }

    pub fn finish(mut self) -> Result<(), TraceError> {
        self.resume(None);
        for thread in 0..self.frames.len() {
            (0..self.frames[thread].len()).for_each(|_| self.leave(thread as u32, None, false));
        }
        self.builder.facts.unended_collectives += self.collectives.len() as u64;
        self.builder.finish()
    }
}

fn of_tracer(thread: u32, name: &str, start_ns: i64) -> Region {
    Region { thread, name: name.into(), kind: Region::TRACER.into(), start_ns, ..Region::default() }
}
