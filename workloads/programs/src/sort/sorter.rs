//! One timed and verified sort on a team of ranks.

use std::mem;
use std::time::Instant;

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};
use serde::Serialize;

use super::keys::{Key, Layout, Seeded};
use super::variant::Variant;
use super::verify::{self, Digest};
use super::{exchange, phase, serial};
use crate::error::Result;
use crate::job::{self, ROOT};
use crate::memory;

/// The times are the slowest rank's, without making and verifying the keys.
pub struct Sorted {
    pub time_s: f64,
    /// The part of it before the first phase.
    pub local_sort_s: f64,
    pub checksum: u64,
    pub steps: Vec<Step>,
}

#[derive(Serialize)]
pub struct Step {
    pub name: String,
    /// The keys of each rank.
    pub blocks: Vec<Vec<i64>>,
}

pub struct Sorter<'t, K> {
    team: &'t SimpleCommunicator,
    pub layout: Layout,
    block: Vec<K>,
    theirs: Vec<K>,
    merged: Vec<K>,
}

impl Sorter<'_, u32> {
    pub fn generate(&mut self, input: &Seeded) {
        self.block.fill(u32::PADDING);
        let positions = self.layout.positions(self.team.rank());
        self.block.iter_mut().zip(positions).for_each(|(key, at)| *key = input.key(at));
    }
}

impl<'t, K: Key> Sorter<'t, K> {
    pub fn new(team: &'t SimpleCommunicator, keys: u64) -> Result<Self> {
        let layout = Layout::new(keys, team.size());
        layout.require_countable(layout.block)?;
        let received = if team.size() > 1 { layout.block } else { 0 };
        memory::require(team, (2 * layout.block + received) * size_of::<K>() as u64, "--keys")?;
        let allocate = |length: u64| memory::allocate(team, length as usize, K::PADDING, "--keys");
        let block = allocate(layout.block)?;
        let theirs = allocate(received)?;
        let merged = allocate(layout.block)?;
        Ok(Self { team, layout, block, theirs, merged })
    }

    /// `keys` are given on rank 0.
    pub fn scatter(&mut self, keys: Option<Vec<K>>) {
        let root = self.team.process_at_rank(ROOT);
        let Some(mut keys) = keys else { return root.scatter_into(&mut self.block[..]) };
        keys.resize(self.block.len() * self.team.size() as usize, K::PADDING);
        root.scatter_into_root(&keys[..], &mut self.block[..]);
    }

    /// Each rank's keys, on rank 0.
    pub fn gather(&self) -> Vec<Vec<i64>> {
        let root = self.team.process_at_rank(ROOT);
        if self.team.rank() != ROOT {
            root.gather_into(&self.block[..]);
            return Vec::new();
        }
        let mut all = vec![K::default(); self.block.len() * self.team.size() as usize];
        root.gather_into_root(&self.block[..], &mut all[..]);
        let of_rank =
            |rank| widened(&all[rank as usize * self.block.len()..][..self.layout.held_by(rank)]);
        (0..self.team.size()).map(of_rank).collect()
    }

    /// Each time from the same input. Returns the sort with the median time.
    pub fn median_sort(
        &mut self,
        variant: Variant,
        keeps_steps: bool,
        repeats: u64,
    ) -> Result<Sorted> {
        let input = (repeats > 1).then(|| self.block.clone());
        let mut all = Vec::new();
        for _ in 0..repeats {
            input.iter().for_each(|keys| self.block.copy_from_slice(keys));
            all.push(self.sort(variant, keeps_steps)?);
        }
        all.sort_by(|a, b| a.time_s.total_cmp(&b.time_s));
        Ok(all.swap_remove(all.len() / 2))
    }

    /// A serial variant needs a team of one.
    pub fn sort(&mut self, variant: Variant, keeps_steps: bool) -> Result<Sorted> {
        let team = self.team;
        let before = self.digest();
        let mut steps = Vec::new();
        let mut keep = |name: &str, blocks: &dyn Fn() -> Vec<Vec<i64>>| {
            if keeps_steps {
                let number =
                    steps.iter().filter(|step: &&Step| step.name.starts_with(name)).count();
                let repeats = matches!(name, "pass" | "phase");
                let name = if repeats { format!("{name} {number}") } else { name.to_owned() };
                steps.push(Step { name, blocks: blocks() });
            }
        };
        keep("input", &|| self.gather());
        team.barrier();
        let start = Instant::now();
        match variant {
            Variant::Bubble => {
                serial::bubble(&mut self.block, |keys| keep("pass", &|| vec![widened(keys)]))
            }
            Variant::OddEven => {
                serial::odd_even(&mut self.block, |keys| keep("phase", &|| vec![widened(keys)]))
            }
            Variant::Std => {
                self.block.sort_unstable();
                keep("sorted", &|| self.gather());
            }
            _ => {
                K::sort(&mut self.block, &mut self.merged);
                keep("local sort", &|| self.gather());
            }
        }
        let local_sort_s = start.elapsed().as_secs_f64();
        for phase in 0..if variant.is_serial() { 0 } else { team.size() } {
            self.split_with_partner(variant, phase);
            keep("phase", &|| self.gather());
        }
        let time_s = job::greatest(team, start.elapsed().as_secs_f64());
        let checksum = verify::checksum(team, before, self.digest())?;
        Ok(Sorted { time_s, local_sort_s: job::greatest(team, local_sort_s), checksum, steps })
    }

    fn split_with_partner(&mut self, variant: Variant, phase: i32) {
        let rank = self.team.rank();
        let partner = phase::partner(rank, self.team.size(), phase);
        exchange::swap(variant, self.team, partner, &self.block, &mut self.theirs);
        if let Some(partner) = partner {
            phase::keep_half(rank < partner, &self.block, &self.theirs, &mut self.merged);
            mem::swap(&mut self.block, &mut self.merged);
        }
    }

    fn digest(&self) -> Digest {
        let rank = self.team.rank();
        Digest::of(&self.block[..self.layout.held_by(rank)], self.layout.positions(rank).start)
    }
}

fn widened<K: Key>(keys: &[K]) -> Vec<i64> {
    keys.iter().map(|&key| key.into()).collect()
}
