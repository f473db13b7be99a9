//! Communicators, datatypes and other handles that were never freed. A few are legal; a count that
//! grows to the end of the run will exhaust MPI in a longer one.

use rankscope_text::format::count;
use rankscope_trace::rows::{Call, Unfreed};
use rankscope_trace::{Ending, TraceError, view};

use crate::context::Context;
use crate::problem::{Checked, Kind, Problem, UnfreedHandles};
use crate::words::{distinct, grouped};

view! { Start of calls { rank, start_ns } }

const LEAST_GROWTH: u64 = 32;
/// A program may set up this many handles for each peer.
const FOR_EACH_RANK: u64 = 4;
/// It still grows if this many times as many calls, and as much time, came during its growth as after.
const DURING_FOR_AFTER: u64 = 4;
/// A shorter time may be the machine's doing.
const LEAST_PAUSE_NS: i64 = 500_000_000;
const MOST_NOTED: usize = 3;

pub fn check(context: &Context, checked: &mut Checked) -> Result<(), TraceError> {
    let mut rows = context.trace.table::<Unfreed>()?.read_all()?;
    rows.retain(|row| row.rank.index() < context.meta.ranks.len());
    let grows = growing(context, &rows)?;
    let call = |row: &Unfreed| Call {
        rank: row.rank,
        function: row.function,
        site: row.site,
        start_ns: row.last_ns,
        ..Call::default()
    };
    let mut noted = Vec::new();
    for (_, group) in grouped(
        rows.iter().zip(grows).map(|(row, grows)| (context.point(&call(row)), (grows, row))),
    ) {
        let Some(&(grows, worst)) = group.iter().max_by_key(|(grows, row)| (*grows, row.count))
        else {
            continue;
        };
        let (&Unfreed { rank, kind, function, .. }, made_by) =
            (worst, context.describe(&call(worst)));
        let ranks = distinct(group.iter().map(|(_, row)| row.rank));
        let ending = context.info(rank).ending;
        if grows {
            let about =
                if matches!(ending, Ending::Finished | Ending::Exited) { "" } else { "about " };
            let text = format!(
                "Rank {rank} never freed {about}{} {kind}s from {made_by}, and their number grew until the end.",
                count(worst.count)
            );
            let has_run_out = |row: &Unfreed| {
                let resource =
                    |function| context.function(function).and_then(|known| known.resource());
                context
                    .fatal_call(row.rank)
                    .is_some_and(|last| resource(last.function) == resource(function))
            };
            checked.problems.push(Problem {
                ranks,
                sites: context.sites([&call(worst)]),
                count: group.iter().map(|(_, row)| row.count).fold(0, u64::saturating_add),
                is_fatal: group.iter().any(|(_, row)| has_run_out(row)),
                ..Problem::at(Kind::HandleLeak, text, &call(worst))
            });
        } else if ending == Ending::Finished {
            let plural = if worst.count == 1 { "" } else { "s" };
            noted.push((
                worst.count,
                format!("{} {kind}{plural} from {made_by}", count(worst.count)),
            ));
            let site = context.site(&call(worst));
            checked.unfreed.push(UnfreedHandles {
                kind,
                function,
                site,
                ranks,
                count: worst.count,
            });
        }
    }
    if !noted.is_empty() {
        noted.sort_by_key(|&(count, _)| std::cmp::Reverse(count));
        let more = (noted.len() > MOST_NOTED).then(|| {
            format!("more from {} other places, which --json lists", noted.len() - MOST_NOTED)
        });
        let list =
            Vec::from_iter(noted.into_iter().take(MOST_NOTED).map(|(_, text)| text).chain(more));
        checked.note(format!(
            "A rank left these unfreed at the end, which is legal: {}.",
            list.join("; ")
        ));
    }
    Ok(())
}

/// For each row.
fn growing(context: &Context, rows: &[Unfreed]) -> Result<Vec<bool>, TraceError> {
    let is_large = |row: &Unfreed| {
        let for_peers = matches!(row.kind.as_str(), "datatype" | "persistent request" | "group");
        row.count >= LEAST_GROWTH
            && (!for_peers || row.count > FOR_EACH_RANK * context.meta.ranks.len() as u64)
    };
    let mut large = vec![Vec::new(); context.meta.ranks.len()];
    (0..rows.len())
        .filter(|&at| is_large(&rows[at]))
        .for_each(|at| large[rows[at].rank.index()].push(at));
    let mut calls = vec![([0_u64; 2], 0); rows.len()];
    if rows.iter().any(is_large) {
        context.trace.table()?.for_each(|call: &Start| {
            for &at in large
                .get(call.rank.index())
                .into_iter()
                .flatten()
                .filter(|&&at| call.start_ns >= rows[at].first_ns)
            {
                let (counts, pause_ns) = &mut calls[at];
                *pause_ns = call.start_ns - rows[at].last_ns;
                counts[usize::from(*pause_ns > 0)] += 1;
            }
        })?;
    }
    let grows = |(row, ([during, after], pause_ns)): (&Unfreed, ([u64; 2], i64))| {
        is_large(row)
            && DURING_FOR_AFTER * after <= during.saturating_add(row.count)
            && pause_ns
                <= LEAST_PAUSE_NS.max((row.last_ns - row.first_ns) / DURING_FOR_AFTER as i64)
    };
    Ok(rows.iter().zip(calls).map(grows).collect())
}
