//! The sort's variants, and its sweep.

use std::fs;

use rankscope_tests::{Mpi, Sandbox, project_dir};
use serde_json::json;

const SAFE: [&str; 7] =
    ["reordered", "sendrecv", "sendrecv-replace", "nonblocking", "std", "bubble", "odd-even"];

/// The kinds of input take turns, so that each variant meets each kind and each number of ranks.
fn input(number: usize, ranks: usize) -> Vec<i64> {
    let scattered = |count: usize| (0..count as i64).map(|at| (at * 7919) % 1009 - 500);
    match number % 7 {
        0 => Vec::new(),
        1 => scattered(ranks - 1).collect(),
        2 => scattered(5 * ranks + 1).chain([i64::MAX, i64::MIN]).collect(),
        3 => scattered(50).map(|key| key % 2).collect(),
        4 => (0..37).collect(),
        5 => (0..37).rev().collect(),
        _ => scattered(6001).collect(),
    }
}

#[test]
fn every_safe_variant_agrees_with_the_standard_sort() {
    let sandbox = Sandbox::default();
    for mpi in Mpi::DEBIAN {
        for (ranks, (turn, variant)) in
            (1..=8).flat_map(|n| SAFE.iter().enumerate().map(move |variant| (n, variant)))
        {
            // The serial variants use one rank in any case, and MPICH is slow on crowded cores.
            if (turn >= 4 && ranks > 2) || (!mpi.is_open_mpi && ranks > 3 && ranks % 4 != turn) {
                continue;
            }
            let mut keys = input(ranks + turn, ranks);
            let lines =
                |keys: &[i64]| keys.iter().map(|key| format!("{key}\n")).collect::<String>();
            fs::write(sandbox.path("in"), lines(&keys)).unwrap();
            let sort = format!("{} sort --variant {variant}", mpi.workloads(ranks));
            sandbox.run(&format!("rm -f out; {sort} --input in --output out"));
            keys.sort();
            assert!(sandbox.read("out") == lines(&keys), "{sort}: {} keys", keys.len());
        }
    }
}

#[test]
fn seeded_keys_give_one_result_and_the_closed_forms_traffic() {
    let sandbox = Sandbox::default();
    let expected = sandbox.json("rankscope-workloads sort --variant std --keys 100001 --json");
    for (mpi, ranks, variant, function) in [
        (Mpi::OPEN_MPI, 1, "sendrecv", "MPI_Sendrecv"),
        (Mpi::OPEN_MPI, 5, "reordered", "MPI_Send"),
        (Mpi::OPEN_MPI, 4, "sendrecv-replace", "MPI_Sendrecv_replace"),
        (Mpi::MPICH, 3, "nonblocking", "MPI_Isend"),
    ] {
        let sort =
            format!("{} sort --variant {variant} --keys 100001 --json", mpi.workloads(ranks));
        let (run, trace) = sandbox.record("", &sort);
        trace.assert_whole();
        assert_eq!(run.json()["checksum"], expected["checksum"]);
        assert_eq!(
            trace.summary["messages"]["bytes"],
            ranks * (ranks - 1) * 4 * 100_001usize.div_ceil(ranks)
        );
        let calls = trace.calls_to(function);
        assert_eq!(calls.len(), ranks * ranks);
        assert!(trace.stack(&calls[0])[0].location().starts_with("exchange.rs:"));
    }
}

#[test]
fn check_tells_the_unsafe_variants_from_the_safe_ones() {
    let sandbox = Sandbox::default();
    let source =
        fs::read_to_string(project_dir().join("workloads/programs/src/sort/exchange.rs")).unwrap();
    for mpi in Mpi::DEBIAN {
        let sort =
            |variant, keys| format!("{} sort --variant {variant} --keys {keys}", mpi.workloads(4));
        for (variant, keys, status, kind, call) in [
            ("unsafe", "16", 0, "unsafe_send", "apart(1, MPI_Send("),
            ("unsafe", "400k", 124, "deadlock", "apart(1, MPI_Send("),
            ("ssend", "16", 124, "deadlock", "MPI_Ssend("),
        ] {
            assert_eq!(sandbox.watch(&sort(variant, keys)).status, status);
            let checked = sandbox.check("trace");
            checked.assert_kinds(&[kind]).assert_problem(0, json!({"ranks": [0, 1, 2, 3]}), &[]);
            let site = checked.problems()[0]["sites"][0].as_str().unwrap();
            let line: usize = site.strip_prefix("exchange.rs:").unwrap().parse().unwrap();
            assert!(source.lines().nth(line - 1).unwrap().contains(call), "{site}");
        }
        for variant in &SAFE[..4] {
            sandbox.record("", &sort(variant, "16"));
            sandbox.check("trace").assert_kinds(&[]);
        }
    }
    assert_eq!(sandbox.run("rankscope-workloads sort --help").stdout.matches("HANGS").count(), 2);
}

/// The parallel example in Pacheco's "An Introduction to Parallel Programming".
#[test]
fn steps_show_each_phase() {
    let sandbox = Sandbox::default();
    fs::write(sandbox.path("in"), "15 11 9 16 3 14 8 7 4 6 12 10 5 2 13 1").unwrap();
    let result =
        sandbox.json(&format!("{} sort --input in --steps --json", Mpi::OPEN_MPI.workloads(4)));
    let blocks = json!([[3, 7, 8, 9], [1, 2, 4, 5], [11, 14, 15, 16], [6, 10, 12, 13]]);
    assert_eq!(result["steps"][3], json!({"name": "phase 1", "blocks": blocks}));
}

#[test]
fn a_sweep_has_a_row_for_each_case_and_a_plot() {
    let sandbox = Sandbox::default();
    let sweep = format!(
        "{} sweep --keys 1k,20k --repeats 1 --plot s.png --json",
        Mpi::OPEN_MPI.workloads(3)
    );
    let result = sandbox.json(&sweep);
    let runs = result["runs"].as_array().unwrap();
    assert_eq!(
        runs.iter().map(|run| run["ranks"].as_i64().unwrap()).collect::<Vec<_>>(),
        [1, 1, 2, 3, 1, 2, 3].repeat(2)
    );
    let number = |row: usize, key| runs[row][key].as_f64().unwrap();
    assert!(
        (number(10, "speedup") * number(10, "time_s") / number(7, "time_s") - 1.0).abs() < 1e-9
    );
    assert!(
        (number(13, "scaling") * number(13, "time_s") / number(11, "time_s") - 1.0).abs() < 1e-9
    );
    sandbox.run("python3 -c 'from PIL import Image; Image.open(\"s.png\").load()'");
}

#[test]
fn bad_arguments_get_one_message() {
    let sandbox = Sandbox::default();
    fs::write(sandbox.path("bad"), "1\n2.5\n").unwrap();
    for mpi in Mpi::DEBIAN {
        for (arguments, cause) in [
            ("sort --variant quick", "quick"),
            ("sort --keys 1000G", "one MPI message"),
            ("sort --input bad", "bad: line 2"),
            ("sort --variant std --input missing", "missing: No such file"),
            ("sort --output bad", "bad: it exists"),
            ("bucket-sort --keys 9G", "do not fit"),
            ("sweep --ranks 4", "needs 4 ranks"),
            ("sweep --plot s.gif", "s.gif"),
            ("stencil --extents 2x2", "does not have 3 ranks"),
            ("stencil --radius 500", "offsets"),
            ("stencil --jacobi --cells 60000", "memory"),
            ("pingpong --min-bytes 2K --max-bytes 1K", "--min-bytes 2048"),
        ] {
            let run = sandbox.attempt(&format!("{} {arguments}", mpi.workloads(3)));
            let once = run.count_in_stderr("error:") == 1 && run.stderr.contains(cause);
            assert!(run.status == 2 && once, "{arguments}: {run:?}");
        }
    }
    assert_eq!(sandbox.read("bad"), "1\n2.5\n");
}
