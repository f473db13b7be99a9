//! `predict`, `record --emulate` and `schedule`.

use std::fs;

use rankscope_tests::{Mpi, Sandbox};
use serde_json::{Value, json};

/// So slow that the programs' own computation hardly counts.
pub const SLOW: &str = "[network]\nlatency_s = 1\nbandwidth_bytes_per_s = 1e9\n";

#[track_caller]
pub fn assert_near(found: &Value, expected: f64, tolerance: f64) {
    assert!(
        (found.as_f64().unwrap() / expected - 1.0).abs() <= tolerance,
        "{found} for {expected}"
    );
}

fn predicted(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.json(&format!("rankscope predict --json {arguments}"))["predicted_s"].take()
}

#[test]
fn recorded_programs_take_their_closed_forms_and_become_traces() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "timed.c", "");
    fs::write(sandbox.path("slow.toml"), format!("cpu_speed = 100\n{SLOW}")).unwrap();
    for (case, latencies) in [
        ("ring", 40.0),
        ("polled_ring", 40.0),
        ("collectives", 10.0),
        ("rooted", 4.0),
        ("probe", 2.015),
        ("overlap", 2.0),
    ] {
        let (_, trace) = sandbox.record("", &format!("{} ./app {case}", mpi.run(4)));
        assert_near(
            &predicted(&sandbox, "trace --machine slow.toml -o predicted --force"),
            latencies,
            0.01,
        );
        let result = sandbox.open("predicted");
        assert_near(&result.summary["duration_s"], latencies, 0.01);
        assert!(
            result.counts() == trace.counts()
                && result.warns("prediction")
                && result.meta().hosts.len() == 4
        );
        assert!(
            result
                .messages
                .iter()
                .all(|message| message.recv_ns.unwrap() - message.send_ns >= 1_000_000_000)
        );
        assert_near(&predicted(&sandbox, "predicted --machine slow.toml"), latencies, 0.01);
    }
    sandbox.run("for command in analyze check 'view --export v.svg' 'report -o r.html' 'export --to otf2 -o o'; do rankscope $command predicted; done");
    sandbox.run(
        "rankscope predict trace --machine slow.toml --plot sweep.svg; grep -q Bandwidth sweep.svg",
    );
    let again = sandbox.run("rankscope predict predicted --ideal").stdout;
    assert!(
        again.contains("itself a prediction") && again.contains("inside collectives"),
        "{again}"
    );
    sandbox.refuse("rankscope predict trace --balanced", "--machine FILE, or --ideal");
    sandbox.refuse("rankscope predict trace --machine slow.toml -o predicted", "--force");
    sandbox.refuse("rankscope predict predicted --ideal -o predicted --force", "is an input");
    sandbox.refuse(
        "echo nodes = 3 > few.toml; rankscope predict trace --machine few.toml",
        "4 ranks need 4 nodes",
    );
    sandbox.refuse(
        "echo node = 3 > typo.toml; rankscope predict trace --machine typo.toml",
        "typo.toml: line 1",
    );
}

#[test]
fn random_traffic_replays_without_a_forced_wait_on_a_fitted_machine() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.run("seq 0 20 | awk 'BEGIN {print \"bytes,seconds\"} {n = 2^$1; print n \",\" (n < 4096 ? 1e-6 + n / 1e9 : 9e-6 + n / 5e9)}' > t.csv; rankscope fit t.csv --save m.toml");
    assert_near(
        &predicted(
            &sandbox,
            "--pattern pingpong --ranks 2 --steps 1 --bytes 65536 --machine m.toml",
        ),
        2.0 * (9e-6 + 65536.0 / 5e9),
        0.01,
    );
    for (source, arguments) in
        [("traffic.c", "3 200"), ("whole_api.c", "collectives"), ("threads.c", "a_tag_each")]
    {
        sandbox.compile(&mpi, source, "");
        let (_, trace) = sandbox.record(
            "",
            &format!("{} ./app {arguments}", mpi.run(if source == "threads.c" { 2 } else { 3 })),
        );
        let notes = sandbox
            .json("rankscope predict trace --machine m.toml -o predicted --force --json")["notes"]
            .to_string();
        assert!(!notes.contains("no end") && !notes.contains("deadlock"), "{source}: {notes}");
        let result = sandbox.open("predicted");
        assert!(
            result.calls.is_sorted_by_key(|call| (call.rank, call.start_ns))
                && result.counts() == trace.counts()
        );
        for it in &result.messages {
            assert_eq!(
                [Some(it.send_ns), it.recv_ns],
                [
                    Some(result.call(it.src, it.send_call).start_ns),
                    result.call(it.dst, it.recv_done_call).end_ns()
                ]
            );
            assert!(it.recv_ns > Some(it.send_ns));
        }
    }
}

#[test]
fn ranks_emulated_on_one_core_get_a_core_each() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "timed.c", "");
    sandbox.run(&format!("taskset -c $(taskset -cp $$ | grep -o '[0-9]*$') rankscope record --emulate -o trace -- {} --bind-to none ./app uneven", mpi.run(4)));
    assert!(sandbox.json("rankscope summary --json trace")["duration_s"].as_f64().unwrap() > 0.9);
    assert_near(&predicted(&sandbox, "trace --ideal"), 0.4, 0.1);
    assert_near(&predicted(&sandbox, "trace --ideal --balanced"), 0.25, 0.1);
}

#[test]
fn scattered_jobs_of_a_trace_take_longer() {
    let (sandbox, mpi) = (Sandbox::default(), Mpi::OPEN_MPI);
    sandbox.compile(&mpi, "timed.c", "");
    sandbox.record("", &format!("{} ./app ring", mpi.run(4)));
    let run_s = |placement: &str| {
        let topology = "[topology]\nkind = 'fat_tree'\nnodes_per_switch = 4\nhop_latency_s = 1";
        fs::write(
            sandbox.path("m.toml"),
            format!("nodes = 64\ncpu_speed = 100\nplacement = '{placement}'\n{SLOW}{topology}"),
        )
        .unwrap();
        sandbox
            .json("rankscope schedule trace --machine m.toml --load 0.05 --json --gantt g.svg --load-map l.png")
            ["mean_run_s"]
            .take()
    };
    assert_near(&run_s("block"), 40.0, 0.01);
    // Of 63 other nodes, 60 are two hops away.
    assert_near(&run_s("random"), 40.0 * (1.0 + 2.0 * 60.0 / 63.0), 0.03);
}

#[test]
fn job_logs_read_as_saved_and_seeds_repeat() {
    let sandbox = Sandbox::default();
    let rest = "-1 1 1 1 -1 -1 -1 -1 -1";
    let log = format!(
        "; MaxProcs: 4\n1 0 -1 10 3 -1 -1 3 10 {rest}\n2 1 -1 10 -1 -1 -1 2 20 {rest}\n3 2 -1 -1 1 -1 -1 1 5 {rest}\n"
    );
    for text in [
        log.clone(),
        format!("\u{feff}{}", log.replace('\n', "\r\n\r\n")),
        log.replace(' ', "\t"),
        log.replace('\n', "\r"),
    ] {
        fs::write(sandbox.path("a.swf"), text).unwrap();
        let it = sandbox.json("rankscope schedule a.swf --json");
        assert_eq!(
            json!([
                it["jobs"],
                it["skipped_jobs"],
                it["makespan_s"],
                it["mean_wait_s"],
                it["utilisation"]
            ]),
            json!([2, 1, 20.0, 4.5, 0.625])
        );
    }
    fs::write(sandbox.path("a.swf"), log.replace("2 1 -1 10", "2 1 -1 ten")).unwrap();
    sandbox.refuse("rankscope schedule a.swf", "a.swf: line 3: column 4");
    sandbox.refuse("rankscope schedule", "--nodes");
    let drawn = |seed| {
        sandbox.json(&format!("rankscope schedule --nodes 64 --seeds 5 --seed {seed} --json"))
    };
    assert!(drawn(7) == drawn(7) && drawn(7) != drawn(8));
    let [low, high] = [0, 1].map(|end| drawn(7)["intervals"]["utilisation"][end].as_f64().unwrap());
    assert!(low < high && (low - 0.02..high + 0.02).contains(&0.7));

    let Some(corpus) = std::env::var_os("RANKSCOPE_CORPUS") else {
        return println!("skipped: RANKSCOPE_CORPUS is not set");
    };
    let dir = std::path::Path::new(&corpus).join("jobs");
    let expected: Value =
        serde_json::from_slice(&fs::read(dir.join("expected.json")).unwrap()).unwrap();
    for (name, facts) in expected["files"].as_object().unwrap() {
        for policy in ["fcfs", "shortest-first", "easy", "conservative", "gang"] {
            let it = sandbox.json(&format!(
                "rankscope schedule '{}' --policy {policy} --json",
                dir.join(name).display()
            ));
            let all = it["jobs"].as_u64().unwrap() + it["skipped_jobs"].as_u64().unwrap();
            assert_eq!(
                json!([all, it["skipped_jobs"], it["nodes"]]),
                json!([facts["jobs"], facts["jobs_with_unknown_runtime"], facts["processors"]])
            );
            assert!(
                (0.1..1.0).contains(&it["utilisation"].as_f64().unwrap())
                    && it["mean_wait_s"].is_f64(),
                "{it}"
            );
        }
    }
}
