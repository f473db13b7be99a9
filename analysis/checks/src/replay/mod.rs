//! The checks that replay a run's communication.

mod contributions;
mod divergence;
mod engine;
mod mismatches;
mod one_sided;
mod races;
mod screen;
mod unsafe_sends;

use rankscope_calls::Detail;
use rankscope_graph::memory::{MOST_ROWS, OrderedGraph};
use rankscope_text::format::count;
use rankscope_trace::{Ending, TraceError};

use crate::context::Context;
use crate::problem::Checked;

pub fn check(context: &Context, checked: &mut Checked) -> Result<(), TraceError> {
    let has_accesses =
        context.meta.buffers && !context.called(|function| function.is_one_sided()).is_empty();
    let needs_graph = has_accesses
        || checked.problems.iter().any(|problem| problem.collective.is_some())
        || !screen::is_faultless(context)?;
    if needs_graph && context.most_rows()? > context.options.most_replayed {
        let [here, most] = [context.options.most_replayed, MOST_ROWS].map(count);
        checked.note(format!(
            "Collectives, unsafe sends and races between ranks were not checked: the run may have such a fault, and has more than {here} calls or messages to search for it. `rankscope check` takes up to {most}."
        ));
        return Ok(());
    }
    let graph = needs_graph.then(|| OrderedGraph::load(context)).transpose()?;
    let graph = graph.as_ref();
    if let Some(graph) = graph {
        let mismatches = mismatches::problems(context, &graph.collectives)?;
        let agree = mismatches.is_empty();
        checked.problems.extend(mismatches);
        divergence::explain(context, graph, &mut checked.problems)?;
        if !agree {
            checked.note(
                "Unsafe sends and races between ranks are looked for once the collectives agree.",
            );
            return Ok(());
        }
    }
    one_sided::check(context, graph, checked)?;
    if context.options.only_errors {
        return Ok(());
    }
    let ranks = || context.meta.ranks.iter();
    let has_finished = ranks().all(|info| !matches!(info.ending, Ending::Running | Ending::Killed));
    // PVM promises its buffers.
    let may_be_unsafe = !context.meta.is_of_pvm();
    let has_every_call = ranks().all(|info| info.has_every_call);
    let has_wildcards =
        |graph: &&OrderedGraph| graph.messages.iter().any(|message| message.facts.any_source);
    let (unsafe_sends, races) = rayon::join(
        || {
            graph
                .filter(|_| has_finished && may_be_unsafe)
                .map(|graph| unsafe_sends::problems(context, graph))
        },
        || {
            graph
                .filter(|_| has_every_call)
                .filter(has_wildcards)
                .map(|graph| races::problems(context, graph))
        },
    );
    let (unsafe_sends, notes) = unsafe_sends.transpose()?.unwrap_or_default();
    let (races, race_notes) = races.transpose()?.unwrap_or_default();
    checked.problems.extend(unsafe_sends);
    notes.into_iter().chain(race_notes).for_each(|note| checked.note(note));
    if !has_finished && may_be_unsafe && checked.problems.is_empty() {
        checked.note("Unsafe sends are looked for only in a run that finished.");
    }
    let unseen = "so message races were not looked for, and other problems may go unseen.";
    if context.meta.totals_from_ns().is_some() {
        checked.note(format!("The end of the run has only totals, {unseen}"));
    } else if !has_every_call {
        checked.note(format!("Calls are missing from the trace, or it is imported, {unseen}"));
    }
    let epochs =
        context.called(|function| matches!(function.detail, Detail::Lock | Detail::WinPost));
    if !epochs.is_empty() && !races.is_empty() {
        checked.note("Of the one-sided calls only MPI_Win_fence and MPI_Win_free count as ordering; the others may rule a race out.");
    }
    checked.problems.extend(races);
    Ok(())
}
