//! An imported trace's `meta.json`, with a warning for what the file lacks.

use rankscope_merge::{category, rank_list};
use rankscope_text::format::count;
use rankscope_trace::{Category, Ending, FORMAT_VERSION, Function, Label, Meta, RankInfo};
use rustc_hash::FxHashSet;

use super::{Oddities, Outline, RankFacts};
use crate::functions::{Named, UNNAMED_CALL};

pub(super) fn describe(
    outline: &Outline,
    facts: &[RankFacts],
    functions: FxHashSet<Label>,
) -> Meta {
    let info = |(rank, facts): (&super::RankOutline, &RankFacts)| {
        let (from_ns, to_ns) = facts.extent_ns.unwrap_or_default();
        let complete = facts.finalize_ns.is_some();
        RankInfo {
            host: facts.extent_ns.map(|_| rank.host),
            program: rank.program,
            threads: rank.threads,
            from_ns,
            to_ns,
            complete,
            ending: if complete { Ending::Finished } else { Ending::Unknown },
            ..RankInfo::default()
        }
    };
    let ranks: Vec<_> = outline.ranks.iter().zip(facts).map(info).collect();
    let extents = || facts.iter().filter_map(|it| it.extent_ns);
    let ends = facts.iter().filter_map(|it| it.finalize_ns.or(Some(it.extent_ns?.1)));
    let begin_ns =
        facts.iter().filter_map(|it| it.init_ns).min().or(extents().map(|it| it.0).min());
    let function = |name: Label| Function {
        name,
        category: Named::new(&name).known.map_or(Category::Other, category),
    };
    let mut functions: Vec<_> = functions.into_iter().map(function).collect();
    functions.sort_by_key(|function| function.name.as_str());
    Meta {
        format_version: FORMAT_VERSION,
        complete: ranks.iter().all(|rank| rank.complete),
        start_unix_ns: outline.start_unix_ns,
        begin_ns: begin_ns.unwrap_or(0),
        end_ns: ends.max().unwrap_or(0),
        last_ns: extents().map(|it| it.1).fold(outline.last_ns, i64::max),
        programs: outline.programs.clone(),
        hosts: outline.hosts.clone(),
        ranks,
        functions,
        warnings: [outline.warnings.clone(), shortfalls(facts)]
            .concat()
            .into_iter()
            .map(Into::into)
            .collect(),
        filtered: facts.iter().any(|it| it.is_filtered),
        ..Meta::default()
    }
}

type Shortfall<T> = (fn(&RankFacts) -> T, &'static str);

fn shortfalls(facts: &[RankFacts]) -> Vec<String> {
    let of_ranks: [Shortfall<bool>; 3] = [
        (|it| it.extent_ns.is_none(), "the file has no records"),
        (|it| it.extent_ns.is_some() && it.calls == 0, "the file has no MPI calls"),
        (
            |it| it.calls > 0 && it.finalize_ns.is_none(),
            "the file has no finished MPI_Finalize, so it may cover only a part of the run",
        ),
    ];
    let of_ranks = of_ranks.into_iter().filter_map(|(applies, text)| {
        let ranks: Vec<_> = (0..facts.len()).filter(|&rank| applies(&facts[rank])).collect();
        (!ranks.is_empty()).then(|| format!("{}: {text}", rank_list(&ranks)))
    });
    let counted: [Shortfall<u64>; 5] = [
        (
            |it| it.unended_collectives,
            "nonblocking collectives have no completion in the file, so waits for them go unseen",
        ),
        (
            |it| it.lost_receives,
            "nonblocking receives have no completion in the file, so their messages have no receive, and waits for them go unseen",
        ),
        (
            |it| it.unplaced_collectives,
            "collective calls name no known communicator, so waits in them go unseen",
        ),
        (
            |it| it.unaddressed,
            "sends and receives name no known communicator or rank, and are left out",
        ),
        (
            |it| it.silent_exchanges,
            "MPI_Sendrecv calls have no message in the file; the tracer left it out, or the peer was MPI_PROC_NULL",
        ),
    ];
    let counted = counted.into_iter().filter_map(|(of, text)| match facts.iter().map(of).sum() {
        0 => None,
        sum => Some(format!("{} {text}", count(sum))),
    });
    of_ranks.chain(counted).collect()
}

pub(super) fn note_matching(
    meta: &mut Meta,
    parts: impl Iterator<Item = Oddities> + Clone,
    confused: u64,
) {
    let sum = |of: fn(Oddities) -> u64| parts.clone().map(of).sum::<u64>();
    meta.receives_without_send = sum(|it| it.receives_without_send);
    let unnamed = meta.functions.iter().filter(|it| it.name.starts_with(UNNAMED_CALL)).count();
    let notes = [
        (unnamed as u64, "MPI functions have no label, so their calls are not understood"),
        (
            confused,
            "collective calls do not line up with the other ranks' after a cut or a pause, so waits in them go unseen",
        ),
        (meta.receives_without_send, "receives have no send in the file"),
        (
            sum(|it| it.uncertain),
            "messages are paired by a guess, since an earlier receive's end is missing",
        ),
        (
            sum(|it| it.backward),
            "messages arrive before they were sent: the clocks disagree, and waits may be wrong",
        ),
    ];
    meta.warnings.extend(
        notes
            .iter()
            .filter(|note| note.0 > 0)
            .map(|(sum, text)| format!("{} {text}", count(*sum)).into()),
    );
}
