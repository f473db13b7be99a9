//! The processor's path. Each thread counts its slice of the keys, and then scatters it.

pub mod pages;
mod parts;
mod places;
mod sort;
mod split;
mod stage;
mod vector;

use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::buckets::{Error, check_buckets, check_lengths, offsets};

/// By default it uses rayon's current threads.
#[derive(Clone, Default)]
pub struct Cpu {
    /// `None` for rayon's.
    threads: Option<usize>,
    pool: Option<Arc<ThreadPool>>,
}

impl fmt::Display for Cpu {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let threads = self.threads();
        let plural = if threads == 1 { "" } else { "s" };
        write!(out, "CPU, {threads} thread{plural}, {}", vector::name())
    }
}

impl Cpu {
    /// One thread is the caller's own, and so is any number that cannot be started.
    pub fn with_threads(threads: usize) -> Self {
        let start = || ThreadPoolBuilder::new().num_threads(threads).build().ok();
        let pool = if threads > 1 { start() } else { None };
        Self { threads: Some(if pool.is_some() { threads } else { 1 }), pool: pool.map(Arc::new) }
    }

    pub fn threads(&self) -> usize {
        self.threads.unwrap_or_else(rayon::current_num_threads)
    }

    fn run<T: Send>(&self, work: impl FnOnce(usize) -> T + Send) -> T {
        match &self.pool {
            Some(pool) => pool.install(|| work(self.threads())),
            None => work(self.threads()),
        }
    }

    /// Returns where each bucket begins in `to`, and the length. `bucket_of` sees each key twice.
    pub fn multisplit<const N: usize>(
        &self,
        from: [&[u32]; N],
        to: [&mut [u32]; N],
        buckets: usize,
        bucket_of: impl Fn(u32) -> u32 + Sync,
    ) -> Result<Vec<usize>, Error> {
        check_buckets(buckets)?;
        let room = to.iter().map(|column| column.len());
        check_lengths(from.iter().map(|column| column.len()).chain(room))?;
        self.run(|threads| split::split(from, to, buckets, &bucket_of, threads))
    }

    /// A stable radix sort. `spare` is overwritten.
    pub fn sort<const N: usize>(
        &self,
        columns: [&mut [u32]; N],
        spare: [&mut [u32]; N],
    ) -> Result<(), Error> {
        check_lengths(columns.iter().chain(&spare).map(|column| column.len()))?;
        self.run(|threads| sort::sort(columns, spare, threads))
    }

    /// The baseline: the result of [`Self::multisplit`] for keys, by a stable sort on their buckets.
    pub fn multisplit_by_sorting(
        &self,
        keys: &mut [u32],
        buckets: usize,
        bucket_of: impl Fn(u32) -> u32 + Sync,
    ) -> Result<Vec<usize>, Error> {
        check_buckets(buckets)?;
        self.run(|threads| match threads {
            1 => keys.sort_by_key(|&key| bucket_of(key)),
            _ => keys.par_sort_by_key(|&key| bucket_of(key)),
        });
        split::check(&keys[keys.len().saturating_sub(1)..], buckets, &bucket_of)?;
        let below = |bucket| keys.partition_point(|&key| bucket_of(key) < bucket);
        Ok(offsets(
            (0..buckets as u32).map(|bucket| below(bucket + 1).saturating_sub(below(bucket))),
        ))
    }
}
