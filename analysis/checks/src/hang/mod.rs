//! Explains a run that has not finished: what each thread does at last, who waits for whom, and
//! who died.

mod deadlocks;
mod deaths;
mod ends;
mod graph;
mod meetings;
mod needs;
mod polling;
mod whereabouts;

use rankscope_trace::{Ending, Rank, TraceError};

use self::ends::Ends;
use self::graph::WaitGraph;
use self::needs::Waits;
use super::context::Context;
use super::leftovers::Leftovers;
use super::problem::Problem;

/// A shorter call may be on its way out, through a buffer or an error handler.
const LEAST_BLOCKED_NS: i64 = 400_000_000;

#[derive(Default)]
pub struct Hang {
    pub problems: Vec<Problem>,
    pub whereabouts: Vec<String>,
    pub stalled: bool,
    pub note: Option<String>,
    /// The ranks that have reached `MPI_Finalize`, in order.
    pub finalized: Vec<Rank>,
}

pub fn explain(context: &Context, leftovers: &Leftovers) -> Result<Hang, TraceError> {
    let ranks = || context.ranks().map(|(rank, _)| rank);
    if context.ranks().all(|(_, info)| info.ending == Ending::Finished) {
        return Ok(Hang { finalized: ranks().collect(), ..Hang::default() });
    }
    let ends = Ends::of(context)?;
    let waits = Waits::of(context, &ends, leftovers)?;
    let graph = WaitGraph::of(context, &ends, &waits);
    let knots = graph.knots();
    let mut problems = deadlocks::problems(context, &waits, leftovers, &knots)?;
    problems.extend(deaths::problem(context, &ends, &graph, &knots));
    Ok(Hang {
        whereabouts: whereabouts::lines(context, &ends, &waits, &problems),
        stalled: ranks().all(|rank| {
            !ends.of_rank(rank).is_running && !waits.of_rank(rank).iter().any(|it| it.polls_nothing)
        }),
        note: deaths::doubt(context).filter(|_| problems.is_empty()),
        problems,
        finalized: ranks().filter(|&rank| ends.of_rank(rank).has_finalized).collect(),
    })
}
