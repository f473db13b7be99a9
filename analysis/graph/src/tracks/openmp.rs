//! One rank's regions as spans: OpenMP's forks, barriers and tasks, its workers' idle time, and
//! imported states. Another table joins the graph in the same way, by giving [`ExtraSpan`]s.

use rankscope_query::names::{Landmark, Names};
use rankscope_query::{Lane, Window};
use rankscope_trace::rows::Region;
use rustc_hash::FxHashMap;

use super::dependency::{Among, Dependency, SyncPoint};
use super::span::{ExtraSpan, Span};
use super::task_waits::{self, LEAST_TASK_WAIT_NS, Release, Rests};
use crate::wait_kind::WaitKind;

/// Above any communicator's number.
const TEAM: Among = Among::Group(u32::MAX - 1);

/// A region, and the part of it that was recorded.
type Recorded<'a> = (Window, &'a Region);

struct Spans<'a> {
    regions: &'a [Region],
    threads: &'a [Lane],
    names: &'a Names,
    /// By thread and start.
    tasks: Vec<Recorded<'a>>,
    all: Vec<ExtraSpan>,
}

pub fn spans(regions: &[Region], threads: &[Lane], names: &Names) -> Vec<ExtraSpan> {
    let mut spans = Spans { regions, threads, names, tasks: Vec::new(), all: Vec::new() };
    spans.tasks = spans.named(Region::TASK);
    spans.tasks.sort_by_key(|(_, task)| task.thread);
    // A thread has arrived at a barrier only once it has run its last task there.
    let (interrupted, last): (Vec<_>, Vec<_>) =
        spans.named(Region::BARRIER).into_iter().partition(|wait| spans.task_after(wait).is_some());
    for team in teams(&last) {
        let sync = SyncPoint::named(("barrier", threads[0].rank, team[0].0.start_ns));
        let ends = Dependency::mutual(sync, WaitKind::WaitAtOmpBarrier, team.len() as u32, TEAM);
        for &wait @ (_, region) in team {
            spans.add(region.thread, exact(wait), (Landmark::Barrier, region.site), ends);
        }
    }
    spans.add_parallel_regions();
    spans.add_task_waits(interrupted);
    for (extent, region) in spans.named(Region::CRITICAL) {
        spans.add(region.thread, extent, (Landmark::Critical, region.site), []);
    }
    for (extent, task) in std::mem::take(&mut spans.tasks) {
        spans.add(task.thread, moment(extent.start_ns), (Landmark::Task, task.site), []);
    }
    for (extent, state) in spans.select(|region| region.kind == Region::STATE) {
        let span = Span::new(extent, names.state(state.name));
        spans.all.push(ExtraSpan { thread: state.thread, span, dependencies: Vec::new() });
    }
    // Of two that start together, one without length is over first.
    spans.all.sort_by_key(|extra| (extra.span.start_ns, extra.span.end_ns));
    spans.all
}

/// A wait without length must not outlast the start of what follows it.
fn exact((extent, region): Recorded) -> Window {
    if region.duration_ns == Some(0) { moment(extent.start_ns) } else { extent }
}

fn moment(time_ns: i64) -> Window {
    Window::new(time_ns, time_ns)
}

impl<'a> Spans<'a> {
    fn select(&self, is_wanted: impl Fn(&Region) -> bool) -> Vec<Recorded<'a>> {
        let has_track = |region: &&Region| (region.thread as usize) < self.threads.len();
        let recorded = |region: &'a Region| {
            let extent = Window::lasting(region.start_ns, region.duration_ns);
            (extent.intersection(self.threads[0].recorded), region)
        };
        self.regions
            .iter()
            .filter(has_track)
            .filter(|region| is_wanted(region))
            .map(recorded)
            .collect()
    }

    /// By start, the outer ones first.
    fn named(&self, name: &str) -> Vec<Recorded<'a>> {
        let mut found = self.select(|region| region.kind == Region::OPENMP && region.name == name);
        found.sort_by_key(|(extent, _)| (extent.start_ns, -extent.end_ns));
        found
    }

    fn add(
        &mut self,
        thread: u32,
        during: Window,
        (landmark, site): (Landmark, Option<u32>),
        dependencies: impl IntoIterator<Item = Dependency>,
    ) {
        let span = Span::new(during, self.names.landmark(landmark, site));
        self.all.push(ExtraSpan { thread, span, dependencies: Vec::from_iter(dependencies) });
    }

    /// The thread's tasks that start from this time on.
    fn tasks_from(&self, thread: u32, time_ns: i64) -> impl Iterator<Item = &Recorded<'a>> {
        let first = (self.tasks)
            .partition_point(|(extent, task)| (task.thread, extent.start_ns) < (thread, time_ns));
        self.tasks[first..].iter().take_while(move |(_, task)| task.thread == thread)
    }

    /// The task that ends a wait.
    fn task_after(&self, (_, wait): &Recorded) -> Option<&'a Region> {
        let end_ns = wait.end_ns()?;
        let &(_, task) = self.tasks_from(wait.thread, end_ns).next()?;
        (task.start_ns == end_ns).then_some(task)
    }

    /// Call it when all spans so far are waits for other threads.
    fn add_task_waits(&mut self, at_barriers: Vec<Recorded<'a>>) {
        let mut long = Vec::new();
        let taskwaits = self.named(Region::TASKWAIT);
        for (landmark, waits) in [(Landmark::NoTask, at_barriers), (Landmark::Taskwait, taskwaits)]
        {
            for wait @ (extent, region) in waits {
                long.extend(
                    (extent.length_ns() >= LEAST_TASK_WAIT_NS).then_some((self.all.len(), wait)),
                );
                self.add(region.thread, exact(wait), (landmark, region.site), []);
            }
        }
        if long.is_empty() {
            return;
        }
        let members = self.named(Region::PARALLEL).into_iter();
        let mut rests: FxHashMap<_, _> =
            members.map(|(_, region)| (region.thread, Rests::default())).collect();
        let mut order = Vec::from_iter(0..self.all.len());
        order.sort_by_key(|&number| self.all[number].span.start_ns);
        for number in order {
            let ExtraSpan { thread, span, .. } = self.all[number];
            if let Some(rests) = rests.get_mut(&thread).filter(|_| span.start_ns < span.end_ns) {
                rests.push(Window::new(span.start_ns, span.end_ns), number);
            }
        }
        for (number, wait @ (extent, region)) in long {
            let others = rests.iter().map(|(&thread, rests)| (thread, rests));
            let others = others.filter(|(thread, _)| *thread != region.thread);
            let Some(Release { thread, span }) = task_waits::release(extent, others) else {
                continue;
            };
            let sync = SyncPoint::named(("task", self.threads[0].rank, number));
            let [signal, waiting] = Dependency::mutual(sync, WaitKind::WaitForTask, 1, TEAM);
            self.all[number].dependencies.push(waiting);
            match span {
                Some(span) => self.all[span].dependencies.push(signal),
                // It has just made the task, or gone from one to the next.
                None => {
                    let site = self.task_after(&wait).and_then(|task| task.site);
                    self.add(thread, moment(extent.end_ns), (Landmark::Task, site), [signal]);
                }
            }
        }
    }

    /// Where a trace lacks the end of a region, tasks of its closing barrier lie in the idle time.
    fn add_idle(&mut self, thread: u32, idle: Window, site: Option<u32>, wait: Option<Dependency>) {
        let tasks = self.tasks_from(thread, idle.start_ns).map(|&(extent, _)| extent);
        let mut since_ns = idle.start_ns;
        for task in Vec::from_iter(tasks.take_while(|task| task.start_ns < idle.end_ns)) {
            self.add(thread, Window::new(since_ns, task.start_ns), (Landmark::NoTask, None), []);
            since_ns = task.end_ns.min(idle.end_ns);
        }
        self.add(thread, Window::new(since_ns, idle.end_ns), (Landmark::Idle, site), wait);
    }

    fn add_parallel_regions(&mut self) {
        let Lane { rank, recorded, .. } = self.threads[0];
        let mut busy_until = vec![None; self.threads.len()];
        let mut outermost = self.named(Region::PARALLEL);
        outermost.retain(|(extent, region)| {
            let until = &mut busy_until[region.thread as usize];
            let is_outermost = until.is_none_or(|ns| ns <= extent.start_ns);
            is_outermost.then(|| *until = Some(extent.end_ns)).is_some()
        });
        let mut idle_since = vec![recorded.start_ns; self.threads.len()];
        let forks = self.named(Region::FORK).into_iter().filter(|(_, fork)| fork.thread == 0);
        let forks = FxHashMap::from_iter(forks.map(|(extent, _)| (extent.end_ns, extent)));
        for team in teams(&outermost) {
            // A worker may reach the region's body before the thread that woke it does.
            let fork = moment(team[0].0.start_ns);
            let sync = SyncPoint::named(("fork", rank, fork.start_ns));
            let workers = team.iter().filter(|(_, region)| region.thread > 0).count() as u32;
            for &(extent, &Region { thread, site, .. }) in team {
                if thread == 0 {
                    let signal = (workers > 0).then(|| Dependency::signal(sync));
                    let fork = forks.get(&extent.start_ns).map_or(fork, |long| long.hull(fork));
                    self.add(0, fork, (Landmark::Fork, site), signal);
                } else {
                    let idle = Window::new(idle_since[thread as usize], extent.start_ns);
                    let wait = Dependency::wait_for_many(sync, WaitKind::IdleThread, 1, workers);
                    let has_leader = workers < team.len() as u32;
                    self.add_idle(thread, idle, site, has_leader.then_some(wait));
                    idle_since[thread as usize] = extent.end_ns;
                }
            }
        }
        // After the last region, the workers idle until the first thread ends.
        let sync = SyncPoint::named(("end", rank));
        let until_end = |since_ns| Window::new(since_ns, recorded.end_ns);
        let workers = (0..).zip(busy_until).skip(1).filter_map(|(thread, ns)| Some((thread, ns?)));
        let workers = Vec::from_iter(workers);
        let wait = Dependency::wait_for_many(sync, WaitKind::IdleThread, 1, workers.len() as u32);
        for &(thread, since_ns) in &workers {
            self.add_idle(thread, until_end(since_ns), None, Some(wait));
        }
        if !workers.is_empty() {
            let signal = Dependency::signal(sync);
            self.add(0, until_end(recorded.end_ns), (Landmark::End, None), [signal]);
        }
    }
}

/// Regions name no team, but its members are all inside at the moment when the last one enters.
fn teams<'a, 'r>(mut regions: &'a [Recorded<'r>]) -> impl Iterator<Item = &'a [Recorded<'r>]> {
    std::iter::from_fn(move || {
        let mut first_end_ns = i64::MAX;
        let mut threads = Vec::new();
        let members = regions.iter().take_while(|(extent, region)| {
            let joins = extent.start_ns <= first_end_ns && !threads.contains(&region.thread);
            first_end_ns = first_end_ns.min(extent.end_ns);
            threads.push(region.thread);
            joins
        });
        regions.split_off(..members.count()).filter(|team| !team.is_empty())
    })
}
