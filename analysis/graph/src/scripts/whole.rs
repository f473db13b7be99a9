//! Which collectives have all their members' parts, in memory that grows only with the gaps.

use std::collections::BTreeMap;
use std::ops::Range;

use rankscope_trace::{Rank, TraceError, view};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::loader::Loader;

view! { Membership of collectives { rank, comm, persistent, instance, call, done_call } }
view! { Depth of calls { depth } }
view! { Nesting of calls { rank, call, depth } }

/// A communicator, and the persistent request if the collectives are its starts.
type Series = (u32, Option<u64>);

pub struct WholeCollectives {
    /// Each with its place in `comms`, and its whole instances in order.
    series: FxHashMap<Series, (u64, Vec<Range<u64>>)>,
    comms: Vec<u32>,
    /// How many lack a member.
    pub partial: u64,
}

impl WholeCollectives {
    pub fn of(loader: &Loader) -> Result<Self, TraceError> {
        let (calls, mut nested) =
            (loader.trace.table::<Nesting>()?, FxHashSet::<(Rank, u64)>::default());
        calls.fold_chunks(
            |chunk| calls.read_where(chunk, |row: &Depth| row.depth > 0),
            |rows| nested.extend(rows.iter().map(|row| (row.rank, row.call))),
        )?;
        let (comms, table) = (&loader.comms, loader.trace.table::<Membership>()?);
        let digest = |chunk: &_| {
            let mut runs = FxHashMap::<(Series, Rank), Vec<Range<u64>>>::default();
            table.for_each_in(
                chunk,
                |&Membership { rank, comm, persistent, instance, call, done_call }| {
                    if done_call.is_some() && !nested.contains(&(rank, call)) {
                        let runs = runs.entry(((comm, persistent), rank)).or_default();
                        match runs.last_mut() {
                            Some(last) if last.end == instance => {
                                last.end = instance.saturating_add(1)
                            }
                            _ => runs.push(instance..instance.saturating_add(1)),
                        }
                    }
                },
            )?;
            runs.retain(|&((comm, _), rank), _| {
                comms.position(comm, rank).is_some_and(|at| at < comms.size(comm))
            });
            Ok(runs)
        };
        // By series and instance: how the number of parts changes there.
        let mut changes = BTreeMap::<Series, BTreeMap<u64, i64>>::new();
        table.fold_chunks(digest, |runs| {
            for ((series, _), runs) in runs {
                let changes = changes.entry(series).or_default();
                for (instance, change) in
                    runs.into_iter().flat_map(|run| [(run.start, 1), (run.end, -1)])
                {
                    if *changes.entry(instance).and_modify(|sum| *sum += change).or_insert(change)
                        == 0
                    {
                        changes.remove(&instance);
                    }
                }
            }
        })?;
        let mut all = Self { series: FxHashMap::default(), comms: Vec::new(), partial: 0 };
        for (series @ (comm, _), changes) in changes {
            let (mut whole, mut parts, mut since) = (Vec::new(), 0, 0);
            for (instance, change) in changes {
                if parts == i64::from(comms.size(comm)) {
                    whole.push(since..instance);
                } else if parts > 0 {
                    all.partial += instance - since;
                }
                (parts, since) = (parts + change, instance);
            }
            all.series.insert(series, (all.comms.len() as u64, whole));
            all.comms.push(comm);
        }
        Ok(all)
    }

    /// Its number among all, if it is whole.
    #[inline]
    pub fn number(&self, series: Series, instance: u64) -> Option<u64> {
        let (place, whole) = self.series.get(&series)?;
        let run = whole.get(whole.partition_point(|run| run.end <= instance))?;
        run.contains(&instance)
            .then(|| instance.wrapping_mul(self.comms.len() as u64).wrapping_add(*place))
    }

    /// The communicator of the collective with this number.
    #[inline]
    pub fn comm(&self, number: u64) -> u32 {
        self.comms[(number % self.comms.len() as u64) as usize]
    }

    /// With repeats.
    pub fn comms(&self) -> &[u32] {
        &self.comms
    }
}
