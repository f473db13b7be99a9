//! How large a rank's log may grow. Ranks cannot ask each other, so each takes an equal share.

use std::path::Path;

use rankscope_guest::os::disk::Disk;
use rankscope_job::launcher;

struct Place {
    disk: Disk,
    free_at_start: u64,
    /// The log is being written there; otherwise it moves there in the end.
    holds_log: bool,
    /// Only the ranks of this host write there.
    is_local: bool,
}

pub struct Budget {
    places: Vec<Place>,
    percent: u64,
    ranks: u32,
    ranks_on_host: Option<u32>,
    share: u64,
    /// The size of the log at which the disks are asked again.
    next_look: u64,
}

impl Budget {
    pub fn new(trace: &Path, local: Option<&Path>, percent: u64) -> Self {
        let place = |dir, is_local: bool| {
            let disk = Disk::of(dir)?;
            let holds_log = is_local == local.is_some();
            Some(Place { free_at_start: disk.free_bytes()?, disk, holds_log, is_local })
        };
        let places = [place(trace, false), local.and_then(|dir| place(dir, true))];
        Self {
            places: places.into_iter().flatten().collect(),
            percent,
            ranks: launcher::size().unwrap_or(1),
            ranks_on_host: launcher::size_on_host(),
            share: 0,
            next_look: 0,
        }
    }

    /// Call when MPI has started. By then the trace that this one replaces has made room too.
    pub fn set_ranks(&mut self, ranks: u32) {
        (self.ranks, self.next_look) = (self.ranks.max(ranks), 0);
        for place in &mut self.places {
            place.free_at_start = place.disk.free_bytes().unwrap_or(0).max(place.free_at_start);
        }
    }

    /// The allowed part of so many bytes.
    pub fn part_of(&self, bytes: u64) -> u64 {
        bytes / 100 * self.percent
    }

    /// The share of what was free at the start.
    pub fn first_share(&self) -> u64 {
        self.least_share(|place, _| place.free_at_start)
    }

    /// The share shrinks when the program, or anyone else, fills the disk.
    pub fn share(&mut self, used: u64) -> u64 {
        if used >= self.next_look {
            self.share = self.least_share(|place, ranks| {
                let in_logs = if place.holds_log { used.saturating_mul(ranks) } else { 0 };
                let free = place.disk.free_bytes().unwrap_or(u64::MAX);
                place.free_at_start.min(free.saturating_add(in_logs))
            });
            self.next_look = used + used / 4;
        }
        self.share
    }

    fn least_share(&self, free_bytes: impl Fn(&Place, u64) -> u64) -> u64 {
        let share = |place: &Place| {
            let ranks = self.ranks_on_host.filter(|_| place.is_local).unwrap_or(self.ranks).max(1);
            self.part_of(free_bytes(place, ranks.into())) / u64::from(ranks)
        };
        self.places.iter().map(share).min().unwrap_or(u64::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The temporary folder's disk has more than this free.
    fn budget(local: Option<&Path>, free: [u64; 2]) -> Budget {
        let mut budget = Budget::new(&std::env::temp_dir(), local, 50);
        (budget.ranks, budget.ranks_on_host) = (10, Some(2));
        budget.places.iter_mut().zip(free).for_each(|(place, free)| place.free_at_start = free);
        budget
    }

    #[test]
    fn all_ranks_share_the_trace_folder_and_those_of_a_host_its_disk() {
        let local = std::env::temp_dir();
        assert_eq!(budget(None, [40_000, 0]).first_share(), 2000);
        assert_eq!(budget(None, [40_000, 0]).share(100), 2000);
        assert_eq!(budget(Some(&local), [40_000, 4000]).first_share(), 1000);
        assert_eq!(budget(Some(&local), [10_000, 4000]).first_share(), 500);
    }

    #[test]
    fn the_share_shrinks_when_the_disk_has_filled() {
        let mut budget = budget(None, [1 << 62, 0]);
        assert!(budget.share(0) < budget.first_share());
    }
}
