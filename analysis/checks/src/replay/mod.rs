//! The checks that replay a run's communication.

mod calls;
mod engine;
mod knowledge;
mod meetings;
mod messages;
mod mismatches;
mod races;
mod rivals;
mod script;
mod settling;
mod unsafe_sends;

use rankscope_trace::{Ending, Rank, TraceError};

use self::calls::Calls;
use self::meetings::Meetings;
use self::script::Script;
use super::Checked;
use super::context::Context;

/// `finalized` lists, in order, the ranks that will make no further call.
pub fn check(
    context: &Context,
    finalized: &[Rank],
    checked: &mut Checked,
) -> Result<(), TraceError> {
    let calls = Calls::of(context)?;
    let meetings = Meetings::of(context, &calls)?;
    let mismatches = mismatches::problems(context, &meetings, finalized)?;
    if !mismatches.is_empty() {
        let note = "Unsafe sends and message races are looked for once the collectives agree.";
        checked.notes.push(note.to_owned());
        checked.problems.extend(mismatches);
        return Ok(());
    }
    let script = Script::of(context, calls, meetings)?;
    let has_finished =
        context.ranks().all(|(_, it)| !matches!(it.ending, Ending::Running | Ending::Killed));
    let has_every_call = context.ranks().all(|(_, info)| info.has_every_call);
    let (unsafe_sends, races) = rayon::join(
        || has_finished.then(|| unsafe_sends::problems(context, &script)),
        || (script.has_wildcards && has_every_call).then(|| races::problems(context, &script)),
    );
    checked.problems.extend(unsafe_sends.transpose()?.into_iter().flatten());
    let races = races.transpose()?.unwrap_or_default();
    let orders =
        |name: &str| ["MPI_Win_lock", "MPI_Win_post"].iter().any(|it| name.starts_with(it));
    let is_one_sided = context.meta.functions.iter().any(|it| orders(&it.name));
    let has_totals = context.meta.totals_from_ns().is_some();
    let notes = [
        (
            !has_finished && checked.problems.is_empty(),
            "Unsafe sends are looked for only in a run that finished.",
        ),
        (
            has_totals,
            "The end of the run has only totals, so message races were not looked for, and other problems may go unseen.",
        ),
        (
            !has_every_call && !has_totals,
            "Calls are missing from the trace, or it is imported, so message races were not looked for, and other problems may go unseen.",
        ),
        (
            is_one_sided && !races.is_empty(),
            "Of the one-sided calls only MPI_Win_fence counts as ordering; the others may rule a race out.",
        ),
    ];
    checked.notes.extend(notes.into_iter().filter(|note| note.0).map(|note| note.1.to_owned()));
    checked.problems.extend(races);
    Ok(())
}
