//! Conservative backfilling: every job gets a reservation as it comes, which only ever moves forward.

use rustc_hash::FxHashMap;

use crate::jobs::{Cluster, Policy};

/// A job of no length would reserve nothing.
const SHORTEST_S: f64 = 1e-3;

#[derive(Clone, Copy)]
struct Reservation {
    job: usize,
    nodes: i64,
    from_s: f64,
    length_s: f64,
}

/// From each time on, the nodes that are reserved. The first is not in the future.
#[derive(Default)]
struct Profile(Vec<(f64, i64)>);

#[derive(Default)]
pub struct Conservative {
    profile: Profile,
    /// In the order of submission.
    waiting: Vec<Reservation>,
    running: FxHashMap<usize, Reservation>,
    /// A job has ended early, so the others may move up.
    has_gap: bool,
}

impl Profile {
    fn advance(&mut self, now_s: f64) {
        let past = self.0.partition_point(|it| it.0 <= now_s);
        let reserved = past.checked_sub(1).map_or(0, |last| self.0[last].1);
        self.0.splice(..past, [(now_s, reserved)]);
    }

    fn add(&mut self, it: &Reservation, nodes: i64) {
        let [from, to] = [it.from_s, it.from_s + it.length_s].map(|time_s| {
            let at = self.0.partition_point(|it| it.0 < time_s);
            if at > 0 && self.0.get(at).is_none_or(|it| it.0 != time_s) {
                self.0.insert(at, (time_s, self.0[at - 1].1));
            }
            at
        });
        self.0[from..to].iter_mut().for_each(|step| step.1 += nodes);
        for at in [to, from].into_iter().filter(|&at| at > 0) {
            if self.0.get(at).is_some_and(|it| it.1 == self.0[at - 1].1) {
                self.0.remove(at);
            }
        }
    }

    /// From its own start on, a reservation has its nodes already.
    fn earliest(&self, it: &Reservation, nodes: u32) -> f64 {
        let (most, mut start_s) = (i64::from(nodes) - it.nodes, None);
        for &(time_s, reserved) in &self.0 {
            if time_s >= it.from_s || start_s.is_some_and(|start_s| start_s + it.length_s <= time_s)
            {
                break;
            }
            start_s = if reserved <= most { start_s.or(Some(time_s)) } else { None };
        }
        start_s.unwrap_or(it.from_s)
    }

    fn move_up(&mut self, it: &mut Reservation, nodes: u32) {
        let from_s = self.earliest(it, nodes);
        if from_s < it.from_s {
            self.add(it, -it.nodes);
            it.from_s = from_s;
            self.add(it, it.nodes);
        }
    }
}

impl Conservative {
    fn close_gaps(&mut self, cluster: &Cluster) {
        self.profile.advance(cluster.now_s());
        if std::mem::take(&mut self.has_gap) {
            self.waiting.iter_mut().for_each(|it| self.profile.move_up(it, cluster.nodes()));
        }
    }
}

impl Policy for Conservative {
    fn submit(&mut self, job: usize, cluster: &Cluster) {
        self.close_gaps(cluster);
        let (nodes, length_s) =
            (cluster.job(job).nodes.into(), cluster.job(job).asked_s.max(SHORTEST_S));
        let mut it = Reservation { job, nodes, from_s: f64::INFINITY, length_s };
        it.from_s = self.profile.earliest(&it, cluster.nodes());
        self.profile.add(&it, nodes);
        self.waiting.push(it);
    }

    fn finish(&mut self, job: usize, cluster: &Cluster) {
        if let Some(it) =
            self.running.remove(&job).filter(|it| it.from_s + it.length_s > cluster.now_s())
        {
            self.profile.advance(cluster.now_s());
            self.profile.add(&it, -it.nodes);
            self.has_gap = true;
        }
    }

    fn dispatch(&mut self, cluster: &mut Cluster) {
        self.close_gaps(cluster);
        let now_s = cluster.now_s();
        // One whose time has come waits only if a traced job runs for longer than it asked.
        let started = self.waiting.extract_if(.., |it| it.from_s <= now_s && cluster.start(it.job));
        self.running.extend(started.map(|it| (it.job, it)));
        cluster.wake_at(
            self.waiting.iter().map(|it| it.from_s).filter(|&it| it > now_s).reduce(f64::min),
        );
    }
}
