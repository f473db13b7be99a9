//! Time that the critical path spends inside calls, which no partner explains.

use rankscope_graph::tracks::{Code, LEAST_TASK_WAIT_NS, Track};
use rankscope_profile::crowding;
use rankscope_query::names::{Landmark, Point};
use rankscope_text::format::{bytes, count};
use rankscope_trace::Category;

use super::finding::{Analysis, Evidence, Finding, is_worth, of_path, of_run, time};
use super::finding::{LISTED, NOISY_SHARE, STEADY_SHARE};
use super::polling;
use crate::facts::Facts;
use crate::inside::Place;

/// Some communication is the price of running in parallel.
const COMMUNICATION_SHARE: f64 = 0.25;
/// Below this, a message's time is mostly latency.
const SMALL_BYTES: u64 = 4096;
const SLOWER_THAN_A_SWITCH_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Cost {
    Communication,
    Io,
    Contention,
    SmallTasks,
}

/// Waits for tasks that are too short to have a cause of their own.
fn is_between_tasks(facts: &Facts, point: Point) -> bool {
    let is_short = |track: &Track| {
        let total = track.totals.get(&Code::inside(point)).copied().unwrap_or_default();
        total.ns <= LEAST_TASK_WAIT_NS.saturating_mul(total.count as i64)
    };
    (facts.names.is(point, Landmark::Taskwait) || facts.names.is(point, Landmark::NoTask))
        && facts.selected_tracks().all(is_short)
}

fn cost_of(facts: &Facts, point: Point) -> Option<Cost> {
    match facts.names.function(point).category {
        _ if facts.names.is(point, Landmark::Critical) => Some(Cost::Contention),
        _ if is_between_tasks(facts, point) => Some(Cost::SmallTasks),
        Category::Lifecycle => None,
        Category::Io => Some(Cost::Io),
        _ => facts.names.is_mpi(point).then_some(Cost::Communication),
    }
}

pub fn find(
    analysis @ &Analysis { facts, on_path, searches, access, .. }: &Analysis,
) -> Vec<Finding> {
    // Polling, searching and gathering for output have findings of their own.
    let rest = |(&code, &ns): (&Code, &i64)| {
        let searching_ns =
            searches.and_then(|searches| searches.on_path.get(&code)).unwrap_or(&0.0);
        let gathering_ns = access.and_then(|access| access.on_path.get(&code)).unwrap_or(&0.0);
        (code, (ns as f64 - gathering_ns) * (1.0 - polling::share(facts, code)) - searching_ns)
    };
    let in_calls =
        Vec::from_iter(on_path.iter().filter(|(code, _)| !code.is_computation()).map(rest));
    let of_cost = |cost| {
        let mut calls = in_calls.clone();
        calls.retain(|(code, _)| cost_of(facts, code.to()) == Some(cost));
        calls.sort_by(|a, b| b.1.total_cmp(&a.1));
        finding(analysis, cost, &calls)
    };
    [Cost::Communication, Cost::Io, Cost::Contention, Cost::SmallTasks]
        .into_iter()
        .filter_map(of_cost)
        .collect()
}

/// The number of calls over the selected tracks, and their mean bytes.
fn usage(facts: &Facts, code: Code) -> (u64, u64) {
    let all = facts.selected_total(code);
    (all.count, all.bytes / all.count.max(1))
}

/// `calls` has the most time first.
fn finding(
    &Analysis { facts, mpi_file, .. }: &Analysis,
    cost: Cost,
    calls: &[(Code, f64)],
) -> Option<Finding> {
    let code = calls.first()?.0;
    let all_ns: f64 = calls.iter().map(|call| call.1).sum();
    let place = facts.describe(code);
    let track = facts.busiest_in(code)?;
    let takes_turns =
        facts.retiming.is_some() && crowding::takes_turns(facts.meta, facts.rank(track));
    let spent = of_path(facts, all_ns);
    let (kind, gain_ns, share, text) = match cost {
        // There, it is mostly the time until the rank gets a processor again.
        Cost::Communication if facts.hides_cpu_waits() => return None,
        // Ranks that take turns switch inside their calls, which then costs more than a small message.
        Cost::Communication if takes_turns && usage(facts, code).1 < SLOWER_THAN_A_SWITCH_BYTES => {
            return None;
        }
        Cost::Communication => {
            let gain_ns = all_ns.min((facts.runtime_ns - facts.ideal_ns) as f64);
            let advice = match usage(facts, code).1 {
                ..SMALL_BYTES => {
                    "These calls move little data, so make fewer of them, or combine their messages"
                }
                _ => "Send less, or overlap the transfers with computation",
            };
            let text = format!(
                "Communication: apart from waiting, MPI calls take {spent}, most of all {place}. \
                 {advice}; that would save at most {}.",
                of_run(facts, gain_ns)
            );
            ("communication", gain_ns, COMMUNICATION_SHARE, text)
        }
        Cost::Io => {
            let file =
                mpi_file.map(|file| format!(" The costliest file is {file}.")).unwrap_or_default();
            let text = format!(
                "File access takes {spent}, most of all {place}.{file} Writing less often, \
                 collectively or in the background would save up to that much."
            );
            ("io", all_ns, 2.0 * STEADY_SHARE, text)
        }
        Cost::Contention => {
            let text = format!(
                "Contention: threads queue for {spent}, most of all {place}. A shorter critical \
                 section or a reduction would save up to that much."
            );
            ("contention", all_ns, NOISY_SHARE, text)
        }
        Cost::SmallTasks => {
            let text = format!(
                "Small tasks: making OpenMP tasks and short waits between them take {spent}, most of all {place}. \
                 Fewer and larger tasks would save about that much."
            );
            ("small_tasks", all_ns, NOISY_SHARE, text)
        }
    };
    let notable = calls.iter().take(LISTED).filter(|call| call.1 >= STEADY_SHARE * all_ns);
    let known = notable.map(|&(code, ns)| {
        let (calls, mean_bytes) = usage(facts, code);
        let [spent, place] = [time(ns), facts.describe(code)];
        let (calls, mean) = (count(calls), bytes(mean_bytes));
        match cost {
            Cost::Contention => format!("{spent} {place}, which is entered {calls} times in all."),
            Cost::SmallTasks => format!("{spent} {place}."),
            _ => format!("{spent} {place}: {calls} calls on all ranks, of {mean} on average."),
        }
    });
    let evidence = Evidence::new(facts, known.collect(), track, facts.window());
    let mut finding = Finding::new(kind, text, gain_ns, evidence).in_code(facts, code);
    if cost == Cost::Io && mpi_file.is_some() {
        let place = Place::of_site(facts.names.path(code.to()));
        finding = Finding { file: mpi_file, ..finding }.at(facts, place.as_ref());
    }
    is_worth(facts, gain_ns, share).then_some(finding)
}
