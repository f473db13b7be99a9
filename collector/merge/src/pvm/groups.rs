//! Tasks may join and leave a group at any time. Only a group whose members all take part in each of its
//! collectives becomes a communicator: there, the k-th collective is the same for all.

use std::collections::BTreeMap;

use rankscope_rawlog::definition::{Label, Membership};
use rustc_hash::FxHashMap;

use super::{add_comm, members};
use crate::logs::{Aliases, ProcessLog};

/// In a barrier, this stands for the group's size.
const ALL: i32 = -1;
/// Above those of the contexts.
const FIRST_TAG: u64 = 1 << 32;

/// With its rank.
type Member = (usize, Membership);

pub fn add(tasks: &mut [&mut ProcessLog]) {
    // By name, and how often a task has joined it before.
    let mut groups = BTreeMap::<_, Vec<Member>>::new();
    for (rank, log) in tasks.iter().enumerate() {
        let mut joined = FxHashMap::<_, u32>::default();
        for own in log.defined.task.memberships.values() {
            let time = *joined.entry(&own.group).and_modify(|times| *times += 1).or_default();
            groups.entry((own.group.clone(), time)).or_default().push((rank, own.clone()));
        }
    }
    for (tag, ((name, _), mut all)) in (FIRST_TAG..).zip(groups) {
        all.sort_by_key(|(_, own)| own.instance);
        // Such as a master, which joins only to broadcast.
        let is_bystander =
            |(_, own): &Member| own.has_left && own.collectives == 0 && own.barriers.is_empty();
        if !is_steady(&all) || all.iter().all(is_bystander) {
            all.retain(|member| !is_bystander(member));
        }
        if !is_steady(&all) {
            tasks[0].defined.notes.push(format!(
                "the members of the group {name:?} change, or only some of them meet, so waits in its collectives go unseen"
            ));
            continue;
        }
        let runs = Vec::from_iter(all.iter().map(|&(rank, _)| members(rank as u32, 1)));
        let positions = Aliases::new(all.iter().map(|(_, own)| own.instance).zip(0..).collect());
        for (rank, own) in all {
            add_comm(tasks[rank], own.comm, ("pvm_joingroup".to_owned(), tag), &runs, &positions);
            tasks[rank].defined.labels.push(Label { id: own.comm, site: 0, name: name.clone() });
        }
    }
}

/// `all` are in the order of their instances, which a new member takes over from one that has left.
fn is_steady(all: &[Member]) -> bool {
    let mut counts = all.iter().filter(|(_, own)| own.has_left).map(|(_, own)| own.collectives);
    let mut barriers = all.iter().flat_map(|(_, own)| &own.barriers);
    all.windows(2).all(|pair| pair[0].1.instance != pair[1].1.instance)
        && barriers.all(|&size| size == ALL || size as usize == all.len())
        && counts.next().is_none_or(|first| counts.all(|count| count == first))
}
