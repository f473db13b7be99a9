//! Conservative backfilling: every job gets a reservation as it comes, which only ever moves forward.

use rustc_hash::FxHashMap;

use crate::jobs::{Cluster, Policy};

/// A job of no length would reserve nothing.
const SHORTEST_S: f64 = 1e-3;
/// A gap is offered to the jobs in the order of their submission, which takes the square of the queue.
/// In a longer queue than this, they move up in the order of their reservations.
const LONG_QUEUE: usize = 256;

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
        let past = self.0.partition_point(|&(from_s, _)| from_s <= now_s);
        let reserved = past.checked_sub(1).map_or(0, |last| self.0[last].1);
        self.0.splice(..past, [(now_s, reserved)]);
    }

    fn add(&mut self, job: &Reservation, nodes: i64) {
        let [from, to] = [job.from_s, job.from_s + job.length_s].map(|time_s| {
            let at = self.0.partition_point(|&(from_s, _)| from_s < time_s);
            if at > 0 && self.0.get(at).is_none_or(|&(from_s, _)| from_s != time_s) {
                self.0.insert(at, (time_s, self.0[at - 1].1));
            }
            at
        });
        self.0[from..to].iter_mut().for_each(|step| step.1 += nodes);
        for at in [to, from].into_iter().filter(|&at| at > 0) {
            if self.0.get(at).is_some_and(|&(_, reserved)| reserved == self.0[at - 1].1) {
                self.0.remove(at);
            }
        }
    }

    /// From its own start on, a reservation has its nodes already.
    fn earliest(&self, job: &Reservation, nodes: u32, not_before_s: f64) -> f64 {
        // The step that it lies in; a start inside that step would fit at the step's beginning too.
        let first = self.0.partition_point(|&(from_s, _)| from_s <= not_before_s).saturating_sub(1);
        let most = i64::from(nodes) - job.nodes;
        let mut start_s = None;
        for &(time_s, reserved) in &self.0[first..] {
            let has_fitted = start_s.is_some_and(|start_s| start_s + job.length_s <= time_s);
            if time_s >= job.from_s || has_fitted {
                break;
            }
            start_s = if reserved <= most { start_s.or(Some(time_s)) } else { None };
        }
        start_s.unwrap_or(job.from_s)
    }

    fn move_up(&mut self, job: &mut Reservation, nodes: u32) {
        let from_s = self.earliest(job, nodes, 0.0);
        if from_s < job.from_s {
            self.add(job, -job.nodes);
            job.from_s = from_s;
            self.add(job, job.nodes);
        }
    }
}

impl Conservative {
    fn close_gaps(&mut self, cluster: &Cluster) {
        self.profile.advance(cluster.now_s());
        match std::mem::take(&mut self.has_gap) {
            true if self.waiting.len() > LONG_QUEUE => self.reserve_anew(cluster),
            true => {
                self.waiting.iter_mut().for_each(|job| self.profile.move_up(job, cluster.nodes()))
            }
            false => {}
        }
    }

    /// In the order of their starts, so none is delayed, and the profile changes only near its end.
    fn reserve_anew(&mut self, cluster: &Cluster) {
        let now_s = cluster.now_s();
        self.profile = Profile(vec![(now_s, 0)]);
        self.running.values().for_each(|job| self.profile.add(job, job.nodes));
        let mut order = Vec::from_iter(&mut self.waiting);
        order.sort_by(|a, b| a.from_s.total_cmp(&b.from_s));
        // By nodes: rising lengths, each with a start that no job so long can come before.
        let mut bounds = FxHashMap::<i64, Vec<(f64, f64)>>::default();
        for job in order {
            let bounds = bounds.entry(job.nodes).or_default();
            let shorter = bounds.partition_point(|bound| bound.0 <= job.length_s);
            let not_before_s = bounds[..shorter].last().map_or(now_s, |bound| bound.1);
            job.from_s = self.profile.earliest(job, cluster.nodes(), not_before_s);
            self.profile.add(job, job.nodes);
            let outdated = bounds.partition_point(|bound| bound.1 <= job.from_s).max(shorter);
            bounds.splice(shorter..outdated, [(job.length_s, job.from_s)]);
        }
    }
}

impl Policy for Conservative {
    fn submit(&mut self, job: usize, cluster: &Cluster) {
        self.close_gaps(cluster);
        let nodes = cluster.job(job).nodes.into();
        let length_s = cluster.job(job).asked_s.max(SHORTEST_S);
        let mut new = Reservation { job, nodes, from_s: f64::INFINITY, length_s };
        new.from_s = self.profile.earliest(&new, cluster.nodes(), 0.0);
        self.profile.add(&new, nodes);
        self.waiting.push(new);
    }

    fn finish(&mut self, job: usize, cluster: &Cluster) {
        if let Some(ended) = self.running.remove(&job)
            && ended.from_s + ended.length_s > cluster.now_s()
        {
            self.profile.advance(cluster.now_s());
            self.profile.add(&ended, -ended.nodes);
            self.has_gap = true;
        }
    }

    fn dispatch(&mut self, cluster: &mut Cluster) {
        self.close_gaps(cluster);
        let now_s = cluster.now_s();
        // One whose time has come waits only if a traced job runs for longer than it asked.
        let starts = |next: &mut Reservation| next.from_s <= now_s && cluster.start(next.job);
        self.running
            .extend(self.waiting.extract_if(.., starts).map(|started| (started.job, started)));
        let starts_s = self.waiting.iter().map(|waiting| waiting.from_s);
        cluster.wake_at(starts_s.filter(|&from_s| from_s > now_s).reduce(f64::min));
    }
}
