//! What the tracer has added up already, under `record --profile` or on a disk that ran short.

use rankscope_trace::rows::{Region, Total, TotalKind};
use rankscope_trace::{Trace, TraceError};

use super::calls::CallSums;
use super::functions::Totals;
use super::ranks::RankTally;
use super::regions::Sums;
use super::{MessageTotals, Scope, Traffic};

pub fn add(
    trace: &Trace,
    scope: &Scope,
    ranks: &mut [RankTally],
    (calls, regions, messages): (&mut CallSums, &mut Sums, &mut MessageTotals),
) -> Result<(), TraceError> {
    trace.table::<Total>()?.scan(
        None,
        |&Total { rank, kind, name, site, count, time_ns, bytes }| {
            let Some(tally) =
                ranks.get_mut(rank.index()).filter(|tally| scope.has(rank) && tally.takes_totals())
            else {
                return;
            };
            match kind {
                TotalKind::Call => {
                    calls
                        .totals
                        .entry((name, site))
                        .or_default()
                        .add(Totals::summed(count, time_ns, bytes));
                    tally.add(count, &[]);
                }
                TotalKind::Region => regions.add((Region::USER.into(), name), (count, time_ns)),
                TotalKind::Messages => {
                    messages.traffic.add(Traffic { count, bytes });
                    messages.untraced += count;
                }
                TotalKind::Mpi => tally.add_times(time_ns, 0),
                TotalKind::Paused => tally.add_times(0, time_ns),
            }
        },
    )
}
