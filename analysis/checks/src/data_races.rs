//! The data races that an instrumented program found as it ran, as problems.

use std::collections::BTreeMap;

use rankscope_text::format::caller;
use rankscope_trace::{Access, DataRace, Meta, Rank};

use super::context::in_words;
use super::problem::{Kind, Problem, distinct};
use rankscope_query::Window;

pub fn problems(meta: &Meta) -> Vec<Problem> {
    let mut by_lines = BTreeMap::<_, Vec<&DataRace>>::new();
    for race in meta.data_races.iter().flatten() {
        let sites = distinct(race.accesses.iter().map(|access| &access.site));
        by_lines.entry(sites).or_default().push(race);
    }
    by_lines.into_values().filter_map(|races| problem(&races)).collect()
}

/// Says what the absence of races is worth.
pub fn note(meta: &Meta) -> Option<&'static str> {
    match &meta.data_races {
        Some(races) => races.is_empty().then_some(
            "No data race showed among the threads that ran, in the code that was compiled with `rankscope instrument`.",
        ),
        None => meta.ranks.iter().any(|rank| rank.threads > 1).then_some(
            "Data races were not looked for; compile and link with `rankscope instrument` for that.",
        ),
    }
}

fn problem(races: &[&DataRace]) -> Option<Problem> {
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
    Some(Problem {
        ranks,
        first: race.first,
        sites,
        count: races.iter().map(|race| race.count).fold(0, u64::saturating_add),
        accesses: race.accesses.to_vec(),
        ..Problem::new(Kind::DataRace, text, (Rank(race.rank), 0), moment)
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
