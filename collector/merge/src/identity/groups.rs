//! Lists of world ranks, each stored once however many communicators and processes share it.

use std::ops::Range;
use std::sync::Arc;

use rankscope_rawlog::definition::Run;
use rankscope_trace::Rank;
use rankscope_trace::rows::Members;
use rustc_hash::FxHashMap;

/// A process outside the trace.
const OUTSIDER: u32 = u32::MAX;
const MAX_MEMBERS: usize = 1 << 24;

#[derive(Clone)]
pub struct Group {
    pub id: u32,
    members: Arc<[u32]>,
}

impl Group {
    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// `None` for a special value, a rank out of range, or a process outside the trace.
    #[inline]
    pub fn world_rank(&self, rank: i32) -> Option<Rank> {
        let member = *self.members.get(usize::try_from(rank).ok()?)?;
        (member != OUTSIDER).then_some(Rank(member))
    }

    /// The group as strided runs, with the other columns taken from `template`.
    pub fn rows(&self, template: Members) -> Vec<Members> {
        let mut rows: Vec<Members> = Vec::new();
        for (position, &member) in self.members.iter().enumerate() {
            let first = (member != OUTSIDER).then_some(Rank(member));
            let step = member.wrapping_sub(self.members[position.saturating_sub(1)]).cast_signed();
            if let Some(run) = rows.last_mut()
                && run.first.is_some() == first.is_some()
                && (run.count == 1 || run.stride == step)
            {
                (run.count, run.stride) = (run.count + 1, step);
            } else {
                let position = position as u32;
                rows.push(Members { position, count: 1, first, stride: 1, ..template });
            }
        }
        rows
    }
}

#[derive(Default)]
pub struct Groups {
    by_members: FxHashMap<Arc<[u32]>, u32>,
    /// Spares each member of a large group from expanding it again.
    by_runs: FxHashMap<(u32, Vec<Run>), Group>,
}

impl Groups {
    pub fn outsiders(&mut self, count: usize) -> Group {
        self.intern(vec![OUTSIDER; count.min(MAX_MEMBERS)])
    }

    /// `remote_group` gives the group across one of the process's bridges.
    pub fn resolve(
        &mut self,
        runs: &[Run],
        world: &Range<u32>,
        remote_group: impl Fn(u32) -> Option<Group>,
    ) -> Group {
        let is_in_world = runs.iter().all(|run| run.within == Run::OWN_WORLD);
        let key = is_in_world.then(|| (world.start, runs.to_vec()));
        if let Some(group) = key.as_ref().and_then(|key| self.by_runs.get(key)) {
            return group.clone();
        }
        let mut members = Vec::new();
        for run in runs {
            let bridge = remote_group(run.within);
            let member = |index: u32| {
                let rank = run.first.wrapping_add(index.wrapping_mul(run.stride.cast_unsigned()));
                match run.within {
                    Run::OWN_WORLD => world.clone().nth(rank as usize),
                    _ => Some(bridge.as_ref()?.world_rank(rank.cast_signed())?.0),
                }
            };
            let indexes = (0..run.count).take(MAX_MEMBERS - members.len());
            members.extend(indexes.map(|index| member(index).unwrap_or(OUTSIDER)));
        }
        let group = self.intern(members);
        self.by_runs.extend(key.map(|key| (key, group.clone())));
        group
    }

    fn intern(&mut self, members: Vec<u32>) -> Group {
        let next = self.by_members.len() as u32;
        let entry = self.by_members.entry(members.into());
        Group { members: entry.key().clone(), id: *entry.or_insert(next) }
    }
}
