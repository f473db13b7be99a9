//! Calls from threads that the level of thread support does not allow.

use rankscope_calls::Class;
use rankscope_trace::rows::Call;
use rankscope_trace::{Rank, ThreadLevel, TraceError};
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::problem::{Checked, Kind, Problem};
use crate::words::distinct;

/// The clocks of two processors may differ by less.
const LEAST_OVERLAP_NS: i64 = 1000;

pub fn check(context: &Context, checked: &mut Checked) -> Result<(), TraceError> {
    let level = |rank: Rank| {
        let info = context.meta.ranks.get(rank.index()).filter(|info| info.threads > 1)?;
        info.thread_level.filter(|&level| level != ThreadLevel::Multiple)
    };
    if context.ranks().all(|rank| level(rank).is_none()) {
        return Ok(());
    }
    let mut problems = FxHashMap::default();
    // The present rank's call that started MPI, and the one that ends last so far.
    let (mut init, mut latest) = (None::<Call>, None::<(Call, i64)>);
    context.trace.table::<Call>()?.for_each(|call| {
        let (Some(level), Some(function), 0) =
            (level(call.rank), context.function(call.function), call.depth)
        else {
            return;
        };
        if function.class == Class::Init {
            (init, latest) = (Some(*call), None);
        }
        let Some(init) = init.filter(|init| {
            init.rank == call.rank && function.needs_mpi() && !function.is_trivial()
        }) else {
            return;
        };
        let rival = match level {
            ThreadLevel::Serialized => latest
                .filter(|&(other, end_ns)| {
                    other.thread != call.thread
                        && end_ns.saturating_sub(call.start_ns) > LEAST_OVERLAP_NS
                })
                .map(|(other, _)| other),
            _ => Some(init).filter(|init| init.thread != call.thread),
        };
        // A folded run of polls has gaps, and a call that a jump has left has no end.
        let end_ns = call.end_ns().filter(|_| call.count == 1).unwrap_or(call.start_ns);
        if latest.is_none_or(|(_, latest_ns)| latest_ns < end_ns) {
            latest = Some((*call, end_ns));
        }
        if let Some(rival) = rival {
            let found = problems
                .entry(context.point(call))
                .or_insert_with(|| problem(context, level, call, &rival));
            found.count += 1;
            found.is_fatal |= context.has_died_in((call.rank, call.call));
            found.ranks.extend((found.ranks.last() != Some(&call.rank)).then_some(call.rank));
        }
    })?;
    checked.problems.extend(
        problems
            .into_values()
            .map(|found| Problem { ranks: distinct(found.ranks.clone()), ..found }),
    );
    Ok(())
}

fn problem(context: &Context, level: ThreadLevel, call: &Call, rival: &Call) -> Problem {
    let own =
        format!("Thread {} of rank {} calls {}", call.thread, call.rank, context.describe(call));
    let (other, name) = (context.describe(rival), format!("MPI_THREAD_{level:?}").to_uppercase());
    let text = match level {
        ThreadLevel::Serialized => format!(
            "{own} while thread {} is in {other}, but the thread level is {name}. Ask MPI_Init_thread for MPI_THREAD_MULTIPLE.",
            rival.thread
        ),
        _ => format!(
            "{own}, but at the thread level {name} only the thread that called {other} may. Ask MPI_Init_thread for a higher level."
        ),
    };
    Problem {
        sites: context.sites([call, rival]),
        count: 0,
        ..Problem::at(Kind::InvalidCall, text, call)
    }
}
