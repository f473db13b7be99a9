//! The data races that an instrumented program found as it ran, as problems.

use std::collections::BTreeMap;

use rankscope_display::format::caller;
use rankscope_trace::{Access, DataRace, Meta, Rank};

use super::problem::{Kind, Problem, distinct};
use crate::Window;

pub fn problems(meta: &Meta) -> Vec<Problem> {
    let mut by_lines = BTreeMap::<_, Vec<&DataRace>>::new();
    for race in meta.data_races.iter().flatten() {
        let sites = distinct(race.accesses.iter().map(|access| &access.site));
        by_lines.entry(sites).or_default().push(race);
    }
    by_lines.into_values().filter_map(|races| problem(&races)).collect()
}

fn problem(races: &[&DataRace]) -> Option<Problem> {
    let race = races.iter().min_by_key(|race| (!race.first, race.time_ns))?;
    let [earlier, later] = race.accesses.each_ref().map(describe);
    let mut text = format!("On rank {}, nothing orders {earlier} and {later}.", race.rank);
    if race.accesses.iter().any(|access| access.call.is_some()) {
        text += " A buffer belongs to MPI until its call or request has completed.";
    }
    let mut sites = race.accesses.clone().map(|access| access.site).to_vec();
    sites.dedup();
    let moment = Window::new(race.time_ns, race.time_ns);
    Some(Problem {
        ranks: distinct(races.iter().map(|race| Rank(race.rank))),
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
