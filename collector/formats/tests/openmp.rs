//! Other tools' OpenMP traces, typed as those tools write them.

use std::fs;

use rankscope_drafts::{Draft, MS};
use rankscope_formats::{Cut, Format, Source, Target, export};
use rankscope_outputs::Rule;
use rankscope_query::selection::Scope;
use rankscope_trace::rows::Region;
use rankscope_trace::{Trace, Warning};
use rankscope_waits::{Diagnosis, diagnose};
use tempfile::TempDir;

const PCF: &str = "\
EVENT_TYPE
0 60000018 Executed OpenMP parallel function
0 60000023 Executed OpenMP task function
0 60012 OpenMP Outlined function
0 60018 OpenMP Task function
VALUES
3 solve
4 refine

EVENT_TYPE
0 60000118 line
0 60000123 line
0 60013 line
0 60019 line
VALUES
3 10 (a.c, app)
4 20 (a.c, app)
";

/// A run of 100 ms. A record is a task, a thread, a time, and then either `end state` or `type:value`.
fn typed(tasks: &str, records: &[&str]) -> (TempDir, Trace) {
    let mut text = format!("#Paraver (01/01/2020 at 00:00):100_ms:1(8):{tasks}\n");
    for record in records.iter().flat_map(|line| line.split(", ")) {
        let fields = Vec::from_iter(record.split(' '));
        let kind = if fields.len() == 5 { 1 } else { 2 };
        let task = if fields[0].contains(':') { "" } else { "1:" };
        text += &format!("{kind}:0:{task}{}\n", fields.join(":"));
    }
    let dir = TempDir::new().unwrap();
    let prv = dir.path().join("run.prv");
    fs::write(&prv, text).unwrap();
    fs::write(prv.with_extension("pcf"), PCF).unwrap();
    let trace = Source::Paraver(prv).import(dir.path()).unwrap();
    (dir, trace)
}

fn through(trace: &Trace, format: Format) -> (TempDir, Trace) {
    let dir = TempDir::new().unwrap();
    let target = Target::claim(format, &dir.path().join("out"), &mut Rule::new(true)).unwrap();
    let file = export(trace, &Cut::whole(trace), &target).unwrap().files.remove(0);
    let back = Source::find(&file).unwrap().unwrap().import(dir.path()).unwrap();
    (dir, back)
}

fn diagnosed(trace: &Trace) -> Diagnosis {
    diagnose(trace, &Scope::of_window(Scope::run(trace.meta()), None)).unwrap().diagnosis
}

fn percent(share: f64) -> i64 {
    (100.0 * share).round() as i64
}

fn findings(result: &Diagnosis) -> Vec<(&str, i64)> {
    result
        .findings
        .iter()
        .map(|found| (found.kind.as_str(), (found.gain_s * 1e3).round() as i64))
        .collect()
}

/// One thread's OpenMP regions.
fn rows(trace: &Trace, thread: u32) -> String {
    let mut all: Vec<Region> = trace.table().unwrap().read_all().unwrap();
    all.retain(|row| row.thread == thread && row.kind == Region::OPENMP);
    all.sort_by_key(|row| (row.start_ns, row.end_ns()));
    let each = all
        .iter()
        .map(|row| format!("{} {}-{}", row.name, row.start_ns / MS, row.end_ns().unwrap() / MS));
    Vec::from_iter(each).join(", ")
}

#[test]
fn an_uneven_loop_is_thread_imbalance_at_its_line() {
    // The last body ends in the same moment as the region, on a later line.
    let (_dir, trace) = typed(
        "1:1(2:1)",
        &[
            "1 1 0 60000001:3, 1 1 0 60000018:3:60000118:3, 1 1 0 20 1",
            "1 1 20 60000018:0:60000118:0, 1 1 20 100 7, 1 1 100 60000001:0",
            "1 2 0 60000018:3:60000118:3, 1 2 0 100 1, 1 2 100 60000018:0:60000118:0",
        ],
    );
    assert_eq!(rows(&trace, 0), "parallel 0-100, barrier 20-100");
    let result = diagnosed(&trace);
    assert_eq!(findings(&result), [("thread_imbalance", 40)]);
    assert_eq!(result.findings[0].site.as_deref(), Some("a.c:10"));
    assert!(result.complete && result.notes.is_empty(), "{:?}", result.notes);
}

#[test]
fn the_chunks_of_a_loop_are_no_iterations() {
    let mut records =
        vec!["1 1 0 60000001:3, 1 1 0 60000018:3, 1 1 100 60000018:0:60000001:0".to_owned()];
    for [start, end] in [[0, 10], [10, 20], [20, 30], [30, 40], [40, 50], [50, 60], [60, 100]] {
        records.push(format!("1 1 {start} {0} 7, 1 1 {0} {end} 1", start + 1));
    }
    let (_dir, trace) = typed("1:1(1:1)", &Vec::from_iter(records.iter().map(String::as_str)));
    assert_eq!(diagnosed(&trace).iterations, None);
}

#[test]
fn the_end_of_a_loop_is_a_barrier_only_if_the_thread_waits() {
    let ending = |state: &str| {
        let waits = format!("1 1 20 60000016:1, 1 1 20 30 {state}, 1 1 30 60000016:0");
        rows(&typed("1:1(1:1)", &[&waits]).1, 0)
    };
    assert_eq!(["5", "7"].map(ending), ["barrier 20-30", ""]);
}

#[test]
fn tasks_are_useful_in_both_of_extraes_numberings_and_after_an_export() {
    let old = [
        "1 1 0 60000001:3, 1 1 0 60000018:3, 1 1 2 60000022:1, 1 1 4 60000023:4:60000123:4",
        "1 1 90 60000023:0, 1 1 92 60000022:0, 1 1 94 60000018:0, 1 1 100 60000001:0",
        "1 2 0 60000018:3, 1 2 2 60000018:0, 1 2 2 4 0, 1 2 4 60000023:4:60000123:4",
        "1 2 40 60000025:2, 1 2 42 60000023:4, 1 2 60 60000023:0, 1 2 62 60000025:0, 1 2 96 60000023:0",
    ];
    let recent = [
        "1 1 0 60002:1, 1 1 0 60002:2:60012:3, 1 1 2 60004:34, 1 1 4 60009:48:60018:4:60019:4",
        "1 1 90 60009:0:60018:0, 1 1 92 60004:0, 1 1 94 60012:0:60002:0, 1 1 100 60002:0",
        "1 2 0 60002:2:60012:3, 1 2 2 60012:0:60002:0, 1 2 2 4 0, 1 2 4 60018:4:60019:4",
        "1 2 39 60004:33:60008:44, 1 2 39 60008:45, 1 2 40 60008:46, 1 2 42 60018:4, 1 2 60 60018:0",
        "1 2 62 60008:0:60004:0, 1 2 96 60018:0",
    ];
    for records in [&old[..], &recent] {
        let (_dir, trace) = typed("1:1(2:1)", records);
        let copies = [Format::Paraver, Format::Otf2].map(|format| through(&trace, format));
        for trace in [&trace, &copies[0].1, &copies[1].1] {
            assert_eq!(
                rows(trace, 0),
                "parallel 0-100, taskwait 2-4, task 4-90, taskwait 90-92, barrier 94-100"
            );
            assert_eq!(
                rows(trace, 1),
                "parallel 0-100, barrier 2-4, task 4-40, taskwait 40-42, task 42-60, taskwait 60-62, task 62-96, barrier 96-100"
            );
            let result = diagnosed(trace);
            assert_eq!(
                (percent(result.efficiency.unwrap().parallel), findings(&result)),
                (90, vec![])
            );
        }
        assert!(diagnosed(&trace).critical_path_code[0].code.contains("OpenMP task (a.c:20)"));
    }
}

#[test]
fn otf2s_tasks_interrupt_the_waits_around_them() {
    let mut draft = Draft::new(1, 100 * MS);
    for (kind, name, start_ms, end_ms) in [
        (Region::OPENMP, Region::BARRIER, 10, 90),
        (Region::OPENMP, Region::TASK, 20, 80),
        (Region::USER, "refine", 25, 75),
        (Region::OPENMP, Region::TASKWAIT, 30, 70),
        (Region::OPENMP, Region::TASK, 40, 60),
    ] {
        draft.region((0, 0), (kind, name), start_ms * MS, end_ms * MS);
    }
    let (_dir, nested) = draft.write();
    assert_eq!(
        rows(&through(&nested, Format::Otf2).1, 0),
        "barrier 10-20, task 20-30, taskwait 30-40, task 40-60, taskwait 60-70, task 70-80, barrier 80-90"
    );
}

#[test]
fn findings_name_the_states_around_the_computation() {
    let (_dir, trace) = typed("1:1(1:1)", &["1 1 0 30 12, 1 1 30 90 1, 1 1 90 100 5"]);
    let code = diagnosed(&trace).critical_path_code;
    assert_eq!(
        code[0].code,
        r#"computation between the state "I/O" and the state "Synchronization""#
    );
    assert_eq!(code[1].code, r#"time in the state "I/O""#);
}

#[test]
fn a_task_with_only_counters_does_no_work() {
    let with_barrier_from = |start_ms: u32| {
        let late = format!("2 1 0 {start_ms} 1, 2 1 {start_ms} 50000002:8, 2 1 100 50000002:0");
        typed(
            "2:2(1:1,1:1),1(1:1)",
            &[
                "1 1 0 30 1, 1 1 30 50000002:8, 1 1 95 50000002:0, 1 1 95 100 15",
                &late,
                "2:1 1 0 42000050:5, 2:1 1 100 42000050:5",
            ],
        )
    };
    let (_dir, trace) = with_barrier_from(90);
    assert!(trace.meta().warnings.contains(&Warning::OnlyValues(vec![2])));
    assert!(trace.meta().warnings.contains(&Warning::AssumedCommunicators(2)));
    let result = diagnosed(&trace);
    assert_eq!(percent(result.efficiency.unwrap().load_balance), 67);
    assert_eq!(findings(&result), [("imbalance", 30)]);
    assert!(through(&trace, Format::Paraver).1.meta().ranks[2].only_values);

    // One leaves before the other enters, so the two barriers are not one.
    let (_dir, apart) = with_barrier_from(97);
    assert!(apart.meta().warnings.contains(&Warning::MisalignedCollectives(2)));
    assert_eq!(diagnosed(&apart).waits, []);
}

#[test]
fn a_trace_without_mpi_is_partial_only_if_it_is_cut_off() {
    let (dir, trace) = typed("1:1(1:1)", &["1 1 0 100 1"]);
    assert!(trace.meta().complete);
    let (prv, tables) = (dir.path().join("run.prv"), TempDir::new().unwrap());
    fs::write(&prv, fs::read_to_string(&prv).unwrap() + "1:0:1").unwrap();
    assert!(!Source::Paraver(prv).import(tables.path()).unwrap().meta().complete);
}
