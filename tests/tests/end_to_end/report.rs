//! The report, in a real browser.

use std::fs;

use rankscope_drafts::{Draft, MS};
use rankscope_tests::{Mpi, Ring, Sandbox};
use rankscope_trace::rows::IoOperation;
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
fn the_flame_graph_zooms_keeps_names_as_text_and_stays_small() {
    let (script, many) = ("</script><img/src=x/onerror=alert(1)>\"", 30_000);
    let mut draft = Draft::new(1, 4000 * MS);
    draft.running((0, 0), "main > solve > sweep", 0, 1500 * MS);
    draft.running((0, 0), &format!("main > solve > {script}"), 1500 * MS, 2000 * MS);
    draft.blocked((0, 0), "main > dump", 2000 * MS, 3000 * MS);
    draft.io(0, IoOperation::Write, &format!("/{script}.h5"), 2000 * MS, 3000 * MS).bytes = 1 << 20;
    for at in 0..many {
        let path = format!("main > rest > {}{at}", "&".repeat(100));
        draft.sample((0, 0), &path, 3000 * MS + at + 1, 1000 * MS / many);
    }
    let (dir, _) = draft.write();
    let seen = browse(&Sandbox::default(), &dir.path().display().to_string());
    assert_has(&seen, &["sweep\t", &format!("/{script}.h5\t1.00 MiB"), "shortest call paths"]);
    let flame = &seen["flame"];
    for (state, name, share) in [
        ("whole", "solve", 0.5),
        ("whole", "(blocked)", 0.25),
        ("zoomed", "sweep", 0.75),
        ("zoomed", script, 0.25),
        ("reset", "sweep", 0.375),
    ] {
        let found = flame[state][name].as_f64().unwrap_or(0.0);
        assert!((found - share).abs() < 0.005, "{state}, {name}: {flame}");
    }
    assert_eq!(flame["pointer"], "solve in app: 2.00 s (50.0%), 0 s by itself; 200 samples");
}

#[test]
fn diff_and_the_scaling_name_the_function_that_does_not_scale() {
    let [(a, _), (b, _)] = [1, 4].map(|ranks| {
        let shared_ns = 8000 * MS / i64::from(ranks);
        let mut draft = Draft::new(ranks as usize, shared_ns + 1000 * MS);
        for rank in 0..ranks {
            draft.running((rank, 0), "main > divided", 0, shared_ns);
            draft.running((rank, 0), "main > repeated a.c:7", shared_ns, shared_ns + 1000 * MS);
        }
        draft.write()
    });
    let (sandbox, both) =
        (Sandbox::default(), format!("{} {}", a.path().display(), b.path().display()));
    let losses = |code: &Value| {
        let rows = code.as_array().unwrap().iter();
        Value::from_iter(rows.map(|row| json!([row["function"], row["loss_s"]])))
    };
    let diff =
        |flag| losses(&sandbox.json(&format!("rankscope diff {both} --json {flag}"))["code"]);
    let report = sandbox.json(&format!("rankscope report {both} --json"));
    let expected = json!([["repeated", 0.75]]);
    assert_eq!([&diff(""), &losses(&report["scaling"][1]["code"])], [&expected; 2]);
    assert_eq!(diff("--weak"), json!([["divided", -6.0]]));
    sandbox.run(&format!(
        "rankscope diff {both} | grep -E '^repeated +a.c:7 +1.00 s +250 ms +1.00 s +.750 ms'"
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
