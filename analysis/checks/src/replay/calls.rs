//! The little that a replay needs to know of every call.

use rankscope_calls::Class;
use rankscope_trace::rows::{ANY, Call};
use rankscope_trace::{Label, Rank, TraceError};

use crate::context::Context;
use rankscope_query::names::Point;
use rankscope_query::scan::fold_chunks;

/// Numbers a rank's entries into calls and returns from them in the order of time, from 1.
pub type Tick = u32;

/// A call's number on its rank, checked against the table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Number(pub u32);

#[derive(Default)]
pub struct RankCalls {
    points: Vec<Point>,
    /// Both are empty while one thread makes all calls.
    threads: Vec<u32>,
    ticks: Vec<[Tick; 2]>,
    /// The probes for any source, and whether they took any tag too.
    wild_probes: Vec<(Number, bool)>,
    /// With the window of each.
    pub fences: Vec<(Number, u32)>,
}

pub struct Calls(Vec<RankCalls>);

/// Some consecutive calls of one rank.
#[derive(Default)]
struct Stretch {
    rank: Rank,
    calls: RankCalls,
    times_ns: Vec<[i64; 2]>,
}

impl Calls {
    pub fn of(context: &Context) -> Result<Self, TraceError> {
        let (table, fence) = (context.trace.table::<Call>()?, Label::from("MPI_Win_fence"));
        let named = || context.meta.functions.iter().map(|it| it.name);
        let probes: Vec<_> =
            named().filter(|&it| context.class(it) == Some(Class::Probe)).collect();
        let is_threaded =
            |rank: Rank| context.meta.ranks.get(rank.index()).is_some_and(|it| it.threads > 1);
        let optional: [(bool, &[&str]); 3] = [
            (!probes.is_empty(), &["peer", "tag"]),
            (named().any(|it| it == fence), &["object"]),
            (
                context.ranks().any(|(rank, _)| is_threaded(rank)),
                &["thread", "start_ns", "duration_ns"],
            ),
        ];
        let mut columns = vec!["rank", "call", "function", "site"];
        columns.extend(optional.iter().filter(|it| it.0).flat_map(|it| it.1));
        let digest = |chunk: &_| {
            let mut stretches = Vec::<Stretch>::new();
            table.scan_chunk(chunk, Some(&columns), |rows| {
                for run in rows.chunk_by(|a, b| a.rank == b.rank) {
                    let rank = run[0].rank;
                    let mut it = stretches.pop_if(|it| it.rank == rank).unwrap_or_default();
                    it.rank = rank;
                    for row in run {
                        it.calls.points.push(context.point(row));
                        if row.function == fence {
                            it.calls
                                .fences
                                .extend(row.object.map(|it| (Number(row.call as u32), it)));
                        } else if row.peer == Some(ANY) && probes.contains(&row.function) {
                            it.calls
                                .wild_probes
                                .push((Number(row.call as u32), row.tag == Some(ANY)));
                        }
                    }
                    if is_threaded(rank) {
                        it.calls.threads.extend(run.iter().map(|row| row.thread));
                        it.times_ns.extend(
                            run.iter().map(|row| [row.start_ns, row.end_ns().unwrap_or(i64::MAX)]),
                        );
                    }
                    stretches.push(it);
                }
            })?;
            Ok(stretches)
        };
        let mut ranks: Vec<_> = context.ranks().map(|_| Stretch::default()).collect();
        fold_chunks(&table, digest, |stretches| {
            for part in stretches {
                let Some(all) = ranks.get_mut(part.rank.index()) else { continue };
                all.calls.points.extend(part.calls.points);
                all.calls.threads.extend(part.calls.threads);
                all.calls.wild_probes.extend(part.calls.wild_probes);
                all.calls.fences.extend(part.calls.fences);
                all.times_ns.extend(part.times_ns);
            }
        })?;
        Ok(Self(ranks.into_iter().map(Stretch::ordered).collect()))
    }

    pub fn of_rank(&self, rank: Rank) -> &RankCalls {
        &self.0[rank.index()]
    }

    pub fn number(&self, rank: Rank, call: Option<u64>) -> Option<Number> {
        let calls = self.0.get(rank.index())?.points.len();
        call.filter(|&call| call < calls as u64).map(|call| Number(call as u32))
    }
}

impl Stretch {
    fn ordered(self) -> RankCalls {
        let Self { calls, times_ns, .. } = self;
        if calls.threads.iter().all(|&thread| thread == calls.threads[0]) {
            return RankCalls { threads: Vec::new(), ..calls };
        }
        let mut order: Vec<u32> = (0..2 * times_ns.len() as u32).collect();
        order.sort_by_key(|&end| times_ns.as_flattened()[end as usize]);
        let mut ticks = vec![[0; 2]; times_ns.len()];
        (1..).zip(order).for_each(|(tick, end)| ticks.as_flattened_mut()[end as usize] = tick);
        RankCalls { ticks, ..calls }
    }
}

impl RankCalls {
    pub fn point(&self, call: Number) -> Point {
        self.points[call.0 as usize]
    }

    pub fn thread(&self, call: Number) -> u32 {
        self.threads.get(call.0 as usize).copied().unwrap_or(0)
    }

    pub fn entry(&self, call: Number) -> Tick {
        self.ticks.get(call.0 as usize).map_or(2 * call.0 + 1, |ticks| ticks[0])
    }

    pub fn exit(&self, call: Number) -> Tick {
        self.ticks.get(call.0 as usize).map_or(2 * call.0 + 2, |ticks| ticks[1])
    }

    /// For a probe for any source, whether it took any tag too.
    pub fn wild_probe(&self, call: Number) -> Option<bool> {
        let index = self.wild_probes.binary_search_by_key(&call, |it| it.0).ok()?;
        Some(self.wild_probes[index].1)
    }
}
