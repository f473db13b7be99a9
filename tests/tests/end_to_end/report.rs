//! The report, in a real browser.

use std::fs;

use rankscope_tests::{Mpi, Ring, Sandbox};
use serde_json::{Value, json};

const COMPUTATION: &str = "#005f87";
const RECEIVE: &str = "#ff875f";

#[track_caller]
fn browse(sandbox: &Sandbox, arguments: &str) -> Value {
    let seen = sandbox.json(&format!(
        "rankscope report {arguments} -o r.html >&2 && python3 $PROGRAMS/browse.py r.html"
    ));
    assert_eq!(
        json!([seen["errors"], seen["requests"], seen["scripts"], seen["overflows"]]),
        json!([[], [], 1, false])
    );
    assert!(fs::metadata(sandbox.path("r.html")).unwrap().len() < 5_000_000);
    seen
}

fn window_s(seen: &Value, key: &str) -> [f64; 2] {
    let words: Vec<_> = seen[key].as_str().unwrap().split(' ').collect();
    let unit = if words[1] == "s" { 1.0 } else { 1e-3 };
    [0, 3].map(|at| words[at].parse::<f64>().unwrap() * unit)
}

#[track_caller]
fn assert_has(seen: &Value, phrases: &[&str]) {
    let text = seen["text"].as_str().unwrap();
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "no `{phrase}` in\n{text}"));
}

#[test]
fn the_page_shows_the_delay_zooms_and_keeps_names_as_text() {
    let sandbox = Sandbox::default();
    sandbox.compile(&Mpi::OPEN_MPI, "delays.c", "");
    let (script, image) = ("<script>alert(1)</script>", "\"><img src=x onerror=alert(2)>");
    sandbox.record("", &format!("{} ./app named '{script}' '{image}'", Mpi::OPEN_MPI.run(2)));
    sandbox.run(&format!("mv trace '{image}'"));
    let seen = browse(&sandbox, &format!("'{image}'"));
    assert_has(
        &seen,
        &[&format!("\n{script}\tuser"), image, "late sender", "load balance", "Rows send"],
    );

    // Rank 0 receives for as long as rank 1 sleeps.
    assert!(seen["pointer"].as_str().unwrap().ends_with(": MPI_Recv"), "{}", seen["pointer"]);
    let pixels = |colour| seen["colours"][colour].as_f64().unwrap();
    assert!((pixels(RECEIVE) / pixels(COMPUTATION) - 1.0).abs() < 0.2, "{}", seen["colours"]);
    let [start, end] = window_s(&seen, "whole");
    for (key, shares) in [("dragged", [0.5, 0.75]), ("halved", [0.25, 0.75]), ("reset", [0.0, 1.0])]
    {
        for (found, share) in window_s(&seen, key).into_iter().zip(shares) {
            assert!((found - start - share * (end - start)).abs() < 0.005, "{key}: {}", seen[key]);
        }
    }

    sandbox.run("echo mine > notes.html");
    sandbox.refuse(&format!("rankscope report '{image}' -o notes.html"), "is not a report");
    sandbox.refuse(&format!("rankscope report '{image}' -o nowhere/r.html"), "nowhere/r.html");
    sandbox.refuse("rankscope report missing -o r.html", "missing");
    sandbox.run(&format!(
        "grep -q mine notes.html && test -s r.html && rankscope report '{image}' -o r.html"
    ));
}

#[test]
fn the_page_shows_problems_with_their_count() {
    let sandbox = Sandbox::default();
    sandbox.compile(&Mpi::OPEN_MPI, "faults.c", "");
    sandbox.record("", &format!("{} ./app head_to_head", Mpi::OPEN_MPI.run(2)));
    let line = crate::hangs::line("head to head");
    assert_has(&browse(&sandbox, "trace"), &["Unsafe send, 1,000 times", &line]);
}

#[test]
fn several_traces_give_the_scaling_and_stay_small() {
    let sandbox = Sandbox::default();
    let rings = [(4, 160_000), (300, 3_000_000), (16, 320_000)].map(|(ranks, calls)| {
        let ring = Ring::with_calls(calls, ranks);
        ring.write(&sandbox.path(&ranks.to_string()));
        ring
    });
    let seen = browse(&sandbox, "4 300 16");
    assert_has(&seen, &["Scaling over 3 runs", "Strong scaling", "in groups of 10 ranks"]);
    assert!(seen["figures"].as_u64() >= Some(1));
    // An iteration takes the same time on any number of ranks.
    for (flag, work) in [("", 1.0), ("--weak", 4.0)] {
        let rows = &sandbox.json(&format!("rankscope report 16 4 --json {flag}"))["scaling"];
        let expected = work * rings[0].iterations as f64 / rings[2].iterations as f64;
        for (key, expected) in [("speedup", expected), ("scaling_efficiency", expected / 4.0)] {
            assert!((rows[1][key].as_f64().unwrap() / expected - 1.0).abs() < 0.02, "{rows}");
        }
    }
}
