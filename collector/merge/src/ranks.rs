//! Sorts processes into worlds, and numbers the ranks of each world after the one before.

use rustc_hash::FxHashMap;

use crate::logs::ProcessLog;

/// Far above any machine; a larger world can only come from a damaged log or environment.
const MAX_WORLD_SIZE: u32 = 1 << 24;

pub struct Numbering {
    /// By rank; `None` where the log is missing.
    pub logs: Vec<Option<Box<ProcessLog>>>,
    /// The first rank of each world.
    world_starts: Vec<u32>,
    /// The worlds that were launched, not spawned.
    pub jobs: usize,
}

struct World {
    size: u32,
    spawned: bool,
    members: FxHashMap<u32, ProcessLog>,
}

/// A process that died in `MPI_Init` has only its launcher's word for its rank and the size.
fn place(log: &ProcessLog) -> (u32, u32, bool) {
    let told = |number: i32| number.max(0).cast_unsigned();
    let (rank, size, spawned) = match &log.defined.world {
        Some(world) => (world.rank, world.size, world.spawned),
        None => (told(log.process.launcher_rank), told(log.process.launcher_size), false),
    };
    let rank = rank.min(MAX_WORLD_SIZE - 1);
    (rank, size.clamp(rank + 1, MAX_WORLD_SIZE), spawned)
}

impl Numbering {
    pub fn of(mut logs: Vec<ProcessLog>) -> Self {
        logs.sort_by_key(|log| log.process.unix_ns);
        let mut worlds: Vec<World> = Vec::new();
        let mut newest = FxHashMap::default();
        for log in logs {
            let (rank, size, spawned) = place(&log);
            let job = log.process.launcher_job.clone();
            let index = newest.entry((job, size, spawned)).or_insert(usize::MAX);
            if worlds.get(*index).is_none_or(|world| world.members.contains_key(&rank)) {
                *index = worlds.len();
                worlds.push(World { size, spawned, members: FxHashMap::default() });
            }
            worlds[*index].members.insert(rank, log);
        }
        let mut worlds = join_pieces(worlds);
        worlds.sort_by_key(|world| world.spawned);

        let jobs = worlds.iter().filter(|world| !world.spawned).count();
        let (mut logs, mut world_starts) = (Vec::new(), Vec::new());
        for mut world in worlds {
            world_starts.push(logs.len() as u32);
            logs.extend((0..world.size).map(|rank| world.members.remove(&rank).map(Box::new)));
        }
        Self { logs, world_starts, jobs }
    }

    /// The ranks of the world that `rank` belongs to.
    pub fn world_of(&self, rank: usize) -> std::ops::Range<u32> {
        let next = self.world_starts.partition_point(|&start| start as usize <= rank);
        let end = self.world_starts.get(next).copied().unwrap_or(self.logs.len() as u32);
        self.world_starts[next - 1]..end
    }

    pub fn traced(&self) -> impl Iterator<Item = (usize, &ProcessLog)> {
        self.logs.iter().enumerate().filter_map(|(rank, log)| Some((rank, log.as_deref()?)))
    }
}

/// A launcher may name one job differently on each host. Pieces that fit together are one world.
fn join_pieces(pieces: Vec<World>) -> Vec<World> {
    let mut worlds: Vec<World> = Vec::new();
    for piece in pieces {
        let fits = |world: &&mut World| {
            (world.size, world.spawned) == (piece.size, piece.spawned)
                && piece.members.keys().all(|rank| !world.members.contains_key(rank))
        };
        match worlds.iter_mut().rev().find(fits) {
            Some(world) => world.members.extend(piece.members),
            None => worlds.push(piece),
        }
    }
    worlds
}
