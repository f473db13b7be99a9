//! `analyze` and `diff` on programs with planted delays, and on a generated trace.

use rankscope_tests::{Mpi, Recorded, Ring, Sandbox};
use serde_json::{Value, json};

const DELAY_S: f64 = 0.5;

fn rows<'a>(result: &'a Value, key: &str) -> &'a [Value] {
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

/// A rank that loses its processor for a while really waits for less, or longer, so such a run is
/// made again.
fn analyze_undisturbed(sandbox: &Sandbox, mpi: &Mpi, ranks: usize, case: &str) -> Value {
    let is_near = |result: &Value| {
        let wait = rows(result, "waits").iter().find(|wait| wait["rank"] == 0);
        wait.is_some_and(|it| (it["time_s"].as_f64().unwrap() / DELAY_S - 1.0).abs() <= 0.05)
    };
    let run = || analyze(sandbox, mpi, ranks, case);
    std::iter::repeat_with(run).take(2).find(is_near).unwrap_or_else(run)
}

#[track_caller]
fn assert_rank_0_waits(result: &Value, case: &str, kind: &str, cause_rank: usize) {
    let line = |role| Recorded::line_with("delays.c", &format!("{case}: {role}"));
    let wait = rows(result, "waits").iter().find(|wait| wait["rank"] == 0).unwrap();
    assert_eq!(
        [&wait["kind"], &wait["cause_rank"], &wait["cause_site"]],
        [&json!(kind), &json!(cause_rank), &json!(line("cause"))],
        "{case}: {wait}"
    );
    assert!(case == "late_post" || wait["site"] == line("wait"), "{case}: {wait}");
    assert_near(&wait["time_s"], DELAY_S, 0.05);
    assert_eq!(result["critical_path"][0]["rank"], cause_rank, "{case}");
    assert_eq!(result["findings"][0]["site"], line("cause"), "{case}: {}", result["findings"]);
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
            let result = analyze_undisturbed(&sandbox, &mpi, ranks, case);
            assert_rank_0_waits(&result, case, kind, ranks - 1);
            if (case, ranks) == ("neighbours", 4) {
                assert!(
                    result["per_rank"][1]["waited_s"].as_f64().unwrap() < 0.1,
                    "rank 1 is no neighbour of rank 3"
                );
            }
        }
    }
    assert_rank_0_waits(
        &analyze_undisturbed(&sandbox, &Mpi::MPICH, 1, "threads"),
        "threads",
        "wait_at_omp_barrier",
        0,
    );
}

#[test]
fn a_delay_is_followed_through_two_other_ranks() {
    let sandbox = Sandbox::default();
    sandbox.compile(&Mpi::OPEN_MPI, "delays.c", "");
    let result = analyze_undisturbed(&sandbox, &Mpi::OPEN_MPI, 4, "chain");
    assert_rank_0_waits(&result, "chain", "late_sender", 3);
    assert_near(&result["per_rank"][3]["caused_s"], 3.0 * DELAY_S, 0.05);
}

#[test]
fn a_healthy_run_has_no_finding_and_parts_of_it_can_be_selected() {
    let sandbox = Sandbox::default();
    sandbox.compile(&Mpi::OPEN_MPI, "delays.c", "");
    let healthy = analyze(&sandbox, &Mpi::OPEN_MPI, 2, "steps 100");
    assert!(healthy["findings"] == json!([]) && healthy["iterations"]["count"] == 10, "{healthy}");
    sandbox.run("mv trace a");
    let slow = analyze(&sandbox, &Mpi::OPEN_MPI, 2, "steps 100 7");
    assert_eq!(
        [&slow["findings"][0]["kind"], &slow["iterations"]["outliers"][0]["index"]],
        [&json!("slow_iterations"), &json!(7)]
    );
    assert_near(
        &sandbox.json("rankscope analyze trace --region late --json")["duration_s"],
        0.8,
        0.1,
    );
    let summary = sandbox.json("rankscope summary trace --region early --ranks 1 --json");
    assert_eq!([&summary["functions"][0]["calls"], &summary["per_rank"][0]["rank"]], [5, 1]);
    sandbox.refuse("rankscope analyze trace --region erly", "`early`");
    sandbox.refuse("rankscope summary trace --ranks 0-2", "no rank 2");
    sandbox.refuse("rankscope analyze trace --start 60s", "nothing lies between");

    assert_near(&sandbox.json("rankscope diff a trace --json")["change_percent"], 30.0, 0.3);
    let status = |arguments| sandbox.attempt(&format!("rankscope diff {arguments}")).status;
    assert_eq!(
        ["a trace --fail-over 10", "a trace --fail-over 50%", "trace a --fail-over 0"].map(status),
        [1, 0, 0]
    );
    sandbox.run("rm -r a/raw; sed -i '/checksum/d; s/^  \"complete\": true/  \"complete\": false/' a/meta.json");
    sandbox.refuse("rankscope diff trace a --fail-over 10", "partial");
}

/// Large enough for the temporary file, and for short waits to share their verdicts.
#[test]
fn a_generated_ring_gives_its_closed_forms() {
    let (sandbox, ring) = (Sandbox::default(), Ring::with_calls(3_000_000, 64));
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
