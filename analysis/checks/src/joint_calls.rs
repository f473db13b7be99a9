//! Collective calls on a file or a window that a member left out, where MPI let the run finish anyway.

use std::collections::BTreeMap;

use rankscope_calls::{Class, Function};
use rankscope_trace::{Name, Rank, TraceError, view};
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::problem::{Checked, Kind, Problem};
use crate::words::distinct;

view! { OnObject of calls { rank, call, function, object } }

/// A member's functions, with the numbers of its calls.
type Series = (Rank, Vec<(Name, u64)>);

pub fn check(context: &Context, checked: &mut Checked) -> Result<(), TraceError> {
    let frees = context.called(|function| matches!(function.class, Class::FreeObject(_)));
    if frees.is_empty() {
        return Ok(());
    }
    let joint = context.called(Function::is_joint);
    let (mut open, mut first) =
        (FxHashMap::<_, Vec<_>>::default(), FxHashMap::<u32, Series>::default());
    let mut differing = BTreeMap::new();
    context.trace.table()?.for_each(|&OnObject { rank, call, function, object }| {
        let is_known = || context.has_every_call(rank) && context.has_finalized(rank);
        let Some(object) = object.filter(|_| joint.contains(&function) && is_known()) else {
            return;
        };
        open.entry((object, rank)).or_default().push((function, call));
        let Some(own) = frees.contains(&function).then(|| open.remove(&(object, rank))).flatten()
        else {
            return;
        };
        let (other, theirs) = first.entry(object).or_insert_with(|| (rank, own.clone()));
        // Equally many pass, since programs mix calls such as `MPI_File_read_all` and `MPI_File_read_at_all`.
        if let Some((a, b)) =
            own.iter().zip(&*theirs).find(|(a, b)| own.len() != theirs.len() && a.0 != b.0)
        {
            let mut pair = [(own.len(), (rank, a.1)), (theirs.len(), (*other, b.1))];
            pair.sort_unstable();
            differing.entry(object).or_insert(pair);
        }
    })?;
    let found = context.find(differing.values().flatten().map(|&(_, id)| id))?;
    let instances = differing.iter().map(|(&object, pair)| (found.get(pair[1].1), (object, pair)));
    for group in context.by_line(instances) {
        let (made, (object, &[(fewer, id), (more, _)])) = group[0];
        let instead = found.get(id);
        let text = format!(
            "On {}, rank {} makes {more} collective calls and rank {} only {fewer}. They first differ where one calls {} and the other {}.",
            context.object_name(object),
            made.rank,
            instead.rank,
            context.describe(&made),
            context.describe(&instead)
        );
        checked.problems.push(Problem {
            ranks: distinct([made.rank, instead.rank]),
            sites: context.sites([&made, &instead]),
            count: group.len() as u64,
            ..Problem::at(Kind::CollectiveMismatch, text, &made)
        });
    }
    Ok(())
}
