//! Explains a run that has not finished: what each thread does at last, who waits for whom, and
//! who died.

mod collectives;
mod deadlocks;
mod deaths;
mod ends;
mod graph;
mod launcher;
mod needs;
mod polling;
mod stacks;
mod whereabouts;

use rankscope_trace::{Ending, Rank, TraceError};

use self::graph::WaitGraph;
use self::needs::Hang;
use crate::context::Context;
use crate::problem::Checked;

/// Returns the ranks that have reached `MPI_Finalize`, in order.
pub fn explain(context: &Context, checked: &mut Checked) -> Result<Vec<Rank>, TraceError> {
    if context.meta.ranks.iter().all(|info| info.ending == Ending::Finished) {
        return Ok(context.ranks().collect());
    }
    let hang = Hang::of(context)?;
    let graph = WaitGraph::of(&hang);
    let deadlocks = graph.deadlocks();
    checked.problems = deadlocks::problems(&hang, &deadlocks)?;
    checked.problems.extend(deaths::problem(&hang, &graph, &deadlocks));
    checked.whereabouts = whereabouts::lines(&hang, &checked.problems);
    checked.stacks = stacks::of(&hang)?;
    checked.stalled = context.ranks().all(|rank| {
        !hang.end(rank).is_running && !hang.waits(rank).iter().any(|wait| wait.polls_nothing)
    });
    if checked.problems.is_empty() {
        checked.notes.extend(launcher::doubt(context.meta));
    }
    Ok(context.ranks_where(|rank, _| hang.end(rank).has_finalized))
}
