//! Findings that name a function or a file, on real samples and real file access.

use rankscope_tests::{Mpi, Recorded, Sandbox};
use rankscope_trace::rows::Io;
use serde_json::{Value, json};

/// The diagnosis, and its first finding that is not about a busy machine.
fn analyze(sandbox: &Sandbox, case: &str) -> (Recorded, Value, Value) {
    sandbox.compile(&Mpi::OPEN_MPI, "causes.c", "");
    let (_, trace) = sandbox.record("", &format!("{} ./app {case}", Mpi::OPEN_MPI.run(2)));
    let result = sandbox.json("rankscope analyze trace --json");
    let mut findings = result["findings"].as_array().unwrap().iter();
    let first = findings.find(|finding| finding["kind"] != "waiting_for_cpu").unwrap().clone();
    (trace, result, first)
}

#[test]
fn the_uneven_function_behind_a_wrapper_is_named_beside_a_hotter_one() {
    let (_, result, finding) = analyze(&Sandbox::default(), "wrapped");
    let line = |marker| Recorded::line_with("causes.c", marker);
    assert_eq!(
        ["kind", "cause_ranks", "function", "line", "site"].map(|key| finding[key].clone()),
        [
            json!("imbalance"),
            json!([1]),
            json!("uneven"),
            json!(line("the uneven line")),
            json!(line("the wrapped call"))
        ],
        "{finding}"
    );
    assert_eq!(finding["path"], json!(["main", "wrapped", "uneven"]));
    assert!(finding["text"].to_string().contains(&format!("from {}", line("the second use"))));
    assert!(finding["evidence"]["facts"].to_string().contains("x = x * 0.998 + 1;"), "{finding}");
    assert_eq!(result["iterations"]["count"], 40);
}

#[test]
fn one_ranks_checkpoints_are_file_access_with_all_their_time_as_gain() {
    let sandbox = Sandbox::default();
    let (trace, result, finding) = analyze(&sandbox, "checkpoints");
    assert_eq!([&finding["kind"], &finding["function"]], ["io", "save"], "{finding}");
    assert!(finding["file"].as_str().unwrap().ends_with("state.bin"), "{finding}");
    assert!(!result["findings"].to_string().contains("imbalance"), "{}", result["findings"]);
    let seconds = |value: &Value| value.as_f64().unwrap();
    let written_s = trace.table::<Io>().iter().map(|row| row.duration_ns as f64 / 1e9).sum::<f64>();
    // All of the waits for a processor may have fallen into the writing.
    let least_s = written_s - seconds(&result["per_rank"][0]["cpu_wait_s"]);
    assert!(seconds(&finding["gain_s"]) > 0.8 * least_s, "{written_s} s: {finding}");
}
