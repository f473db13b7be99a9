//! `check` on misuses of MPI, and on legal programs that look like them.

use std::fs;

use rankscope_tests::{Checked, Finished, Mpi, Sandbox, project_dir};
use serde_json::{Value, json};

/// The sites of the lines with these comments.
fn sites(comments: &[&str]) -> Value {
    let source = fs::read_to_string(project_dir().join("tests/programs/misuse.c")).unwrap();
    let line =
        |comment| source.lines().position(|line| line.ends_with(&format!("/* {comment} */")));
    json!(Vec::from_iter(
        comments.iter().map(|comment| format!("misuse.c:{}", line(comment).unwrap() + 1))
    ))
}

fn on_each_mpi(sandbox: &Sandbox, test: impl Fn(&Mpi, &dyn Fn(&str, &str) -> (Finished, Checked))) {
    for mpi in Mpi::all() {
        sandbox.compile(&mpi, "misuse.c", "-O0");
        test(&mpi, &|flags, case| {
            let record =
                format!("rankscope record --force -o trace {flags} -- {} ./app {case}", mpi.run(2));
            (sandbox.start(&record).wait(), sandbox.check("trace"))
        });
    }
}

#[test]
fn what_mpi_lets_pass_is_named_with_both_lines_and_legal_twins_are_not() {
    let sandbox = Sandbox::sharing();
    on_each_mpi(&sandbox, |_, run| {
        let (recorded, checked) = run("", "silent");
        let [types, others] = [["type_mismatch"; 4].as_slice(), &["collective_mismatch"; 3]];
        checked
            .assert_kinds(&[types, others].concat())
            .assert_problem(
                0,
                json!({"sites": sites(&["receive", "send"]), "count": 5}),
                &["element 0 is sent as MPI_INT, but received as MPI_DOUBLE"],
            )
            .assert_problem(
                1,
                json!({"sites": sites(&["probe", "persistent"])}),
                &["element 3 is sent as MPI_INT, but received as MPI_FLOAT"],
            )
            .assert_problem(2, json!({"sites": sites(&["broadcast"])}), &["from rank 0 to rank 1"])
            .assert_problem(3, json!({"sites": sites(&["exchange"])}), &["MPI_FLOAT"])
            .assert_problem(
                4,
                json!({"sites": sites(&["operator"])}),
                &["with MPI_SUM", "with MPI_MAX"],
            )
            .assert_problem(5, json!({"sites": sites(&["in place"])}), &["MPI_IN_PLACE"])
            .assert_problem(
                6,
                json!({"sites": sites(&["counts"])}),
                &["Rank 1 sends rank 0 8 bytes fewer"],
            );
        assert!(
            recorded.status == 0 && recorded.stderr.contains("7 MPI errors in this run"),
            "{recorded:?}"
        );

        run("", "own_operators").1.assert_kinds(&["collective_mismatch"]).assert_problem(
            0,
            json!({}),
            &["with add", "with multiply"],
        );
        run("", "funneled").1.assert_kinds(&["invalid_call"]).assert_problem(
            0,
            json!({"ranks": [0, 1]}),
            &["Thread 1", "MPI_THREAD_FUNNELED"],
        );
        let (recorded, checked) = run("--buffers", "legal");
        checked.assert_kinds(&[]);
        assert!(recorded.status == 0 && !recorded.stderr.contains("MPI error"), "{recorded:?}");
    });
}

#[test]
fn short_messages_and_late_flags_are_no_races() {
    let sandbox = Sandbox::sharing();
    on_each_mpi(&sandbox, |mpi, _| {
        // With this component, a fetch reads only when it is completed. Open MPI 5 lacks it.
        let component = if *mpi == Mpi::OPEN_MPI { "OMPI_MCA_osc=pt2pt" } else { "" };
        let job = format!("env {component} {} ./app legal_too", mpi.run(2));
        sandbox.run(&format!("rankscope record --force -o trace --buffers -- {job}"));
        sandbox.check("trace").assert_kinds(&[]);
    });
}

#[test]
fn a_loop_of_long_reads_is_no_hang_and_a_set_up_is_no_leak() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "misuse.c", "-O0");
    sandbox.record("--hang-timeout 0.5", &format!("{} ./app patient", mpi.run(2)));
    sandbox.check("trace").assert_kinds(&[]);
}

#[test]
fn an_invalid_call_is_named_and_explains_the_death_that_it_causes() {
    let sandbox = Sandbox::sharing();
    on_each_mpi(&sandbox, |mpi, run| {
        let expected: [(&[&str], &str); 9] = [
            (&["rank"], "the destination is 2, but the ranks go from 0 to 1"),
            (&["tag"], "the tag is -5"),
            (&["count"], "a count is -1"),
            (&["buffer"], "the send buffer is a null pointer"),
            (&["communicator"], "not that of any communicator"),
            (&["uncommitted", "made"], "the datatype is not committed"),
            (&["null operator"], "not that of any operator"),
            (&["root"], "the root is 1"),
            (&["color"], "the color is -7"),
        ];
        let checked = run("", "invalid").1;
        checked.assert_kinds(&["invalid_call"; 9]).assert_problem(0, json!({"count": 3}), &[]);
        for (number, (lines, words)) in expected.into_iter().enumerate() {
            checked.assert_problem(number, json!({"sites": sites(lines), "ranks": [0]}), &[words]);
        }
        let sizes = "A message of 400 bytes|which takes 40|the job ended in this call";
        for (case, kind, lines, words) in [
            ("too_long", "truncation", &["receive", "send"][..], sizes),
            ("too_long_for_any", "truncation", &["wildcard", "long send"], sizes),
            (
                "freed",
                "invalid_call",
                &["stale", "free"],
                "the communicator was freed by MPI_Comm_free",
            ),
            ("too_late", "invalid_call", &["after the end"], "shut down with MPI_Finalize"),
            ("no_epoch", "rma_epoch", &["no epoch"], "halo|outside an epoch"),
            (
                "beyond_window",
                "invalid_call",
                &["beyond"],
                "the bytes 252 to 259, but rank 1 has only 256",
            ),
        ] {
            let words = Vec::from_iter(words.split('|'));
            run("", case).1.assert_kinds(&[kind]).assert_problem(
                0,
                json!({"sites": sites(lines)}),
                &words,
            );
        }
        sandbox.attempt(&format!(
            "TOO_EARLY=1 rankscope record --force -o trace -- {} ./app",
            mpi.run(1)
        ));
        let early = json!({"sites": sites(&["before the start"])});
        sandbox.check("trace").assert_kinds(&["invalid_call"]).assert_problem(
            0,
            early,
            &["not been started"],
        );
    });
}

#[test]
fn a_growing_count_of_handles_is_a_problem_and_a_few_are_a_note() {
    let sandbox = Sandbox::sharing();
    on_each_mpi(&sandbox, |mpi, run| {
        let checked = run("", "leaks").1;
        let leak = json!({"sites": sites(&["leak"]), "count": 200});
        checked.assert_kinds(&["handle_leak"]).assert_problem(0, leak, &["100 groups"]);
        let unfreed = checked.0["unfreed"].as_array().unwrap().iter();
        let mut unfreed =
            Vec::from_iter(unfreed.map(|row| (row["count"].as_u64(), row["site"].clone())));
        unfreed.sort_by_key(|row| row.0);
        assert_eq!(
            unfreed,
            [(1, "kept"), (40, "set-up")]
                .map(|(count, line)| (Some(count), sites(&[line])[0].clone()))
        );
        // MPICH has room for 2,048.
        if mpi.is_debians() && !mpi.is_open_mpi {
            let leak = json!({"sites": sites(&["exhausts"])});
            run("", "exhausts").1.assert_kinds(&["handle_leak"]).assert_problem(
                0,
                leak,
                &["the job ended"],
            );
        }
    });
}

#[test]
fn buffers_and_windows_are_watched_on_request_and_loads_when_instrumented() {
    let sandbox = Sandbox::sharing();
    on_each_mpi(&sandbox, |mpi, run| {
        run("", "buffers").1.assert_kinds(&[]);
        run("--buffers", "buffers")
            .1
            .assert_kinds(&["buffer_overlap", "buffer_modified"])
            .assert_problem(
                0,
                json!({"sites": sites(&["crosses it", "column"])}),
                &["writes 4 bytes"],
            )
            .assert_problem(1, json!({"sites": sites(&["changed", "wait"])}), &[]);
        let races = |checked: Checked| {
            assert!(checked.kinds().iter().all(|&kind| kind == "rma_race"), "{:#}", checked.0);
            let mut pairs =
                Vec::from_iter(checked.problems().iter().map(|problem| sorted(&problem["sites"])));
            pairs.sort();
            pairs
        };
        let pairs = [["put", "get"], ["get", "early"], ["second put", "load"]]
            .map(|lines| sorted(&sites(&lines)));
        assert_eq!(races(run("--buffers", "one_sided").1), pairs[..1]);

        sandbox.run(&format!(
            "rankscope instrument env {} -g -o app $PROGRAMS/misuse.c",
            mpi.tool("mpicc")
        ));
        assert_eq!(races(run("--buffers", "one_sided").1), pairs);
        run("--buffers", "legal").1.assert_kinds(&[]);
    });
}

fn sorted(sites: &Value) -> Vec<String> {
    let mut sites = Vec::from_iter(sites.as_array().unwrap().iter().map(Value::to_string));
    sites.sort();
    sites
}

#[test]
fn a_hang_on_a_file_or_a_window_has_a_verdict() {
    let sandbox = Sandbox::default();
    on_each_mpi(&sandbox, |mpi, run| {
        let made = format!("made at {}", sites(&["window"])[0].as_str().unwrap());
        let cases = [
            ("skipped_write", "deadlock", "write", "Rank 1 skipped MPI_File_write_ordered on file"),
            ("free_order", "deadlock", "free order", &made),
            ("held_lock", "deadlock", "held", "Rank 0 waits while it holds the lock on rank 0"),
            ("no_start", "deadlock", "exposure", "for rank 1's MPI_Win_complete"),
            ("spin", "stalled", "spin", "Rank 0 keeps reading the same place"),
            ("one_too_many", "deadlock", "extra", "first differ at collective 1"),
        ];
        // The MPIs take turns, since each hang takes its time.
        for (case, kind, line, words) in cases.into_iter().skip(mpi.is_open_mpi.into()).step_by(2) {
            let (recorded, checked) = run("--hang-timeout 0.5", case);
            checked.assert_kinds(&[kind]).assert_problem(0, json!({}), &[words]);
            let named = checked.problems()[0]["sites"].as_array().unwrap();
            assert!(recorded.status == 124 && named.contains(&sites(&[line])[0]), "{recorded:?}");
        }
    });
}

#[test]
fn sarif_gives_each_problem_its_file_and_line() {
    let (sandbox, mpi) = (Sandbox::sharing(), Mpi::OPEN_MPI);
    sandbox.run(&format!("mkdir 'my src'; cp $PROGRAMS/{{misuse.c,cases.h}} 'my src'; {} -g -o app 'my src/misuse.c'", mpi.tool("mpicc")));
    sandbox.record("", &format!("{} ./app own_operators", mpi.run(2)));
    assert_eq!(sandbox.attempt("rankscope check trace --sarif > found.sarif").status, 1);
    let read =
        sandbox.run("sarif csv --output found.csv found.sarif > /dev/null; cat found.csv").stdout;
    let line = sites(&["own operator"])[0].as_str().unwrap().replace(':', ",");
    assert!(
        read.contains("rankscope,error,collective_mismatch")
            && read.contains(&format!("my%20src/{line}")),
        "{read}"
    );
}
