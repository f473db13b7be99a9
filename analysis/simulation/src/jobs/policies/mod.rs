//! The built-in schedulers.

mod conservative;
mod easy;
mod gang;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

pub use self::conservative::Conservative;
pub use self::easy::Easy;
pub use self::gang::Gang;
use super::{Cluster, Policy};

/// First come, first served.
#[derive(Default)]
pub struct Fcfs(VecDeque<usize>);

impl Policy for Fcfs {
    fn submit(&mut self, job: usize, _: &Cluster) {
        self.0.push_back(job);
    }

    fn dispatch(&mut self, cluster: &mut Cluster) {
        while self.0.front().is_some_and(|&job| cluster.start(job)) {
            self.0.pop_front();
        }
    }
}

/// By the time asked for. No job passes the shortest.
#[derive(Default)]
pub struct ShortestFirst(BinaryHeap<Reverse<(u64, usize)>>);

impl Policy for ShortestFirst {
    fn submit(&mut self, job: usize, cluster: &Cluster) {
        self.0.push(Reverse((cluster.job(job).asked_s.to_bits(), job)));
    }

    fn dispatch(&mut self, cluster: &mut Cluster) {
        while self.0.peek().is_some_and(|&Reverse((_, job))| cluster.start(job)) {
            self.0.pop();
        }
    }
}
