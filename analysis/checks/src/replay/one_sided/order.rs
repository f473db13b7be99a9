//! Spreads vector clocks through a run, along messages, collectives, epochs and atomic updates. A
//! clock's component is the last time on that rank that is known to come earlier.
//!
//! Locks and atomic updates order ranks as they came in this run, so the sweep follows real time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rankscope_calls::Detail;
use rankscope_graph::memory::{CallNumber, Needed, OrderedGraph};
use rankscope_graph::rules::Protocol;
use rankscope_trace::rows::{WindowAccess, WindowCall};
use rankscope_trace::{Rank, TraceError, view};
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::epochs::{COMPLETIONS, POSTS, STARTS};

view! { Times of calls { rank, start_ns, duration_ns, span_ns } with end_ns }

/// The lock under which an access is made.
#[derive(Clone, Copy, PartialEq)]
pub struct Guard {
    pub window: u32,
    pub is_exclusive: bool,
}

/// At one moment they come in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Acquire(usize),
    Return(usize),
    /// The request of the access has completed, so what it fetched is there.
    Fetched(usize),
    Access(usize),
    Enter(usize),
    Release(usize),
}

/// Where ranks leave their clocks for others.
#[derive(Default)]
struct Point {
    clock: Vec<i64>,
    releases_left: u32,
    acquires_left: u32,
    waiters: Vec<Rank>,
}

/// The same for a window and a target, or all targets. Nobody waits for these.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Trail {
    AnyUnlock(u32, Option<Rank>),
    ExclusiveUnlock(u32, Option<Rank>),
    Update(u32, Option<Rank>),
}

#[derive(Default)]
struct RankState {
    /// The next is last.
    steps: Vec<(i64, Step)>,
    clock: Vec<i64>,
    /// By target and window: whether it is exclusive.
    locks: BTreeMap<(Option<Rank>, u32), bool>,
    /// The targets that it has fetched from since its last flush.
    fetched: Vec<(u32, Option<Rank>)>,
}

pub struct Order<'a> {
    accesses: &'a [WindowAccess],
    calls: Vec<(Detail, WindowCall)>,
    /// By rank and call. A call that never returned ends at `i64::MAX`.
    times: Vec<Vec<[i64; 2]>>,
    ranks: Vec<RankState>,
    points: Vec<Point>,
    trails: FxHashMap<Trail, Vec<i64>>,
}

fn merge(clock: &mut Vec<i64>, other: &[i64]) {
    clock.resize(clock.len().max(other.len()), i64::MIN);
    clock.iter_mut().zip(other).for_each(|(own, other)| *own = (*own).max(*other));
}

impl<'a> Order<'a> {
    pub fn of(
        context: &Context,
        graph: &OrderedGraph,
        accesses: &'a [WindowAccess],
    ) -> Result<Self, TraceError> {
        let size = context.meta.ranks.len();
        let mut times = vec![Vec::new(); size];
        context.trace.table()?.for_each(|call: &Times| {
            if let Some(times) = times.get_mut(call.rank.index()) {
                times.push([call.start_ns, call.end_ns().unwrap_or(i64::MAX)]);
            }
        })?;
        let state = |_| RankState { clock: vec![i64::MIN; size], ..RankState::default() };
        let (ranks, (calls, points, trails)) = ((0..size).map(state).collect(), Default::default());
        let mut order = Self { accesses, calls, times, ranks, points, trails };
        for (index, row) in accesses.iter().enumerate() {
            order.ranks[row.rank.index()].steps.push((row.from_ns, Step::Access(index)));
            let function = row.function.and_then(|name| context.function(name));
            if row.object.is_some()
                && function
                    .is_some_and(|known| known.detail == Detail::Fetch && known.is_nonblocking())
            {
                let wait =
                    order.times[row.rank.index()].partition_point(|call| call[0] < row.until_ns);
                order.add(row.rank, wait, Step::Fetched(index));
            }
        }
        order.add_communication(context, graph);
        order.add_epochs(context)?;
        order.ranks.iter_mut().for_each(|rank| rank.steps.sort_unstable_by(|a, b| b.cmp(a)));
        Ok(order)
    }

    fn add(&mut self, rank: Rank, call: usize, step: Step) {
        let Some(times) = self.times.get(rank.index()).and_then(|times| times.get(call)) else {
            return;
        };
        let time = times
            [usize::from(matches!(step, Step::Acquire(_) | Step::Return(_) | Step::Fetched(_)))];
        self.ranks[rank.index()].steps.push((time, step));
        match step {
            Step::Acquire(point) => self.points[point].acquires_left += 1,
            Step::Release(point) => self.points[point].releases_left += 1,
            _ => {}
        }
    }

    fn new_point(&mut self) -> usize {
        self.points.push(Point::default());
        self.points.len() - 1
    }

    fn add_edge(
        &mut self,
        (from, entered): (Rank, Option<CallNumber>),
        (to, returned): (Rank, Option<CallNumber>),
    ) {
        if let Some((entered, returned)) = entered.zip(returned) {
            let point = self.new_point();
            self.add(from, entered.index(), Step::Release(point));
            self.add(to, returned.index(), Step::Acquire(point));
        }
    }

    fn add_communication(&mut self, context: &Context, graph: &OrderedGraph) {
        for message in &graph.messages {
            self.add_edge((message.src, Some(message.send)), (message.dst, message.arrival));
            if message.protocol == Protocol::Rendezvous {
                self.add_edge((message.dst, message.receive), (message.src, message.send_done));
            }
        }
        for collective in &graph.collectives.all {
            let (parts, mut points) =
                (graph.collectives.parts_of(collective), FxHashMap::default());
            for (index, own) in (collective.parts.start as usize..).zip(parts) {
                let Some(done) = own.done else { continue };
                let needed = match graph.collectives.needed_by(index, &context.comms) {
                    Needed::Range(places) => vec![places],
                    Needed::Listed(places) => {
                        places.into_iter().map(|place| place..place + 1).collect()
                    }
                };
                for places in needed {
                    let point = *points.entry(places.clone()).or_insert_with(|| {
                        let point = self.new_point();
                        let sources =
                            parts[places].iter().filter(|part| collective.is_source(part));
                        sources.for_each(|part| {
                            self.add(part.rank, part.call.index(), Step::Release(point))
                        });
                        point
                    });
                    self.add(own.rank, done.index(), Step::Acquire(point));
                }
            }
        }
    }

    /// The k-th start of an origin follows its target's k-th post, and that one's wait its completion.
    fn add_epochs(&mut self, context: &Context) -> Result<(), TraceError> {
        const WAITS: usize = 3;
        let (mut rounds, mut points) = (FxHashMap::<_, [u64; 4]>::default(), FxHashMap::default());
        let mut opened = FxHashMap::default();
        context.trace.table::<WindowCall>()?.for_each(
            |row @ &WindowCall { rank, object, .. }| {
                let Some(detail) = context
                    .function(row.function)
                    .filter(|_| !row.failed)
                    .map(|known| known.detail)
                else {
                    return;
                };
                let call = row.call as usize;
                let counted = match detail {
                    Detail::WinPost => POSTS,
                    Detail::WinStart => STARTS,
                    Detail::WinComplete => COMPLETIONS,
                    Detail::WinWait | Detail::WinTest => WAITS,
                    Detail::Put | Detail::Get => return,
                    _ => {
                        self.calls.push((detail, *row));
                        return [Step::Enter, Step::Return]
                            .into_iter()
                            .for_each(|step| self.add(rank, call, step(self.calls.len() - 1)));
                    }
                };
                let (is_target, opens) =
                    (matches!(counted, POSTS | WAITS), matches!(counted, POSTS | STARTS));
                let opener = opened.entry((rank, object, is_target)).or_insert(row.call);
                *opener = if opens { row.call } else { *opener };
                for &peer in context.epochs.group((rank, *opener)) {
                    let pair = if is_target { (object, peer, rank) } else { (object, rank, peer) };
                    let round = &mut rounds.entry(pair).or_default()[counted];
                    *round += 1;
                    let point =
                        *points.entry((pair, *round, opens)).or_insert_with(|| self.new_point());
                    self.add(
                        rank,
                        call,
                        if is_target == opens {
                            Step::Release(point)
                        } else {
                            Step::Acquire(point)
                        },
                    );
                }
            },
        )
    }

    /// Visits each access after all that precede it, with its rank's clock and its lock.
    pub fn sweep(mut self, mut visit: impl FnMut(usize, &[i64], Option<Guard>)) {
        let next = |order: &Self, rank: Rank| {
            Some(Reverse((order.ranks[rank.index()].steps.last()?.0, rank)))
        };
        let all = || (0..self.times.len() as u32).map(Rank);
        let (all, mut ready) =
            (all(), BinaryHeap::from_iter(all().filter_map(|rank| next(&self, rank))));
        loop {
            let Some(Reverse((time, rank))) = ready.pop() else {
                // The run went on, so some order was taken for granted that did not hold.
                let Some(Reverse((_, rank))) =
                    all.clone().filter_map(|rank| next(&self, rank)).max()
                else {
                    return;
                };
                if let Some(&(_, Step::Acquire(point))) = self.ranks[rank.index()].steps.last() {
                    self.points[point].releases_left = 0;
                    ready.extend(
                        std::mem::take(&mut self.points[point].waiters)
                            .into_iter()
                            .filter_map(|rank| next(&self, rank)),
                    );
                }
                continue;
            };
            let own = &mut self.ranks[rank.index()];
            let Some(&(_, step)) = own.steps.last() else { continue };
            own.clock[rank.index()] = time;
            match step {
                Step::Acquire(point) if self.points[point].releases_left > 0 => {
                    self.points[point].waiters.push(rank);
                    continue;
                }
                Step::Acquire(point) => {
                    let point = &mut self.points[point];
                    merge(&mut own.clock, &point.clock);
                    point.acquires_left -= 1;
                    (point.acquires_left == 0).then(|| std::mem::take(&mut point.clock));
                }
                Step::Release(point) => {
                    let point = &mut self.points[point];
                    merge(&mut point.clock, &own.clock);
                    point.releases_left = point.releases_left.saturating_sub(1);
                    let woken = if point.releases_left == 0 {
                        std::mem::take(&mut point.waiters)
                    } else {
                        Vec::new()
                    };
                    ready.extend(woken.into_iter().filter_map(|rank| next(&self, rank)));
                }
                Step::Access(index) => visit(index, &own.clock, own.guard(&self.accesses[index])),
                Step::Fetched(index) => {
                    let WindowAccess { object, target, .. } = self.accesses[index];
                    let trail = Trail::Update(object.unwrap_or_default(), Some(target));
                    self.trails.get(&trail).inspect(|past| merge(&mut own.clock, past));
                }
                Step::Enter(index) => own.enter(&self.calls[index], &mut self.trails),
                Step::Return(index) => own.leave(&self.calls[index], &self.trails),
            }
            self.ranks[rank.index()].steps.pop();
            ready.extend(next(&self, rank));
        }
    }
}

impl RankState {
    fn guard(&self, access: &WindowAccess) -> Option<Guard> {
        let on = |target| {
            self.locks.range(
                (target, access.object.unwrap_or(0))..=(target, access.object.unwrap_or(u32::MAX)),
            )
        };
        let (&(_, window), &is_exclusive) = on(Some(access.target))
            .chain(on(None))
            .max_by_key(|(_, is_exclusive)| **is_exclusive)?;
        Some(Guard { window, is_exclusive })
    }

    fn enter(
        &mut self,
        &(detail, WindowCall { object, target, .. }): &(Detail, WindowCall),
        trails: &mut FxHashMap<Trail, Vec<i64>>,
    ) {
        let mut leave = |trail| merge(trails.entry(trail).or_default(), &self.clock);
        match detail {
            Detail::Accumulate | Detail::Fetch => leave(Trail::Update(object, target)),
            Detail::Unlock => {
                leave(Trail::AnyUnlock(object, target));
                if self.locks.get(&(target, object)) == Some(&true) {
                    [target, None]
                        .into_iter()
                        .for_each(|on| leave(Trail::ExclusiveUnlock(object, on)));
                }
            }
            _ => {}
        }
    }

    /// MPI may take a lock, and deliver what was fetched, as late as the flush or the unlock.
    fn leave(
        &mut self,
        &(detail, row @ WindowCall { object, target, .. }): &(Detail, WindowCall),
        trails: &FxHashMap<Trail, Vec<i64>>,
    ) {
        let mut follow =
            |trail| trails.get(&trail).into_iter().for_each(|past| merge(&mut self.clock, past));
        match detail {
            Detail::Lock => _ = self.locks.insert((target, object), row.exclusive),
            Detail::Fetch if !self.fetched.contains(&(object, target)) => {
                self.fetched.push((object, target))
            }
            Detail::WinSync => follow(Trail::Update(object, Some(row.rank))),
            _ => {}
        }
        if detail == Detail::Fetch {
            follow(Trail::Update(object, target));
        } else if matches!(
            detail,
            Detail::Lock | Detail::Unlock | Detail::Flush | Detail::FlushLocal
        ) {
            self.fetched
                .extract_if(.., |fetched| {
                    fetched.0 == object && (target.is_none() || fetched.1 == target)
                })
                .for_each(|(object, target)| follow(Trail::Update(object, target)));
            follow(Trail::ExclusiveUnlock(object, target));
            if self.locks.get(&(target, object)) == Some(&true) {
                [target, None].into_iter().for_each(|on| follow(Trail::AnyUnlock(object, on)));
            }
        }
        if detail == Detail::Unlock {
            self.locks.remove(&(target, object));
        }
    }
}
