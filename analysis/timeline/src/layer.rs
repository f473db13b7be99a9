//! Calls, regions and waits, reduced to the stretches that one colouring shows.

use std::sync::Arc;

use rankscope_trace::rows::{Call, Region};
use rankscope_trace::{Category, Rank, Table, TraceError};
use rustc_hash::FxHashMap;

use super::store::{Source, Store, Timed};
use super::summary::Summary;
use super::{Activity, Class, Colouring, Timeline};
use rankscope_query::filter::{self, Filter};
use rankscope_query::names::{Names, Point};
use rankscope_query::{Lanes, Window};
use rankscope_waits::{Diagnosed, WaitKind};

const CACHE_BYTES: usize = 192 << 20;
/// The summaries of a whole trace have about this many bins at most.
const MOST_BINS: u64 = 2 << 20;
const WAIT_BLOCKS_AT_ONCE: usize = 64;

#[derive(Clone, Copy)]
pub struct Stretch {
    pub extent: Window,
    rank: Rank,
    pub thread: u16,
    /// For a call, the number of its function; else 0.
    pub function: u16,
    pub class: Class,
    /// Out of [`u16::MAX`]; less for folded polls, between which the program computed.
    pub density: u16,
    /// The colouring is about it, so it counts for a column's share and for its longest event.
    pub is_subject: bool,
}

impl Stretch {
    fn new(rank: Rank, thread: u32, extent: Window, class: Class, is_subject: bool) -> Self {
        Self {
            extent,
            rank,
            thread: thread.min(u16::MAX.into()) as u16,
            function: 0,
            class,
            density: u16::MAX,
            is_subject,
        }
    }
}

impl Timed for Stretch {
    fn rank(&self) -> Rank {
        self.rank
    }

    fn thread(&self) -> u32 {
        self.thread.into()
    }

    fn extent(&self) -> Window {
        self.extent
    }
}

pub struct Layer {
    pub(super) store: Store<Stretch, Summary>,
}

impl Layer {
    /// Frees all but its index.
    pub fn forget_rows(&self) {
        self.store.forget_rows();
    }
}

enum Block {
    Calls(usize),
    Regions(usize),
    /// A lane, and the first block of its log.
    Waits(usize, usize),
}

struct Painter {
    colouring: Colouring,
    filter: Filter,
    names: Arc<Names>,
    lanes: Arc<Lanes>,
    calls: Arc<Table<Call>>,
    regions: Arc<Table<Region>>,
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
        let (calls, regions) = (Arc::clone(&self.call_table), Arc::clone(&self.region_table));
        let diagnosed = diagnosed.filter(|_| colouring == Colouring::WaitCause);
        let mut blocks: Vec<_> = (calls
            .chunks()
            .iter()
            .enumerate()
            .map(|(at, it)| (Block::Calls(at), it.ranks.clone())))
        .chain(
            regions
                .chunks()
                .iter()
                .enumerate()
                .map(|(at, it)| (Block::Regions(at), it.ranks.clone())),
        )
        .collect();
        for (index, lane) in self.lanes.all().iter().enumerate() {
            let firsts = (0..diagnosed.as_ref().map_or(0, |it| it.waits.blocks(index)))
                .step_by(WAIT_BLOCKS_AT_ONCE);
            blocks.extend(firsts.map(|first| (Block::Waits(index, first), lane.rank..=lane.rank)));
        }
        let (blocks, holders): (Vec<_>, _) = blocks.into_iter().unzip();
        let rows_per_bin = (calls.rows() / MOST_BINS).max(32) as usize;
        let (names, lanes) = (Arc::clone(&self.names), Arc::clone(&self.lanes));
        let painter =
            Painter { colouring, filter: filter.clone(), names, lanes, calls, regions, diagnosed };
        let source = Source {
            blocks: holders,
            read: Box::new(move |block, _| painter.read(&blocks[block])),
            summarise: Box::new(move |rows| Summary::of(rows, rows_per_bin)),
            parts_threads: true,
            cache_bytes: CACHE_BYTES,
        };
        Layer { store: Store::new(source, self.lanes.ranks()) }
    }
}

impl Painter {
    fn read(&self, block: &Block) -> Result<Vec<Stretch>, TraceError> {
        let mut stretches = match *block {
            Block::Calls(chunk) => self.calls(chunk)?,
            Block::Regions(chunk) => self.regions(chunk)?,
            Block::Waits(lane, first) => self.waits(lane, first)?,
        };
        stretches.sort_by_key(|it| (it.rank, it.thread));
        Ok(stretches)
    }

    fn recorded(&self, rank: Rank) -> Window {
        self.lanes.all()[self.lanes.of_rank(rank)]
            .first()
            .map_or_else(Window::default, |lane| lane.recorded)
    }

    /// A call inside another is left out, since its time is counted there.
    fn calls(&self, chunk: usize) -> Result<Vec<Stretch>, TraceError> {
        let mut columns = Call::SCANNED.to_vec();
        columns.extend(match self.colouring {
            _ if self.filter.tests_calls() => &filter::COLUMNS[..],
            Colouring::Site => &["site"],
            Colouring::Size => &["bytes"],
            _ => &[],
        });
        let shows_gaps = self.colouring == Colouring::Computation;
        let mut free_since = FxHashMap::default();
        if let Some(previous) = chunk.checked_sub(1).filter(|_| shows_gaps) {
            self.calls.scan_chunk(
                &self.calls.chunks()[previous],
                Some(Call::SCANNED),
                |calls| {
                    free_since.extend(
                        calls
                            .iter()
                            .filter(|it| it.depth == 0)
                            .map(|it| ((it.rank, it.thread), it.extent().end_ns)),
                    );
                },
            )?;
        }
        let (chunk, mut matcher) = (&self.calls.chunks()[chunk], self.filter.matcher(&self.names));
        let mut stretches = Vec::with_capacity(chunk.rows.min(1 << 16));
        self.calls.scan_chunk(chunk, Some(&columns), |calls| {
            for calls in calls.chunk_by(|a, b| a.rank == b.rank) {
                let recorded = self.recorded(calls[0].rank);
                for call in calls.iter().filter(|call| call.depth == 0) {
                    let (passes, extent) =
                        (matcher.passes(call), call.extent().intersection(recorded));
                    if shows_gaps
                        && let Some(ns) = free_since
                            .insert((call.rank, call.thread), extent.end_ns)
                            .filter(|_| passes)
                    {
                        let gap = Window::new(ns, call.start_ns);
                        stretches.push(Stretch::new(
                            call.rank,
                            call.thread,
                            gap,
                            Class::duration(gap.length_ns()),
                            true,
                        ));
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
            Colouring::WaitCause => Class::UNCOLOURED,
            _ if !passes => Class::UNCOLOURED,
            Colouring::State => Class::state(Activity::Mpi(category)),
            Colouring::Function => Class::function(function),
            Colouring::Site => Class::site(self.names.point(call.function, call.site)),
            Colouring::Size if call.bytes > 0 => Class::size(call.bytes),
            Colouring::Size | Colouring::Computation => Class::UNCOLOURED,
        };
        let density = match (call.duration_ns, call.span_ns) {
            (Some(inside_ns), Some(span_ns @ 1..)) => {
                (inside_ns as f32 / span_ns as f32 * f32::from(u16::MAX)) as u16
            }
            _ => u16::MAX,
        };
        let is_subject = class != Class::UNCOLOURED && category != Category::Lifecycle;
        Stretch {
            function: function as u16,
            density,
            ..Stretch::new(call.rank, call.thread, extent, class, is_subject)
        }
    }

    fn regions(&self, chunk: usize) -> Result<Vec<Stretch>, TraceError> {
        let mut stretches = Vec::new();
        self.regions.scan_chunk(
            &self.regions.chunks()[chunk],
            Some(Region::SCANNED),
            |regions| {
                for region in regions {
                    let (class, threads) = match Activity::of_region(region.kind, region.name) {
                        None => continue,
                        // A parallel region only says that a worker is awake.
                        Some(Activity::Computation) if region.thread == 0 => continue,
                        Some(Activity::Paused) => (
                            Class::state(Activity::Paused),
                            0..self.lanes.of_rank(region.rank).len() as u32,
                        ),
                        Some(Activity::OpenMpBarrier) if self.colouring == Colouring::WaitCause => {
                            (Class::UNCOLOURED, region.thread..region.thread.saturating_add(1))
                        }
                        Some(activity) => {
                            (Class::state(activity), region.thread..region.thread.saturating_add(1))
                        }
                    };
                    let extent = region.extent().intersection(self.recorded(region.rank));
                    stretches.extend(
                        threads
                            .map(|thread| Stretch::new(region.rank, thread, extent, class, false)),
                    );
                }
            },
        )?;
        Ok(stretches)
    }

    fn waits(&self, index: usize, first: usize) -> Result<Vec<Stretch>, TraceError> {
        let (mut stretches, lanes) = (Vec::new(), self.lanes.all());
        let Some(log) = self.diagnosed.as_ref().map(|diagnosed| &diagnosed.waits) else {
            return Ok(stretches);
        };
        for block in first..log.blocks(index).min(first + WAIT_BLOCKS_AT_ONCE) {
            for wait in
                log.read(index, block)?.into_iter().filter(|wait| wait.kind != WaitKind::IdleThread)
            {
                let class = Class::cause(lanes[wait.cause].rank);
                stretches.push(Stretch::new(
                    lanes[index].rank,
                    lanes[index].thread,
                    wait.during,
                    class,
                    true,
                ));
            }
        }
        Ok(stretches)
    }
}
