//! Numbers the collectives on each communicator, so that its members' calls line up.

use std::collections::BTreeMap;
use std::path::Path;

use rankscope_merge::Part;
use rankscope_trace::rows::Collective;
use rankscope_trace::{Label, Rank, TraceError};
use rustc_hash::{FxHashMap, FxHashSet};

use super::RankFacts;
use crate::sorter::{Batch, Sorter};

/// No member leaves these before all have entered.
const SYNCHRONISING: [&str; 4] = ["MPI_Barrier", "MPI_Allreduce", "MPI_Allgather", "MPI_Alltoall"];
/// How many of them, from the start, are compared.
const LANDMARKS: usize = 8;

/// One rank's part in a collective.
#[derive(Clone, Copy)]
pub struct Joining {
    pub function: Label,
    pub comm: u32,
    /// Paraver tells only the root.
    pub root: Option<Rank>,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub done_call: Option<u64>,
    /// Only our own exports tell.
    pub instance: Option<u64>,
    /// Of a blocking call.
    pub during_ns: Option<(i64, i64)>,
}

impl Joining {
    pub fn new(
        function: Label,
        comm: u32,
        root: Option<Rank>,
        [bytes_sent, bytes_received]: [u64; 2],
    ) -> Self {
        Self {
            function,
            comm,
            root,
            bytes_sent,
            bytes_received,
            done_call: None,
            instance: None,
            during_ns: None,
        }
    }

    pub(super) fn store(&self, rank: Rank, call: u64, batch: &mut Batch) {
        let (start_ns, end_ns) = self
            .during_ns
            .filter(|_| SYNCHRONISING.contains(&self.function.as_str()))
            .unwrap_or((0, -1));
        let optional = |value: Option<u64>| value.map_or(0, |it| it + 1);
        let words = [
            self.comm.into(),
            optional(self.root.map(|it| it.0.into())),
            self.bytes_sent,
            self.bytes_received,
            optional(self.done_call),
            optional(self.instance),
            start_ns.cast_unsigned(),
            (end_ns + 1).cast_unsigned(),
        ];
        batch.push_with_text(rank.0, (call.cast_signed(), 0), &words, &self.function);
    }
}

/// A synchronising call's instance, start and end.
type Landmark = (u64, i64, i64);

#[derive(Default)]
struct Member {
    calls: u64,
    landmarks: Vec<Landmark>,
    /// The instance of its first call.
    first: u64,
}

/// By communicator and rank.
type Roll = BTreeMap<(u32, Rank), Member>;

/// Returns the table's rows, and how many were left out because the members do not line up.
pub(super) fn write(
    dir: &Path,
    sorter: &Sorter,
    facts: &[RankFacts],
) -> Result<(BTreeMap<String, u64>, u64), TraceError> {
    let (mut roll, mut has_roots) = (Roll::new(), false);
    for_each(sorter, facts.len(), &Roll::new(), |row, during_ns| {
        let member = roll.entry((row.comm, row.rank)).or_default();
        member.calls += 1;
        has_roots |= row.root.is_some();
        let landmark = during_ns.filter(|_| member.landmarks.len() < LANDMARKS);
        member.landmarks.extend(landmark.map(|it| (row.instance, it.0, it.1)));
    })?;
    // The communicators on which some calls may be missing, and whether the members' counts differ.
    let mut doubted = FxHashMap::default();
    for own in Vec::from_iter(&mut roll).chunk_by_mut(|a, b| a.0.0 == b.0.0) {
        let own_facts = || own.iter().map(|((_, rank), _)| &facts[rank.index()]);
        if own_facts().any(|it| it.init_ns.is_none() || it.is_paused)
            && !own_facts().any(|it| it.numbers_collectives)
        {
            let differ = own.iter().any(|it| it.1.calls != own[0].1.calls);
            doubted.insert(own[0].0.0, differ);
            differ.then(|| align(own));
        }
    }
    let (mut roots, mut meetings, mut confused) =
        (FxHashMap::default(), FxHashMap::default(), FxHashSet::default());
    if has_roots || !doubted.is_empty() {
        for_each(sorter, facts.len(), &roll, |row, during_ns| {
            roots.extend(row.root.map(|root| ((row.comm, row.instance), root)));
            let Some(&differ) = doubted.get(&row.comm) else { return };
            let (start_ns, end_ns) = during_ns.filter(|_| differ).unwrap_or((i64::MIN, i64::MAX));
            let all = meetings.entry((row.comm, row.instance)).or_insert((
                row.function,
                start_ns,
                end_ns,
            ));
            (all.1, all.2) = (all.1.max(start_ns), all.2.min(end_ns));
            confused.extend((all.0 != row.function || all.1 > all.2).then_some(row.comm));
        })?;
    }
    let (mut table, mut rows, mut left_out) = (Part::new(dir, 0), BTreeMap::new(), 0);
    for_each(sorter, facts.len(), &roll, |row, _| match confused.contains(&row.comm) {
        true => left_out += 1,
        false => table.push(Collective {
            root: row.root.or_else(|| roots.get(&(row.comm, row.instance)).copied()),
            ..row
        }),
    })?;
    table.finish(&mut rows)?;
    Ok((rows, left_out))
}

/// In a trace that was cut, the members may begin at different collectives. All are inside a
/// synchronising one when the last enters. The first may have begun before the cut, so the second is used.
fn align(members: &mut [(&(u32, Rank), &mut Member)]) -> Option<()> {
    let seconds: Option<Vec<_>> =
        members.iter().map(|it| it.1.landmarks.get(1).map(|it| it.1)).collect();
    let moment_ns = seconds?.into_iter().max()?;
    let instance = |member: &Member| Some(member.landmarks.iter().find(|it| it.2 >= moment_ns)?.0);
    let instances = members.iter().map(|it| instance(it.1)).collect::<Option<Vec<_>>>()?;
    let most = instances.iter().max()?;
    members.iter_mut().zip(&instances).for_each(|(it, own)| it.1.first = most - own);
    Some(())
}

fn for_each(
    sorter: &Sorter,
    ranks: usize,
    roll: &Roll,
    mut visit: impl FnMut(Collective, Option<(i64, i64)>),
) -> Result<(), TraceError> {
    let mut function = Label::default();
    for rank in (0..ranks as u32).map(Rank) {
        let (mut sorted, mut next) = (sorter.read(rank.0), FxHashMap::default());
        while let Some(((call, _), mut words)) = sorted.next()? {
            let [comm, root, bytes_sent, bytes_received, done, told, start_ns, end_ns] =
                words.take();
            if function.as_bytes() != words.rest() {
                function = String::from_utf8_lossy(words.rest()).as_ref().into();
            }
            let (comm, root) = (comm as u32, root.checked_sub(1).map(|it| Rank(it as u32)));
            let next = next
                .entry(comm)
                .or_insert_with(|| roll.get(&(comm, rank)).map_or(0, |it| it.first));
            *next = told.checked_sub(1).unwrap_or(*next);
            let (instance, call, done_call) =
                (std::mem::replace(next, *next + 1), call.cast_unsigned(), done.checked_sub(1));
            let row = Collective {
                rank,
                comm,
                persistent: None,
                instance,
                function,
                call,
                done_call,
                root,
                bytes_sent,
                bytes_received,
            };
            visit(
                row,
                end_ns.checked_sub(1).map(|end_ns| (start_ns.cast_signed(), end_ns.cast_signed())),
            );
        }
    }
    Ok(())
}
