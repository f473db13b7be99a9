//! What only large traces get: a sweep in slices, stored results, and replays that stream.

use std::fs;

use rankscope_tests::{RingLogs, Sandbox};
use serde_json::Value;

fn with_ring(sandbox: &Sandbox, calls: u64, ranks: u32) -> RingLogs {
    let ring = RingLogs::with_calls(calls, ranks, 1);
    sandbox.run("rm -rf trace");
    ring.write(&sandbox.path("trace"));
    sandbox.run("rankscope merge trace");
    ring
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, share: f64) {
    assert!((found.as_f64().unwrap() / expected - 1.0).abs() < share, "{found}, not {expected}");
}

#[test]
fn slices_add_up_to_what_duckdb_finds_in_the_whole() {
    let sandbox = Sandbox::sharing();
    let ring = with_ring(&sandbox, 2_000_000, 5);
    let query = "import duckdb
print(list(duckdb.sql('''
    select sum(last - start_ns) / 1e9, count(*) / 5 from (
        select start_ns, max(start_ns) over (partition by start_ns // 100000) as last
        from 'trace/calls/*.parquet' where function = 'MPI_Allreduce')''').fetchall()[0]))";
    fs::write(sandbox.path("waits.py"), query).unwrap();
    let (expected, found) =
        (sandbox.json("python waits.py"), sandbox.json("rankscope analyze --json trace"));
    assert_eq!(expected[1], ring.iterations as f64);
    assert_eq!(found["iterations"]["count"], ring.iterations);
    assert_near(&found["wait_kinds"][0]["time_s"], expected[0].as_f64().unwrap(), 1e-3);
    let sum = |list: &str, key: &str| {
        found[list].as_array().unwrap().iter().map(|row| row[key].as_f64().unwrap()).sum()
    };
    assert_near(&found["duration_s"], sum("critical_path", "time_s"), 1e-9);
    assert_near(&found["wait_kinds"][0]["time_s"], sum("per_rank", "caused_s"), 1e-6);
}

#[test]
fn a_stored_result_answers_only_its_own_question_on_its_own_tables() {
    let sandbox = Sandbox::sharing();
    let stored = || sandbox.run("ls -li --full-time .cache/rankscope/results").stdout;
    with_ring(&sandbox, 1_200_000, 4);
    for command in ["analyze", "analyze --json", "analyze --ranks 1", "check", "check --json"] {
        let ask = || sandbox.run(&format!("rankscope {command} trace")).stdout;
        let (beside_others, files) = (ask(), stored());
        assert_eq!((ask(), stored()), (beside_others.clone(), files), "{command}");
        sandbox.run("rm -r .cache");
        assert_eq!(ask(), beside_others, "{command}");
    }
    sandbox.run("rankscope analyze trace");
    let other = with_ring(&sandbox, 1_500_000, 4);
    let found = sandbox.json("rankscope analyze --json trace");
    assert_eq!(found["iterations"]["count"], other.iterations);
}

#[test]
fn check_and_predict_do_not_hold_the_calls() {
    let sandbox = Sandbox::sharing();
    let peaks_mib = |calls| {
        let ring = with_ring(&sandbox, calls, 2);
        let (predicted, [_, mib]) = sandbox.measure("rankscope predict --ideal --json trace");
        // The calls of an iteration take 12.8 of its 100 µs.
        assert_near(&predicted.json()["predicted_s"], ring.iterations as f64 * 87.2e-6, 5e-3);
        [mib, sandbox.measure("rankscope check trace").1[1]]
    };
    // Held in memory, the further calls would take 150 MiB or more.
    let (small, large) = (peaks_mib(1_500_000), peaks_mib(6_000_000));
    assert!((0..2).all(|at| large[at] - small[at] < 50.0), "{small:?} {large:?}");
}
