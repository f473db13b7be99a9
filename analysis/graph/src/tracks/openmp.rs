//! One rank's regions as spans: OpenMP's forks and barriers, its workers' idle time, and imported
//! states. Another table joins the graph in the same way, by giving [`ExtraSpan`]s.

use rankscope_query::names::{Landmark, Names};
use rankscope_query::{Lane, Window};
use rankscope_trace::rows::Region;

use super::dependency::{Among, Dependency, SyncPoint};
use super::span::{ExtraSpan, Span};
use crate::wait_kind::WaitKind;

/// Above any communicator's number.
const TEAM: Among = Among::Group(u32::MAX - 1);

/// A region, and the part of it that was recorded.
type Recorded<'a> = (Window, &'a Region);

struct Spans<'a> {
    regions: &'a [Region],
    threads: &'a [Lane],
    names: &'a Names,
    all: Vec<ExtraSpan>,
}

pub fn spans(regions: &[Region], threads: &[Lane], names: &Names) -> Vec<ExtraSpan> {
    let mut spans = Spans { regions, threads, names, all: Vec::new() };
    spans.add_parallel_regions();
    for team in teams(&spans.named(Region::BARRIER)) {
        let sync = SyncPoint::named(("barrier", threads[0].rank, team[0].0.start_ns));
        let ends = Dependency::mutual(sync, WaitKind::WaitAtOmpBarrier, team.len() as u32, TEAM);
        for &(extent, region) in team {
            spans.add(region.thread, extent, (Landmark::Barrier, region.site), ends);
        }
    }
    for (name, landmark) in
        [(Region::CRITICAL, Landmark::Critical), (Region::TASKWAIT, Landmark::Taskwait)]
    {
        for (extent, region) in spans.named(name) {
            spans.add(region.thread, extent, (landmark, region.site), []);
        }
    }
    for (extent, state) in spans.select(|region| region.kind == Region::STATE) {
        spans.add(state.thread, extent, (Landmark::NotRunning, None), []);
    }
    spans.all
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
        for team in teams(&outermost) {
            // A worker may reach the region's body before the thread that woke it does.
            let fork = Window::new(team[0].0.start_ns, team[0].0.start_ns);
            let sync = SyncPoint::named(("fork", rank, fork.start_ns));
            let workers = team.iter().filter(|(_, region)| region.thread > 0).count() as u32;
            for &(extent, &Region { thread, site, .. }) in team {
                if thread == 0 {
                    let signal = (workers > 0).then(|| Dependency::signal(sync));
                    self.add(0, fork, (Landmark::Fork, site), signal);
                } else {
                    let idle = Window::new(idle_since[thread as usize], extent.start_ns);
                    let wait = Dependency::wait_for_many(sync, WaitKind::IdleThread, 1, workers);
                    let has_leader = workers < team.len() as u32;
                    self.add(thread, idle, (Landmark::Idle, site), has_leader.then_some(wait));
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
            self.add(thread, until_end(since_ns), (Landmark::Idle, None), [wait]);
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
