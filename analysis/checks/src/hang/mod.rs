//! Explains a run that has not finished: what each thread does at last, who waits for whom, and
//! who died.

mod collectives;
mod deadlocks;
mod deaths;
mod ends;
mod graph;
mod launcher;
mod needs;
mod objects;
mod polling;
mod stacks;
mod stalled;
mod whereabouts;

use rankscope_trace::rows::Call;
use rankscope_trace::{Ending, Rank, TraceError};

use self::graph::WaitGraph;
use self::needs::Hang;
use crate::context::Context;
use crate::problem::Checked;

#[derive(Default)]
pub struct Ends {
    /// The ranks that have reached `MPI_Finalize`, in order.
    pub finalized: Vec<Rank>,
    pub last_calls: Vec<Option<Call>>,
    /// A note for when no problem explains the launcher's status.
    pub doubt: Option<String>,
}

pub fn explain(context: &Context, checked: &mut Checked) -> Result<Ends, TraceError> {
    if context.meta.ranks.iter().all(|info| info.ending == Ending::Finished) {
        return Ok(Ends { finalized: context.ranks().collect(), ..Ends::default() });
    }
    let hang = Hang::of(context)?;
    let graph = WaitGraph::of(&hang);
    let deadlocks = graph.deadlocks();
    checked.problems = deadlocks::problems(&hang, &deadlocks)?;
    checked.problems.extend(deaths::problem(&hang, &graph, &deadlocks));
    checked.stalled = context.ranks().all(|rank| {
        !hang.end(rank).is_running && !hang.waits(rank).iter().any(|wait| wait.polls_nothing)
    });
    checked.whereabouts = whereabouts::lines(&hang, &checked.problems);
    if checked.stalled && context.options.is_hung && checked.problems.is_empty() {
        checked.problems.extend(stalled::problem(&hang));
    }
    checked.stacks = stacks::of(&hang)?;
    Ok(Ends {
        finalized: context.ranks_where(|rank, _| hang.end(rank).has_finalized),
        last_calls: context.ranks().map(|rank| hang.end(rank).last_call).collect(),
        doubt: launcher::doubt(context.meta),
    })
}
