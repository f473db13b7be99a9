//! OpenMP tasks that run at barriers and task waits, on traces whose times are known.

use rankscope_drafts::{MS, Script};
use rankscope_query::selection::Scope;
use rankscope_trace::rows::Region;
use rankscope_waits::WaitKind::{self, *};
use rankscope_waits::{Diagnosis, diagnose};

const BARRIER: &str = Region::BARRIER;
const TASKWAIT: &str = Region::TASKWAIT;
const TASK: &str = Region::TASK;

/// A parallel region of 100 ms at line 1. Each row has a name, a line, a start and an end.
fn team(threads: &[&[(&str, u32, i64, i64)]]) -> Script {
    let mut script = Script::new(1, 100);
    script.draft.meta.ranks[0].threads = threads.len() as u32;
    for (thread, rows) in (0..).zip(threads) {
        for &(name, line, start_ms, end_ms) in [(Region::PARALLEL, 1, 0, 100)].iter().chain(*rows) {
            let site = script.draft.site("main", "a.c", line);
            let kind = (Region::OPENMP, name);
            script.draft.region((0, thread), kind, start_ms * MS, end_ms * MS).site = site;
        }
    }
    script
}

fn diagnosed(script: Script) -> Diagnosis {
    let (_dir, trace) = script.write();
    diagnose(&trace, &Scope::of_window(Scope::run(trace.meta()), None)).unwrap().diagnosis
}

fn ms(seconds: f64) -> i64 {
    (seconds * 1e3).round() as i64
}

fn percent(result: &Diagnosis) -> i64 {
    (100.0 * result.efficiency.unwrap().parallel).round() as i64
}

fn waits(result: &Diagnosis) -> Vec<(WaitKind, i64)> {
    result.wait_kinds.iter().map(|row| (row.kind, ms(row.time_s))).collect()
}

/// The kind, the gain, and the lines between which the fault lies.
fn verdicts(result: &Diagnosis) -> Vec<String> {
    let each = result.findings.iter().map(|finding| {
        let [from, to] =
            [&finding.from_site, &finding.site].map(|site| site.as_deref().unwrap_or("-"));
        format!("{} {} {from} {to}", finding.kind, ms(finding.gain_s))
    });
    each.collect()
}

#[test]
fn tasks_are_useful_time_and_no_iterations() {
    let mut uneven = vec![];
    for (start, end) in [(0, 5), (5, 10), (10, 15), (15, 20), (20, 25), (25, 90), (90, 96)] {
        uneven.extend([(BARRIER, 1, start, start), (TASK, 5, start, end)]);
    }
    uneven.push((BARRIER, 1, 96, 100));
    let other =
        [(TASKWAIT, 9, 0, 0), (TASK, 5, 0, 98), (TASKWAIT, 9, 98, 98), (BARRIER, 1, 98, 100)];
    let result = diagnosed(team(&[&uneven, &other]));
    assert_eq!((percent(&result), waits(&result)), (97, vec![(WaitAtOmpBarrier, 2)]));
    assert_eq!((result.findings, result.iterations), (vec![], None));
}

#[test]
fn one_long_task_is_at_fault_for_the_wait_at_the_barrier() {
    let result = diagnosed(team(&[
        &[(BARRIER, 1, 0, 0), (TASK, 5, 0, 20), (BARRIER, 1, 20, 100)],
        &[(BARRIER, 1, 0, 0), (TASK, 7, 0, 99), (BARRIER, 1, 99, 100)],
    ]));
    assert_eq!(waits(&result), [(WaitAtOmpBarrier, 79)]);
    assert!((result.findings[0].gain_s - 0.079 / 2.0).abs() < 1e-5);
    assert!(verdicts(&result)[0].starts_with("thread_imbalance"));
    assert!(verdicts(&result)[0].ends_with("a.c:7 a.c:1"), "{:?}", result.findings);
}

#[test]
fn a_task_wait_is_for_the_thread_that_ends_the_task() {
    // The third thread works more, but on something else.
    let result = diagnosed(team(&[
        &[(TASKWAIT, 9, 10, 70), (BARRIER, 1, 99, 100)],
        &[(BARRIER, 1, 0, 0), (TASK, 5, 0, 69), (BARRIER, 1, 69, 100)],
        &[(BARRIER, 1, 0, 0), (TASK, 7, 0, 98), (BARRIER, 1, 98, 100)],
    ]));
    let wait = result.waits.iter().find(|row| row.kind == WaitForTask).unwrap();
    assert_eq!(ms(wait.time_s), 59);
    assert_eq!(wait.cause, "between OpenMP task (a.c:5) and OpenMP barrier (a.c:1)");
}

#[test]
fn threads_without_a_task_wait_for_the_one_that_makes_them() {
    let result = diagnosed(team(&[
        &[(BARRIER, 1, 99, 100)],
        &[(BARRIER, 1, 0, 60), (TASK, 5, 60, 99), (BARRIER, 1, 99, 100)],
    ]));
    assert_eq!(waits(&result), [(WaitForTask, 60)]);
    assert_eq!(verdicts(&result), ["thread_imbalance 30 a.c:1 a.c:5"]);
}

#[test]
fn a_call_inside_a_task_keeps_its_time() {
    let rows = [(BARRIER, 1, 0, 0), (TASK, 5, 0, 100), (BARRIER, 1, 100, 100)];
    let mut script = team(&[&rows, &rows]);
    script.call(0, "MPI_File_write", 10, 50);
    let result = diagnosed(script);
    assert_eq!((percent(&result), ms(result.per_rank[0].useful_s)), (80, 160));
}

#[test]
fn many_short_waits_mean_that_the_tasks_are_too_small() {
    let waiting = |pieces: i64| {
        let mut script = team(&[&[]]);
        let length_ns = 100 * MS / pieces;
        for start_ns in (0..pieces).map(|piece| piece * length_ns) {
            let kind = (Region::OPENMP, TASKWAIT);
            script.draft.region((0, 0), kind, start_ns, start_ns + length_ns * 2 / 5);
        }
        verdicts(&diagnosed(script))
    };
    assert_eq!([200, 2].map(waiting), [vec!["small_tasks 40 - -"], vec![]]);
}

#[test]
fn a_task_after_the_end_of_its_region_is_no_idle_time() {
    let mut script = Script::new(1, 100);
    script.draft.meta.ranks[0].threads = 2;
    for thread in 0..2 {
        script.draft.region((0, thread), (Region::OPENMP, Region::PARALLEL), 0, 10 * MS);
    }
    script.draft.region((0, 1), (Region::OPENMP, TASK), 12 * MS, 98 * MS);
    let result = diagnosed(script);
    assert_eq!((percent(&result), result.findings), (98, vec![]));
}
