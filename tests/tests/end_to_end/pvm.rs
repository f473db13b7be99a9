//! Programs of PVM 3, each beside a daemon of its own.

use std::collections::BTreeMap;

use rankscope_tests::{Finished, Recorded, Sandbox};
use rankscope_trace::rows::Collective;
use serde_json::json;

use crate::predict::assert_near;

const BESIDE_DAEMON: &str = "unshare -rn $PROGRAMS/with-pvmd";

fn with_tasks(sandbox: Sandbox) -> Sandbox {
    sandbox.run("gcc -g -O1 -o app $PROGRAMS/pvm.c -lgpvm3 -lpvm3");
    sandbox
}

#[track_caller]
fn record(sandbox: &Sandbox, command: &str) -> (Finished, Recorded) {
    let run = sandbox.run(&format!("{BESIDE_DAEMON} rankscope record --force -o trace {command}"));
    (run, sandbox.open("trace"))
}

#[test]
fn every_kind_of_message_and_collective_has_its_closed_form() {
    let sandbox = with_tasks(Sandbox::sharing());
    let (_, trace) = record(&sandbox, "-- ./app traffic");
    trace.assert_whole();
    let mut found = BTreeMap::<_, u32>::new();
    trace
        .messages
        .iter()
        .for_each(|row| *found.entry((row.src.0, row.dst.0, row.tag, row.bytes)).or_default() += 1);
    let of_worker = |worker| {
        let down = [(1, 40), (2, 400), (3, 8)].map(|(tag, bytes)| ((0, worker, tag, bytes), 10));
        let up = [(4, 12), (5, 16), (6, 4)].map(|(tag, bytes)| ((worker, 0, tag, bytes), 10));
        down.into_iter().chain(up).chain([((0, worker, 100, 16), 1)])
    };
    assert_eq!(found, (1..4).flat_map(of_worker).collect());
    for (function, [sent, received]) in
        [("pvm_reduce", [80, 20]), ("pvm_gather", [96, 96]), ("pvm_scatter", [112, 112])]
    {
        let mut rows = trace.table::<Collective>();
        rows.retain(|row| row.function.as_str() == function && row.instance < 4);
        let sum = |of: fn(&Collective) -> u64| rows.iter().map(of).sum::<u64>();
        assert_eq!(
            [rows.len() as u64, sum(|row| row.bytes_sent), sum(|row| row.bytes_received)],
            [4, sent, received]
        );
    }
    sandbox.check("trace").assert_kinds(&[]);
    sandbox.run(
        "for command in analyze 'view --export v.svg' 'report -o r.html' 'predict --ideal -o ideal' 'export --to perfetto -o p.pftrace' \
            'export --to paraver -o run.prv' 'export --to otf2 -o run'; do rankscope $command trace; done
         otf2-print run/*.otf2 > printed",
    );
    for exported in ["run.prv", "run/*.otf2"] {
        let summary = sandbox.json(&format!("rankscope summary --json {exported}"));
        assert_eq!(summary["messages"]["bytes"], 3 * (10 * 480 + 16), "{exported}");
    }
    let (_, totals) = record(&sandbox, "--profile -- ./app traffic");
    assert_eq!(totals.summary["messages"]["bytes"], 3 * (10 * 480 + 16));
}

#[test]
fn contexts_groups_and_ends_raise_no_false_alarm() {
    let sandbox = with_tasks(Sandbox::sharing());
    for case in ["killed_workers", "orphans", "one_by_one", "contexts"] {
        record(&sandbox, &format!("-- ./app {case}")).1.assert_whole();
        sandbox.check("trace").assert_kinds(&[]);
    }
    let mut messages = sandbox.open("trace").messages;
    messages.retain(|row| row.tag == 1);
    messages.sort_by_key(|row| row.recv_ns);
    assert_eq!(
        Vec::from_iter(messages.iter().map(|row| (row.bytes, row.comm == 0))),
        [(12, false), (8, true)]
    );
    assert!(record(&sandbox, "-- ./app changing_group").1.warns("group \"some\""));
    sandbox.check("trace").assert_kinds(&[]);
}

#[test]
fn real_races_and_deaths_still_show() {
    let sandbox = with_tasks(Sandbox::sharing());
    record(&sandbox, "-- ./app first_come");
    sandbox.check("trace").assert_kinds(&["message_race"]);
    assert!(record(&sandbox, "-- ./app killed_too_late").1.warns("rank 1: ended without"));
}

#[test]
fn a_late_worker_is_named() {
    let sandbox = with_tasks(Sandbox::default());
    record(&sandbox, "-- ./app late_worker");
    let finding = &sandbox.json("rankscope analyze --json trace")["findings"][0];
    let expected = [json!("imbalance"), json!([2]), json!("crunch")];
    assert_eq!(
        ["kind", "cause_ranks", "function"].map(|key| finding[key].clone()),
        expected,
        "{finding}"
    );
    let halved = sandbox.json("rankscope predict --json trace --faster crunch=2");
    let saved_s = halved["unchanged_s"].as_f64().unwrap() - halved["predicted_s"].as_f64().unwrap();
    assert_near(&saved_s.into(), 0.3, 0.2);
}

#[test]
fn hangs_are_explained_and_leave_no_task_behind() {
    let sandbox = with_tasks(Sandbox::default());
    for (case, kind, phrase) in [
        ("wrong_tag", "deadlock", "wrong tag"),
        ("skipped_barrier", "deadlock", "Rank 2 skipped pvm_barrier"),
        ("crashed_worker", "rank_died", "Rank 1 died"),
    ] {
        let watched = format!(
            "rankscope record --force --hang-timeout 1 -o trace -- ./app {case}; echo $?; sleep 0.2; echo ps -a | pvm"
        );
        let run = sandbox.run(&format!("{BESIDE_DAEMON} sh -c '{watched}'"));
        assert!(run.stdout.starts_with("124") && !run.stdout.contains("app"), "{run:?}");
        let problem = sandbox.check("trace").problems()[0].clone();
        assert!(
            problem["kind"] == kind && problem["text"].as_str().unwrap().contains(phrase),
            "{problem}"
        );
    }
}

#[test]
fn debians_examples_run_as_they_do_untraced() {
    let sandbox = Sandbox::sharing();
    // Their answers come in any order, and name task IDs.
    let plain = |run: &Finished| {
        let words = |line: &&str| {
            Vec::from_iter(line.split_whitespace().filter(|word| !word.contains("400"))).join(" ")
        };
        let mut lines = Vec::from_iter(run.sorted_lines().iter().map(words));
        lines.sort();
        lines
    };
    for (example, ranks, messages) in
        [("hello.pvm", 2, 1), ("master1", 4, 9), ("sh -c 'echo 3 | fmaster1'", 4, 9)]
    {
        let untraced = sandbox.run(&format!("{BESIDE_DAEMON} {example}"));
        let (traced, trace) = record(&sandbox, &format!("-- {example}"));
        assert_eq!(plain(&traced), plain(&untraced));
        trace.assert_whole();
        assert_eq!(
            (trace.meta().ranks.len(), trace.messages.len()),
            (ranks, messages),
            "{example}"
        );
    }
}

#[test]
fn without_a_daemon_the_program_gets_pvms_own_error() {
    let sandbox = with_tasks(Sandbox::sharing());
    let [untraced, traced] = ["", "rankscope record -o trace --"].map(|front| {
        sandbox.attempt(&format!("PVM_TMP=$PWD PVM_ALLOW_ROOT=1 {front} ./app traffic"))
    });
    let of_pvm = |run: &Finished| (run.status, run.count_in_stderr("libpvm"));
    assert!(of_pvm(&traced) == of_pvm(&untraced) && traced.status == 3, "{traced:?}");
    assert!(traced.stderr.contains("never reached its daemon"), "{traced:?}");
}

#[test]
fn packing_and_unpacking_belong_to_their_message() {
    let sandbox = with_tasks(Sandbox::default());
    let (run, trace) = record(&sandbox, "-- ./app packed_in_pieces");
    trace.assert_whole();
    // A wait for a processor can end a series, so the best turn counts.
    for (function, timed_s) in
        ["pvm_send", "pvm_recv"].into_iter().zip(run.json().as_array().unwrap())
    {
        let calls = trace.calls_to(function).into_iter().filter(|call| call.tag == Some(1));
        let longest_s = calls.filter_map(|call| call.duration_ns).max().unwrap() as f64 / 1e9;
        assert!(
            longest_s > 0.8 * timed_s.as_f64().unwrap(),
            "{function}: {longest_s} for {timed_s}"
        );
    }
}
