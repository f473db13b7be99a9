//! One rank's OpenMP regions as steps: forks, barriers, and the workers' idle time.
//! Imported states are steps too.

use std::collections::VecDeque;

use rankscope_trace::rows::Region;

use super::edge::{Edge, Gate};
use super::{Step, WaitKind};
use rankscope_query::names::{Landmark, Names};
use rankscope_query::{Lane, Window};

/// Above any communicator's number.
const TEAM_GROUP: u32 = u32::MAX - 1;

/// By start.
pub type Constructs = VecDeque<(Step, [Option<Edge>; 2])>;

/// The steps of each of `threads`.
pub fn constructs(regions: &[Region], threads: &[Lane], names: &Names) -> Vec<Constructs> {
    let mut steps = vec![Constructs::new(); threads.len()];
    let extent = |region: &Region| {
        Window::lasting(region.start_ns, region.duration_ns).intersection(threads[0].recorded)
    };
    let named = |name: &str| {
        let is_wanted = |it: &&Region| {
            it.kind == Region::OPENMP && it.name == name && (it.thread as usize) < threads.len()
        };
        let mut found: Vec<_> =
            regions.iter().filter(is_wanted).map(|it| (extent(it), it)).collect();
        found.sort_by_key(|(extent, _)| (extent.start_ns, -extent.end_ns));
        found
    };
    let mut add = |thread: u32, during: Window, landmark, site, edges| {
        let Window { start_ns, end_ns } = during;
        let step =
            Step { start_ns, end_ns, computing_ns: 0, point: names.landmark(landmark, site) };
        steps[thread as usize].push_back((step, edges));
    };

    let mut busy_until: Vec<Option<i64>> = vec![None; threads.len()];
    let mut outermost = named(Region::PARALLEL);
    outermost.retain(|(extent, region)| {
        let until = &mut busy_until[region.thread as usize];
        until.is_none_or(|ns| ns <= extent.start_ns).then(|| *until = Some(extent.end_ns)).is_some()
    });
    let mut idle_since = vec![threads[0].recorded.start_ns; threads.len()];
    for team in teams(&outermost) {
        let (first, leader) = team[0];
        let gate = Gate::named(("fork", leader.rank, first.start_ns));
        let workers = team.iter().filter(|(_, region)| region.thread > 0).count() as u32;
        for &(extent, region) in team {
            if region.thread == 0 {
                // A worker may reach the region's body before the thread that woke it does.
                let fork = Window::new(first.start_ns, first.start_ns);
                add(
                    0,
                    fork,
                    Landmark::Fork,
                    region.site,
                    [(workers > 0).then(|| Edge::post(gate)), None],
                );
            } else {
                let since_ns =
                    std::mem::replace(&mut idle_since[region.thread as usize], extent.end_ns);
                let wait = Edge::wait_for_many(gate, WaitKind::IdleThread, 1, workers);
                let wait = (workers < team.len() as u32).then_some(wait);
                add(
                    region.thread,
                    Window::new(since_ns, extent.start_ns),
                    Landmark::Idle,
                    region.site,
                    [wait, None],
                );
            }
        }
    }
    // After the last region, the workers idle until the first thread ends.
    let (end_ns, gate) = (threads[0].recorded.end_ns, Gate::named(("end", threads[0].rank)));
    let resting: Vec<_> =
        (0..).zip(busy_until).skip(1).filter_map(|(thread, ns)| Some((thread, ns?))).collect();
    for &(thread, since_ns) in &resting {
        let wait = Edge::wait_for_many(gate, WaitKind::IdleThread, 1, resting.len() as u32);
        add(thread, Window::new(since_ns, end_ns), Landmark::Idle, None, [Some(wait), None]);
    }
    if !resting.is_empty() {
        add(0, Window::new(end_ns, end_ns), Landmark::End, None, [Some(Edge::post(gate)), None]);
    }
    for team in teams(&named(Region::BARRIER)) {
        let gate = Gate::named(("barrier", team[0].1.rank, team[0].0.start_ns));
        let edges = Edge::meeting(gate, WaitKind::WaitAtOmpBarrier, team.len() as u32, TEAM_GROUP)
            .map(Some);
        team.iter()
            .for_each(|&(extent, it)| add(it.thread, extent, Landmark::Barrier, it.site, edges));
    }
    for (name, landmark) in
        [(Region::CRITICAL, Landmark::Critical), (Region::TASKWAIT, Landmark::Taskwait)]
    {
        named(name)
            .into_iter()
            .for_each(|(extent, it)| add(it.thread, extent, landmark, it.site, [None; 2]));
    }
    let states = regions.iter().filter(|it| it.kind == Region::STATE);
    for state in states.filter(|it| (it.thread as usize) < threads.len()) {
        add(state.thread, extent(state), Landmark::NotRunning, None, [None; 2]);
    }
    steps
        .iter_mut()
        .for_each(|steps| steps.make_contiguous().sort_by_key(|(step, _)| step.start_ns));
    steps
}

/// Regions name no team, but its members are all inside at the moment when the last one enters.
fn teams<'a, 'r>(
    mut regions: &'a [(Window, &'r Region)],
) -> impl Iterator<Item = &'a [(Window, &'r Region)]> {
    std::iter::from_fn(move || {
        let (mut first_end_ns, mut threads) = (i64::MAX, Vec::new());
        let members = regions.iter().take_while(|(extent, region)| {
            let joins = extent.start_ns <= first_end_ns && !threads.contains(&region.thread);
            first_end_ns = first_end_ns.min(extent.end_ns);
            threads.push(region.thread);
            joins
        });
        regions.split_off(..members.count()).filter(|team| !team.is_empty())
    })
}
