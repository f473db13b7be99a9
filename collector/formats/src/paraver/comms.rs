//! Numbers the communicators that a `.prv` file declares.

use rankscope_trace::Rank;
use rustc_hash::{FxHashMap, FxHashSet};

use super::header::Header;
use crate::import::Outline;

pub struct Declared {
    pub line: u64,
    pub application: u64,
    pub id: u64,
    pub tasks: Vec<u64>,
    /// The ids of an intercommunicator's two groups.
    pub groups: Option<[u64; 2]>,
}

/// By application, from 1, and id: the number, and the members in rising order.
pub struct Comms(FxHashMap<(u64, u64), (u32, Vec<Rank>)>);

impl Comms {
    /// Real files declare all communicators for the first application, and use them in others.
    pub fn of(
        header: &Header,
        mut declared: Vec<Declared>,
        used: &FxHashSet<(u64, u64)>,
        outline: &mut Outline,
    ) -> Self {
        declared.sort_by_key(|it| it.line);
        let by_name: FxHashMap<_, _> = declared
            .iter()
            .flat_map(|it| [((0, it.id), it), ((it.application, it.id), it)])
            .collect();
        let find =
            |application, id| by_name.get(&(application, id)).or_else(|| by_name.get(&(0, id)));
        let members = |application, id| -> Option<Vec<Rank>> {
            let rank = |&task| Some(Rank(header.locate(application, task, 1).ok()?.0));
            find(application, id)?.tasks.iter().map(rank).collect()
        };
        let mut used = Vec::from_iter(used.iter().copied());
        used.sort_unstable();
        let everyone: Vec<_> = (0..header.ranks.len() as u32).map(Rank).collect();
        outline.add_comm(0, 0, &everyone);
        let (mut comms, mut next, mut has_world) = (FxHashMap::default(), 1, false);
        for name @ (application, id) in
            declared.iter().map(|it| (it.application, it.id)).chain(used)
        {
            let sides = match find(application, id)
                .filter(|_| !comms.contains_key(&name))
                .map(|it| it.groups)
            {
                Some(Some(groups)) => groups.iter().map(|&id| members(application, id)).collect(),
                Some(None) => members(application, id).map(|it| vec![it]),
                None => None,
            };
            let Some(sides): Option<Vec<_>> =
                sides.filter(|sides| sides.iter().all(|it| !it.is_empty()))
            else {
                continue;
            };
            let mut all = sides.concat();
            let number = if !has_world && sides.len() == 1 && all == everyone {
                has_world = true;
                0
            } else {
                (0..).zip(&sides).for_each(|(side, ranks)| outline.add_comm(next, side, ranks));
                next += 1;
                next - 1
            };
            all.sort_unstable();
            comms.insert(name, (number, all));
        }
        Self(comms)
    }

    /// `None` unless the rank is a member.
    #[inline]
    pub fn number(&self, application: u64, id: u64, rank: Rank) -> Option<u32> {
        let (number, members) = self.0.get(&(application, id))?;
        members.binary_search(&rank).ok().map(|_| *number)
    }
}
