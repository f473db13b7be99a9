//! Numbers the threads that have only samples or file access, after the rank's others.

use std::collections::BTreeMap;

use rankscope_rawlog::sample::WITHOUT_STREAM;

#[derive(Clone)]
pub struct ThreadNumbers {
    first: u32,
    others: BTreeMap<u32, u32>,
}

impl ThreadNumbers {
    pub fn after(threads: u32) -> Self {
        Self { first: threads, others: BTreeMap::new() }
    }

    /// In the tables, of the thread that has this number in the log.
    pub fn of(&mut self, thread: u32) -> u32 {
        let next = self.first + self.others.len() as u32;
        if thread < WITHOUT_STREAM { thread } else { *self.others.entry(thread).or_insert(next) }
    }
}
