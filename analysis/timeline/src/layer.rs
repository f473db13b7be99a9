//! Calls, regions, samples and waits, reduced to the stretches that one colouring shows.

use std::sync::Arc;

use rankscope_query::filter::Filter;
use rankscope_query::names::{Names, Point};
use rankscope_query::{Lane, Lanes, Window};
use rankscope_trace::rows::{DeviceEvent, calls};
use rankscope_trace::{Category, Rank, Table, view};
use rankscope_waits::{Diagnosed, Wait};
use rustc_hash::FxHashMap;

use crate::activity::Activity;
use crate::cells::Stretch;
use crate::colouring::{Class, Colouring};
use crate::rows::{CallTimes, NamedRegion, Timed};
use crate::samples::Samples;
use crate::store::{self, Source, Store};
use crate::summary::Summary;
use crate::{Result, Timeline};

const CACHE_BYTES: usize = 192 << 20;
/// The summaries of a whole trace have about this many bins at most.
const MOST_BINS: u64 = 2 << 20;
const WAIT_BLOCKS_AT_ONCE: usize = 64;

view! {
    Call of calls {
        rank, thread, function, start_ns, duration_ns, span_ns, depth, site, bytes, peer, tag
    }
}

pub struct Layer(pub(super) Store<Stretch, Summary>);

impl Layer {
    /// Frees all but its index.
    pub fn forget_rows(&self) {
        self.0.forget_rows();
    }
}

enum Block {
    Calls(usize),
    Regions(usize),
    Device(usize),
    Samples(usize),
    /// A lane, and the first block of its log.
    Waits(usize, usize),
}

struct Painter {
    blocks: Vec<Block>,
    colouring: Colouring,
    filter: Filter,
    names: Arc<Names>,
    lanes: Arc<Lanes>,
    calls: Table<Call>,
    regions: Table<NamedRegion>,
    device: Table<DeviceEvent>,
    samples: Arc<Samples>,
    diagnosed: Option<Arc<Diagnosed>>,
}

impl Timeline {
    /// [`Colouring::WaitCause`] shows no wait without a diagnosis.
    pub fn layer(
        &self,
        colouring: Colouring,
        filter: &Filter,
        diagnosed: Option<Arc<Diagnosed>>,
    ) -> Layer {
        let calls = (self.call_table.view::<Call>())
            .only_if(filter.tests_calls() || colouring == Colouring::Site, calls::site)
            .only_if(filter.tests_calls() || colouring == Colouring::Size, calls::bytes)
            .only_if(filter.tests_calls(), calls::peer)
            .only_if(filter.tests_calls(), calls::tag);
        let regions = self.region_table.clone();
        let diagnosed = diagnosed.filter(|_| colouring == Colouring::WaitCause);
        let mut blocks = Vec::from_iter((0..calls.chunks().len()).map(Block::Calls));
        blocks.extend((0..regions.chunks().len()).map(Block::Regions));
        let device = self.device_table.clone();
        blocks.extend((0..device.chunks().len()).map(Block::Device));
        let samples = Arc::clone(&self.samples);
        let sampled = if colouring == Colouring::Code { self.samples.table.chunks() } else { &[] };
        blocks.extend((0..sampled.len()).map(Block::Samples));
        let chunks =
            calls.chunks().iter().chain(regions.chunks()).chain(device.chunks()).chain(sampled);
        let mut holders = Vec::from_iter(chunks.map(|chunk| chunk.ranks.clone()));
        for (index, lane) in self.lanes.all().iter().enumerate() {
            let logged = diagnosed.as_ref().map_or(0, |diagnosed| diagnosed.waits.blocks(index));
            for first in (0..logged).step_by(WAIT_BLOCKS_AT_ONCE) {
                blocks.push(Block::Waits(index, first));
                holders.push(lane.rank..=lane.rank);
            }
        }
        let rows_per_bin = ((calls.rows() + device.rows()) / MOST_BINS).max(32) as usize;
        let (filter, names, lanes) = (filter.clone(), self.names.clone(), self.lanes.clone());
        let painter = Painter {
            blocks,
            colouring,
            filter,
            names,
            lanes,
            calls,
            regions,
            device,
            samples,
            diagnosed,
        };
        let painter = Arc::new(painter);
        let indexer = Arc::clone(&painter);
        let index = Box::new(move |block| {
            let stretches = indexer.read(block)?;
            let lanes = stretches.chunk_by(|a, b| (a.rank, a.thread) == (b.rank, b.thread));
            Ok(store::cut(block, lanes, |piece| Summary::of(piece, rows_per_bin)))
        });
        let read = Box::new(move |block| painter.read(block));
        let source = Source { blocks: holders, index, read, cache_bytes: CACHE_BYTES };
        Layer(Store::new(source, self.lanes.ranks()))
    }
}

impl Painter {
    fn read(&self, block: usize) -> Result<Vec<Stretch>> {
        let mut stretches = match self.blocks[block] {
            Block::Calls(chunk) => self.calls(chunk)?,
            Block::Regions(chunk) => self.regions(chunk)?,
            Block::Device(chunk) => self.device(chunk)?,
            Block::Samples(chunk) => self.samples.stretches(chunk)?,
            Block::Waits(lane, first) => self.waits(lane, first)?,
        };
        stretches.sort_by_key(|stretch| (stretch.rank, stretch.thread));
        Ok(stretches)
    }

    fn recorded(&self, rank: Rank) -> Window {
        let first = self.lanes.of_rank(rank).next();
        first.map_or_else(Window::default, |lane| self.lanes.all()[lane].recorded)
    }

    /// A call inside another is left out, since its time is counted there.
    fn calls(&self, chunk: usize) -> Result<Vec<Stretch>> {
        let chunks = self.calls.chunks();
        let shows_gaps = self.colouring == Colouring::Computation;
        let mut free_since = FxHashMap::default();
        if shows_gaps && chunk > 0 {
            self.calls.view().for_each_in(&chunks[chunk - 1], |call: &CallTimes| {
                if call.depth == 0 {
                    free_since.insert((call.rank, call.thread), call.extent().end_ns);
                }
            })?;
        }
        let mut matcher = self.filter.matcher(&self.names);
        let mut stretches = Vec::with_capacity(chunks[chunk].rows.min(1 << 16));
        self.calls.for_each_batch(&chunks[chunk], |calls| {
            for calls in calls.chunk_by(|a, b| a.rank == b.rank) {
                let recorded = self.recorded(calls[0].rank);
                for call in calls.iter().filter(|call| call.depth == 0) {
                    let (rank, thread, extent) = CallTimes::from(call).place();
                    let extent = extent.intersection(recorded);
                    let passes = matcher.passes(call);
                    if shows_gaps
                        && let Some(free_ns) = free_since.insert((rank, thread), extent.end_ns)
                        && passes
                    {
                        let gap = Window::new(free_ns, call.start_ns);
                        let class = Class::duration(gap.length_ns());
                        stretches.push(Stretch::new(rank, thread, gap, class, true));
                    }
                    stretches.push(self.of_call(call, extent, passes));
                }
            }
        })?;
        Ok(stretches)
    }

    #[inline]
    fn of_call(&self, call: &Call, extent: Window, passes: bool) -> Stretch {
        let function = self.names.function_number(call.function);
        let category = self.names.function(Point(function)).category;
        let class = match self.colouring {
            _ if !passes => Class::UNCOLOURED,
            Colouring::State => Class::state(Activity::Mpi(category)),
            Colouring::Function => Class::function(function),
            Colouring::Site => Class::site(self.names.point(call.function, call.site)),
            Colouring::Size if call.bytes > 0 => Class::size(call.bytes),
            Colouring::Size | Colouring::Code | Colouring::Computation | Colouring::WaitCause => {
                Class::UNCOLOURED
            }
        };
        let is_subject = class != Class::UNCOLOURED && category != Category::Lifecycle;
        let mut stretch = Stretch::new(call.rank, call.thread, extent, class, is_subject);
        stretch.function = function.try_into().unwrap_or(0);
        if let (Some(inside_ns), Some(span_ns @ 1..)) = (call.duration_ns, call.span_ns) {
            stretch.set_density(inside_ns as f32 / span_ns as f32);
        }
        stretch
    }

    fn regions(&self, chunk: usize) -> Result<Vec<Stretch>> {
        let mut stretches = Vec::new();
        self.regions.for_each_in(&self.regions.chunks()[chunk], |region| {
            let Some(activity) = Activity::of_region(region.kind, region.name) else { return };
            let (rank, thread, extent) = region.place();
            let threads = match activity {
                // A parallel region only says that a worker is awake.
                Activity::Computation if thread == 0 => return,
                Activity::Paused => 0..self.lanes.threads_of(rank).len() as u32,
                _ => thread..thread.saturating_add(1),
            };
            let class = match (activity, self.colouring) {
                (Activity::OpenMpBarrier, Colouring::WaitCause) => Class::UNCOLOURED,
                _ => Class::state(activity),
            };
            let extent = extent.intersection(self.recorded(rank));
            stretches
                .extend(threads.map(|thread| Stretch::new(rank, thread, extent, class, false)));
        })?;
        Ok(stretches)
    }

    fn device(&self, chunk: usize) -> Result<Vec<Stretch>> {
        let mut stretches = Vec::new();
        self.device.for_each_in(
            &self.device.chunks()[chunk],
            |row @ &DeviceEvent { kind, name, .. }| {
                let Point(function) = self.names.of_device(kind, name, None);
                let class = match self.colouring {
                    _ if self.filter.tests_calls() => Class::UNCOLOURED,
                    Colouring::Function => Class::function(function),
                    Colouring::Site => Class::site(self.names.of_device(kind, name, row.site)),
                    Colouring::Size if row.bytes > 0 => Class::size(row.bytes),
                    Colouring::State => Class::state(Activity::Device(kind)),
                    _ => Class::UNCOLOURED,
                };
                let (rank, thread, extent) = row.place();
                let mut stretch = Stretch::new(
                    rank,
                    thread,
                    extent.intersection(self.recorded(rank)),
                    class,
                    false,
                );
                stretch.function = function.try_into().unwrap_or(0);
                stretches.push(stretch);
            },
        )?;
        Ok(stretches)
    }

    fn waits(&self, lane: usize, first: usize) -> Result<Vec<Stretch>> {
        let mut stretches = Vec::new();
        let Some(Diagnosed { waits, .. }) = self.diagnosed.as_deref() else { return Ok(stretches) };
        let Lane { rank, thread, .. } = self.lanes.all()[lane];
        let is_shown = |wait: &&Wait| !wait.kind.between().is_idle();
        for block in first..waits.blocks(lane).min(first + WAIT_BLOCKS_AT_ONCE) {
            for wait in waits.read(lane, block)?.iter().filter(is_shown) {
                let class = Class::cause(self.lanes.all()[wait.cause].rank);
                stretches.push(Stretch::new(rank, thread, wait.during, class, true));
            }
        }
        Ok(stretches)
    }
}
