//! Turns one rank's calls into the steps of its threads.

use rankscope_trace::polls::{POLL_GAP_NS, SPIN_GAP_NS};
use rankscope_trace::rows::{Call, Partner, Region};
use rankscope_trace::{Category, Label, Rank, TraceError};

use super::edge::{Edge, Gate};
use super::lane::LaneWriter;
use super::links::Page;
use super::one_sided::OneSided;
use super::openmp::{self, Constructs};
use super::{LaneSteps, Sources, Spill, Step, Total, WaitKind};
use rankscope_query::Window;
use rankscope_query::names::{Landmark, Point};
use rankscope_query::selection::Mask;

pub const COLUMNS: &[&str] = &[
    "rank",
    "thread",
    "call",
    "function",
    "start_ns",
    "duration_ns",
    "count",
    "span_ns",
    "bytes",
    "peer",
    "object",
    "site",
    "depth",
];

/// After this many empty polls, a longer gap before one more at the same site is an interruption.
const POLLS_OF_A_LOOP: u64 = 64;
/// How far after a probe its receive is looked for.
const CALLS_TO_RECEIVE: usize = 8;

const RECENT_SITES: usize = 64;

/// A function and a site, with what they stand for.
type Named = ((Label, Option<u32>), Point, Category);

struct Thread {
    writer: LaneWriter,
    constructs: Constructs,
    /// Empty polls that the next call may continue.
    polls: Option<(Step, Total)>,
    /// It exists from the log's start to its end, as the first thread and OpenMP's workers do.
    is_lasting: bool,
}

pub struct RankSteps<'a> {
    sources: &'a Sources<'a>,
    pub rank: Rank,
    recorded: Window,
    threads: Vec<Thread>,
    page: Page,
    one_sided: OneSided,
    edges: Vec<Edge>,
    recent: [Option<Named>; RECENT_SITES],
    error: Option<TraceError>,
}

impl<'a> RankSteps<'a> {
    pub(super) fn new(
        sources: &'a Sources,
        rank: Rank,
        regions: &[Region],
        partners: &[Partner],
    ) -> Self {
        let lanes = &sources.lanes.all()[sources.lanes.of_rank(rank)];
        let recorded = lanes[0].recorded;
        let pauses =
            regions.iter().filter(|it| it.kind == Region::TRACER && it.name == Region::PAUSED);
        let pauses = Mask::of(pauses.map(|it| Window::lasting(it.start_ns, it.duration_ns)));
        let mask = sources.scope.mask(rank).restricted(recorded, &pauses);
        let thread = |(number, constructs): (usize, Constructs)| {
            let is_lasting = number == 0 || !constructs.is_empty();
            let writer = LaneWriter::new(mask.clone(), is_lasting.then_some(recorded.start_ns));
            Thread { writer, constructs, polls: None, is_lasting }
        };
        Self {
            sources,
            rank,
            recorded,
            threads: openmp::constructs(regions, lanes, sources.names)
                .into_iter()
                .enumerate()
                .map(thread)
                .collect(),
            page: Page::default(),
            one_sided: OneSided::new(partners),
            edges: Vec::new(),
            recent: [None; RECENT_SITES],
            error: None,
        }
    }

    #[inline]
    pub fn add(&mut self, call: &Call) {
        if call.depth > 0 || call.thread as usize >= self.threads.len() {
            return;
        }
        if let Err(error) = self.page.turn_to(&self.sources.links, self.rank, call.call) {
            self.error = Some(error);
        }
        let Sources { names, spill, .. } = self.sources;
        let name = (call.function, call.site);
        let known = &mut self.recent[call.site.unwrap_or(0) as usize % RECENT_SITES];
        let (_, point, category) = match *known {
            Some(known) if known.0 == name => known,
            _ => *known.insert((name, names.point(name.0, name.1), names.category(name.0))),
        };
        self.find_edges(call, category);
        let Window { start_ns, end_ns } =
            Window::new(call.start_ns, call.end_ns().unwrap_or(self.recorded.end_ns));
        let computing_ns = call.computing_ns();
        let point = if call.duration_ns.is_some() {
            point
        } else {
            names.landmark(Landmark::Unfinished, call.site)
        };
        let mut step = Step { start_ns, end_ns, computing_ns, point };
        let mut calls = Total { count: call.count, bytes: call.bytes, ..Total::default() };

        let thread = &mut self.threads[call.thread as usize];
        let point = step.point;
        let is_near = |(polls, earlier): &mut (Step, Total)| {
            start_ns - polls.end_ns <= POLL_GAP_NS
                || (polls.point == point && earlier.count >= POLLS_OF_A_LOOP)
        };
        if let Some((polls, earlier)) =
            thread.polls.take_if(|polls| category == Category::Poll && is_near(polls))
        {
            let gap_ns = (start_ns - polls.end_ns).max(0);
            step.start_ns = polls.start_ns;
            step.computing_ns = step.computing_ns.saturating_add(polls.computing_ns)
                + if gap_ns > SPIN_GAP_NS { gap_ns } else { 0 };
            calls.add(earlier);
        }
        if thread.polls.is_some() || !thread.constructs.is_empty() {
            thread.catch_up(step.start_ns, spill);
        }
        if category == Category::Poll && self.edges.is_empty() {
            thread.polls = Some((step, calls));
        } else {
            thread.writer.write(step, calls, &self.edges, spill);
        }
    }

    #[inline]
    fn find_edges(&mut self, call: &Call, category: Category) {
        self.edges.clear();
        self.page.edges(call.call, 1).iter().for_each(|&edge| self.edges.push(edge));
        let communicators = self.sources.communicators;
        match category {
            Category::OneSided => self.one_sided.link(call, communicators, &mut self.edges),
            Category::Lifecycle if call.function == "MPI_Finalize" => {
                self.edges.extend(Edge::meeting(
                    Gate::named("end"),
                    WaitKind::WaitAtFinalize,
                    communicators.traced,
                    0,
                ));
            }
            // A probe waits for the message that a receive takes next.
            Category::Receive | Category::Poll if call.function.ends_with("robe") => {
                let calls = if call.function.ends_with("Iprobe") { 2 } else { CALLS_TO_RECEIVE };
                let calls = if call.function.ends_with("Improbe") { 1 } else { calls };
                let mut posts =
                    self.page.edges(call.call, calls).iter().filter(|edge| edge.is_post());
                let sent = posts.find_map(|edge| edge.gate().matching_send());
                self.edges.extend(sent.map(|gate| Edge::peek(gate, WaitKind::LateSender)));
            }
            _ => {}
        }
    }

    pub fn finish(self) -> Result<Vec<LaneSteps>, TraceError> {
        let Sources { names, spill, .. } = self.sources;
        let end_ns = self.recorded.end_ns;
        let finish = |mut thread: Thread| {
            thread.catch_up(i64::MAX, spill);
            if thread.is_lasting {
                let end = Step {
                    start_ns: end_ns,
                    end_ns,
                    computing_ns: 0,
                    point: names.landmark(Landmark::End, None),
                };
                thread.writer.write(end, Total::default(), &[], spill);
            }
            thread.writer.finish(spill)
        };
        self.error.map_or_else(|| Ok(self.threads.into_iter().map(finish).collect()), Err)
    }
}

impl Thread {
    /// Writes the polls that were held back, and the constructs that began by then.
    #[inline]
    fn catch_up(&mut self, until_ns: i64, spill: &Spill) {
        if let Some((polls, calls)) = self.polls.take() {
            self.writer.write(polls, calls, &[], spill);
        }
        while let Some(&(step, edges)) =
            self.constructs.front().filter(|(step, _)| step.start_ns <= until_ns)
        {
            let edges: Vec<_> = edges.into_iter().flatten().collect();
            self.writer.write(step, Total { count: 1, ..Total::default() }, &edges, spill);
            self.constructs.pop_front();
        }
    }
}
