//! Numbers the collectives on each communicator, so that its members' calls line up.

use rankscope_builder::{Instances, Named};
use rankscope_trace::rows::Collective;
use rankscope_trace::{Name, Rank, TraceError, TraceWriter};
use rustc_hash::{FxHashMap, FxHashSet};

use super::describe::RankFacts;
use crate::sorter::{Batch, Sorter};

/// How many synchronising collectives, from the start, are compared.
const LANDMARKS: usize = 8;

/// The call that began a collective.
#[derive(Clone, Copy)]
pub struct Begun {
    pub call: u64,
    pub function: Named,
    /// Only our own exports tell.
    pub instance: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct CollectiveArguments {
    pub comm: u32,
    /// Paraver tells only the root.
    pub root: Option<Rank>,
    pub bytes_sent: u64,
    pub bytes_received: u64,
}

/// The start and the end of a blocking call.
pub type During = (i64, i64);

/// Keeps one rank's part in a collective for [`write`], which reads it back in the order of calls.
pub fn store(
    (rank, begun): (Rank, Begun),
    arguments: CollectiveArguments,
    done_call: Option<u64>,
    during: Option<During>,
    batch: &mut Batch,
) {
    let during = during.filter(|_| begun.function.known.is_some_and(|known| known.synchronises()));
    let optional = |value: Option<u64>| value.map_or(0, |value| value + 1);
    let words = [
        arguments.comm.into(),
        optional(arguments.root.map(|root| root.0.into())),
        arguments.bytes_sent,
        arguments.bytes_received,
        optional(done_call),
        optional(begun.instance),
        during.unwrap_or_default().0.cast_unsigned(),
        optional(during.map(|(_, end_ns)| end_ns.cast_unsigned())),
    ];
    batch.push_with_text(rank.0, (begun.call.cast_signed(), 0), &words, &begun.function.name);
}

/// By communicator and rank: the instance of its first call, where that is not 0.
type FirstInstances = FxHashMap<(u32, Rank), u64>;

/// `visit` gets the times of those that synchronise.
fn for_each(
    sorter: &Sorter,
    ranks: usize,
    firsts: &FirstInstances,
    mut visit: impl FnMut(Collective, Option<During>),
) -> Result<(), TraceError> {
    let mut function = Name::default();
    for rank in (0..ranks as u32).map(Rank) {
        let mut sorted = sorter.read(rank.0);
        let mut instances = Instances::default();
        while let Some(((call, _), mut words)) = sorted.next()? {
            let [comm, root, bytes_sent, bytes_received] = words.take();
            let [done_call, stated, start_ns, end_ns] = words.take();
            if function.as_bytes() != words.rest() {
                function = str::from_utf8(words.rest()).unwrap_or_default().into();
            }
            let comm = comm as u32;
            let first = firsts.get(&(comm, rank)).unwrap_or(&0);
            let row = Collective {
                rank,
                comm,
                persistent: None,
                instance: first + instances.next(comm, stated.checked_sub(1)),
                function,
                call: call.cast_unsigned(),
                done_call: done_call.checked_sub(1),
                root: root.checked_sub(1).map(|root| Rank(root as u32)),
                bytes_sent,
                bytes_received,
                ..Collective::default()
            };
            visit(row, end_ns.checked_sub(1).map(|end_ns| (start_ns as i64, end_ns as i64)));
        }
    }
    Ok(())
}

struct Member {
    rank: Rank,
    calls: u64,
    /// Its first synchronising calls, by instance.
    landmarks: Vec<(u64, During)>,
}

/// Returns how many calls were left out because the members do not line up.
pub fn write(
    sorter: &Sorter,
    facts: &[RankFacts],
    tables: &mut TraceWriter,
) -> Result<u64, TraceError> {
    let mut firsts = FirstInstances::default();
    let mut comms = FxHashMap::<u32, Vec<Member>>::default();
    let mut has_roots = false;
    for_each(
        sorter,
        facts.len(),
        &firsts,
        |Collective { rank, comm, instance, root, .. }, during| {
            has_roots |= root.is_some();
            let members = comms.entry(comm).or_default();
            let known = members.pop_if(|member| member.rank == rank);
            let mut member = known.unwrap_or(Member { rank, calls: 0, landmarks: Vec::new() });
            member.calls += 1;
            let landmark = during.filter(|_| member.landmarks.len() < LANDMARKS);
            member.landmarks.extend(landmark.map(|during| (instance, during)));
            members.push(member);
        },
    )?;
    // The communicators on which calls may be missing or foreign, and whether times must confirm them.
    let mut doubted = FxHashMap::default();
    for (comm, members) in comms {
        let ranks = || members.iter().map(|member| &facts[member.rank.index()]);
        let is_cut = ranks().any(|rank| rank.init_ns.is_none() || rank.is_paused);
        let is_assumed = ranks().any(|rank| rank.assumed_collectives > 0);
        if (is_cut || is_assumed) && !ranks().any(|rank| rank.numbers_collectives) {
            let differ = members.iter().any(|member| member.calls != members[0].calls);
            doubted.insert(comm, differ || is_assumed);
            let aligned = differ.then(|| first_instances(&members)).flatten().unwrap_or_default();
            firsts.extend(members.iter().map(|member| (comm, member.rank)).zip(aligned));
        }
    }
    let mut roots = FxHashMap::default();
    // Each collective's function, its last entry and its first return.
    let mut overlaps = FxHashMap::default();
    let mut misaligned = FxHashSet::default();
    if has_roots || !doubted.is_empty() {
        for_each(sorter, facts.len(), &firsts, |row, during| {
            let key = (row.comm, row.instance);
            roots.extend(row.root.map(|root| (key, root)));
            let Some(&needs_times) = doubted.get(&row.comm) else { return };
            let during = during.filter(|_| needs_times).unwrap_or((i64::MIN, i64::MAX));
            let (function, overlap) = overlaps.entry(key).or_insert((row.function, during));
            *overlap = (overlap.0.max(during.0), overlap.1.min(during.1));
            misaligned
                .extend((*function != row.function || overlap.0 > overlap.1).then_some(row.comm));
        })?;
    }
    let mut left_out = 0;
    for_each(sorter, facts.len(), &firsts, |row, _| {
        let root = row.root.or_else(|| roots.get(&(row.comm, row.instance)).copied());
        match misaligned.contains(&row.comm) {
            true => left_out += 1,
            false => tables.collectives.push(Collective { root, ..row }),
        }
    })?;
    Ok(left_out)
}

/// In a trace that was cut, the members may begin at different collectives. All are inside a
/// synchronising one when the last enters. The first may have begun before the cut, so the second is used.
fn first_instances(members: &[Member]) -> Option<Vec<u64>> {
    let second_entry = |member: &Member| member.landmarks.get(1).map(|(_, during)| during.0);
    let moment_ns =
        members.iter().map(second_entry).collect::<Option<Vec<_>>>()?.into_iter().max()?;
    let instance = |member: &Member| {
        Some(member.landmarks.iter().find(|(_, during)| during.1 >= moment_ns)?.0)
    };
    let instances = members.iter().map(instance).collect::<Option<Vec<_>>>()?;
    let most = instances.iter().max()?;
    Some(instances.iter().map(|own| most - own).collect())
}
