//! What the tracer has added up already, under `record --profile` or on a disk that ran short.

use rankscope_query::selection::Scope;
use rankscope_trace::TraceFolder;
use rankscope_trace::rows::{Region, Total, TotalKind};

use crate::Result;
use crate::calls::CallSums;
use crate::functions::CallSum;
use crate::messages::{MessageTotals, Traffic};
use crate::ranks::RankTally;
use crate::regions::RegionSums;

pub fn add(
    folder: &TraceFolder,
    scope: &Scope,
    ranks: &mut [RankTally],
    (calls, regions, messages): (&mut CallSums, &mut RegionSums, &mut MessageTotals),
) -> Result<()> {
    folder.table()?.for_each(|&Total { rank, kind, name, site, count, time_ns, bytes }| {
        let Some(tally) = ranks.get_mut(rank.index()) else { return };
        match kind {
            _ if !scope.has(rank) || !tally.takes_totals() => {}
            TotalKind::Call => {
                let sum = CallSum { calls: count, time_ns, bytes, ..CallSum::default() };
                calls.add(rank, (name, site, None), sum);
                tally.add(count, &[]);
            }
            TotalKind::Region => regions.add((Region::USER.into(), name), rank, (count, time_ns)),
            TotalKind::Messages => {
                messages.traffic.add(Traffic { count, bytes });
                messages.untraced += count;
            }
            TotalKind::Mpi => tally.add_times(time_ns, 0),
            TotalKind::Paused => tally.add_times(0, time_ns),
        }
    })
}
