//! Why the numbers may mislead.

use rankscope_graph::tracks::Track;
use rankscope_query::Window;
use rankscope_text::format::nanoseconds;
use rankscope_trace::Category;

use crate::facts::Facts;

/// With more than this between two polls, a loop is taken to work.
const LONGEST_NAP_NS: i64 = 20_000_000;

/// `facts` are those of the real run.
pub fn of(facts: &Facts) -> Vec<String> {
    let Facts { meta, scope, .. } = facts;
    let is_short = |Track { lane, mask, .. }: &Track| {
        let Window { start_ns, end_ns } = lane.recorded;
        mask.length_ns() < scope.mask(lane.rank).overlap(start_ns, end_ns)
    };
    let mut notes = Vec::new();
    if meta.filtered {
        notes.push("A filter left calls out of the trace. Their time counts as computation, and their waits are missing.");
    }
    if facts.selected_tracks().any(|track| facts.is_helper(track)) {
        notes.push("Threads outside OpenMP count as workers too, so one that only listens lowers the load balance.");
    }
    if !meta.complete {
        notes.push(
            "The trace is partial. Calls that never returned count as time in MPI, not as waits.",
        );
    }
    if facts.selected_tracks().any(is_short) {
        notes.push(match meta.totals_from_ns() {
            Some(_) => "The end of the run, which has only totals, is left out.",
            None => "Time in which the tracer was paused is left out.",
        });
    }
    if facts.hides_cpu_waits() {
        notes.push("Threads outnumber processors, so waits measure the operating system's scheduler as well as the program.");
    }
    if meta.hosts.iter().skip(1).any(|host| host.clock.uncertainty_ns.is_none()) {
        notes.push("Some hosts' clocks could not be aligned, so waits between hosts may be wrong.");
    }
    notes
        .into_iter()
        .map(str::to_owned)
        .chain(other_duration(facts))
        .chain(between_polls(facts))
        .collect()
}

/// A loop that sleeps or yields between its polls looks like one that works.
fn between_polls(facts: &Facts) -> Option<String> {
    let of_track = facts.selected_tracks().flat_map(|track| {
        track
            .computations()
            .filter(|(code, _)| facts.names.function(code.to()).category == Category::Poll)
            .map(|(code, total)| {
                let is_between = code.from() == Some(code.to())
                    && total.ns < LONGEST_NAP_NS.saturating_mul(total.count as i64);
                (if is_between { total.ns } else { total.polling_ns }, track.lane.rank, code.to())
            })
    });
    let (ns, rank, point) = of_track.max().filter(|most| most.0 > facts.runtime_ns / 5)?;
    Some(format!(
        "Rank {rank} spends {} between the polls of {}, which counts as computation. If that loop only sleeps or \
         yields, the rank is waiting for another, and the load balance is worse than it seems.",
        nanoseconds(ns),
        facts.names.describe(point)
    ))
}

/// Where no selection explains that `summary` shows another duration.
fn other_duration(facts: &Facts) -> Option<String> {
    let [here, whole] = [facts.runtime_ns, facts.meta.duration_ns()].map(nanoseconds);
    let why = match facts.runtime_ns > facts.meta.duration_ns() {
        true => "with start-up and shutdown",
        false => "which is the most that one rank's calls were recorded for",
    };
    (facts.scope.covers_run(facts.meta) && here != whole).then(|| {
        format!("The run lasts {whole}, as `summary` says. This analysis covers {here}, {why}.")
    })
}
