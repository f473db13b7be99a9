//! `analyze` and `diff` on programs with planted delays, and on a generated trace.

use rankscope_drafts::Draft;
use rankscope_tests::{Mpi, Recorded, Ring, Sandbox};
use rankscope_trace::rows::{Call, Region};
use serde_json::{Value, json};

const DELAY_S: f64 = 0.5;

pub fn rows<'a>(result: &'a Value, key: &str) -> &'a [Value] {
    result[key].as_array().unwrap()
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, share: f64) {
    assert!((found.as_f64().unwrap() / expected - 1.0).abs() <= share, "{found} is not {expected}");
}

fn analyze(sandbox: &Sandbox, mpi: &Mpi, ranks: usize, case: &str) -> Value {
    sandbox.json(&format!(
        "rankscope record --force -o trace -- {} ./app {case} && rankscope analyze trace --json",
        mpi.run(ranks)
    ))
}

/// The time from the first call at one marked line of `delays.c`, on rank 0, to the last rank's first
/// call at another. It holds however the machine has delayed the ranks.
fn seconds_between(trace: &Recorded, wait_line: &str, cause_line: &str) -> f64 {
    let start_ns = |rank: usize, line: &str| {
        let is_at_line = |call: &Call| {
            trace
                .stack(call)
                .iter()
                .any(|frame| format!("delays.c:{}", frame.line.unwrap()) == line)
        };
        trace.calls_of(rank as u32).into_iter().find(is_at_line).expect(line).start_ns
    };
    (start_ns(trace.meta().ranks.len() - 1, cause_line) - start_ns(0, wait_line)) as f64 / 1e9
}

/// Returns the time that rank 0 waited.
#[track_caller]
fn assert_rank_0_waits(sandbox: &Sandbox, result: &Value, case: &str, kind: &str) -> f64 {
    let trace = sandbox.open("trace");
    let cause_rank = trace.meta().ranks.len() - 1;
    let line = |role| Recorded::line_with("delays.c", &format!("{case}: {role}"));
    let wait = rows(result, "waits").iter().find(|wait| wait["rank"] == 0).unwrap();
    assert_eq!(
        [&wait["kind"], &wait["cause_rank"], &wait["cause_site"]],
        [&json!(kind), &json!(cause_rank), &json!(line("cause"))],
        "{case}: {wait}"
    );
    assert!(case == "late_post" || wait["site"] == line("wait"), "{case}: {wait}");
    assert_eq!(result["critical_path"][0]["rank"], cause_rank, "{case}");
    let first =
        rows(result, "findings").iter().find(|finding| finding["kind"] != "waiting_for_cpu");
    assert_eq!(first.unwrap()["site"], line("cause"), "{case}: {}", result["findings"]);
    let waited_s = wait["time_s"].as_f64().unwrap();
    match case {
        // No two calls bound these: other ranks or threads share the cause, or gaps between polls count.
        "chain" | "threads" | "polling" => assert!(waited_s > DELAY_S / 2.0, "{case}: {wait}"),
        _ => {
            let expected_s =
                seconds_between(&trace, wait["site"].as_str().unwrap(), &line("cause"));
            let ranks = rows(result, "per_rank").iter();
            let crowded_s: f64 = ranks.map(|rank| rank["cpu_wait_s"].as_f64().unwrap()).sum();
            let is_taken_out = !result["duration_without_cpu_waits_s"].is_null();
            assert_near(
                &wait["time_s"],
                expected_s,
                0.01 + if is_taken_out { crowded_s / expected_s } else { 0.0 },
            );
        }
    }
    waited_s
}

#[test]
fn each_planted_delay_is_found_with_its_rank_and_line() {
    let sandbox = Sandbox::default();
    // MPICH spins, and so would blur the times on more ranks than cores.
    for (mpi, ranks) in [(Mpi::OPEN_MPI, 4), (Mpi::MPICH, 2)] {
        sandbox.compile(&mpi, "delays.c", "");
        for (case, kind) in [
            ("late_sender", "late_sender"),
            ("waitall", "late_sender"),
            ("polling", "late_sender"),
            ("probe", "late_sender"),
            ("late_receiver", "late_receiver"),
            ("overlap", "late_receiver"),
            ("blocked_root", "wait_at_collective"),
            ("barrier", "wait_at_barrier"),
            ("collective", "wait_at_collective"),
            ("neighbours", "wait_at_collective"),
            ("reduce", "early_reduce"),
            ("broadcast", "late_broadcast"),
            ("scan", "early_scan"),
            ("fence", "wait_at_fence"),
            ("late_post", "late_post"),
            ("late_complete", "late_complete"),
        ] {
            let ranks = if ["polling", "blocked_root"].contains(&case) { 2 } else { ranks };
            let result = analyze(&sandbox, &mpi, ranks, case);
            let waited_s = assert_rank_0_waits(&sandbox, &result, case, kind);
            if (case, ranks) == ("neighbours", 4) {
                assert!(
                    result["per_rank"][1]["waited_s"].as_f64().unwrap() < waited_s / 2.0,
                    "rank 1 is no neighbour of rank 3"
                );
            }
        }
    }
    let result = analyze(&sandbox, &Mpi::MPICH, 1, "threads");
    assert_rank_0_waits(&sandbox, &result, "threads", "wait_at_omp_barrier");
}

#[test]
fn a_delay_is_followed_through_two_other_ranks() {
    let sandbox = Sandbox::default();
    sandbox.compile(&Mpi::OPEN_MPI, "delays.c", "");
    let result = analyze(&sandbox, &Mpi::OPEN_MPI, 4, "chain");
    assert_rank_0_waits(&sandbox, &result, "chain", "late_sender");
    // Each of three ranks waits for about as long as the last one is late.
    assert!(result["per_rank"][3]["caused_s"].as_f64().unwrap() > 2.0 * DELAY_S, "{result}");
}

/// Two ranks take ten steps of 100 ms, each of which ends in an allreduce. One may take 300 ms more.
fn write_steps(sandbox: &Sandbox, name: &str, slow_step: Option<i64>) {
    const MS: i64 = 1_000_000;
    let end_of = |step| {
        (step + 1) * 100 * MS + i64::from(slow_step.is_some_and(|slow| slow <= step)) * 300 * MS
    };
    let mut draft = Draft::new(2, end_of(9));
    let site = draft.site("main", "steps.c", 7);
    for rank in 0..2 {
        for step in 0..10 {
            draft.call(rank, "MPI_Allreduce", end_of(step) - 1000, end_of(step)).site = site;
            let region = (Region::USER, if step < 5 { "early" } else { "late" });
            draft.region((rank, 0), region, end_of(step - 1), end_of(step));
        }
    }
    let (dir, _) = draft.write();
    sandbox.run(&format!("cp -r {} {name}", dir.path().display()));
}

#[test]
fn a_healthy_run_has_no_finding_and_parts_of_it_can_be_selected() {
    let sandbox = Sandbox::sharing();
    write_steps(&sandbox, "a", None);
    write_steps(&sandbox, "trace", Some(7));
    let healthy = sandbox.json("rankscope analyze a --json");
    assert!(healthy["findings"] == json!([]) && healthy["iterations"]["count"] == 10, "{healthy}");
    let slow = sandbox.json("rankscope analyze trace --json");
    assert_eq!(
        [&slow["findings"][0]["kind"], &slow["iterations"]["outliers"][0]["index"]],
        [&json!("slow_iterations"), &json!(7)]
    );
    let late = sandbox.json("rankscope analyze trace --region late --json");
    assert_near(&late["duration_s"], 0.8, 1e-9);
    let summary = sandbox.json("rankscope summary trace --region early --ranks 1 --json");
    assert_eq!([&summary["functions"][0]["calls"], &summary["per_rank"][0]["rank"]], [5, 1]);
    sandbox.refuse("rankscope analyze trace --region erly", "`early`");
    sandbox.refuse("rankscope summary trace --ranks 0-2", "no rank 2");
    sandbox.refuse("rankscope analyze trace --start 60s", "nothing lies between");

    assert_near(&sandbox.json("rankscope diff a trace --json")["change_percent"], 30.0, 1e-9);
    let status = |arguments| sandbox.attempt(&format!("rankscope diff {arguments}")).status;
    assert_eq!(
        ["a trace --fail-over 10", "a trace --fail-over 50%", "trace a --fail-over 0"].map(status),
        [1, 0, 0]
    );
    sandbox.run("sed -i '/checksum/d; s/^  \"complete\": true/  \"complete\": false/' a/meta.json");
    sandbox.refuse("rankscope diff trace a --fail-over 10", "partial");
}

/// Large enough for the temporary file, and for short waits to share their verdicts.
#[test]
fn a_generated_ring_gives_its_closed_forms() {
    let (sandbox, ring) = (Sandbox::sharing(), Ring::with_calls(3_000_000, 64));
    ring.write(&sandbox.path("ring"));
    let result = sandbox.json("rankscope analyze ring --json");
    let extra_s = ring.iterations as f64 * Ring::WORK_NS as f64 / 2e9;
    assert_eq!(result["findings"][0]["cause_ranks"], json!([ring.slow_rank]));
    assert_near(&result["findings"][0]["gain_s"], extra_s * 63.0 / 64.0, 0.03);
    assert_near(&result["efficiency"]["load_balance"], (102.0 + 50.0 / 64.0) / 152.0, 0.005);
    assert_near(&result["efficiency"]["serialisation"], 1.0, 0.005);
    assert_eq!(result["iterations"]["count"], ring.iterations);
    sandbox
        .refuse("TMPDIR=/nowhere rankscope analyze ring", "/nowhere: cannot keep temporary files");
}
