//! EASY backfilling: a job may pass others if it does not delay the first.

use std::collections::VecDeque;

use crate::jobs::{Cluster, Policy};

/// Each with its nodes and its asked time, which the scan would otherwise have to fetch.
#[derive(Default)]
pub struct Easy(VecDeque<(usize, u32, f64)>);

impl Policy for Easy {
    fn submit(&mut self, job: usize, cluster: &Cluster) {
        self.0.push_back((job, cluster.job(job).nodes, cluster.job(job).asked_s));
    }

    fn dispatch(&mut self, cluster: &mut Cluster) {
        while self.0.front().is_some_and(|&(job, ..)| cluster.start(job)) {
            self.0.pop_front();
        }
        let Some(&(_, needed, _)) = self.0.front().filter(|_| cluster.free() > 0) else { return };
        // When the first can start, and the nodes that are free then.
        let (mut shadow_s, mut free) = (cluster.now_s(), cluster.free());
        for (end_s, nodes) in cluster.planned_ends() {
            if free >= needed && end_s > shadow_s {
                break;
            }
            (shadow_s, free) = (end_s, free + nodes);
        }
        let (mut spare, mut at) = (free.saturating_sub(needed), 1);
        while let Some(&(job, nodes, asked_s)) = self.0.get(at).filter(|_| cluster.free() > 0) {
            let ends_in_time = cluster.now_s() + asked_s <= shadow_s;
            if nodes <= cluster.free() && (ends_in_time || nodes <= spare) && cluster.start(job) {
                spare -= if ends_in_time { 0 } else { nodes };
                self.0.remove(at);
            } else {
                at += 1;
            }
        }
    }
}
