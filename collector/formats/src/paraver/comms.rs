//! Numbers the communicators that a `.prv` file declares.

use std::collections::BTreeSet;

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

/// The id of all of an application's tasks, in a file that names no communicator.
const ASSUMED: u64 = u64::MAX;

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
        declared.sort_by_key(|comm| comm.line);
        let names = declared.iter().map(|comm| (comm.application, comm.id));
        let by_name = FxHashMap::from_iter(names.clone().zip(&declared));
        let by_id = FxHashMap::from_iter(declared.iter().map(|comm| (comm.id, comm)));
        let find = |application, id| by_name.get(&(application, id)).or_else(|| by_id.get(&id));
        let members = |application, id| {
            let rank = |&task| Some(Rank(header.locate(application, task, 1).ok()?.0));
            let ranks = find(application, id)?.tasks.iter().map(rank).collect::<Option<Vec<_>>>();
            ranks.filter(|ranks| !ranks.is_empty())
        };
        let sides = |(application, id)| -> Option<Vec<Vec<Rank>>> {
            let groups = find(application, id)?.groups.map_or(vec![id], Vec::from);
            groups.into_iter().map(|id| members(application, id)).collect()
        };
        let mut world = Some(vec![outline.add_world()]);
        let (mut comms, mut last) = (FxHashMap::default(), 0);
        for name in names.chain(BTreeSet::from_iter(used.iter().copied())) {
            let Some(sides) = sides(name).filter(|_| !comms.contains_key(&name)) else { continue };
            let is_world = world.take_if(|world| *world == sides).is_some();
            if !is_world {
                last += 1;
                outline.add_comm(last, &sides);
            }
            let mut all = sides.concat();
            all.sort_unstable();
            comms.insert(name, (if is_world { 0 } else { last }, all));
        }
        if declared.is_empty() && used.is_empty() {
            for (application, ranks) in (1..).zip(&header.applications) {
                let sides = vec![Vec::from_iter(ranks.clone().map(Rank))];
                let is_world = world.as_ref() == Some(&sides);
                if !is_world {
                    last += 1;
                    outline.add_comm(last, &sides);
                }
                comms.insert(
                    (application, ASSUMED),
                    (if is_world { 0 } else { last }, sides.concat()),
                );
            }
        }
        Self(comms)
    }

    /// What a collective is taken to be on, if the file names no communicator at all.
    pub fn assumed(&self, application: u64) -> Option<u32> {
        Some(self.0.get(&(application, ASSUMED))?.0)
    }

    /// `None` unless the rank is a member.
    #[inline]
    pub fn number(&self, application: u64, id: u64, rank: Rank) -> Option<u32> {
        let (number, members) = self.0.get(&(application, id))?;
        members.binary_search(&rank).ok().map(|_| *number)
    }
}
