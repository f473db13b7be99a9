//! The data races that an instrumented program found as it ran, as problems.

use rankscope_query::Window;
use rankscope_text::format::caller;
use rankscope_trace::{Access, DataRace, Rank, TraceError};

use crate::context::Context;
use crate::problem::{Checked, Kind, Problem};
use crate::words::{distinct, grouped, in_words};

pub fn check(context: &Context, checked: &mut Checked) -> Result<(), TraceError> {
    match context.meta.data_races.as_deref() {
        // These say what the absence of races is worth.
        Some([]) => checked.note("No data race showed among the threads that ran, in the code that was compiled with `rankscope instrument`."),
        None if context.meta.ranks.iter().any(|rank| rank.threads > 1) => {
            checked.note("Data races were not looked for; compile and link with `rankscope instrument` for that.")
        }
        None => {}
        Some(races) => {
            let lines = |race: &DataRace| distinct(race.accesses.clone().map(|access| access.site));
            let groups = grouped(races.iter().map(|race| (lines(race), race)));
            checked.problems.extend(groups.iter().filter_map(|(_, races)| problem(context, races)));
        }
    }
    Ok(())
}

fn problem(context: &Context, races: &[&DataRace]) -> Option<Problem> {
    let race = races.iter().min_by_key(|race| (!race.first, race.time_ns))?;
    let [earlier, later] = race.accesses.each_ref().map(describe);
    let ranks = distinct(races.iter().map(|race| Rank(race.rank)));
    let mut text = format!("On {}, nothing orders {earlier} and {later}.", in_words(&ranks));
    if race.accesses.iter().any(|access| access.call.is_some()) {
        text += " A buffer belongs to MPI until its call or request has completed.";
    }
    let mut sites = race.accesses.clone().map(|access| access.site).to_vec();
    sites.dedup();
    let moment = Window::new(race.time_ns, race.time_ns);
    let is_one_sided = |access: &Access| {
        access
            .call
            .as_ref()
            .and_then(|call| context.function(call.into()))
            .is_some_and(|call| call.is_one_sided())
    };
    let kind = if race.accesses.iter().any(is_one_sided) { Kind::RmaRace } else { Kind::DataRace };
    Some(Problem {
        ranks,
        first: race.first,
        sites,
        count: races.iter().map(|race| race.count).fold(0, u64::saturating_add),
        accesses: race.accesses.to_vec(),
        ..Problem::new(kind, text, (Rank(race.rank), 0), moment)
    })
}

fn describe(access: &Access) -> String {
    let what = if access.is_write { "write" } else { "read" };
    match (&access.call, &access.function) {
        (Some(call), _) => format!("the {what} by {call} at {}", access.site),
        (None, Some(function)) => {
            format!("the {what} at {} (in {})", access.site, caller(function))
        }
        (None, None) => format!("the {what} at {}", access.site),
    }
}
